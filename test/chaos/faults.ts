// Each fault is put in place, held until new jobs have got their pods in spite of it, and lifted.
import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf, waitFor } from '../kit/real/harness.js';
import type { FaultProxy, Misbehaviour } from './fault-proxy.js';
import { INSTANCE_COUNT, type Rig } from './rig.js';
import { podsCreatedAt, type Submission } from './workload.js';

type Role = 'leader' | 'follower';

interface Reach {
  /** The shards of the instance that was harmed, if the others must not notice. */
  shards?: readonly number[];
  /** Waits count from here, on `performance.now()`. */
  countFrom?: number;
}

export interface Fault {
  readonly name: string;
  /** For the longest wait of a new job for its pods. Without one, it only has to converge unaided. */
  readonly targetMs?: number;
  /** Empties Redis or ends every instance, and so hides any growth in their memory. */
  readonly resetsMemory?: boolean;
  run(rig: Rig): Promise<Reach | void>;
}

const HANDOVER_MS = 2000;
const TAKEOVER_MS = 12_000;
const REDIS_MS = 4000;
const OUTAGE_MS = 5000;
/** What counts as no pause, on the shards of the instances that were not harmed. */
export const UNHARMED_TARGET_MS = 2000;

const terminated = (role: Role): Fault => ({
  name: `sigterm-${role}`,
  targetMs: HANDOVER_MS,
  async run(rig) {
    const { instance } = await rig.victim(role, { fatal: true });
    await Promise.all([rig.installation.terminate(instance), rig.worksOn(0)]);
  },
});

const killed = (role: Role): Fault => ({
  name: `sigkill-${role}`,
  targetMs: TAKEOVER_MS,
  async run(rig) {
    const { instance, shards } = await rig.victim(role, { fatal: true });
    await rig.installation.kill(instance);
    await rig.worksOn();
    return { shards };
  },
});

const paused = (role: Role): Fault => ({
  name: `sigstop-${role}`,
  targetMs: TAKEOVER_MS,
  async run(rig) {
    const { instance, shards } = await rig.victim(role);
    // Stopped in the middle of a burst, it wakes with work in hand.
    const burst = rig.workload.probe();
    await waitFor('a first pod', () => burst.some(({ record }) => record.pods.length > 0), { intervalMs: 5 });
    instance.process.signal('SIGSTOP');
    await rig.worksOn();
    await waitFor('its eviction', async () => (await rig.installation.leases()).length <= INSTANCE_COUNT);
    // Kept from joining again, it has no shard, so any write at all is one too many.
    instance.proxy.misbehaviour = { refuse: { status: 500, share: 1, only: '/leases' } };
    const wokeAt = Date.now();
    instance.process.signal('SIGCONT');
    await waitFor(
      'it to wake',
      () => instance.process.logs.findLast((line) => line.msg === 'membership changed')?.state !== 'Holding',
    );
    await sleep(1000);
    const writes = await rig.writesSince(instance, wokeAt);
    rig.installation.violations.push(...writes.map((write) => `${write}, on waking from SIGSTOP`));
    instance.proxy.misbehaviour = {};
    return { shards };
  },
});

const cutOff = (cut: Misbehaviour['cut'], role: Role): Fault => ({
  name: `cut-${cut}`,
  targetMs: TAKEOVER_MS,
  async run(rig) {
    const { instance, shards } = await rig.victim(role);
    instance.proxy.misbehaviour = { cut };
    await rig.worksOn();
    if (await instance.process.isReady()) rig.installation.violations.push(`${instance.name} was ready while cut off`);
    const liveness = await fetch(`${instance.process.url('probes')}/healthz`);
    if (!liveness.ok) rig.installation.violations.push(`${instance.name} was not live while cut off`);
    instance.proxy.misbehaviour = {};
    return { shards };
  },
});

/** Does something to the connections of all instances, and fails if it harmed none. */
const onEveryProxy = (
  name: string,
  run: (rig: Rig, each: (act: (proxy: FaultProxy) => void) => void) => Promise<void>,
): Fault => ({
  name,
  async run(rig) {
    const proxies = rig.installation.instances.map(({ proxy }) => proxy);
    const harmed = (): number => proxies.reduce((sum, proxy) => sum + proxy.harmed, 0);
    const before = harmed();
    await run(rig, (act) => proxies.forEach(act));
    for (const proxy of proxies) proxy.misbehaviour = {};
    if (harmed() === before) throw new Error(`${name} harmed nothing`);
  },
});

const unreliable = (name: string, misbehaviour: Misbehaviour): Fault =>
  onEveryProxy(name, (rig, each) => {
    each((proxy) => (proxy.misbehaviour = misbehaviour));
    return rig.worksOn();
  });

/** Also waits for the instances to return to the queue by themselves. */
const onRedis = (name: string, run: (rig: Rig) => Promise<void>, resetsMemory = false): Fault => ({
  name: `redis-${name}`,
  targetMs: REDIS_MS,
  resetsMemory,
  async run(rig) {
    await run(rig);
    for (const { name, process } of rig.installation.instances) {
      await waitFor(`${name} to use Redis again`, async () => (await process.metric('tfjob_operator_degraded')) === 0);
    }
  },
});

export const FAULTS: readonly Fault[] = [
  { name: 'none', targetMs: HANDOVER_MS, run: (rig) => rig.worksOn() },
  terminated('follower'),
  terminated('leader'),
  {
    name: 'rolling-restart',
    targetMs: HANDOVER_MS,
    async run(rig) {
      for (const old of rig.installation.instances.filter((instance) => instance !== rig.spared)) {
        await rig.installation.add();
        await Promise.all([rig.installation.terminate(old), rig.worksOn(0)]);
      }
    },
  },
  {
    name: 'join',
    targetMs: HANDOVER_MS,
    async run(rig) {
      // It is ready only once the handover is over, so the jobs go in when its Lease appears.
      const appeared = waitFor('its Lease', async () => (await rig.installation.leases()).length > INSTANCE_COUNT + 1, {
        intervalMs: 50,
      });
      const [joiner] = await Promise.all([rig.installation.add(), appeared.then(() => rig.worksOn(0))]);
      await rig.installation.balanced();
      await rig.installation.terminate(joiner);
    },
  },
  killed('follower'),
  killed('leader'),
  paused('follower'),
  paused('leader'),
  cutOff('both', 'follower'),
  cutOff('requests', 'follower'),
  cutOff('replies', 'leader'),
  onRedis(
    'killed',
    async (rig) => {
      await rig.cluster.valkey.kill();
      await rig.worksOn();
      await rig.cluster.valkey.restart();
    },
    true,
  ),
  onRedis('frozen', async (rig) => {
    rig.cluster.valkey.process?.signal('SIGSTOP');
    await rig.worksOn();
    rig.cluster.valkey.process?.signal('SIGCONT');
  }),
  onRedis(
    'flushed',
    async (rig) => {
      const flushing = setInterval(() => void rig.redis('FLUSHALL'), 100);
      await rig.worksOn().finally(() => clearInterval(flushing));
    },
    true,
  ),
  onRedis('full', async (rig) => {
    await rig.redis('CONFIG', 'SET', 'maxmemory', '1');
    await rig.worksOn();
    await rig.redis('CONFIG', 'SET', 'maxmemory', '0');
  }),
  onRedis(
    'absent-at-start',
    async (rig) => {
      await rig.cluster.valkey.kill();
      const { instance } = await rig.victim('follower', { fatal: true });
      await rig.installation.add();
      await Promise.all([rig.installation.terminate(instance), rig.worksOn()]);
      await rig.cluster.valkey.restart();
    },
    true,
  ),
  {
    name: 'api-server-down',
    targetMs: OUTAGE_MS,
    async run(rig) {
      rig.workload.stopStream();
      await rig.cluster.controlPlane.stopApiServer();
      await sleep(rig.options.leaseDurationMs * 1.2);
      await rig.cluster.controlPlane.startApiServer();
      const countFrom = performance.now();
      rig.workload.startStream();
      await Promise.all([rig.worksOn(), rig.collectTerminatingPods()]);
      return { countFrom };
    },
  },
  onEveryProxy('watches-cut', async (rig, each) => {
    const cutting = setInterval(() => each((proxy) => proxy.resetWatches()), 500);
    each((proxy) => proxy.resetWatches());
    await rig.worksOn().finally(() => clearInterval(cutting));
  }),
  onEveryProxy('watches-silent', (rig, each) => {
    each((proxy) => proxy.silenceWatches());
    return rig.worksOn();
  }),
  onEveryProxy('watches-expired', async (rig, each) => {
    each((proxy) => proxy.silenceWatches());
    await Promise.all([rig.worksOn(), sleep(1000).then(() => each((proxy) => proxy.expireWatches()))]);
  }),
  unreliable('429s', { refuse: { status: 429, share: 0.25 } }),
  unreliable('500s', { refuse: { status: 500, share: 0.25 } }),
  unreliable('lost-replies', { loseWriteReplies: 0.33 }),
  {
    name: 'leases-deleted',
    async run(rig) {
      await rig.cluster.api.request('DELETE', pathOf('leases', rig.namespace.name));
      await rig.worksOn(0);
    },
  },
  {
    name: 'all-killed',
    resetsMemory: true,
    async run(rig) {
      await Promise.all(rig.installation.instances.slice().map((instance) => rig.installation.kill(instance)));
      await Promise.all([rig.restore(), rig.worksOn()]);
    },
  },
];

export function faultNamed(name: string): Fault {
  const fault = FAULTS.find((known) => known.name === name);
  if (fault) return fault;
  throw new Error(
    `there is no fault ${JSON.stringify(name)}; there are: ${FAULTS.map((known) => known.name).join(', ')}`,
  );
}

export interface Measurement {
  readonly jobs: number;
  readonly longestWaitMs: number;
  /** On the shards of the other instances, for a fault of one. */
  readonly unharmedWaitMs: number | undefined;
}

/** Covers every job submitted from the fault's start until three instances share the shards again. */
export async function inflict(rig: Rig, fault: Fault): Promise<Measurement> {
  const first = rig.workload.submissions.length;
  const { shards, countFrom = 0 } = (await fault.run(rig)) ?? {};
  await rig.restore();
  const submissions = rig.workload.submissions.slice(first);
  await rig.started(submissions);
  const longest = (some: Submission[]): number =>
    Math.max(0, ...some.map((one) => (podsCreatedAt(one) ?? 0) - Math.max(one.submittedAt, countFrom)));
  return {
    jobs: submissions.length,
    longestWaitMs: longest(submissions),
    unharmedWaitMs: shards && longest(submissions.filter(({ shard }) => !shards.includes(shard))),
  };
}
