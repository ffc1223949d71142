// A pod on a dead node stays terminating, and its name blocks its replacement. Forcing frees the name and stops no
// process, so it is done only where that process can take no further step, or where the job asks for it.
import { isOwnedBy } from '../model/child.js';
import type { Job } from '../model/job.js';
import { NODE_LOST } from '../model/ledger.js';
import { EVICTED_BY_TAINT, hasEnded, type Pod } from '../model/pod.js';
import { CLOCK_MARGIN_MS } from '../model/time.js';
import type { Observation } from '../observe/observation.js';
import type { Pass } from '../observe/pass.js';
import { isEvaluator } from '../observe/replica.js';
import { isDue, secondsAfter } from './deadlines.js';

/** By `force-delete-after-seconds`. */
export function overduePods({ job, pods, now }: Observation): Pod[] {
  if (job.options.forceDeleteAfterSeconds === undefined) return [];
  return pods.filter((pod) => isOwnedBy(pod, job) && isDue(forceDeleteTime(job, pod), now));
}

/** A pod with no grace period left is held by a finalizer, which forcing does not lift. */
export function forceDeleteTime(job: Job, { deletion, gone }: Pod): number | undefined {
  return gone ? undefined : secondsAfter(deletion?.graceEndsAt, job.options.forceDeleteAfterSeconds);
}

/** The pods that are cut off, once the rest of their run has stopped. */
export function strandedPods(pass: Pass): Pod[] {
  const left = leftOfEarlierRuns(pass);
  const areStranded = left.every((pod) => isCutOff(pod, pass)) && !couldTrainOn(left, pass);
  return areStranded ? left.filter(({ deletion }) => deletion?.graceEndsAt !== undefined) : [];
}

export function leftOfEarlierRuns({ inventory, ledger }: Pass): Pod[] {
  return inventory.discarded.filter((pod) => (pod.run ?? 0) < ledger.run && !hasEnded(pod));
}

/** Whether these pods are enough to train with no others. */
export function couldTrainOn(pods: readonly Pod[], { job, inventory }: Pass): boolean {
  const { kind, spec } = job;
  const evaluators = inventory.groups.find((group) => isEvaluator(job, { group }));
  const unfinished = inventory.replicas.filter(({ group, record }) => group !== evaluators && !record.outcome);
  const isAsynchronous = kind.coupling(spec.groups, spec.own) === 'asynchronous';
  // Once its peers have finished, a pod needs none to go on saving the model.
  const needed = isAsynchronous
    ? 1
    : Math.min(kind.elasticMinimum?.(spec.own) ?? Infinity, Math.max(1, unfinished.length));
  return pods.filter(({ label }) => label !== evaluators?.label).length >= needed;
}

export function isCutOff(pod: Pod, pass: Pass): boolean {
  return !pod.gone && (pod.unreachable !== undefined || isDue(unconfirmedAt(pod, pass), pass.now));
}

/** A pod that was not Ready shows no sign that its node is lost. Where that is suspected, a deletion that goes unconfirmed tells. */
export function unconfirmedAt({ name, node, mark, deletion }: Pod, { ledger }: Pass): number | undefined {
  if (deletion?.graceEndsAt === undefined) return undefined;
  const wasUnheard = ledger.disruptions?.some(
    (each) => each.reason === NODE_LOST && each.pod === name && each.node === node,
  );
  return wasUnheard || mark?.reason === EVICTED_BY_TAINT ? deletion.graceEndsAt + CLOCK_MARGIN_MS : undefined;
}
