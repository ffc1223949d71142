// The whole sandbox: control plane, Valkey, node and operators, and the job that it was asked to run.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../kube/client.js';
import { ListWatch } from '../kube/list-watch.js';
import { createLogger } from '../telemetry/logger.js';
import { UsageError } from '../usage-error.js';
import { pathOf } from './admin-api.js';
import { ControlPlane, writeKubeconfig } from './control-plane.js';
import { createAccount, installCrd } from './install.js';
import { JobReporter } from './job-reporter.js';
import { type Manifest, submit } from './manifest.js';
import { LocalNode } from './node/local-node.js';
import { restartRuleFlags } from './node/restart-rules.js';
import { OperatorProcess } from './operator-process.js';
import { CLI_PATH } from './package-root.js';
import { findTensorFlow, findTool } from './tools.js';
import { Valkey } from './valkey.js';
import { waitFor } from './wait-for.js';

export interface SandboxOptions {
  manifest: Manifest | undefined;
  /** False: use a TensorFlow that is already there, but install none. */
  installTensorFlow: boolean;
  /** End when the manifest's jobs have. */
  once: boolean;
  workingDirectory: string;
  print: (line: string) => void;
  signal: AbortSignal;
}

export type SandboxEnd = 'succeeded' | 'failed' | 'interrupted';

const INSTANCES = 3;
const OPERATOR_NAMESPACE = 'tfjob-operator';
const SERVERS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'valkey-server'];

/** Runs until the signal aborts or, with `once`, until the verdict. However it ends, it leaves nothing running. */
export async function runSandbox(options: SandboxOptions): Promise<SandboxEnd> {
  const sandbox = new Sandbox(options);
  try {
    return await sandbox.run();
  } catch (error) {
    if (options.signal.aborted) return 'interrupted';
    throw sandbox.breakdown ?? error;
  } finally {
    await sandbox.stop();
  }
}

class Sandbox {
  /** Set when a part that the sandbox cannot do without has exited. */
  breakdown: Error | undefined;
  readonly #options: SandboxOptions;
  readonly #ending = new AbortController();
  readonly #signal = this.#ending.signal;
  readonly #stops: (() => Promise<unknown>)[] = [];

  constructor(options: SandboxOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#ending.abort());
  }

  async run(): Promise<SandboxEnd> {
    const { manifest, print } = this.#options;
    const signal = this.#signal;
    const install = { progress: print, signal };
    this.#options.signal.throwIfAborted();
    for (const server of SERVERS) await findTool(server, install);
    const kubectl = await findTool('kubectl', install);
    const python = await findTensorFlow({ ...install, install: this.#options.installTensorFlow });

    print('Starting etcd, kube-apiserver, kube-controller-manager and Valkey');
    const apiServerArgs = await restartRuleFlags(await findTool('kube-apiserver', install));
    const plane = this.#own(await ControlPlane.start({ ...install, apiServerArgs, prepare: installCrd }));
    const valkey = this.#own(await Valkey.start(install));
    for (const [name, server] of Object.entries(plane.processes)) {
      void server.exited.then((code) => this.#breakDown(`${name} exited with code ${code}`));
    }

    print(`Starting the local node and ${INSTANCES} operator instances`);
    const operators = await this.#startOperators(plane, valkey);
    await this.#startNode(plane, python);
    const reporter = await this.#startReporter(plane);
    for (const operator of operators) await operator.ready(signal);
    print(banner(plane, kubectl, operators));

    if (manifest) {
      print(`Submitting ${manifest.name}`);
      const uids = await submit(manifest, plane, kubectl, signal);
      const ended = (): boolean => uids.every((uid) => reporter.outcomeOf(uid));
      await waitFor('the verdict', ended, { timeoutMs: Infinity, signal });
      if (this.#options.once)
        return uids.every((uid) => reporter.outcomeOf(uid) === 'Succeeded') ? 'succeeded' : 'failed';
      print(`The sandbox stays up, with its dashboard at ${operators[0]?.url('dashboard')}. Press Ctrl-C to stop it.`);
    }
    if (!signal.aborted) await once(signal, 'abort');
    throw signal.reason;
  }

  async stop(): Promise<void> {
    this.#ending.abort();
    // A part that fails to stop must not keep the others running.
    for (const stop of this.#stops.reverse()) await stop().catch((error) => this.#options.print(String(error)));
  }

  #own<T extends { stop(): Promise<unknown> }>(part: T): T {
    this.#stops.push(() => part.stop());
    return part;
  }

  #breakDown(message: string): void {
    if (this.#signal.aborted) return;
    this.breakdown = new UsageError(`the sandbox stopped because ${message}`);
    this.#ending.abort();
  }

  async #startOperators(plane: ControlPlane, valkey: Valkey): Promise<OperatorProcess[]> {
    await plane.api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: OPERATOR_NAMESPACE } });
    const kubeconfig = join(plane.directory, 'operator.kubeconfig');
    writeKubeconfig(kubeconfig, await createAccount(plane.api, OPERATOR_NAMESPACE), OPERATOR_NAMESPACE);
    const operators = Array.from({ length: INSTANCES }, (_, index) => {
      const logFile = join(plane.directory, `operator-${index + 1}.log`);
      const onLine = (line: string): void => appendFileSync(logFile, `${line}\n`);
      return new OperatorProcess({ kubeconfig, redisUrl: valkey.url, leaseNamespace: OPERATOR_NAMESPACE, onLine });
    });
    // The cluster goes with them, so there is nothing to hand over.
    this.#stops.push(() => Promise.all(operators.map((operator) => operator.kill())));
    for (const operator of operators) {
      void operator.exited.then((code) => {
        if (!this.#signal.aborted) this.#options.print(`Operator instance ${operator.pid} exited with code ${code}`);
        if (operators.every(({ running }) => !running)) {
          this.#breakDown(`no operator instance is left. The last one said: ${operator.lines.at(-1)}`);
        }
      });
    }
    return operators;
  }

  async #startNode(plane: ControlPlane, python: string | undefined): Promise<void> {
    const { print, workingDirectory } = this.#options;
    const node = await LocalNode.start(plane, {
      python,
      workingDirectory,
      clusterDomain: process.env.CUSTOM_CLUSTER_DOMAIN || undefined,
      onOutput: ({ metadata }, container, text) =>
        print(`  ${metadata?.name}${container === 'tensorflow' ? '' : `/${container}`} | ${text.trimEnd()}`),
      onWarning: ({ metadata }, message) => print(`Warning: pod ${metadata?.name}: ${message}`),
      onFault: (subject, notice) => print(`Sandbox ${subject}: ${notice}`),
    });
    this.#own(node);
  }

  async #startReporter(plane: ControlPlane): Promise<JobReporter> {
    const client = await connect({ kubeconfig: plane.kubeconfig });
    this.#stops.push(() => client.close());
    const handler = new JobReporter(this.#options.print);
    const logger = createLogger({ level: 'silent' });
    await new ListWatch({ client, path: pathOf('tfjobs'), handler, logger, signal: this.#signal }).sync();
    return handler;
  }
}

function banner(plane: ControlPlane, kubectl: string, operators: OperatorProcess[]): string {
  return [
    '',
    'The sandbox is up. Its pods are plain processes on this machine: images are ignored and nothing is isolated.',
    'While a job runs, TensorFlow listens on every network interface, without authentication.',
    '',
    `  Dashboard   ${operators[0]?.url('dashboard')}`,
    `  Kubeconfig  ${plane.kubeconfig}`,
    `  Logs        ${plane.directory}`,
    ...operators.map(
      (operator) =>
        `  Instance    pid ${operator.pid}, dashboard ${operator.url('dashboard')}, metrics ${new URL('/metrics', operator.url('metrics')).href}`,
    ),
    '',
    'Ctrl-C stops it. In another terminal:',
    `  export KUBECONFIG=${plane.kubeconfig}`,
    `  ${kubectl} get tfjobs,pods`,
    `  node ${CLI_PATH} explain NAME`,
    '',
  ].join('\n');
}
