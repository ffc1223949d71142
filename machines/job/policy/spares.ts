// The replicas that a job trains on without. Their failures alone make no crash loop, so they must not hide another's.
import type { Job } from '../model/job.js';
import type { Pass } from '../observe/pass.js';
import type { Replica } from '../observe/replica.js';
import { hasRecovered } from './crash-loop.js';
import { isNeededLead, rejoinsAlone } from './restart-policy.js';

/** Evaluators, and loosely coupled workers while another worker has run through all their failures. */
export function spareReplicas({ job, inventory: { groups, lead }, now }: Pass): Replica[] {
  const { kind, spec } = job;
  return groups.flatMap((group) => {
    if (group.type === kind.evaluatorType) return group.replicas;
    const isLoose = rejoinsAlone(job, group) || kind.coupling(spec.groups, spec.own) === 'asynchronous';
    if (!isLoose || group.type !== kind.workerType) return [];
    const trainsOn = group.replicas.some((replica) => !replica.record.fall && hasRecovered(replica, now));
    return trainsOn ? group.replicas.filter(({ index }) => group !== lead || !isNeededLead(job, group, index)) : [];
  });
}

/** It takes no part in the training, so no other replica can die of its going. */
export function isEvaluator({ kind }: Job, { group }: Replica): boolean {
  return group.type === kind.evaluatorType;
}
