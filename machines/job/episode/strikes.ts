// A node that evicts or refuses a pod for what the pod itself uses or asks may be the exception, so that is a disruption
// like any other. When it happens time after time, the pod is at fault.
import { withRecords } from '../model/ledger.js';
import { withLedger, type Pass } from '../observe/pass.js';
import { changeOf, type Replica } from '../observe/replica.js';
import { ranForMs } from '../policy/retry-delay.js';
import { LOOP_BREAKS_AFTER_MS, ranBeforeCrashMs } from '../policy/running-time.js';

export const MAX_STRIKES = 5;

/** With the loss of its present pod. */
export function strikesOf(replica: Replica, now: number): number {
  return replica.pod?.mark?.strike ? (isForgiven(replica, now) ? 0 : (replica.record.strikes ?? 0)) + 1 : 0;
}

export function withoutOldStrikes(pass: Pass): Pass {
  const changes = pass.inventory.replicas
    .filter((replica) => replica.record.strikes && isForgiven(replica, pass.now))
    .map((replica) => changeOf(replica, { ...replica.record, strikes: undefined }));
  return changes.length > 0 ? withLedger(pass, withRecords(pass.ledger, changes)) : pass;
}

/** A program that runs this long between evictions gets work done. */
function isForgiven({ pod }: Replica, now: number): boolean {
  return pod !== undefined && Math.max(ranForMs(pod, now), ranBeforeCrashMs(pod)) >= LOOP_BREAKS_AFTER_MS;
}
