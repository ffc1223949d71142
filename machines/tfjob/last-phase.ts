// A pod's containers show as stopped some seconds before its last phase does, and only with that phase does the kubelet
// say whether it stopped them itself. A step that cannot be taken back waits for it: the pod may be a lead that has
// succeeded, or an evicted replica that its peers have just died of.
import { podOverBackoffLimit } from './backoff-limit.js';
import { activeDeadline, isDue } from './deadlines.js';
import type { Pass } from './pass.js';
import type { Pod } from './pod.js';
import { owesFreeRound } from './rounds.js';
import { suspendRequested } from './suspension.js';

/** Enough for native sidecars to stop. A node that dies in this moment never reports the phase. */
const LONGEST_WAIT_MS = 2 * 60_000;

/** When the job stops waiting, if it waits. */
export function lastPhaseDueAt(pass: Pass): number | undefined {
  const { job, census, now } = pass;
  let dueAt = now;
  for (const { pod, fate } of census.replicas) {
    const stoppedAt = fate === 'running' || fate === 'pending' ? pod?.outcome?.at : undefined;
    if (stoppedAt !== undefined) dueAt = Math.max(dueAt, stoppedAt + LONGEST_WAIT_MS);
  }
  if (dueAt === now) return undefined;
  // What only this pass knows must be acted on in this pass.
  if (pass.newlyRestarted && podOverBackoffLimit(pass)) return undefined;
  if (pass.lost.length > 0 && owesFreeRound(pass)) return undefined;
  const isStepDue = undecidedPods(pass).length > 0 || suspendRequested(pass) || isDue(activeDeadline(job), now);
  return isStepDue ? dueAt : undefined;
}

/** The pods whose failure the job has yet to act on. */
export function undecidedPods({ census }: Pass): Pod[] {
  return census.replicas.flatMap(({ pod, fate, record, fellWithPeer }) =>
    pod && (fellWithPeer || (fate === 'failed' && !record.outcome)) ? pod : [],
  );
}
