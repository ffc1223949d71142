// The HorizontalPodAutoscaler of an elastic job's workers.
import type { AutoscalerSpec, ObjectMeta } from '../model/api.js';
import { isOwnedBy, type Autoscaler } from '../model/child.js';
import type { Job } from '../model/job.js';
import { digest } from '../model/json.js';
import { API_VERSION, METRICS_ANNOTATION } from '../model/names.js';
import type { Observation } from '../observe/observation.js';
import { deletionsOf } from './deletions.js';
import { deleteIntents, type Intent } from './intents.js';
import { ownerReference, shardLabel } from './metadata.js';

export function autoscalerWrites({ job, autoscaler: existing }: Observation): Intent[] {
  const spec = job.kind.autoscaler?.(job.spec.own);
  if (!spec) return deleteIntents(deletionsOf('HorizontalPodAutoscaler', existing ? [existing] : [], job));
  if (existing && (!isOwnedBy(existing, job) || existing.deleting)) return [];
  return existing && isCurrent(existing, spec) ? [] : [{ type: 'syncAutoscaler', spec, existing }];
}

export function isCurrent(existing: Autoscaler, spec: AutoscalerSpec): boolean {
  return (
    existing.metricsDigest === metricsDigest(spec) &&
    existing.minReplicas === spec.minReplicas &&
    existing.maxReplicas === spec.maxReplicas
  );
}

export function buildAutoscaler(
  job: Job,
  spec: AutoscalerSpec,
  shard: number,
): { apiVersion: string; kind: string; metadata: Partial<ObjectMeta>; spec: object } {
  return {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: {
      name: job.name,
      namespace: job.namespace,
      labels: shardLabel(shard),
      annotations: { [METRICS_ANNOTATION]: metricsDigest(spec) },
      ownerReferences: [ownerReference(job)],
    },
    spec: { scaleTargetRef: { apiVersion: API_VERSION, kind: job.kind.name, name: job.name }, ...spec },
  };
}

function metricsDigest({ metrics = [] }: AutoscalerSpec): string {
  return digest(metrics);
}
