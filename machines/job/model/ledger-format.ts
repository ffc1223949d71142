// The ledger as `status.ledger` holds it. The format is released: see `StoredLedger`.
import type { StoredLedger, StoredReplicas } from './api.js';
import { readDefaults } from './defaults.js';
import { readHistory, storeHistory } from './history-format.js';
import { MAX_FREE_RESTARTS, totalRetries, type Ledger, type ReplicaRecord } from './ledger.js';
import { MAX_NAME_LENGTH } from './limits.js';
import { formatRanges, numbersIn, readRanges } from './ranges.js';
import { MAX_REPLICAS } from './spec.js';
import { count, exactTime, exitCode, text } from './stored-values.js';
import { parseTime } from './time.js';

/** Records outlive a scale-down, so each replica type may have had the most that a job can have. */
export const MAX_RECORDS = 5 * MAX_REPLICAS;
/** Well over the longest that is written. */
const MAX_RESTART_TEXT = 8192;

/** The CRD gives the ledger no schema, so that later releases can add to it: nothing here trusts a field's type. */
export function readLedger(stored: StoredLedger): Ledger {
  const replicas = readReplicas(stored.replicas);
  const payer = stored.roundChargedTo;
  return {
    run: count(stored.run),
    rounds: count(stored.rounds),
    roundNotBefore: parseTime(stored.roundNotBefore),
    roundStreak: count(stored.roundStreak) || undefined,
    roundChargedTo: typeof payer?.type === 'string' ? { label: payer.type, index: count(payer.index) } : undefined,
    assembled: count(stored.assembled) || undefined,
    perJobService: stored.perJobService === true,
    startingSince: parseTime(stored.startingSince),
    allStarted: stored.allStarted === true,
    leadSucceededAt: parseTime(stored.leadSucceededAt),
    lastPhaseAwaitedSince: parseTime(stored.lastPhaseAwaitedSince),
    lastRestart: text(stored.lastRestart, MAX_RESTART_TEXT),
    watchedSince: parseTime(stored.watchedSince),
    defaults: stored.defaults && readDefaults(stored.defaults, '', []),
    replicas: replicas ?? new Map(),
    oversized: replicas ? undefined : true,
    ...readHistory(stored),
  };
}

/** Undefined if they are more than any job has: a few bytes of ranges can stand for gigabytes of records. */
function readReplicas(stored: StoredLedger['replicas']): Ledger['replicas'] | undefined {
  const replicas = new Map<string, Map<number, ReplicaRecord>>();
  let total = 0;
  for (const entry of Array.isArray(stored) ? stored : []) {
    if (typeof entry?.type !== 'string' || typeof entry.indexes !== 'string') continue;
    // No pod could bear a longer one.
    if (entry.type.length > MAX_NAME_LENGTH) continue;
    const record = readRecord(entry);
    const records = replicas.get(entry.type) ?? new Map<number, ReplicaRecord>();
    for (const range of readRanges(entry.indexes, MAX_REPLICAS) ?? []) {
      total += range.last - range.first + 1;
      if (total > MAX_RECORDS) return undefined;
      for (const index of numbersIn(range)) records.set(index, record);
    }
    replicas.set(entry.type, records);
  }
  return replicas;
}

function readRecord(entry: StoredReplicas): ReplicaRecord {
  return {
    outcome: entry.outcome === 'Succeeded' || entry.outcome === 'Failed' ? entry.outcome : undefined,
    exitCode: exitCode(entry.exitCode),
    attempt: count(entry.attempt),
    retries: count(entry.retries),
    replacing: entry.replacing === 'Failure' || entry.replacing === 'Disruption' ? entry.replacing : undefined,
    notBefore: parseTime(entry.notBefore),
    streak: count(entry.streak) || undefined,
    peerLostAt: parseTime(entry.peerLostAt),
    freeRestarts: Array.isArray(entry.freeRestarts)
      ? entry.freeRestarts.slice(0, MAX_FREE_RESTARTS).flatMap((restart) => text(restart, 80) ?? [])
      : undefined,
    silent: entry.silent === true || undefined,
  };
}

export function storeLedger(ledger: Ledger): StoredLedger {
  const replicas = [...ledger.replicas]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([type, records]) => storeRecords(type, records));
  const payer = ledger.roundChargedTo;
  return {
    run: ledger.run || undefined,
    retries: totalRetries(ledger) || undefined,
    rounds: ledger.rounds || undefined,
    roundNotBefore: exactTime(ledger.roundNotBefore),
    roundStreak: ledger.roundStreak,
    roundChargedTo: payer && { type: payer.label, index: payer.index },
    assembled: ledger.assembled,
    perJobService: ledger.perJobService || undefined,
    startingSince: exactTime(ledger.startingSince),
    allStarted: ledger.allStarted || undefined,
    leadSucceededAt: exactTime(ledger.leadSucceededAt),
    lastPhaseAwaitedSince: exactTime(ledger.lastPhaseAwaitedSince),
    lastRestart: ledger.lastRestart,
    watchedSince: exactTime(ledger.watchedSince),
    defaults: ledger.defaults,
    replicas: replicas.length > 0 ? replicas : undefined,
    ...storeHistory(ledger),
  };
}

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

type StoredRecord = Omit<StoredReplicas, 'type' | 'indexes'>;

function storeRecord(record: ReplicaRecord): StoredRecord {
  return {
    outcome: record.outcome,
    exitCode: record.outcome && record.exitCode,
    attempt: record.attempt || undefined,
    retries: record.retries || undefined,
    replacing: record.replacing,
    notBefore: exactTime(record.notBefore),
    streak: record.streak,
    peerLostAt: exactTime(record.peerLostAt),
    freeRestarts: record.freeRestarts,
    silent: record.silent,
  };
}
