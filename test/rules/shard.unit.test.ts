// A real shard, whose watches and API server the test plays by hand.
import { expect, test, vi } from 'vitest';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { Shard } from '../../src/controller/shard.js';
import { StatusPruning } from '../../src/controller/status-pruning.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { applyStep, exit, finish, together } from '../kit/pod-steps.js';
import { World, type Given } from './world.js';

function rig(replicas: number, given: Given = {}, { started = true } = {}) {
  const { job, now } = new World({ Worker: replicas }, given);
  const metrics = new Metrics();
  const logger = createLogger({ level: 'error' });
  let version = 1;
  let dirty = false;
  const state = {
    job,
    now,
    created: new Map(),
    reasons: [] as string[],
    /** Stands for admission: it may hold a create back. */
    admit: async (_body) => {},
    stamp: (object) => ({
      ...object,
      metadata: { uid: object.metadata.name, ...object.metadata, resourceVersion: `${++version}` },
    }),
  };
  const request = async ({ method, path, body, metadataOnly }) => {
    if (method === 'POST') {
      await state.admit(body);
      const object = state.stamp(body);
      state.created.set(`${body.kind} ${body.metadata.name}`, object);
      return metadataOnly ? { metadata: object.metadata } : object;
    }
    if (method === 'GET' && path.endsWith('/pods')) {
      const items = [...state.created.values()].filter(({ kind }) => kind === 'Pod');
      return { items, metadata: { resourceVersion: `${version}` } };
    }
    if (path.endsWith('/status')) state.job = state.stamp({ ...state.job, status: body[1].value });
    return path.includes('/podgroups/') ? state.created.get('PodGroup j') : state.job;
  };
  const shard = new Shard(
    0,
    { signal: new AbortController().signal, assertHeld() {} },
    {
      client: { request },
      events: { record: (_, { reason }) => state.reasons.push(reason) },
      kind: TFJOB,
      clock: { now: () => state.now, wallTime: () => state.now, after: () => () => {} },
      settings: given.settings ?? {},
      priorities: new Map(),
      pruning: new StatusPruning(TFJOB, logger, metrics),
      metrics,
      logger,
    },
  );
  const start = () => {
    shard.context.jobs.beginList().commit('0');
    shard.jobChanged('ADDED', state.job);
    shard.start(() => (dirty = true), new Map());
  };
  if (started) start();
  /** Resolves to the number of passes that the shard asked for. */
  const drain = async () => {
    let passes = 0;
    for (; dirty && passes < 50; passes++) {
      dirty = false;
      await shard.process('n/j', 'resync');
    }
    return passes;
  };
  return { state, shard, start, drain, ...shard.context.children };
}

test("the watch adds what a create's reply left out: a gated pod is born with its condition", async () => {
  const { state, drain, Pod } = rig(1);
  await drain();
  const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'SchedulingGated' }];
  Pod.change('ADDED', { ...state.created.get('Pod j-worker-0'), status: { conditions } });
  expect([Pod.of('n/j')[0].blocker?.reason, await drain()]).toEqual(['SchedulingGated', 1]);
});

test('resync finds a stale status, though the job has a later timer', async () => {
  const { state, shard, drain, Pod } = rig(2, { runPolicy: { activeDeadlineSeconds: 3600 } });
  await drain();
  const running = (name: string) => state.stamp({ ...state.created.get(`Pod ${name}`), status: { phase: 'Running' } });
  Pod.change('MODIFIED', running('j-worker-0'));
  await drain();
  shard.resync();
  expect(await drain()).toBe(0);
  Pod.overlay(running('j-worker-1'));
  shard.resync();
  expect(await drain()).toBe(1);
});

test('a PodGroup that admission keeps changing is not patched in a loop', async () => {
  const { state, drain, PodGroup } = rig(2, { settings: { gangScheduler: 'volcano' } });
  await drain();
  const group = state.created.get('PodGroup j');
  state.created.set('PodGroup j', state.stamp({ ...group, spec: { ...group.spec, priorityClassName: 'imposed' } }));
  PodGroup.change('MODIFIED', state.created.get('PodGroup j'));
  expect(await drain()).toBe(1);
});

test("deleting a PodGroup records both of upstream's Events", async () => {
  const { state, shard, drain } = rig(1, { settings: { gangScheduler: 'volcano' } });
  await drain();
  state.job = state.stamp({ ...state.job, spec: { ...state.job.spec, runPolicy: { suspend: true } } });
  shard.jobChanged('MODIFIED', state.job);
  await drain();
  expect(state.reasons).toEqual(['TFJobSuspended', 'JobTerminated', 'SuccessfulDeletePodGroup']);
});

test('a live read that finds a failure also finds the lost peer that caused it', async () => {
  const { state, shard, drain } = rig(2, { runPolicy: { backoffLimit: 0 } });
  state.job = state.stamp({
    ...state.job,
    metadata: { ...state.job.metadata, annotations: { 'tfjob-operator/restart': 'job' } },
  });
  shard.jobChanged('MODIFIED', state.job);
  await drain();
  state.created.delete('Pod j-worker-1');
  state.created.set(
    'Pod j-worker-0',
    state.stamp({ ...state.created.get('Pod j-worker-0'), status: { phase: 'Failed' } }),
  );
  state.job = state.stamp({ ...state.job, spec: { ...state.job.spec, runPolicy: { backoffLimit: 0, suspend: true } } });
  shard.jobChanged('MODIFIED', state.job);
  await drain();
  expect([state.job.status.conditions.at(-1).type, state.job.status.ledger.retries]).toEqual(['Suspended', undefined]);
});

test.for([0, 1])(
  'a failure is not charged while the watch has yet to tell of a lost peer (limit %i)',
  async (backoffLimit) => {
    const { state, shard, drain, Pod } = rig(2, { runPolicy: { backoffLimit }, options: { restart: 'job' } });
    await drain();
    state.created.delete('Pod j-worker-1');
    const failed = state.stamp({ ...state.created.get('Pod j-worker-0'), status: { phase: 'Failed' } });
    state.created.set('Pod j-worker-0', failed);
    Pod.overlay(failed);
    shard.resync();
    await drain();
    expect([state.job.status.conditions.at(-1).type, state.job.status.ledger.retries]).toEqual([
      'Restarting',
      undefined,
    ]);
  },
);

test("a failure that a reply has shown does not beat the lead's earlier success", async () => {
  const { state, shard, drain, Pod } = rig(2);
  await drain();
  for (const [name, phase] of Object.entries({ 'Pod j-worker-0': 'Succeeded', 'Pod j-worker-1': 'Failed' })) {
    const containerStatuses = [{ name: 'tensorflow', state: { terminated: { exitCode: Number(phase === 'Failed') } } }];
    state.created.set(name, state.stamp({ ...state.created.get(name), status: { phase, containerStatuses } }));
  }
  Pod.overlay(state.created.get('Pod j-worker-1'));
  shard.resync();
  await drain();
  expect(state.job.status.conditions.at(-1).type).toBe('Succeeded');
});

test('a pod that came and went while the watch lagged still makes its round a free one', async () => {
  const { state, drain, Pod } = rig(2, { runPolicy: { backoffLimit: 0 }, options: { restart: 'job' } });
  // It stands for a create whose reply was lost.
  const unseen = state.stamp({ metadata: { uid: 'unseen' } }).metadata;
  await drain();
  const second = state.created.get('Pod j-worker-1');
  Pod.change('DELETED', { metadata: { ...second.metadata, ...unseen }, status: { phase: 'Succeeded' } });
  Pod.change('MODIFIED', state.stamp({ ...state.created.get('Pod j-worker-0'), status: { phase: 'Failed' } }));
  await drain();
  const { conditions, ledger } = state.job.status;
  expect([conditions.at(-1).type, ledger.rounds, ledger.retries, ledger.lastRestart]).toEqual([
    'Restarting',
    1,
    undefined,
    'Pod j-worker-1 was deleted',
  ]);
});

test('a wide job behind slow admission leaves room for the requests of others', async () => {
  const { state, drain } = rig(100);
  let creates = 0;
  state.admit = () => (++creates <= 1 ? Promise.resolve() : new Promise(() => {}));
  void drain();
  await vi.waitFor(() => expect(creates).toBeGreaterThan(1));
  expect(creates - 1).toBe(24);
});

test('an outcome that is seen while the shard is still starting stands', async () => {
  const first = rig(1);
  await first.drain();
  const pod = first.state.created.get('Pod j-worker-0');
  const { state, shard, drain, Pod, start } = rig(1, {}, { started: false });
  Pod.change('ADDED', state.stamp(pod));
  const succeeded = applyStep(pod, together(exit(0), finish()), 0);
  Pod.change('MODIFIED', state.stamp(succeeded));
  Pod.change('DELETED', state.stamp(succeeded));
  state.job = state.stamp(first.state.job);
  start();
  await drain();
  expect([shard.started, state.job.status.conditions.at(-1).type, state.created.size]).toEqual([true, 'Succeeded', 0]);
});

test('a replacement that admission strips of its place is not made again at once, and the status says why', async () => {
  const { state, shard, drain, Pod } = rig(1);
  await drain();
  const pod = state.created.get('Pod j-worker-0');
  let creates = 0;
  state.admit = async ({ metadata }) => {
    creates++;
    Object.assign(metadata, { uid: `made-${creates}`, annotations: {}, labels: pod.metadata.labels });
  };
  const gone = () => {
    const { metadata } = state.created.get('Pod j-worker-0');
    Pod.change('DELETED', state.stamp({ metadata: { ...metadata, deletionTimestamp: '2026-01-01T00:00:00Z' } }));
  };
  gone();
  for (const end = state.now + 30_000; state.now < end; state.now += 250) {
    if (Pod.of('n/j')[0]?.deleting) gone();
    await shard.process('n/j', 'timer');
  }
  expect(creates).toBeLessThan(10);
  expect(state.job.status).toMatchObject({
    reason: 'AdmissionDenied',
    message: expect.stringContaining('removes the label tfjob-operator/place'),
  });
});
