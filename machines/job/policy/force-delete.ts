// `force-delete-after-seconds`: a pod that stays terminating, as on a dead node, is removed so that its name is free.
import { isOwnedBy } from '../model/child.js';
import type { Job } from '../model/job.js';
import type { Pod } from '../model/pod.js';
import type { Observation } from '../observe/observation.js';
import type { Deletion, TimerPurpose } from '../plan/intents.js';
import { isDue, secondsAfter } from './deadlines.js';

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

/** A pod with no grace period left is held by a finalizer, which forcing does not lift. */
export function forceDeleteTime(job: Job, { deletion, gone }: Pod): number | undefined {
  return gone ? undefined : secondsAfter(deletion?.graceEndsAt, job.options.forceDeleteAfterSeconds);
}
