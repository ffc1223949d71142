// Replacing a replica whose pod has failed.
import { changeOf, hasFallen, type Replica } from './census.js';
import { consequenceOf, describeFailure } from './fate.js';
import { withRecords } from './ledger.js';
import { announceRestart, withLedger, type Pass } from './pass.js';
import type { Pod } from './pod.js';
import { nextStart } from './retry-delay.js';

export function retryableFailures({ job, census }: Pass): (Replica & { pod: Pod })[] {
  return census.replicas.filter(hasFallen).filter(({ pod, group }) => consequenceOf(pod, job, group) === 'retry');
}

/** Moves each failed replica on to its next attempt, which leaves its pod counting for nothing. */
export function scheduleReplacements(pass: Pass): Pass {
  const failures = retryableFailures(pass);
  const [first] = failures;
  if (!first) return pass;
  const changes = failures.map((replica) => {
    const { record, pod } = replica;
    return changeOf(replica, {
      attempt: Math.max(record.attempt, pod.attempt) + 1,
      retries: record.retries + 1,
      replacing: 'Failure',
      ...nextStart(record.streak, pod, 'ended', pass.now),
    });
  });
  const next = withLedger(pass, { ...withRecords(pass.ledger, changes), lastRestart: describeFailure(first.pod) });
  return announceRestart(next, first.group.type);
}

export function isReplacingFailure({ census, ledger }: Pass): boolean {
  return ledger.roundNotBefore !== undefined || census.replicas.some(({ record }) => record.replacing === 'Failure');
}
