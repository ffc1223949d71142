// An elastic job has a HorizontalPodAutoscaler while it is active and has metrics, and at no other time.
import { sameJson } from '../../machines/job/model/json.js';
import { elasticPolicyOf } from './kinds.js';
import type { Timeline } from './timeline.js';
import type { JobTruth } from './truth.js';

/** For a job that runs, once all is at rest. */
export function checkAutoscaler(timeline: Timeline, job: JobTruth) {
  const { kind, name } = job.script;
  const { minReplicas = job.workers, maxReplicas = job.workers, metrics } = elasticPolicyOf(job.object) ?? {};
  const scaleTargetRef = { apiVersion: 'kubeflow.org/v1', kind, name };
  const wanted = metrics && { scaleTargetRef, minReplicas, maxReplicas, metrics };
  const [found] = job.childrenOf('HorizontalPodAutoscaler');
  if (wanted) timeline.count('elastic: an autoscaler is kept');
  if (!sameJson(found?.spec, wanted))
    timeline.fail('autoscaler', `${name} asks for ${JSON.stringify(wanted)}, and has ${JSON.stringify(found?.spec)}`);
}

export function checkLongSuspended(timeline: Timeline, job: JobTruth) {
  if (job.deleted || !job.object.spec!.runPolicy!.suspend) return;
  if (job.childrenOf('HorizontalPodAutoscaler').length > 0)
    timeline.fail('autoscaler', `${job.script.name} has long been suspended, and still has one`);
}
