// The whole sandbox: control plane, Valkey, node and operators, and the job that it was asked to run.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../kube/client.js';
import { ListWatch } from '../kube/list-watch.js';
import { createLogger } from '../telemetry/logger.js';
import { UsageError } from '../usage-error.js';
import { pathOf } from './admin-api.js';
import { banner } from './banner.js';
import { ControlPlane, writeKubeconfig } from './control-plane.js';
import { createAccount, installCrd, SERVICE_ACCOUNT, shippedGrants, userNameOf } from './install.js';
import { JobReporter } from './job-reporter.js';
import { type Manifest, submit } from './manifest.js';
import { LocalNode } from './node/local-node.js';
import { restartRuleFlags } from './node/restart-rules.js';
import { type OperatorLaunch, OperatorProcess } from './operator-process.js';
import { findTensorFlow, findTool, frameworkFor } from './tools.js';
import { Valkey } from './valkey.js';
import { waitFor } from './wait-for.js';

export interface SandboxOptions {
  manifest: Manifest | undefined;
  /** False: use a TensorFlow that is already there, but install none. */
  installTensorFlow: boolean;
  /** False: no CRD, account or instance, as on a cluster before an install. */
  operator: boolean;
  /** The file for the instances' --job-defaults. */
  jobDefaults: string | undefined;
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
    const { manifest, operator: withOperator, print } = this.#options;
    const signal = this.#signal;
    const install = { progress: print, signal };
    this.#options.signal.throwIfAborted();
    for (const server of SERVERS) await findTool(server, install);
    const kubectl = await findTool('kubectl', install);
    const framework = frameworkFor(manifest?.text ?? '');
    const python = await findTensorFlow({ ...install, framework, install: this.#options.installTensorFlow });

    print('Starting etcd, kube-apiserver, kube-controller-manager and Valkey');
    const apiServerArgs = await restartRuleFlags(await findTool('kube-apiserver', install));
    const prepare = withOperator ? installCrd : undefined;
    const plane = this.#own(await ControlPlane.start({ ...install, apiServerArgs, prepare }));
    const valkey = this.#own(await Valkey.start(install));
    for (const [name, server] of Object.entries(plane.processes)) {
      void server.exited.then((code) => this.#breakDown(`${name} exited with code ${code}`));
    }

    print(`Starting the local node${withOperator ? ` and ${INSTANCES} operator instances` : ''}`);
    const launch = await this.#prepareInstances(plane, valkey);
    const operators = withOperator ? this.#startOperators(plane, launch) : [];
    await this.#startNode(plane, python);
    const reporter = await this.#startReporter(plane);
    for (const operator of operators) await operator.ready(signal);
    print(banner(plane, kubectl, launch, operators));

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

  /** How an instance is started. With no operator, it has the rights of whatever account the user installs. */
  async #prepareInstances(plane: ControlPlane, valkey: Valkey): Promise<OperatorLaunch> {
    const { api, directory } = plane;
    const { operator, jobDefaults } = this.#options;
    const kubeconfig = join(directory, 'operator.kubeconfig');
    if (operator) {
      await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: OPERATOR_NAMESPACE } });
      const grants = [...shippedGrants(), ...shippedGrants('optional/rbac-logs.yaml')];
      const account = await createAccount(api, OPERATOR_NAMESPACE, SERVICE_ACCOUNT, grants);
      writeKubeconfig(kubeconfig, account, OPERATOR_NAMESPACE);
    } else {
      writeKubeconfig(kubeconfig, api.access, OPERATOR_NAMESPACE, userNameOf(OPERATOR_NAMESPACE));
    }
    const args = jobDefaults === undefined ? [] : [`--job-defaults=${jobDefaults}`];
    return { kubeconfig, redisUrl: valkey.url, leaseNamespace: OPERATOR_NAMESPACE, args };
  }

  #startOperators(plane: ControlPlane, launch: OperatorLaunch): OperatorProcess[] {
    const operators = Array.from({ length: INSTANCES }, (_, index) => {
      const logFile = join(plane.directory, `operator-${index + 1}.log`);
      const onLine = (line: string): void => appendFileSync(logFile, `${line}\n`);
      return new OperatorProcess({ ...launch, onLine });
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
    const listed = new ListWatch({ client, path: pathOf('tfjobs'), handler, logger, signal: this.#signal }).sync();
    // Without an operator there is nothing to list until the user installs a CRD.
    if (this.#options.operator) await listed;
    else listed.catch(() => {});
    return handler;
  }
}
