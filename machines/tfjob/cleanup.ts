// What to delete: a finished job's children by its policy, a pod that will not go, and at last the job itself.
// It needs no census and no actor, so that finished jobs cost next to nothing.
import { isOwnedBy, type Child, type ChildKind } from './child.js';
import { completedAt, expiry, forceDeleteTime, isDue } from './deadlines.js';
import { deleteIntents, earliest, type Deletion, type Plan, type TimerPurpose } from './intents.js';
import type { Job } from './job.js';
import { recordOf } from './ledger.js';
import type { Observation } from './observation.js';
import { hasEnded, type Pod } from './pod.js';

export function deletionsOf(kind: ChildKind, children: readonly Child[], job: Job): Deletion[] {
  return children.filter((child) => isOwnedBy(child, job) && !child.deleting).map((child) => ({ kind, child }));
}

export function podDeletions(pods: readonly Pod[], job: Job): Deletion[] {
  return pods
    .filter((pod) => isOwnedBy(pod, job) && !pod.deleting && !pod.gone)
    .map((pod) => ({ kind: 'Pod', child: pod, ifUnchanged: !hasEnded(pod) }));
}

export function podGroupDeletions({ job, podGroup }: Observation): Deletion[] {
  return podGroup ? deletionsOf('PodGroup', [podGroup], job) : [];
}

export function forcedDeletions({ job, pods, now }: Observation): Deletion[] {
  if (job.options.forceDeleteAfterSeconds === undefined) return [];
  return pods
    .filter((pod) => isOwnedBy(pod, job) && isDue(forceDeleteTime(job, pod), now))
    .map((pod) => ({ kind: 'Pod', child: pod, force: true }));
}

export function forceDeleteTimers({ job, pods, now }: Observation): [TimerPurpose, number | undefined][] {
  if (job.options.forceDeleteAfterSeconds === undefined) return [];
  return pods.flatMap((pod) => {
    const at = isOwnedBy(pod, job) ? forceDeleteTime(job, pod) : undefined;
    return isDue(at, now) ? [] : [['forceDelete', at]];
  });
}

/** For a job whose stored status has a verdict. */
export function cleanUpDeletions(observation: Observation): Deletion[] {
  const { job, pods, services } = observation;
  const policy = job.spec.cleanPodPolicy;
  const podsToGo: Deletion[] =
    policy === 'All'
      ? deletionsOf(
          'Pod',
          pods.filter(({ gone }) => !gone),
          job,
        )
      : podDeletions(
          pods.filter((pod) => !hasEnded(pod) && (policy === 'Running' || isUnwanted(pod, job))),
          job,
        );
  return [
    ...podsToGo,
    ...forcedDeletions(observation),
    ...(policy === 'None' ? [] : deletionsOf('Service', services, job)),
    ...podGroupDeletions(observation),
  ];
}

/** An active pod that no policy keeps: it was already discarded, or a stale instance made it after the end. */
function isUnwanted(pod: Pod, job: Job): boolean {
  if (pod.run !== undefined && (pod.createdAt ?? 0) > (completedAt(job) ?? Infinity)) return true;
  // Scaled away, so the verdict left no record to disown it by, and its creation time may tie with the verdict's.
  const size = job.spec.groups.find(({ label }) => label === pod.label)?.size;
  if (pod.run !== undefined && pod.index >= (size ?? Infinity)) return true;
  if (!job.ledger) return false;
  const record = recordOf(job.ledger, pod.label, pod.index);
  return (pod.run ?? 0) < job.ledger.run || pod.attempt < record.attempt || (!!record.outcome && !pod.exit);
}

export function hasExpired({ job, now }: Observation): boolean {
  return isDue(expiry(job), now);
}

/** An expired job's children go with it, by garbage collection. */
export function planCleanUp(observation: Observation): Plan {
  if (hasExpired(observation)) return { intents: [{ type: 'deleteJob' }], timer: undefined };
  return {
    intents: deleteIntents(cleanUpDeletions(observation)),
    timer: earliest([['ttl', expiry(observation.job)], ...forceDeleteTimers(observation)]),
  };
}
