// Counts an episode's failure towards a crash loop.
import type { CrashLoop } from '../model/ledger.js';
import type { Pass } from '../observe/pass.js';
import type { Charge } from '../policy/restart.js';
import { LOOP_BREAKS_AFTER_MS } from '../policy/running-time.js';
import { spareReplicas } from '../policy/spares.js';
import { failureOfReplica, fallenReplicas } from './blame.js';
import { victimOfSpares } from './complaints.js';
import { whenAllHadStarted } from './falls.js';

/** Pods that start within this time of each other have started together. */
const START_SPREAD_MS = 60_000;

/** An evaluator may well fail until there is a checkpoint, and a rank until its peers have started. Neither counts. */
export function chargeInLoop(pass: Pass, charges: readonly Charge[]): Charge | undefined {
  const fallen = fallenReplicas(pass);
  if (fallen.length > 0 && fallen.every(({ record }) => record.fall.early)) return undefined;
  if (charges.length === 0) {
    const replica = victimOfSpares(pass);
    return replica && { replica, retries: 1 };
  }
  const spares = spareReplicas(pass);
  const hasStoppedTraining = fallen.some((replica) => !spares.has(replica));
  return charges.find(({ replica }) => !spares.has(replica)) ?? (hasStoppedTraining ? charges[0] : undefined);
}

export function crashLoopAfter(pass: Pass, charge: Charge): CrashLoop {
  const { ledger, now } = pass;
  const failure = failureOfReplica(pass, charge.replica);
  // Of several restarts that show at once only the last has a time, so the others count only if they must be in the loop.
  const createdAt = charge.replica.pod?.createdAt ?? 0;
  const areInLoop = now < createdAt + LOOP_BREAKS_AFTER_MS && whenAllHadStarted(pass) <= createdAt + START_SPREAD_MS;
  const { count = 0, first = failure } = ledger.crashLoop ?? {};
  return { count: count + (areInLoop ? charge.retries : 1), first, pod: failure.pod, countedAt: now };
}
