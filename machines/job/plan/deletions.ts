// The deletes for a job's own children, leaving out those that are already going.
import { isOwnedBy, type Child, type ChildKind } from '../model/child.js';
import type { Job } from '../model/job.js';
import { hasEnded, type Pod } from '../model/pod.js';
import type { Observation } from '../observe/observation.js';
import type { Deletion } from './intents.js';

export function deletionsOf(kind: ChildKind, children: readonly Child[], job: Job): Deletion[] {
  return children.filter((child) => isOwnedBy(child, job) && !child.deleting).map((child) => ({ kind, child }));
}

export function podDeletions(pods: readonly Pod[], job: Job): Deletion[] {
  return pods
    .filter((pod) => isOwnedBy(pod, job) && !pod.deleting && !pod.gone)
    .map((pod) => ({ kind: 'Pod', child: pod, ifUnchanged: !hasEnded(pod) }));
}

/** The children that serve the job as a whole, and only while it runs. */
export function jobWideDeletions({ job, podGroup, autoscaler }: Observation): Deletion[] {
  return [
    ...deletionsOf('PodGroup', podGroup ? [podGroup] : [], job),
    ...deletionsOf('HorizontalPodAutoscaler', autoscaler ? [autoscaler] : [], job),
  ];
}
