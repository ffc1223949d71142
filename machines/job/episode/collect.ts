// The first unplanned ending opens the job's one episode, and those that follow join it. It is all in the ledger, so a
// handover loses nothing.
import { peerTimeoutMs, type Job } from '../model/job.js';
import { sameJson } from '../model/json.js';
import { allRecords, isFinal, recordOf, withRecords, type Episode, type Ledger } from '../model/ledger.js';
import { CLOCK_MARGIN_MS } from '../model/time.js';
import { lossOf, nodeLost } from '../observe/losses.js';
import { noted, withLedger, type Pass } from '../observe/pass.js';
import { hasStarted, type Replica } from '../observe/replica.js';
import { isDue } from '../policy/deadlines.js';
import { hasQuestion, unheardReplicas } from './close.js';
import { answerers } from './decide.js';
import { collectFalls } from './falls.js';
import { collectLosses, type Lost } from './losses.js';
import { withoutOldStrikes } from './strikes.js';

export function hasNewLoss(pass: Pass): boolean {
  return pass.inventory.replicas.some(({ loss }) => loss) || unheardReplicas(pass).length > 0;
}

export function collect(pass: Pass): Pass {
  const { replicas, departed } = pass.inventory;
  const fallen = withoutLapsed(collectFalls(pass));
  const lost = replicas.filter(
    (replica): replica is Lost =>
      replica.loss !== undefined && !isFinal(recordOf(fallen.ledger, replica.group.label, replica.index).fall),
  );
  const shown = collectLosses(fallen, lost, departed);
  const timed = withClocks(shown);
  const unheard = unheardReplicas(timed).flatMap(({ pod, ...replica }): Lost[] =>
    pod ? [{ ...replica, pod, loss: lossOf('unreachable', pod, nodeLost(pod), pass.now) }] : [],
  );
  return withoutOldStrikes(unheard.length > 0 ? withClocks(collectLosses(timed, unheard, [])) : timed);
}

/** A fall that came in time keeps its excuse, however late it is seen. */
function withoutLapsed(pass: Pass): Pass {
  const { ledger, now } = pass;
  const lapsesAt = ledger.episode?.lapsesAt;
  if (lapsesAt === undefined || !isDue(lapsesAt, now)) return pass;
  const changes = allRecords(ledger)
    .filter(
      ({ record }) => record.exposedFrom !== undefined && (record.fall?.at ?? Infinity) > lapsesAt + CLOCK_MARGIN_MS,
    )
    .map((change) => ({ ...change, record: { ...change.record, exposedFrom: undefined } }));
  return withLedger(pass, withRecords(ledger, changes));
}

function withClocks(pass: Pass): Pass {
  const { job, inventory, ledger, stored, now } = pass;
  const isCollecting = hasQuestion(pass);
  if (!isCollecting && !ledger.episode) return pass;
  // The proof that the other nodes live must be newer than each failure that would be held against the job.
  const isNew = ({ group, index }: Replica): boolean => !recordOf(stored, group.label, index).fall;
  const since = answerers(pass).some(isNew) ? undefined : ledger.episode?.collectingSince;
  const areBack = inventory.replicas.every((replica) => !isAwaited(replica, job));
  // A survivor that hangs is known to only once it has been silent for `stall-seconds` as well.
  const timeoutMs = peerTimeoutMs(job) + (job.options.stallSeconds ?? 0) * 1000;
  const episode = whatIsLeft(ledger, {
    ...ledger.episode,
    collectingSince: isCollecting ? (since ?? now) : undefined,
    lapsesAt: areBack ? (ledger.episode?.lapsesAt ?? now + timeoutMs) : undefined,
  });
  return sameJson(episode, ledger.episode) ? pass : { ...noted(pass, 'episode', episode), mustStoreFirst: true };
}

/** An asynchronous job trains on without a worker that is cut off, which may never be back. */
function isAwaited(replica: Replica, { kind, spec }: Job): boolean {
  if (!(replica.pod ?? replica.occupant)?.unreachable) return !hasStarted(replica);
  return kind.coupling(spec.groups, spec.own) !== 'asynchronous' || replica.group.type === kind.serverType;
}

/** The episode without what is over. */
export function whatIsLeft(
  ledger: Ledger,
  { collectingSince, failures, loss, lapsesAt }: Episode,
): Episode | undefined {
  const isCollecting = collectingSince !== undefined;
  const isExposed = allRecords(ledger).some(({ record }) => record.exposedFrom !== undefined);
  if (!isCollecting && !isExposed) return undefined;
  return { ...(isCollecting && { collectingSince, failures }), ...(isExposed && { loss, lapsesAt }) };
}
