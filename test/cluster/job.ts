// One job as its user and its kubelet see it. Replicas are named without the job's prefix: `worker-0`.
import type { V1Pod } from '@kubernetes/client-node';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import {
  pathOf,
  waitFor,
  type Ending,
  type Namespace,
  type OperatorProcess,
  type TFJobOptions,
} from '../kit/real/index.js';

type Named = { metadata?: { name?: string; uid?: string } };

export const uids = (objects: Named[]) => objects.map(({ metadata }) => metadata!.uid);
export const now = () => new Date().toISOString().replace(/\.\d+Z$/, 'Z');
/** Kubernetes' times are whole seconds. */
export const nextSecond = () => sleep(1010 - (Date.now() % 1000));
export const eventually = (assert: () => unknown) => waitFor('an expectation', async () => (await assert(), true));

/** For what must not happen, which no condition can announce. */
export async function consistently(assert: () => unknown, forMs = 1500) {
  for (const end = Date.now() + forMs; Date.now() < end; await sleep(300)) await assert();
  await assert();
}

export function tfConfigOf(pod: V1Pod) {
  const { env } = pod.spec!.containers.find(({ name }) => name === 'tensorflow')!;
  return env?.findLast(({ name }) => name === 'TF_CONFIG')?.value;
}

/** The series that count passes, and writes other than to Leases. */
async function workDone(operator: OperatorProcess) {
  const text = await (await fetch(new URL('/metrics', operator.url('metrics')))).text();
  const work = /^tfjob_operator_(pass_duration_seconds_count|api_requests_total.*"(POST|PUT|PATCH|DELETE)")/;
  return text.split('\n').filter((line) => work.test(line) && !line.includes('leases'));
}

/** The operator comes to rest: no write and no pass over several resync periods. Start it with FAST_RESYNC. */
export async function expectQuiet(operator: OperatorProcess) {
  await eventually(async () => {
    const before = await workDone(operator);
    expect(before.join()).toMatch(/"PATCH".*pass_duration|pass_duration.*"PATCH"/);
    await sleep(3000);
    expect(await workDone(operator)).toEqual(before);
  });
}

/** These tests are not about Leases, and a busy machine must not make one lapse. */
const LONG_LEASE = ['--lease-duration=2m', '--lease-renew-interval=10s'];
export const FAST_RESYNC = ['--resync-period=1s', ...LONG_LEASE];
/** Only a watch or a timer can then move a job. */
export const NO_RESYNC = ['--resync-period=1h', ...LONG_LEASE];

export async function submit(ns: Namespace, name: string, options?: TFJobOptions) {
  await ns.createJob(name, options);
  return new Job(ns, name);
}

/** Submits a job, and runs all its pods on a node, where deleting one leaves it terminating. */
export async function launch(ns: Namespace, name: string, options: TFJobOptions = {}) {
  const job = await submit(ns, name, { ...options, pod: { nodeName: 'test-node', ...options.pod } });
  await job.runAll();
  return job;
}

export class Job {
  constructor(
    readonly ns: Namespace,
    readonly name: string,
  ) {}

  get = () => this.ns.job(this.name);
  status = async () => (await this.get()).status ?? {};
  patch = (patch: object) => this.ns.patchJob(this.name, patch);
  suspend = (suspend: boolean) => this.patch({ spec: { runPolicy: { suspend } } });
  scale = (type: string, replicas: number) => this.patch({ spec: { tfReplicaSpecs: { [type]: { replicas } } } });
  delete = (options?: object) => this.ns.api.delete('tfjobs', this.ns.name, this.name, options);
  pods = () => this.ns.pods(this.name);
  services = () => this.ns.services(this.name);
  reaches = async (state: string) => (await this.ns.waitForState(this.name, state)).status!;
  conditions = async () => ((await this.status()).conditions ?? []).map(({ type, status }) => `${type}=${status}`);
  isDeleted = () => waitFor('the job to go', async () => !(await this.ns.api.find('tfjobs', this.ns.name, this.name)));

  child = (replica: string) => `${this.name}-${replica}`;
  pod = (replica: string, replacing?: V1Pod) => this.ns.waitForPod(this.child(replica), { replacing });
  run = (replica: string, restartCount = 0) => this.ns.kubelet.run(this.child(replica), { restartCount });
  succeed = (replica: string, ending?: Ending) => this.ns.kubelet.succeed(this.child(replica), ending);
  fail = (replica: string, code = 1, ending?: Ending) => this.ns.kubelet.fail(this.child(replica), code, ending);
  setPodStatus = (replica: string, status: object) => this.ns.kubelet.setStatus(this.child(replica), status);
  deletePod = (replica: string) => this.ns.api.delete('pods', this.ns.name, this.child(replica));
  removePod = (replica: string) => this.ns.kubelet.remove(this.child(replica));

  /** What `kubectl drain` sends. */
  evict(replica: string) {
    const name = this.child(replica);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    return this.ns.api.request('POST', pathOf('pods', this.ns.name, `${name}/eviction`), eviction);
  }

  /** Training has exited, and the container `mesh` runs on. */
  exitBesideSidecar(replica: string, exitCode: number) {
    const container = { image: 'any', imageID: '', ready: false, restartCount: 0 };
    return this.setPodStatus(replica, {
      containerStatuses: [
        { ...container, name: 'tensorflow', state: { terminated: { exitCode, finishedAt: now() } } },
        { ...container, name: 'mesh', state: { running: { startedAt: now() } } },
      ],
    });
  }

  async runAll() {
    const types = Object.entries((await this.get()).spec.tfReplicaSpecs);
    const replicas = types.flatMap(([type, { replicas = 1 }]) =>
      Array.from({ length: replicas }, (_, index) => `${type.toLowerCase()}-${index}`),
    );
    await Promise.all(replicas.map((replica) => this.run(replica)));
    await eventually(async () => {
      const { conditions, replicaStatuses = {} } = await this.status();
      expect(conditions?.at(-1)?.type).toBe('Running');
      expect(Object.values(replicaStatuses).reduce((sum, { active = 0 }) => sum + active, 0)).toBe(replicas.length);
    });
  }

  async shows(status: object) {
    await eventually(async () => expect(await this.status()).toMatchObject(status));
  }

  async waitsFor(reason: string, ...words: string[]) {
    await eventually(async () => {
      const status = await this.status();
      expect(status.reason).toBe(reason);
      for (const word of words) expect(status.message).toContain(word);
    });
  }

  async failsOf(reason: string, ...words: string[]) {
    const status = await this.reaches('Failed');
    expect(status.reason).toBe(reason);
    for (const word of words) expect(status.message).toContain(word);
    expect(status.completionTime).toBeDefined();
    return status;
  }

  async hasNoReason() {
    await eventually(async () => {
      const { reason, message } = await this.status();
      expect({ reason, message }).toEqual({});
    });
  }

  /** Waits until its pods that are not terminating are exactly these. */
  async hasPods(...replicas: string[]) {
    await eventually(async () => {
      const live = (await this.pods()).filter(({ metadata }) => !metadata!.deletionTimestamp);
      expect(this.replicasOf(live)).toEqual(replicas.toSorted());
    });
  }

  async hasServices(...replicas: string[]) {
    await eventually(async () => expect(this.replicasOf(await this.services())).toEqual(replicas.toSorted()));
  }

  async events(reason: string) {
    return (await this.ns.events(this.name)).filter((event) => event.reason === reason);
  }

  event(reason: string) {
    return waitFor(`an Event ${reason}`, async () => (await this.events(reason))[0]);
  }

  replicasOf(objects: Named[]) {
    return objects.map(({ metadata }) => metadata!.name!.slice(this.name.length + 1)).sort();
  }
}

export const WITH_SIDECAR = {
  containers: [
    { name: 'tensorflow', image: 'tensorflow/tensorflow' },
    { name: 'mesh', image: 'proxy' },
  ],
};

export const disruptedBy = (reason: string) => ({
  conditions: [{ type: 'DisruptionTarget', status: 'True', reason, lastTransitionTime: now() }],
});
