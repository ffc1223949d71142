// A pod's containers show as stopped some seconds before its last phase does, and only with that phase does the kubelet
// say whether it stopped them itself. A step that cannot be taken back waits for it: the pod may be a lead that has
// succeeded, or an evicted replica that its peers have just died of.
import type { Pod } from '../model/pod.js';
import type { Pass } from '../pass.js';
import { podOverBackoffLimit } from './backoff-limit.js';
import { activeDeadline, isDue } from './deadlines.js';
import { suspendRequested } from './suspension.js';
import { owesFreeRound } from './whole-job-restart.js';

/** Enough for native sidecars to stop. A node that dies in this moment never reports the phase. */
const LONGEST_WAIT_MS = 2 * 60_000;

/** When the job stops waiting, if it waits. */
export function lastPhaseDueAt(pass: Pass): number | undefined {
  const { job, inventory, now } = pass;
  let dueAt = now;
  for (const { pod, podState } of inventory.replicas) {
    const stoppedAt = podState === 'running' || podState === 'pending' ? pod?.outcome?.at : undefined;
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
export function undecidedPods({ inventory }: Pass): Pod[] {
  return inventory.replicas.flatMap(({ pod, podState, record, failedWithPeer }) =>
    pod && (failedWithPeer || (podState === 'failed' && !record.outcome)) ? pod : [],
  );
}
