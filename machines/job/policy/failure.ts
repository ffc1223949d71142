// When a job has failed by its spec or by a replica.
import { withoutPod, type RecordChange } from '../model/ledger.js';
import { changeOf, hasOpenFailure, type Replica } from '../observe/replica.js';
import type { Pass } from '../pass.js';
import { consequenceOf, toleratesFailure } from './restart-policy.js';

/** A job that has started is never killed for its spec. */
export function isInvalid({ job, started }: Pass): boolean {
  return !started && job.problems.length > 0;
}

/** The replica whose failure ends the job. */
export function fatalReplica({ job, inventory }: Pass): Replica | undefined {
  const fatal = inventory.replicas.find((replica) =>
    hasOpenFailure(replica)
      ? consequenceOf(replica.pod, job, replica.group) !== 'retry'
      : replica.record.outcome === 'Failed' && !toleratesFailure(job, replica.group),
  );
  if (fatal) return fatal;
  // Tolerated failures end the job once no lead replica is left that could make it succeed.
  const leads = inventory.lead?.replicas ?? [];
  return leads.every(({ record }) => record.outcome) ? leads.find(({ podState }) => podState === 'failed') : undefined;
}

export function failureOutcomes({ inventory }: Pass): RecordChange[] {
  return inventory.replicas
    .filter(({ podState, record }) => podState === 'failed' && !record.outcome)
    .map((replica) => changeOf(replica, { ...withoutPod(replica.record), outcome: 'Failed' }));
}
