// What a job must remember that its pods cannot, because pods get deleted. It lives in `status.ledger`.
import type { StoredDisruption, StoredLedger, StoredReplicas } from './api.js';
import { formatRanges, parseRanges } from './ranges.js';
import { MAX_FREE_RESTARTS } from './restarts.js';
import { MAX_REPLICAS } from './spec.js';
import { clip } from './text.js';
import { formatTime, parseTime } from './time.js';

export interface ReplicaRecord {
  /** A replica with an outcome is never run again. */
  readonly outcome?: 'Succeeded' | 'Failed';
  /** A pod with a lower number has been dealt with, so that each failure counts once. */
  readonly attempt: number;
  /** This replica's share of the job's retries: replacements, container restarts, and rounds that it caused. */
  readonly retries: number;
  /** Why it is being replaced, until the new pod has started. */
  readonly replacing?: 'Failure' | 'Disruption';
  readonly notBefore?: number;
  /** Its pods in a row that were replaced before they had run for long. The delay grows with it. */
  readonly streak?: number;

  // The rest is about its present pod, and goes with that.
  /** When a peer was last disrupted while it ran. */
  readonly peerLostAt?: number;
  /** The container restarts that the cluster caused. The pod soon stops showing them. */
  readonly freeRestarts?: readonly string[];
  /** Its node's silence is on record. */
  readonly silent?: boolean;
}

export interface Disruption {
  readonly at: number;
  readonly pod: string;
  readonly node?: string;
  readonly reason: string;
  readonly message?: string;
}

/** The reason of a disruption that left no mark but the deletion. */
export const DELETED = 'Deleted';
export const MAX_DISRUPTIONS = 10;

export interface Ledger {
  /** Rises with each suspension and round. A pod of an earlier run with no outcome counts for nothing. */
  readonly run: number;
  /** Whole-job restarts so far. */
  readonly rounds: number;
  /** Set from the start of a round, in which replicas start again together, until all its pods have started. */
  readonly roundNotBefore?: number;
  /** As a replica's `streak`, for rounds. */
  readonly roundStreak?: number;
  /** The replica that paid for the round under way, in case it turns out that a lost peer was to blame. */
  readonly roundChargedTo?: { readonly label: string; readonly index: number };
  /** The job's size when this run first had all its pods. After that, a missing pod is a lost one. */
  readonly assembled?: number;
  readonly perJobService?: boolean;
  /** When the start deadline's clock began for this run, and whether it has been met. */
  readonly startingSince?: number;
  readonly allStarted?: boolean;
  /** Set while the verdict waits for the evaluator. */
  readonly leadSucceededAt?: number;
  /** What caused the latest replacement or round, in words, since that pod is deleted. */
  readonly lastRestart?: string;
  /** The latest few, the newest last. */
  readonly disruptions?: readonly Disruption[];
  /** By lower-case type, then index. */
  readonly replicas: ReadonlyMap<string, ReadonlyMap<number, ReplicaRecord>>;
}

export interface RecordChange {
  readonly label: string;
  readonly index: number;
  readonly record: ReplicaRecord;
}

export const EMPTY_LEDGER: Ledger = { run: 0, rounds: 0, replicas: new Map() };
const EMPTY_RECORD: ReplicaRecord = { attempt: 0, retries: 0 };

export function recordOf(ledger: Ledger, label: string, index: number): ReplicaRecord {
  return ledger.replicas.get(label)?.get(index) ?? EMPTY_RECORD;
}

export function allRecords(ledger: Ledger): RecordChange[] {
  return [...ledger.replicas].flatMap(([label, records]) =>
    [...records].map(([index, record]) => ({ label, index, record })),
  );
}

export function withRecords(ledger: Ledger, changes: readonly RecordChange[]): Ledger {
  if (changes.length === 0) return ledger;
  const replicas = new Map([...ledger.replicas].map(([label, records]) => [label, new Map(records)]));
  for (const { label, index, record } of changes) {
    const records = replicas.get(label) ?? new Map<number, ReplicaRecord>();
    replicas.set(label, records.set(index, record));
  }
  return { ...ledger, replicas };
}

/** The record with no pod, and no replacement under way. */
export function settled({ outcome, attempt, retries }: ReplicaRecord): ReplicaRecord {
  return { outcome, attempt, retries };
}

export function totalRetries(ledger: Ledger): number {
  let total = 0;
  for (const records of ledger.replicas.values()) for (const record of records.values()) total += record.retries;
  return total;
}

/** The CRD gives the ledger no schema, so that later releases can add to it: nothing here trusts a field's type. */
export function readLedger(stored: StoredLedger): Ledger {
  const replicas = new Map<string, Map<number, ReplicaRecord>>();
  for (const entry of Array.isArray(stored.replicas) ? stored.replicas : []) {
    if (typeof entry?.type !== 'string' || typeof entry.indexes !== 'string') continue;
    const record: ReplicaRecord = {
      outcome: entry.outcome === 'Succeeded' || entry.outcome === 'Failed' ? entry.outcome : undefined,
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
    const records = replicas.get(entry.type) ?? new Map<number, ReplicaRecord>();
    for (const index of parseRanges(entry.indexes, MAX_REPLICAS) ?? []) records.set(index, record);
    replicas.set(entry.type, records);
  }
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
    lastRestart: typeof stored.lastRestart === 'string' ? stored.lastRestart : undefined,
    disruptions: Array.isArray(stored.disruptions)
      ? stored.disruptions.slice(-MAX_DISRUPTIONS).flatMap(readDisruption)
      : undefined,
    replicas,
  };
}

function readDisruption(stored: StoredDisruption | null): Disruption[] {
  const [at, pod, reason] = [parseTime(stored?.at), text(stored?.pod, 253), text(stored?.reason, 64)];
  if (at === undefined || !pod || !reason) return [];
  return [{ at, pod, node: text(stored?.node, 253), reason, message: text(stored?.message, 1024) }];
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
    lastRestart: ledger.lastRestart,
    disruptions: ledger.disruptions?.map(({ at, pod, node, reason, message }) => ({
      at: formatTime(at),
      pod,
      node,
      reason,
      message,
    })),
    replicas: replicas.length > 0 ? replicas : undefined,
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

function text(value: unknown, limit: number): string | undefined {
  return typeof value === 'string' ? clip(value, limit) : undefined;
}

function count(value: unknown): number {
  return typeof value === 'number' && Number.isSafeInteger(value) && value > 0 ? value : 0;
}

function exactTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}
