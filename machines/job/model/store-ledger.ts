// Writes the ledger as `status.ledger` holds it. Zero, false and empty are left out.
import type { StoredFailure, StoredGpuTime, StoredLedger, StoredReplicas } from './api.js';
import { GPU_USES, type ByUse, type GpuTime } from './gpu-time.js';
import { totalRetries, type Failure, type Ledger, type ReplicaRecord } from './ledger.js';
import { formatRanges } from './ranges.js';
import { formatTime } from './time.js';

export function storeLedger(ledger: Ledger): StoredLedger {
  const { oversized: _, episode, ...fields } = ledger;
  const replicas = [...ledger.replicas]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([type, records]) => storeRecords(type, records));
  return {
    ...fields,
    run: ledger.run || undefined,
    retries: totalRetries(ledger) || undefined,
    rounds: ledger.rounds || undefined,
    roundNotBefore: exactTime(ledger.roundNotBefore),
    roundCharged: ledger.roundCharged || undefined,
    perJobService: ledger.perJobService || undefined,
    startingSince: exactTime(ledger.startingSince),
    allStarted: ledger.allStarted || undefined,
    leadSucceededAt: exactTime(ledger.leadSucceededAt),
    episode: episode && {
      collectingSince: exactTime(episode.collectingSince),
      failures: storeEndings(episode.failures),
      loss: episode.loss && storeEnding(episode.loss),
      lapsesAt: exactTime(episode.lapsesAt),
    },
    disruptions: storeEndings(ledger.disruptions),
    failures: storeEndings(ledger.failures),
    watchedSince: exactTime(ledger.watchedSince),
    crashLoop: ledger.crashLoop && {
      ...ledger.crashLoop,
      first: storeEnding(ledger.crashLoop.first),
      countedAt: exactTime(ledger.crashLoop.countedAt),
    },
    silentSince: exactTime(ledger.silentSince),
    templatesEditedAt: exactTime(ledger.templatesEditedAt),
    gpu: storeGpuTime(ledger.gpu),
    replicas: replicas.length > 0 ? replicas : undefined,
  };
}

export function storeGpuTime(time: GpuTime | undefined): StoredGpuTime | undefined {
  const nonZero = (amounts: ByUse): StoredGpuTime['held'] => {
    const uses = GPU_USES.filter((use) => amounts[use] > 0);
    return uses.length > 0 ? Object.fromEntries(uses.map((use) => [use, amounts[use]])) : undefined;
  };
  return time && { at: exactTime(time.at), held: nonZero(time.held), seconds: nonZero(time.seconds) };
}

function storeEndings(endings: readonly Failure[] | undefined): StoredFailure[] | undefined {
  return endings?.length ? endings.map(storeEnding) : undefined;
}

function storeEnding({ at, pod, node, container, exitCode, reason, line, message }: Failure): StoredFailure {
  return { at: formatTime(at), pod, node, container, exitCode, reason, line, message };
}

type StoredRecord = Omit<StoredReplicas, 'type' | 'indexes'>;

function storeRecords(type: string, records: ReadonlyMap<number, ReplicaRecord>): StoredReplicas[] {
  const alike = new Map<string, { fields: StoredRecord; indexes: number[] }>();
  for (const [index, record] of [...records].sort(([a], [b]) => a - b)) {
    const fields = storeRecord(record);
    const key = JSON.stringify(fields);
    const entry = alike.get(key);
    if (entry) entry.indexes.push(index);
    else if (key !== '{}') alike.set(key, { fields, indexes: [index] });
  }
  return [...alike.values()].map(({ fields, indexes }) => ({ type, indexes: formatRanges(indexes), ...fields }));
}

function storeRecord({ fall, restarts, ...record }: ReplicaRecord): StoredRecord {
  return {
    outcome: record.outcome,
    exitCode: record.outcome && record.exitCode,
    attempt: record.attempt || undefined,
    retries: record.retries || undefined,
    replacing: record.replacing,
    notBefore: exactTime(record.notBefore),
    streak: record.streak,
    strikes: record.strikes,
    fall: fall && {
      how: fall.how,
      at: formatTime(fall.at),
      code: fall.code,
      rank: fall.rank || undefined,
      times: fall.times || undefined,
      early: fall.early || undefined,
    },
    exposedFrom: exactTime(record.exposedFrom),
    restarts: restarts && { training: restarts.training || undefined, helpers: restarts.helpers || undefined },
    freeRestarts: record.freeRestarts,
    silent: record.unreachable,
  };
}

function exactTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}
