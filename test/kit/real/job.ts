// One job as its user and its kubelet see it. Replicas are named without the job's prefix: `worker-0`.
import assert from 'node:assert/strict';
import type { V1Pod } from '@kubernetes/client-node';
import { replicaSpecsOf } from '../../../machines/job/model/kind.js';
import { pathOf } from '../../../src/sandbox/admin-api.js';
import { waitFor } from '../../../src/sandbox/wait-for.js';
import type { Step } from '../pod-steps.js';
import { resourceOf } from './kinds.js';
import type { Ending } from './kubelet.js';
import type { Namespace } from './namespace.js';
import type { TFJobOptions } from './tfjob.js';
import { eventually } from './waiting.js';

type Named = { metadata?: { name?: string; uid?: string } };

export const uids = (objects: Named[]) => objects.map(({ metadata }) => metadata!.uid);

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
  scale = (type: string, replicas: number) =>
    this.patch({ spec: { [this.ns.kind.replicaSpecsField]: { [type]: { replicas } } } });
  delete = (options?: object) => this.ns.api.delete(resourceOf(this.ns.kind), this.ns.name, this.name, options);
  pods = () => this.ns.pods(this.name);
  services = () => this.ns.services(this.name);
  reaches = async (state: string) => (await this.ns.waitForState(this.name, state)).status!;
  conditions = async () => ((await this.status()).conditions ?? []).map(({ type, status }) => `${type}=${status}`);
  isDeleted = () =>
    waitFor('the job to go', async () => !(await this.ns.api.find(resourceOf(this.ns.kind), this.ns.name, this.name)));

  child = (replica: string) => `${this.name}-${replica}`;
  pod = (replica: string, replacing?: V1Pod) => this.ns.waitForPod(this.child(replica), { replacing });
  play = (replica: string, ...steps: Step[]) => this.ns.kubelet.play(this.child(replica), ...steps);
  bind = (replica: string, node?: string) => this.ns.kubelet.bind(this.child(replica), node);
  wait = (replica: string, reason: string, words?: string) => this.ns.kubelet.wait(this.child(replica), reason, words);
  run = (replica: string, restartCount = 0) => this.ns.kubelet.run(this.child(replica), restartCount);
  succeed = (replica: string, ending?: Ending) => this.ns.kubelet.succeed(this.child(replica), ending);
  fail = (replica: string, code = 1, ending?: Ending) => this.ns.kubelet.fail(this.child(replica), code, ending);
  setPodStatus = (replica: string, status: object) => this.ns.kubelet.setStatus(this.child(replica), status);
  deletePod = (replica: string, options?: object) =>
    this.ns.api.delete('pods', this.ns.name, this.child(replica), options);
  removePod = (replica: string) => this.ns.kubelet.remove(this.child(replica));
  deleteService = (replica: string) => this.ns.api.delete('services', this.ns.name, this.child(replica));

  /** What `kubectl drain` sends. */
  evict(replica: string) {
    const name = this.child(replica);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    return this.ns.api.request('POST', pathOf('pods', this.ns.name, `${name}/eviction`), eviction);
  }

  /** Runs every replica, and waits until the status says so. */
  async runAll() {
    const types = Object.entries(replicaSpecsOf(this.ns.kind, (await this.get()).spec));
    const replicas = types.flatMap(([type, spec]) =>
      Array.from({ length: spec?.replicas ?? 1 }, (_, index) => `${type.toLowerCase()}-${index}`),
    );
    await Promise.all(replicas.map((replica) => this.run(replica)));
    await eventually(async () => {
      const { conditions, replicaStatuses = {} } = await this.status();
      assert.equal(conditions?.at(-1)?.type, 'Running');
      const active = Object.values(replicaStatuses).reduce((sum, { active = 0 }) => sum + active, 0);
      assert.equal(active, replicas.length);
    });
  }

  /** Waits until the status has these fields, among others. */
  async shows(status: object) {
    await eventually(async () => assert.deepEqual(narrowed(await this.status(), status), status));
  }

  async waitsFor(reason: string, ...words: string[]) {
    await eventually(async () => assertReason(await this.status(), reason, words));
  }

  async failsOf(reason: string, ...words: string[]) {
    const status = await this.reaches('Failed');
    assertReason(status, reason, words);
    assert.ok(status.completionTime, 'it has no completionTime');
    return status;
  }

  async hasNoReason() {
    await eventually(async () => {
      const { reason, message } = await this.status();
      assert.deepEqual([reason, message], [undefined, undefined]);
    });
  }

  /** Waits until its pods that are not terminating are exactly these. */
  async hasPods(...replicas: string[]) {
    await eventually(async () => {
      const live = (await this.pods()).filter(({ metadata }) => !metadata!.deletionTimestamp);
      assert.deepEqual(this.replicasOf(live), replicas.toSorted());
    });
  }

  async hasServices(...replicas: string[]) {
    await eventually(async () => assert.deepEqual(this.replicasOf(await this.services()), replicas.toSorted()));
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

function assertReason(status: { reason?: string; message?: string }, reason: string, words: string[]) {
  assert.equal(status.reason, reason, `the reason is ${status.reason} (${status.message}), not ${reason}`);
  for (const word of words) assert.ok(status.message?.includes(word), `"${status.message}" lacks "${word}"`);
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** `actual` without the fields that `shape` leaves out. Lists keep their length. */
function narrowed(actual: unknown, shape: unknown): unknown {
  if (!isObject(actual) || !isObject(shape)) return actual;
  if (Array.isArray(actual)) return actual.map((item, index) => narrowed(item, shape[index]));
  return Object.fromEntries(Object.keys(shape).map((key) => [key, narrowed(actual[key], shape[key])]));
}
