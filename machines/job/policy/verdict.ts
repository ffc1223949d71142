// Closes the ledger at the verdict.
import { withRecords, withoutPod } from '../model/ledger.js';
import { changeOf } from '../observe/replica.js';
import { withLedger, type Announcement, type Pass } from '../pass.js';
import { failureOutcomes } from './failure.js';

export function reachVerdict(pass: Pass, verdict: Announcement): Pass {
  // A create that was already sent may still land. Raising the attempt of each podless replica disowns that pod.
  const closed = pass.inventory.replicas.flatMap((replica) => {
    const { record, podState } = replica;
    if (!pass.started || (podState !== 'missing' && podState !== 'leaving')) return [];
    return [changeOf(replica, { ...withoutPod(record), attempt: record.attempt + 1 })];
  });
  const ledger = withRecords(pass.ledger, [...closed, ...failureOutcomes(pass)]);
  return { ...withLedger(pass, { ...ledger, lastPhaseAwaitedSince: undefined }), verdict };
}
