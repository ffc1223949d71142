import type { OwnerReference, StringMap } from '../../machines/tfjob/api.js';
import type { Replica } from '../../machines/tfjob/census.js';
import type { Job } from '../../machines/tfjob/job.js';
import { API_VERSION, CONTROLLER_NAME, KIND, LABELS } from '../../machines/tfjob/names.js';

export function ownerReference({ name, uid }: Job): OwnerReference {
  return { apiVersion: API_VERSION, kind: KIND, name, uid, controller: true, blockOwnerDeletion: true };
}

/** The labels that select a job's pods, or one replica's. */
export function selectorOf(job: Job, replica?: Replica): StringMap {
  return {
    [LABELS.operator]: CONTROLLER_NAME,
    [LABELS.job]: job.name,
    ...(replica && { [LABELS.type]: replica.group.label, [LABELS.index]: String(replica.index) }),
  };
}

/** Never part of a selector, so that a Service finds a pod that another operator made. */
export function shardLabel(shard: number): StringMap {
  return { [LABELS.shard]: shard.toString(16) };
}
