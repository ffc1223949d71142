// The replicas that a job trains on without. Their failures alone make no crash loop, so they must not hide another's.
import type { Pass } from '../observe/pass.js';
import { isEvaluator, type Replica } from '../observe/replica.js';
import { isNeededLead, rejoinsAlone } from './restart-policy.js';
import { hasRecovered } from './running-time.js';

/** Evaluators, and loosely coupled workers while another worker has run through all their failures. */
export function spareReplicas({ job, inventory: { groups, lead }, now }: Pass): ReadonlySet<Replica> {
  const { kind, spec } = job;
  const spares = groups.flatMap((group) => {
    if (isEvaluator(job, { group })) return group.replicas;
    const isLoose = rejoinsAlone(job, group) || kind.coupling(spec.groups, spec.own) === 'asynchronous';
    if (!isLoose || group.type !== kind.workerType) return [];
    const trainsOn = group.replicas.some((replica) => !replica.record.fall && hasRecovered(replica, now));
    return trainsOn ? group.replicas.filter(({ index }) => group !== lead || !isNeededLead(job, group, index)) : [];
  });
  return new Set(spares);
}
