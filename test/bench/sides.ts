// What is measured: our operator, the floor, or another operator given by its command.
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Kind, singularOf } from '../../machines/job/model/kind.js';
import { lastLines } from '../../src/sandbox/processes.js';
import {
  type AdminApi,
  grantsForKinds,
  installCrd,
  installKinds,
  type OperatorProcess,
  OwnedProcess,
  PACKAGE_ROOT,
  podEnvironment,
  type PrivateCluster,
  shippedGrants,
  TFJOB,
  waitFor,
} from '../kit/real/harness.js';
import { SHARD_COUNT } from '../../machines/sharding/shards.js';

export const NAMESPACE = 'default';
/** Three instances may be listing 50,000 jobs at once. */
const READY_CAP_MS = 300_000;

export interface Side {
  name: string;
  kind: 'ours' | 'floor' | 'peer';
  installCrds(api: AdminApi, jobKinds: readonly Kind[]): Promise<void>;
  start(cluster: PrivateCluster, instances: number, jobKinds: readonly Kind[]): Promise<Running>;
}

export interface Running {
  /** The process group of each instance. */
  groups: number[];
  /** Ours only. A scenario takes out those that it ends. */
  operators: OperatorProcess[];
  /** Ours only. Resolves once the new instance is ready. */
  add?(): Promise<unknown>;
  /** Throws, with the end of the output, if a process has ended. */
  assertAlive(): void;
  stop(): Promise<unknown>;
}

/** The flags that the image gives Node. */
export function imageNodeArgs(): string[] {
  const entrypoint = /^ENTRYPOINT (.*)$/m.exec(readFileSync(join(PACKAGE_ROOT, 'Dockerfile'), 'utf8'))?.[1] ?? '[]';
  return (JSON.parse(entrypoint) as string[]).filter((word) => word.startsWith('--'));
}

export function ours(options: { args: string[]; nodeArgs: string[] }): Side {
  return {
    name: 'ours',
    kind: 'ours',
    installCrds: installKinds,
    async start(cluster, instances, jobKinds) {
      // As a pod starts: reading a kubeconfig takes time and memory that no pod pays.
      const volume = mkdtempSync(join(cluster.address.directory, 'account-'));
      const grants = [...grantsForKinds(jobKinds), ...shippedGrants('rbac-logs.yaml')];
      const env = podEnvironment(volume, await cluster.account(NAMESPACE, grants), NAMESPACE);
      const args = [`--kinds=${jobKinds.map(singularOf).join()}`, ...options.args];
      const launch = { ...options, args, kubeconfig: '', env };
      const start = async (): Promise<OperatorProcess> => {
        const operator = await cluster.startOperator({ ...launch, waitUntilReady: false });
        await waitFor('an instance to be ready', () => operator.isReady(), { timeoutMs: READY_CAP_MS });
        return operator;
      };
      const operators = await Promise.all(Array.from({ length: instances }, start));
      await spread(operators);
      return {
        get groups() {
          return operators.map(({ pid }) => pid ?? NaN);
        },
        operators,
        add: async () => operators.push(await start()),
        assertAlive() {
          const dead = operators.find(({ running }) => !running);
          if (dead) throw new Error(`the operator ended:\n${dead.lines.slice(-12).join('\n')}`);
        },
        // Gracefully, so that the Leases are released and a profile is written.
        stop: () => Promise.all(operators.map((operator) => operator.stop())),
      };
    },
  };
}

export async function spread(operators: readonly OperatorProcess[]): Promise<void> {
  await waitFor('the shards to be spread', async () => {
    const owned = await Promise.all(operators.map((operator) => operator.metric('tfjob_operator_shards_owned')));
    const ready = await Promise.all(operators.map((operator) => operator.isReady()));
    const even = owned.reduce((a, b) => a + b) === SHARD_COUNT && Math.max(...owned) - Math.min(...owned) <= 1;
    return even && ready.every(Boolean);
  });
}

export function floor(): Side {
  const args = ['--import', 'tsx', join(PACKAGE_ROOT, 'test', 'bench', 'floor.ts')];
  return {
    name: 'floor',
    kind: 'floor',
    installCrds: installKinds,
    start: (cluster) => launch('floor', cluster, process.execPath, args),
  };
}

/** The command runs in a shell, with KUBECONFIG set and an `--enable-scheme` added for each kind. `crd` is TFJob's. */
export function peer(name: string, command: string, crd: string | undefined): Side {
  const beside = (file: string, { plural }: Kind): string =>
    join(dirname(file), basename(file).replace(TFJOB.plural, plural));
  return {
    name,
    kind: 'peer',
    async installCrds(api, jobKinds) {
      if (!crd) return installKinds(api, jobKinds);
      await Promise.all(jobKinds.map((kind) => installCrd(api, beside(crd, kind))));
    },
    start(cluster, _instances, jobKinds) {
      const schemes = jobKinds.map((kind) => `--enable-scheme=${singularOf(kind)}`);
      return launch(name, cluster, '/bin/sh', ['-c', [command, ...schemes].join(' ')]);
    },
  };
}

/** As a service account too: an administrator's requests would skip authorization, and priority and fairness. */
async function launch(name: string, cluster: PrivateCluster, command: string, args: string[]): Promise<Running> {
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
  const account = await cluster.account(NAMESPACE, [{ scope: 'cluster', rules }]);
  const logFile = join(cluster.address.directory, 'side.log');
  const log = openSync(logFile, 'a');
  const env = { ...process.env, KUBECONFIG: cluster.writeKubeconfig(account, NAMESPACE) };
  const owned = new OwnedProcess(command, args, { env, stdio: ['ignore', log, log] });
  closeSync(log);
  return {
    groups: [owned.child.pid ?? NaN],
    operators: [],
    assertAlive() {
      if (!owned.running) throw new Error(`${name} ended:\n${lastLines(readFileSync(logFile, 'utf8'))}`);
    },
    stop: () => owned.stop(),
  };
}
