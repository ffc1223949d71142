// A real shard on the fake API server. The test plays its watches by hand, so that they can lag.
import { describe, expect, test, vi } from 'vitest';
import { TRACKING_FINALIZER } from '../../machines/job/model/names.js';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { ShardJobs } from '../../src/controller/cache/shard-jobs.js';
import { Shard } from '../../src/controller/shard.js';
import { WatchPace } from '../../src/controller/execute/watch-pace.js';
import { CrdCheck } from '../../src/controller/crd-check.js';
import { Limiter } from '../../src/concurrency/limiter.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { ApiServer, refusal, targetOf } from '../kit/fake/api-server.js';
import { World, type Given } from '../kit/fake/world.js';
import { applyStep, exit, finish, restart, start, together, type Step } from '../kit/pod-steps.js';

const ended = (code: number) => together(exit(code), finish());

function rig(replicas: number, given: Given = {}) {
  const { job, now } = new World({ Worker: replicas }, given);
  const metrics = new Metrics();
  const logger = createLogger({ level: 'error' });
  let dirty = false;
  const state = {
    now,
    reasons: [] as string[],
    /** Those that are set. None fires by itself. */
    timers: new Set<{ ms: number; fire: () => void }>(),
    /** Stands for admission: it may change a request, or hold it back. */
    admit: async (_request) => {},
    beforeReply: (_request) => {},
  };
  const server = new ApiServer({ now: () => state.now, graceSeconds: 30 });
  server.create('TFJob', job);
  const request = async (sent) => {
    sent.beforeSend?.();
    await state.admit(sent);
    const reply = server.serve(sent, targetOf(sent));
    state.beforeReply(sent);
    return reply;
  };
  const after = (ms: number, fire: () => void) => {
    const timer = { ms, fire };
    state.timers.add(timer);
    return () => void state.timers.delete(timer);
  };
  const openShard = (jobs?: ShardJobs) =>
    new Shard(
      0,
      { signal: new AbortController().signal, assertHeld() {} },
      {
        client: { request },
        events: { record: (_, { reason }) => state.reasons.push(reason) },
        kinds: [TFJOB],
        clock: { now: () => state.now, wallTime: () => state.now, after },
        settings: given.settings ?? {},
        priorities: new Map(),
        crds: new CrdCheck(logger, metrics, { now: () => state.now }),
        pace: new WatchPace(),
        metrics,
        logger,
      },
      jobs,
    );
  const startShard = (shard: Shard) => {
    shard.context.jobs.of(TFJOB).beginList().commit('0');
    shard.jobChanged(TFJOB, 'ADDED', server.stored.TFJob.get('j'));
    shard.start(() => (dirty = true), new Map());
    return shard;
  };
  const shard = startShard(openShard());
  return {
    state,
    server,
    shard,
    openShard,
    startShard,
    wake: () => (dirty = true),
    ...shard.context.children,
    /** Resolves to the number of passes that the shard asked for. */
    drain: async (running = shard) => {
      let passes = 0;
      for (; dirty && passes < 50; passes++) {
        dirty = false;
        await running.process('n/j', 'resync');
      }
      return passes;
    },
    /** Returns the pod's new version, which the shard has yet to hear of. */
    play: (name: string, step: Step) => server.update('Pod', applyStep(server.stored.Pod.get(name)!, step, state.now)),
    suspend: () => {
      const stored = server.stored.TFJob.get('j')!;
      const spec = { ...stored.spec, runPolicy: { ...stored.spec!.runPolicy, suspend: true } };
      shard.jobChanged(TFJOB, 'MODIFIED', server.update('TFJob', { ...stored, spec }));
    },
    outcome: () => {
      const { conditions, ledger, reason, message } = server.stored.TFJob.get('j')!.status!;
      return { state: conditions!.at(-1)!.type, retries: undefined, reason, message, ...ledger };
    },
  };
}

test("the watch adds what a create's reply left out: a gated pod is born with its condition", async () => {
  const { server, drain, Pod } = rig(1);
  await drain();
  const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'SchedulingGated' }];
  Pod.change('ADDED', { ...server.stored.Pod.get('j-worker-0'), status: { conditions } });
  expect([Pod.of('n/j')[0].blocker?.reason, await drain()]).toEqual(['SchedulingGated', 1]);
});

test('resync finds a stale status, though the job has a later timer', async () => {
  const { shard, drain, play, Pod } = rig(2, { runPolicy: { activeDeadlineSeconds: 3600 } });
  await drain();
  Pod.change('MODIFIED', play('j-worker-0', start()));
  await drain();
  shard.resync();
  expect(await drain()).toBe(0);
  Pod.overlay(play('j-worker-1', start()));
  shard.resync();
  expect(await drain()).toBe(1);
});

test('a PodGroup that admission keeps changing is not patched in a loop', async () => {
  const { state, server, drain, PodGroup } = rig(2, { settings: { gangScheduler: 'volcano' } });
  await drain();
  state.admit = async ({ method, path, body }) => {
    if (method === 'PATCH' && path.includes('/podgroups/')) body[1].value.priorityClassName = 'imposed';
  };
  const group = server.stored.PodGroup.get('j');
  PodGroup.change(
    'MODIFIED',
    server.update('PodGroup', { ...group, spec: { ...group.spec, priorityClassName: 'imposed' } }),
  );
  expect(await drain()).toBe(1);
});

test("deleting a PodGroup records both of upstream's Events", async () => {
  const { state, drain, suspend } = rig(1, { settings: { gangScheduler: 'volcano' } });
  await drain();
  suspend();
  await drain();
  expect(state.reasons).toEqual(['TFJobSuspended', 'JobTerminated', 'SuccessfulDeletePodGroup']);
});

test('a live read that finds a failure also finds the lost peer that caused it', async () => {
  const { server, drain, play, suspend, outcome } = rig(2, {
    runPolicy: { backoffLimit: 0 },
    options: { restart: 'job' },
  });
  await drain();
  server.delete('Pod', 'j-worker-1');
  play('j-worker-0', ended(1));
  suspend();
  await drain();
  expect(outcome()).toMatchObject({ state: 'Suspended', retries: undefined });
});

test.for([
  [0, { restart: 'job' }],
  [1, { restart: 'job' }],
  [0, {}],
])(
  'a failure is not charged while the watch has yet to tell of a lost peer (limit %i, %o)',
  async ([backoffLimit, options]) => {
    const { server, shard, drain, play, outcome, Pod } = rig(2, { runPolicy: { backoffLimit }, options });
    await drain();
    server.delete('Pod', 'j-worker-1');
    Pod.overlay(play('j-worker-0', ended(1)));
    shard.resync();
    await drain();
    expect(outcome()).toMatchObject({ state: 'Restarting', retries: undefined });
  },
);

test("a failure that a reply has shown does not beat the lead's earlier success", async () => {
  const { shard, drain, play, outcome, Pod } = rig(2);
  await drain();
  play('j-worker-0', ended(0));
  Pod.overlay(play('j-worker-1', ended(1)));
  shard.resync();
  await drain();
  expect(outcome().state).toBe('Succeeded');
});

test('a pod that came and went while the watch lagged still makes its round a free one', async () => {
  const { server, drain, play, outcome, Pod } = rig(2, { runPolicy: { backoffLimit: 0 }, options: { restart: 'job' } });
  // It stands for a create whose reply was lost.
  const unseen = { uid: 'unseen', resourceVersion: String(++server.version) };
  await drain();
  const second = server.stored.Pod.get('j-worker-1');
  Pod.change('DELETED', { metadata: { ...second.metadata, ...unseen }, status: { phase: 'Succeeded' } });
  Pod.change('MODIFIED', play('j-worker-0', ended(1)));
  await drain();
  expect(outcome()).toMatchObject({
    state: 'Restarting',
    rounds: 1,
    retries: undefined,
    lastRestart:
      'Pod j-worker-1 was deleted. Pod j-worker-0 failed: container tensorflow exited with code 1, which costs no retry',
  });
});

test('a wide job behind slow admission leaves room for the requests of others', async () => {
  const { state, drain } = rig(100);
  let creates = 0;
  state.admit = ({ method }) => (method !== 'POST' || ++creates <= 1 ? Promise.resolve() : new Promise(() => {}));
  void drain();
  await vi.waitFor(() => expect(creates).toBeGreaterThan(1));
  expect(creates - 1).toBe(24);
});

test('an outcome that is seen while the shard is still starting stands', async () => {
  const { server, shard, openShard, startShard, drain, play, outcome } = rig(1);
  await drain();
  shard.stop();
  const successor = openShard();
  const { Pod } = successor.context.children;
  Pod.change('ADDED', server.stored.Pod.get('j-worker-0'));
  server.watch('Pod', ({ type, object }) => Pod.change(type, object));
  play('j-worker-0', ended(0));
  server.delete('Pod', 'j-worker-0');
  await drain(startShard(successor));
  expect([outcome().state, server.stored.Pod.size]).toEqual(['Succeeded', 0]);
});

test('a replacement that admission strips of its place is not made in a tight loop, and the status says why', async () => {
  const { state, server, shard, drain, outcome, Pod } = rig(1);
  await drain();
  const { labels } = server.stored.Pod.get('j-worker-0').metadata;
  let creates = 0;
  state.admit = async ({ method, body }) => {
    if (method !== 'POST') return;
    creates++;
    Object.assign(body.metadata, { annotations: {}, labels });
  };
  server.watch('Pod', ({ type, object }) => Pod.change(type, object));
  server.delete('Pod', 'j-worker-0');
  for (const end = state.now + 30_000; state.now < end; state.now += 250) await shard.process('n/j', 'timer');
  expect(creates).toBeLessThan(10);
  expect(outcome()).toMatchObject({
    reason: 'AdmissionDenied',
    message: expect.stringContaining('removes the label tfjob-operator/place'),
  });
});

test('no child is made once the deletion of its job has been seen', async () => {
  const { state, server, shard, drain } = rig(100);
  let creates = 0;
  state.admit = async ({ method }) => {
    if (method === 'POST' && ++creates === 10) shard.jobChanged(TFJOB, 'DELETED', server.stored.TFJob.get('j'));
  };
  await drain();
  expect([creates, server.stored.Service.size]).toEqual([10, 0]);
});

test('a live read of pods takes its turn among the writes', async () => {
  const { state, shard, drain, play, Pod } = rig(2);
  await drain();
  const reads: object[] = [];
  state.admit = async (request) => {
    if (request.query?.labelSelector) reads.push(request);
  };
  Pod.overlay(play('j-worker-1', ended(1)));
  shard.resync();
  await drain();
  expect(reads).toMatchObject([{ lane: 'bulk', fairnessKey: 'n/j' }]);
});

test.for(
  [
    Array.from({ length: 5000 }, (_, type) => ({ type: `t${type}`, indexes: '0-9999', retries: 1 })),
    [{ type: 'worker', indexes: Array(10_000).fill('0-9999').join(), retries: 1 }],
  ].map((replicas) => ({ replicas })),
)('a ledger that names millions of replicas is ignored, by name (%#)', async ({ replicas }) => {
  const { state, server, shard, drain, play, outcome, Pod } = rig(1);
  await drain();
  const job = server.stored.TFJob.get('j');
  const status = { ...job.status, ledger: { ...job.status.ledger, replicas } };
  shard.jobChanged(TFJOB, 'MODIFIED', server.update('TFJob', { ...job, status }));
  await drain();
  Pod.change('MODIFIED', play('j-worker-0', ended(0)));
  await drain();
  expect(state.reasons.filter((reason) => reason === 'LedgerIgnored')).toHaveLength(1);
  expect(outcome()).toMatchObject({ state: 'Succeeded', retries: undefined });
});

test('a job that looks new to a lagging watch is not run again by the instance that takes its shard over', async () => {
  const { server, shard, openShard, drain, wake, play, Pod } = rig(1, { runPolicy: { cleanPodPolicy: 'All' } });
  const lagging = new ShardJobs([TFJOB], {});
  lagging.of(TFJOB).beginList().commit('0');
  lagging.of(TFJOB).change('ADDED', server.stored.TFJob.get('j'));
  await drain();
  Pod.change('MODIFIED', play('j-worker-0', ended(0)));
  await drain();
  shard.stop();
  const version = server.version;

  const successor = openShard(lagging);
  lagging.of(TFJOB).takeOver(String(version));
  successor.start(wake, new Map());
  expect([await drain(successor), server.version, server.stored.Pod.size]).toEqual([1, version, 0]);
});

test.for([
  ['is behind', '6', true],
  ['has caught up', '7', false],
] as const)('a new job is read again after a handover only if the watch %s', ([, watchedUpTo, isRead]) => {
  const { job } = new World({ Worker: 1 });
  const cache = new ShardJobs([TFJOB], {}).of(TFJOB);
  const list = cache.beginList();
  list.add({ ...job, metadata: { ...job.metadata, resourceVersion: '5' } });
  list.commit(watchedUpTo);
  cache.takeOver('7');
  expect(cache.mayHaveRun(cache.entries.get('n/j')!.job)).toBe(isRead);
});

test('a finalizer that admission removes is asked for again only after a minute', async () => {
  const { state, server, shard, drain, play, Pod } = rig(1);
  let patches = 0;
  state.admit = async ({ method, path, body }) => {
    if (!path.includes('/pods') || !body?.metadata?.finalizers) return;
    delete body.metadata.finalizers;
    if (method === 'PATCH') patches++;
  };
  await drain();
  Pod.change('MODIFIED', play('j-worker-0', start()));
  await drain();
  const patchesAfter = async (seconds: number) => {
    state.now += seconds * 1000;
    shard.resync();
    await drain();
    return patches;
  };
  expect([await patchesAfter(0), await patchesAfter(59), await patchesAfter(1)]).toEqual([1, 1, 2]);
  expect(server.stored.Pod.get('j-worker-0')!.metadata.finalizers ?? []).toEqual([]);
});

test('a shard that comes back forgets a suspension that another instance had to act on', async () => {
  const { server, shard, openShard, drain, wake, suspend, outcome } = rig(1);
  await drain();
  const { jobs } = shard.context;
  const { spec } = server.stored.TFJob.get('j');
  shard.stop();
  suspend();
  jobs.of(TFJOB).change('MODIFIED', server.update('TFJob', { ...server.stored.TFJob.get('j'), spec }));
  const successor = openShard(jobs);
  jobs.of(TFJOB).takeOver(String(server.version));
  successor.start(wake, new Map());
  await drain(successor);
  expect([outcome().state, outcome().run]).toEqual(['Created', undefined]);
});

test('a large template is not cached, reaches its pods whole, and does not pass for edited after the verdict', async () => {
  const args = ['x'.repeat(100_000)];
  const podSpec = {
    containers: [{ name: 'tensorflow', image: 'tf', args, ports: [{ name: 'own', containerPort: 7 }] }],
  };
  const { state, server, shard, drain, play, Pod } = rig(2, { podSpec, options: { 'strict-fields': 'true' } });
  const slots = new Set();
  state.admit = async (request) => void slots.add(request.slots);
  await drain();
  expect([...slots]).toEqual([2]);
  expect(JSON.stringify(shard.context.jobs.get('n/j')).length).toBeLessThan(5000);
  expect(server.stored.Pod.get('j-worker-1').spec.containers[0]).toMatchObject({ image: 'tf', args });
  expect(server.stored.Service.get('j-worker-1').spec.ports.map(({ port }) => port)).toEqual([7, 2222]);

  Pod.change('MODIFIED', play('j-worker-0', ended(0)));
  await drain();
  const job = server.stored.TFJob.get('j');
  const spec = { ...job.spec, runPolicy: { ttlSecondsAfterFinished: 1000 } };
  shard.jobChanged(TFJOB, 'MODIFIED', server.update('TFJob', { ...job, spec }));
  await drain();
  expect(state.reasons.filter((reason) => /Succeeded|EditIgnored/.test(reason))).toEqual(['TFJobSucceeded']);
});

test('a suspension that the last owner carried out is not repeated when a reply overtakes the watch', () => {
  const { job } = new World({ Worker: 1 }).start();
  const at = (version: number, suspend: boolean) => ({
    ...job,
    metadata: { ...job.metadata, resourceVersion: String(version) },
    spec: { ...job.spec, runPolicy: { suspend } },
  });
  const jobs = new ShardJobs([TFJOB], {});
  const cache = jobs.of(TFJOB);
  cache.beginList().commit('0');
  cache.takeOver('5');
  const seen = [2, 6].map((version) => {
    cache.change('MODIFIED', at(version, true));
    cache.overlay(at(version + 3, false));
    return jobs.get('n/j').suspendSeen;
  });
  expect(seen).toEqual([false, true]);
});

/** Resolves once the shard has acted on its checks. */
async function startEarly(shard: Shard, wake: () => void, podsVersion: string) {
  const checks = new Limiter(1);
  shard.startEarly(wake, { podsVersion, checks });
  await checks.whenIdle();
  await new Promise((resolve) => setImmediate(resolve));
}

test('a new job gets its pods while its shard lists, and its status once that is done', async () => {
  const { server, shard, openShard, drain, wake } = rig(2);
  shard.stop();
  const successor = openShard(shard.context.jobs);
  await startEarly(successor, wake, server.rememberPods());
  await drain(successor);
  expect([server.stored.Pod.size, server.stored.TFJob.get('j').status]).toEqual([2, undefined]);

  successor.start(wake, new Map());
  await drain(successor);
  expect([server.stored.Pod.size, server.stored.TFJob.get('j').status.reason]).toEqual([2, 'PodsPending']);
});

test('a job with no status waits for the list if it had a pod at the handover, even one that has gone since', async () => {
  const { server, shard, openShard, drain, wake, play } = rig(1);
  await shard.process('n/j', 'job.changed');
  shard.stop();
  play('j-worker-0', ended(0));
  const podsVersion = server.rememberPods();
  server.lift('j-worker-0', TRACKING_FINALIZER);
  server.delete('Pod', 'j-worker-0');
  const successor = openShard(shard.context.jobs);
  await startEarly(successor, wake, podsVersion);
  await drain(successor);
  expect([server.stored.Pod.size, server.stored.TFJob.get('j').status]).toEqual([0, undefined]);
});

test('a new job holds no place for a pass while it waits to be checked', async () => {
  const { server, shard, openShard } = rig(1);
  shard.stop();
  const successor = openShard(shard.context.jobs);
  const enqueued: string[] = [];
  const checks = new Limiter(1, () => false);
  successor.startEarly((key) => enqueued.push(key), { podsVersion: server.rememberPods(), checks });
  await successor.process('n/j', 'resync');
  expect([checks.hasWaiting, enqueued, server.stored.Pod.size]).toEqual([true, [], 0]);
});

test.for([
  { cache: 'current', reads: ['versions'] },
  { cache: 'behind', reads: ['versions', 'whole'] },
])('before a failure, pods are read whole only if the cache is behind: $cache', async ({ cache, reads }) => {
  const { state, drain, play, outcome, Pod } = rig(3);
  await drain();
  const asked: string[] = [];
  state.admit = async ({ query, metadataOnly }) => {
    if (query) asked.push(metadataOnly ? 'versions' : 'whole');
  };
  if (cache === 'behind') play('j-worker-2', start());
  Pod.change('MODIFIED', play('j-worker-1', ended(1)));
  await drain();
  expect([asked, outcome().state]).toEqual([reads, 'Failed']);
});

test("a very large job's status is written again only once the watch has told of the last write", async () => {
  const podSpec = { containers: [{ name: 'tensorflow', image: 'tf', args: ['x'.repeat(1_000_000)] }] };
  const { server, shard, drain, play, outcome, Pod } = rig(1, { podSpec });
  await drain();
  const created = server.stored.TFJob.get('j');
  Pod.change('MODIFIED', play('j-worker-0', start()));
  const drained = drain();
  await new Promise((resolve) => setImmediate(resolve));
  expect(outcome().state).toBe('Created');
  shard.jobChanged(TFJOB, 'MODIFIED', created);
  await drained;
  expect(outcome().state).toBe('Running');
});

test.for([
  { told: 'its own status write', passes: 1 },
  { told: 'an edit after that', passes: 2 },
])('a pass during which the watch tells of $told makes $passes in all', async ({ told, passes }) => {
  const { state, server, shard, drain, play, Pod } = rig(1);
  await drain();
  state.beforeReply = () => {
    const job = server.stored.TFJob.get('j');
    shard.jobChanged(TFJOB, 'MODIFIED', job);
    if (told.includes('edit')) shard.jobChanged(TFJOB, 'MODIFIED', server.update('TFJob', job));
  };
  Pod.change('MODIFIED', play('j-worker-0', start()));
  expect(await drain()).toBe(passes);
});

test('a pod that was made during a list is read whole when the watch tells of it', async () => {
  const podSpec = { nodeName: 'node-7', containers: [{ name: 'tensorflow', image: 'tf' }] };
  const { server, drain, Pod } = rig(1, { podSpec });
  const [list, version] = [Pod.beginList(), String(server.version)];
  await drain();
  list.commit(version);
  Pod.change('ADDED', server.stored.Pod.get('j-worker-0'));
  expect(Pod.of('n/j').map(({ node }) => node)).toEqual(['node-7']);
});

test("a wide job with a large template leaves slots for its namespace's other jobs", async () => {
  const podSpec = { containers: [{ name: 'tensorflow', image: 'tf', args: ['x'.repeat(200_000)] }] };
  const { state, drain } = rig(20, { podSpec });
  let [taken, most] = [0, 0];
  state.admit = async ({ slots }) => {
    most = Math.max(most, (taken += slots));
    await new Promise((resolve) => setImmediate(resolve));
    taken -= slots;
  };
  await drain();
  expect(most).toBe(24);
});

test("a large job's status write waits for none of another namespace", async () => {
  const { shard } = rig(1);
  const { job } = shard.context.jobs.get('n/j');
  const write = (namespace: string, reply) =>
    shard.context.pace.run(shard.context, { ...job, namespace, spec: { wholeLength: 1_000_000 } }, () => reply);
  void write('stuck', new Promise(() => {}));
  const reply = { metadata: { resourceVersion: '1' } };
  expect(await write('other', Promise.resolve(reply))).toBe(reply);
});

test("a container's restart is stored at once, before a peer's loss could excuse it", async () => {
  const { drain, play, outcome, Pod } = rig(2, { policy: 'OnFailure' });
  await drain();
  for (const name of ['j-worker-0', 'j-worker-1']) Pod.change('MODIFIED', play(name, start()));
  await drain();
  Pod.change('MODIFIED', play('j-worker-1', together(exit(1), restart())));
  await drain();
  expect(outcome().retries).toBe(1);
});

describe('the held pod of a job that is deleted', () => {
  /** Every patch of a pod fails, until `refuse` is given nothing. */
  async function orphaned() {
    const parts = rig(1);
    const { state, server, shard, drain, Pod } = parts;
    await drain();
    server.watch('Pod', ({ type, object }) => Pod.change(type, object));
    const refuse = (error?: Error) =>
      (state.admit = async ({ method, path }) => {
        if (error && method === 'PATCH' && path.includes('/pods/')) throw error;
      });
    const job = server.stored.TFJob.get('j');
    server.delete('TFJob', 'j');
    shard.jobChanged(TFJOB, 'DELETED', job);
    return { ...parts, job, refuse, finalizers: () => server.stored.Pod.get('j-worker-0').metadata.finalizers };
  }
  const HELD = [TRACKING_FINALIZER];

  test.for([403, 500])('is tried again after a %i, ever less often, until it is free', async (status) => {
    const { state, drain, refuse, finalizers } = await orphaned();
    refuse(refusal(status, 'Refused'));
    const delays: number[] = [];
    for (let tries = 0; tries < 8; tries++) {
      expect([await drain(), state.timers.size, finalizers()]).toEqual([1, 1, HELD]);
      for (const { ms, fire } of state.timers) {
        delays.push(ms);
        fire();
      }
    }
    expect(delays).toEqual([200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
    refuse();
    await drain();
    expect([finalizers(), state.timers.size]).toEqual([undefined, 0]);
  });

  test('is given up if the patch finds it gone', async () => {
    const { state, drain, refuse } = await orphaned();
    refuse(refusal(404, 'NotFound'));
    expect([await drain(), state.timers.size]).toEqual([1, 0]);
  });

  test('leaves no timer behind when its shard is handed over', async () => {
    const { state, shard, drain, refuse } = await orphaned();
    refuse(refusal(500, 'InternalError'));
    await drain();
    const before = state.timers.size;
    shard.stop();
    expect([before, state.timers.size]).toEqual([1, 0]);
  });

  test('does not keep a later job of that name from its status, while the patch fails', async () => {
    const { server, shard, job, drain, refuse, outcome, finalizers } = await orphaned();
    refuse(refusal(403, 'Forbidden'));
    const later = server.create('TFJob', { spec: job.spec, metadata: { name: 'j' } });
    shard.jobChanged(TFJOB, 'ADDED', later);
    await drain();
    expect([outcome().state, finalizers()]).toEqual(['Created', HELD]);
  });

  test('stays held if only the cache lacks the job', async () => {
    const { server, job, drain, finalizers } = await orphaned();
    server.create('TFJob', job);
    await drain();
    expect(finalizers()).toEqual(HELD);
  });
});

test('a pod whose create went unanswered is found before a suspension is taken to have ended its run', async () => {
  const { state, server, drain, suspend, wake } = rig(1);
  state.beforeReply = ({ method, path }) => {
    if (method === 'POST' && path.endsWith('/pods')) throw new Error('the reply was lost');
  };
  await expect(drain()).rejects.toThrow('the reply was lost');
  suspend();
  wake();
  await drain();
  expect([...server.stored.Pod.keys()]).toEqual([]);
});

test('a listed ledger vouches for the CRD for a minute, and never against a reply', () => {
  const { state, shard } = rig(1);
  const { crds, jobs } = shard.context;
  const { job } = jobs.get('n/j')!;
  crds.noteListed(TFJOB);
  expect(crds.keepsLedger(job)).toBe(true);
  state.now += 60_000;
  expect(crds.keepsLedger(job)).toBeUndefined();
  crds.note(TFJOB, {});
  crds.noteListed(TFJOB);
  expect(crds.keepsLedger(job)).toBe(false);
});
