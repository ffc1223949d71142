// The replicas of an elastic job regroup by themselves, so one that dies of a peer's disruption starts again alone.
import { isElastic } from '../model/job.js';
import { withRecords } from '../model/ledger.js';
import { changeOf } from '../observe/replica.js';
import { withLedger, type Pass } from '../pass.js';
import { anyFailedWithPeer, describeCause, notePeerFailures } from './peer-loss.js';
import { nextStart } from './retry-delay.js';

export function mayRejoinAlone(pass: Pass): boolean {
  return isElastic(pass.job) && anyFailedWithPeer(pass);
}

/** The new pod never ran beside the loss, so each loss excuses a replica once. */
export function replaceSurvivors(pass: Pass): Pass {
  const survivors = pass.inventory.replicas.filter(({ failedWithPeer }) => failedWithPeer);
  const [first] = survivors;
  if (!first) return pass;
  const changes = survivors.map((replica) => {
    const { record, pod } = replica;
    return changeOf(replica, {
      attempt: Math.max(record.attempt, pod?.attempt ?? 0) + 1,
      retries: record.retries,
      replacing: 'Disruption',
      ...nextStart(record.streak, pod, 'ended', pass.now),
    });
  });
  const noted = notePeerFailures(pass);
  return withLedger(noted, { ...withRecords(noted.ledger, changes), lastRestart: describeCause(pass, first) });
}
