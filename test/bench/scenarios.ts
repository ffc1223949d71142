// Each scenario gets a fresh control plane, and takes as many figures from it as do not disturb each other.
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { pathOf, stateOf, type TFJobObject, waitFor } from '../kit/real/harness.js';
import { median, type Figures } from './measures.js';
import { type Batch, type Needs, type Rig, WORKERS } from './rig.js';
import { keptJobs, largeTemplates, massLoss, slowWebhook } from './neighbours.js';
import { recovery, RECOVERY_NEEDS } from './recovery/recovery.js';
import { cloneStored, finishOneJob, ORIGINAL_NAME } from './seed.js';
import { NAMESPACE, type Side } from './sides.js';

const BURST_JOBS = 250;
const HUGE_WORKERS = 2000;
const BYSTANDERS = 10_000;
const TIMED_JOBS = 20;
/** Longer than the queue gathers wake-ups, so that each event gets a pass of its own. */
const EVENT_GAP_MS = 40;

export interface Scenario {
  /** The kinds of side that it runs for. */
  kinds: readonly Side['kind'][];
  needs?: Needs;
  run(rig: Rig): Promise<Figures>;
}

export const SCENARIOS: Record<string, Scenario> = {
  faults: { kinds: ['ours', 'peer'], needs: RECOVERY_NEEDS, run: recovery },
  'all-killed': { kinds: ['ours', 'peer'], run: allKilled },
  burst: { kinds: ['ours', 'floor', 'peer'], run: burst },
  'per-job': { kinds: ['ours', 'floor'], run: perJob },
  'one-job': { kinds: ['ours', 'floor', 'peer'], run: oneJob },
  memory: { kinds: ['ours', 'peer'], run: memory },
  tenfold: { kinds: ['ours'], run: tenfold },
  huge: { kinds: ['ours'], run: huge },
  'huge-full': { kinds: ['ours'], run: hugeFull },
  bystanders: { kinds: ['ours'], run: bystanders },
  three: { kinds: ['ours'], run: three },
  round: { kinds: ['ours'], run: round },
  kept: { kinds: ['ours'], run: (rig) => keptJobs(rig, 'kept', 5000) },
  'kept-tenfold': { kinds: ['ours'], run: (rig) => keptJobs(rig, 'keptTenfold', 50_000) },
  webhook: { kinds: ['ours'], run: slowWebhook },
  templates: { kinds: ['ours'], run: largeTemplates },
  'mass-loss': { kinds: ['ours'], run: massLoss },
};

/** Names that stand for several scenarios. */
export const GROUPS: Record<string, string[]> = { recovery: ['faults', 'all-killed', 'round'] };

/** The second burst meets a warm process. */
async function burst(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const cold = await oneBurst(rig);
  if (rig.capped) return cold;
  await rig.watchChildren();
  await rig.quiet();
  const warm = await oneBurst(rig);
  return { ...cold, warmBurstRate: warm.burstRate, warmLifeSeconds: warm.lifeSeconds, warmLifeCpu: warm.lifeCpu };
}

async function oneBurst(rig: Rig): Promise<Figures> {
  const jobs = rig.size(BURST_JOBS);
  const before = { ...(await rig.settledRequests()), cpu: rig.cpu(), redis: rig.redisCpu(), api: rig.apiServerCpu() };
  const queueBefore = await rig.queueWork();
  const batch = rig.submit(jobs, WORKERS);
  const { complete, podsPerSecond } = await rig.created(batch);
  if (!complete) return { burstRate: podsPerSecond };
  const creation = { burstRate: podsPerSecond, burstCpuPerJob: ((rig.cpu() - before.cpu) * 1000) / jobs };
  if (!(await rig.runToSuccess(batch))) return creation;
  const lifeSeconds = (performance.now() - batch.startedAt) / 1000;
  const after = await rig.settledRequests();
  const queue = await rig.queueWork();
  return {
    ...creation,
    lifeSeconds,
    lifeWrites: (after.writes - before.writes) / jobs,
    lifeEvents: (after.events - before.events) / jobs,
    lifeConflicts: after.conflicts - before.conflicts,
    lifeReads: (after.reads - before.reads) / jobs,
    lifeCpu: rig.cpu() - before.cpu,
    lifeApiServerCpu: rig.apiServerCpu() - before.api,
    lifeMemory: rig.peakMemory(),
    ...(rig.side.kind === 'ours' && {
      lifeRedisCpu: rig.redisCpu() - before.redis,
      lifeRedisMemory: rig.redisPeakMemory(),
      lifePasses: (queue.passes - queueBefore.passes) / jobs,
      lifeRedisReads: (queue.redisReads - queueBefore.redisReads) / jobs,
    }),
  };
}

async function perJob(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const batch = rig.submit(rig.size(BURST_JOBS), WORKERS, { annotations: { 'tfjob-operator/service': 'per-job' } });
  return { perJobRate: (await rig.created(batch)).podsPerSecond };
}

async function oneJob(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const singleMs = median(await rig.timeJobsAlone(TIMED_JOBS));
  await rig.quiet();
  const { complete, seconds } = await rig.created(rig.submit(1, rig.size(512)));
  return complete ? { singleMs, wideSeconds: seconds } : { singleMs };
}

async function memory(rig: Rig): Promise<Figures> {
  await rig.startSide();
  if (!(await rig.created(rig.submit(rig.size(10_000 / WORKERS), WORKERS))).complete) return {};
  await rig.quiet();
  return { memory: rig.peakMemory(), ...(rig.side.kind === 'ours' && { redisMemory: rig.redisPeakMemory() }) };
}

async function tenfold(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const jobs = 10 * rig.size(BURST_JOBS);
  const before = rig.cpu();
  const { complete, podsPerSecond } = await rig.created(rig.submit(jobs, WORKERS));
  if (!complete) return { tenfoldRate: podsPerSecond };
  return {
    tenfoldRate: podsPerSecond,
    tenfoldCpuPerJob: ((rig.cpu() - before) * 1000) / jobs,
    tenfoldMemory: rig.peakMemory(),
  };
}

/** Dynamic workers get a TF_CONFIG that does not grow with the job, which sets its bytes aside. */
async function huge(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const workers = rig.size(HUGE_WORKERS);
  const before = rig.cpu();
  const wide = rig.submit(1, workers, { spec: { enableDynamicWorker: true } });
  const overtakeMs = await overtake(rig, wide);
  if (!(await rig.created(wide)).complete) return { overtakeMs };
  const hugeCpuPerPod = ((rig.cpu() - before) * 1000) / (workers + WORKERS);

  const small = rig.submit(rig.size(16), WORKERS);
  await rig.created(small);
  const smallPods = small.names.flatMap((job) => Array.from({ length: WORKERS }, (_, i) => `${job}-worker-${i}`));
  const smallEventCpu = await cpuPerEvent(rig, smallPods);
  const hugeEventCpu = await cpuPerEvent(
    rig,
    smallPods.slice(0, workers).map((_, i) => `${wide.names[0]}-worker-${i}`),
  );
  return { overtakeMs, hugeCpuPerPod, smallEventCpu, hugeEventCpu };
}

/** Milliseconds for a small job to get its pods, from when a tenth of the wide job's exist. */
async function overtake(rig: Rig, wide: Batch): Promise<number | undefined> {
  await rig.until(() => wide.pods.count > wide.workers / 10);
  return (await rig.timeJobsAlone(1))[0];
}

async function cpuPerEvent(rig: Rig, pods: string[]): Promise<number> {
  await rig.quiet();
  const before = rig.cpu();
  for (const pod of pods) await Promise.all([rig.setPhase(pod, 'Running'), sleep(EVENT_GAP_MS)]);
  await rig.quiet();
  return ((rig.cpu() - before) * 1000) / pods.length;
}

async function hugeFull(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const workers = rig.size(HUGE_WORKERS);
  const before = rig.cpu();
  const wide = rig.submit(1, workers);
  const overtakeFullMs = await overtake(rig, wide);
  if (!(await rig.created(wide)).complete) return { overtakeFullMs };
  return {
    overtakeFullMs,
    hugeFullCpuPerPod: ((rig.cpu() - before) * 1000) / (workers + WORKERS),
    hugeFullMemory: rig.peakMemory(),
  };
}

/** The side starts afresh for each of the three timings, so that none has the advantage of a warmer process. */
async function bystanders(rig: Rig): Promise<Figures> {
  const { api } = rig.cluster;
  const emptyStartSeconds = await rig.startSide();
  const emptySingleMs = median(await rig.timeJobsAlone(TIMED_JOBS));

  // The originals to copy: a finished job, and somebody else's pod.
  const elsewhere = await rig.cluster.createNamespace('elsewhere');
  const job = await finishOneJob(rig, elsewhere);
  const pod = await api.create<V1Pod>({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace: elsewhere.name, name: ORIGINAL_NAME, labels: { app: 'web' } },
    spec: { containers: [{ name: 'tensorflow', image: 'web' }] },
  });
  await rig.setPhase(ORIGINAL_NAME, 'Running', elsewhere.name);

  const beside = async (resource: string, prefix: string, uid: string = ''): Promise<number[]> => {
    await rig.stopSide();
    const last = await cloneStored(rig.cluster, prefix, { namespace: elsewhere.name, uid }, rig.size(BYSTANDERS) - 1);
    const cached = `${pathOf(resource, elsewhere.name, last)}?resourceVersion=0`;
    const { metadata } = await waitFor("the API server's cache", () => api.request<V1Pod>('GET', cached));
    await rig.quiet();
    const startSeconds = await rig.startSide();
    const singleMs = median(await rig.timeJobsAlone(TIMED_JOBS));
    const { writes } = await rig.settledRequests();
    await sleep(rig.settings.idleSeconds * 1000);
    const idleWrites = (await rig.requests()).writes - writes;
    return [
      startSeconds,
      singleMs,
      idleWrites,
      await rig.changesSince(resource, elsewhere.name, metadata?.resourceVersion ?? ''),
    ];
  };
  const [foreignStartSeconds, foreignSingleMs, foreignWrites, pods = 0] = await beside(
    'pods',
    'pods',
    pod.metadata?.uid,
  );
  const [finishedStartSeconds, finishedSingleMs, finishedWrites, jobs = 0] = await beside(
    'tfjobs',
    'kubeflow.org/tfjobs',
    job,
  );
  return {
    emptyStartSeconds,
    emptySingleMs,
    foreignStartSeconds,
    foreignSingleMs,
    foreignWrites,
    finishedStartSeconds,
    finishedSingleMs,
    finishedWrites,
    finishedMemory: rig.peakMemory(),
    touchedBystanders: pods + jobs,
  };
}

async function three(rig: Rig): Promise<Figures> {
  await rig.startSide(3);
  const before = { each: rig.instanceCpu(), all: rig.cpu() };
  const batch = rig.submit(rig.size(BURST_JOBS), WORKERS);
  if (!(await rig.created(batch)).complete) return {};
  const operators = rig.running?.operators ?? [];
  const cached = await Promise.all(operators.map((each) => each.metric('tfjob_operator_cache_size', { kind: 'pods' })));
  if (!(await rig.runToSuccess(batch))) return {};
  await rig.settledRequests();
  return {
    threePodShare: Math.max(...cached) / cached.reduce((a, b) => a + b, 0),
    threeCpu: Math.max(...rig.instanceCpu().map((now, index) => now - (before.each[index] ?? NaN))),
    threeTotalCpu: rig.cpu() - before.all,
  };
}

/** Upstream has no whole-job restart. This is the nearest thing that every side does, with no option. */
async function allKilled(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const workers = rig.size(512);
  const batch = rig.submit(1, workers, { restartPolicy: 'ExitCode' });
  const [job = ''] = batch.names;
  const setAll = (phase: 'Running' | 'Killed'): Promise<unknown> =>
    Promise.all(Array.from({ length: workers }, (_, index) => rig.setPhase(`${job}-worker-${index}`, phase)));
  if (!(await rig.created(batch)).complete) return {};
  await setAll('Running');
  await rig.settledRequests();
  const startedAt = performance.now();
  await setAll('Killed');
  const replaced = await rig.until(() => batch.pods.count >= 2 * workers);
  const state = stateOf(await rig.cluster.api.get<TFJobObject>('tfjobs', NAMESPACE, job));
  rig.outcomes.allKilledSeconds = replaced ? state : `Not within ${rig.settings.capSeconds} s: ${state}`;
  return replaced ? { allKilledSeconds: (batch.pods.at - startedAt) / 1000 } : {};
}

/** Then, with the side stopped, the benchmark's own client deletes the same pods and makes them again. */
async function round(rig: Rig): Promise<Figures> {
  await rig.startSide();
  const workers = rig.size(512);
  const batch = rig.submit(1, workers, { annotations: { 'tfjob-operator/restart': 'job' } });
  const [job = ''] = batch.names;
  const names = Array.from({ length: workers }, (_, index) => `${job}-worker-${index}`);
  const timeNextPods = async (cause: () => Promise<unknown>): Promise<number> => {
    await rig.settledRequests();
    const [wanted, startedAt] = [batch.pods.count + workers, performance.now()];
    await cause();
    return (await rig.until(() => batch.pods.count >= wanted)) ? (batch.pods.at - startedAt) / 1000 : NaN;
  };
  const runAll = (): Promise<unknown> => Promise.all(names.map((name) => rig.setPhase(name, 'Running')));
  await rig.created(batch);
  await runAll();
  const roundSeconds = await timeNextPods(() => rig.setPhase(`${job}-worker-1`, 'Failed'));

  await rig.stopSide();
  const pods = await rig.cluster.api.list<V1Pod>('pods', NAMESPACE, {
    labelSelector: `training.kubeflow.org/job-name=${job}`,
  });
  // With the side stopped, nobody else would lift its finalizer from the lead's pod.
  for (const { metadata } of pods.filter((pod) => pod.metadata?.finalizers))
    await rig.write('PATCH', pathOf('pods', NAMESPACE, metadata?.name), { metadata: { finalizers: null } });
  await runAll();
  const bareRoundSeconds = await timeNextPods(async () => {
    await Promise.all(names.map((name) => rig.write('DELETE', pathOf('pods', NAMESPACE, name), {})));
    const again = pods.map(({ metadata: { name, labels, annotations, ownerReferences } = {}, spec }) =>
      rig.write('POST', pathOf('pods', NAMESPACE), { metadata: { name, labels, annotations, ownerReferences }, spec }),
    );
    await Promise.all(again);
  });
  return { roundSeconds, bareRoundSeconds };
}
