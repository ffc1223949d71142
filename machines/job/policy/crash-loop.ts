// A job that fails again and again, with no hour of running between. With no `backoffLimit`, that is what ends it.
import type { CrashLoop } from '../model/ledger.js';
import { noted, type Pass } from '../observe/pass.js';
import { childName, type Replica } from '../observe/replica.js';
import { backoffLimitOf } from './backoff-limit.js';
import { HEALTHY_RUN_MS, ranForMs } from './retry-delay.js';
import { LOOP_BREAKS_AFTER_MS, hasRecovered, ranBeforeCrashMs, steadySince } from './running-time.js';
import { spareReplicas } from './spares.js';

/** As the default `backoffLimit` of a batch/v1 Job. */
const MAX_CRASHES = 6;

export function crashLimitOf({ job }: Pass): number | undefined {
  return job.edition && backoffLimitOf(job) === undefined ? MAX_CRASHES : undefined;
}

export function noteCrashLoopOver(pass: Pass): Pass {
  const { ledger, inventory, now } = pass;
  if (!ledger.crashLoop) return pass;
  const last = lastToCrash(pass);
  const helperLoops = last?.podState === 'running' && last.pod?.exit?.final;
  const dueMs = timeToBreak(pass);
  const isOver = !last || last.record.outcome || (last.pod && !helperLoops && ranForMs(last.pod, now) >= dueMs);
  // Another replica may have been running all through the time that has been added up.
  const crashesLate = ({ pod, restarts }: Replica): boolean =>
    pod !== undefined &&
    (restarts !== undefined || pass.newlyEnded.includes(pod)) &&
    ranBeforeCrashMs(pod) >= (pod === last?.pod ? dueMs : LOOP_BREAKS_AFTER_MS);
  // A spare's hour says nothing of the training, and the training's hour needs no spare.
  const spares = spareReplicas(pass);
  const hasTrained = inventory.replicas.every((each) => spares.has(each) || hasRecovered(each, now));
  const breaksLoop = (replica: Replica): boolean => crashesLate(replica) && (replica === last || !spares.has(replica));
  return isOver || hasTrained || inventory.replicas.some(breaksLoop) ? noted(pass, 'crashLoop', undefined) : pass;
}

function timeToBreak({ ledger }: Pass): number {
  return LOOP_BREAKS_AFTER_MS - (ledger.crashLoop?.ranSeconds ?? 0) * 1000;
}

/** The loop, once these replicas have been restarted for free. On a spot fleet no single pod may last an hour. */
export function loopWithTimeRun(
  { job, ledger: { crashLoop }, now }: Pass,
  restarted: readonly Replica[],
): CrashLoop | undefined {
  const pod = crashLoop && restarted.find((replica) => childName(job.name, replica) === crashLoop.pod)?.pod;
  const seconds = pod ? Math.floor(ranForMs(pod, now) / 1000) : 0;
  return crashLoop && seconds > 0 ? { ...crashLoop, ranSeconds: (crashLoop.ranSeconds ?? 0) + seconds } : crashLoop;
}

/** The replica for whose sake the job says that it is crash-looping: from its second failure, until it has run for a while. */
export function crashLoopingReplica(pass: Pass): Replica | undefined {
  const last = (pass.ledger.crashLoop?.count ?? 0) > 1 ? lastToCrash(pass) : undefined;
  return last && (steadySince(last) ?? Infinity) + HEALTHY_RUN_MS > pass.now ? last : undefined;
}

/** When the job stops saying so, and then when the count starts afresh. */
export function crashLoopChangesAt(pass: Pass): number | undefined {
  const last = lastToCrash(pass);
  const since = last && steadySince(last);
  if (since === undefined) return undefined;
  return since + (crashLoopingReplica(pass) ? HEALTHY_RUN_MS : timeToBreak(pass));
}

function lastToCrash({ job, ledger: { crashLoop }, inventory }: Pass): Replica | undefined {
  return crashLoop && inventory.replicas.find((replica) => childName(job.name, replica) === crashLoop.pod);
}
