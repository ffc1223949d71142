import type { PodGroupSpec } from '../model/api.js';
import type { Job } from '../model/job.js';
import { VOLCANO } from '../policy/gang.js';
import { ownerReference, shardLabel } from './metadata.js';

export function podGroupApiVersion(gangScheduler: string | undefined): string {
  return gangScheduler === VOLCANO ? 'scheduling.volcano.sh/v1beta1' : 'scheduling.x-k8s.io/v1alpha1';
}

export function buildPodGroup(job: Job, spec: PodGroupSpec, gangScheduler: string | undefined, shard: number): object {
  return {
    apiVersion: podGroupApiVersion(gangScheduler),
    kind: 'PodGroup',
    metadata: {
      name: job.name,
      namespace: job.namespace,
      labels: shardLabel(shard),
      annotations: job.annotations,
      ownerReferences: [ownerReference(job)],
    },
    spec,
  };
}
