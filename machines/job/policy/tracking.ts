// The pods that decide a job carry our finalizer, so that none can end and go while no operator is looking.
import { isOwnedBy } from '../model/child.js';
import type { Job } from '../model/job.js';
import type { Pod } from '../model/pod.js';
import type { Observation } from '../observe/observation.js';
import type { Pass } from '../observe/pass.js';
import { isActive, type Group, type Replica } from '../observe/replica.js';

/** A webhook that is down may take seconds of the job's pass each time. */
const ASK_AGAIN_MS = 60_000;

export function isTracked({ kind, spec }: Job, lead: Group | undefined, { group, index }: Replica): boolean {
  return group === lead && (index === 0 || kind.decidedBy(lead, spec.own) !== 'first');
}

export function heldPods({ job, pods }: Observation): Pod[] {
  return pods.filter((pod) => pod.held && isOwnedBy(pod, job));
}

/** They decide the job, and were made by another operator or released while we were away. */
export function podsToHold({ job, inventory: { lead }, now }: Pass): Pod[] {
  return (lead?.replicas ?? []).flatMap((replica) => {
    const { pod } = replica;
    if (!pod || pod.held || pod.released || pod.deleting || pod.gone) return [];
    const mayAsk = (pod.holdRefusedAt ?? -Infinity) + ASK_AGAIN_MS <= now;
    return mayAsk && isActive(replica) && isTracked(job, lead, replica) ? pod : [];
  });
}

/** The held pods that have nothing more to tell, once the pass's ledger is stored. */
export function spentPods(pass: Pass): Pod[] {
  const held = heldPods(pass);
  if (held.length === 0) return held;
  const atWork = new Set(pass.inventory.replicas.filter(isActive).map(({ pod }) => pod));
  return held.filter((pod) => !atWork.has(pod));
}
