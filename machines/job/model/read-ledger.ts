// Reads `status.ledger`. The CRD gives it no schema, so that later releases can add to it, and so no field's type is
// trusted: one that cannot be read is left out, and the rest stands.
import * as v from 'valibot';
import { readDefaults } from './defaults.js';
import type { GpuTime } from './gpu-time.js';
import {
  FALLS,
  MAX_DISRUPTIONS,
  MAX_FAILURES,
  MAX_FAILURE_TEXT,
  MAX_FREE_RESTARTS,
  MAX_NOTES,
  MAX_UNKNOWN_FIELDS,
  NOTICES,
  type Episode,
  type Ledger,
  type ReplicaRecord,
} from './ledger.js';
import { MAX_NAME_LENGTH } from './limits.js';
import { numbersIn, readRanges } from './ranges.js';
import { MAX_REPLICAS } from './spec.js';
import { clip } from './text.js';

/** Records outlive a scale-down, so each replica type may have had the most that a job can have. */
export const MAX_RECORDS = 5 * MAX_REPLICAS;
/** A stored `peerLostAt` excuses a failure this long before or after it. */
const PEER_LOST_WINDOW_MS = 10 * 60_000;

type Schema<Output> = v.GenericSchema<unknown, Output>;

const maybe = <T>(schema: Schema<T>): Schema<T | undefined> => v.fallback(v.optional(schema), undefined);
const text = (limit: number): Schema<string> =>
  v.pipe(
    v.string(),
    v.transform((value) => clip(value, limit)),
  );
/** What can be read of the last `limit` items. */
const list = <T>(item: Schema<T>, limit: number): Schema<T[] | undefined> =>
  maybe(
    v.pipe(
      v.array(v.unknown()),
      v.transform((items) => items.slice(-limit)),
      v.array(maybe(item)),
      v.transform((items) => items.filter((each) => each !== undefined)),
    ),
  );
const time = v.pipe(v.string(), v.transform(Date.parse), v.finite());
const integer = v.pipe(v.number(), v.safeInteger());
const positive = v.pipe(integer, v.minValue(1));
const count = v.fallback(positive, 0);
const flag = maybe(v.literal(true));

const disruption = v.object({
  at: time,
  pod: text(253),
  node: maybe(text(253)),
  exitCode: maybe(integer),
  reason: text(64),
  message: maybe(text(MAX_FAILURE_TEXT)),
});
const failure = v.object({ ...disruption.entries, container: maybe(text(63)), line: maybe(text(MAX_FAILURE_TEXT)) });

const amount = v.fallback(v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER)), 0);
const amounts = v.fallback(v.object({ training: amount, waiting: amount, afterVerdict: amount }), {
  training: 0,
  waiting: 0,
  afterVerdict: 0,
});
const gpuTime = maybe(v.object({ at: time, held: amounts, seconds: amounts }));

const replicas = v.object({
  type: v.pipe(v.string(), v.maxLength(MAX_NAME_LENGTH)),
  indexes: v.string(),
  outcome: maybe(v.picklist(['Succeeded', 'Failed'])),
  exitCode: maybe(integer),
  attempt: count,
  retries: count,
  replacing: maybe(v.picklist(['Failure', 'Disruption'])),
  notBefore: maybe(time),
  streak: maybe(positive),
  strikes: maybe(positive),
  fall: maybe(
    v.object({ how: v.picklist(FALLS), at: time, code: maybe(integer), rank: count, times: count, early: flag }),
  ),
  exposedFrom: maybe(time),
  restarts: maybe(v.object({ training: count, helpers: count })),
  freeRestarts: list(text(80), MAX_FREE_RESTARTS),
  silent: flag,
  peerLostAt: maybe(time),
});
type Replicas = v.InferOutput<typeof replicas>;

const ledger = v.object({
  run: count,
  rounds: count,
  roundNotBefore: maybe(time),
  roundStreak: maybe(positive),
  roundCharged: flag,
  assembled: maybe(positive),
  perJobService: flag,
  startingSince: maybe(time),
  allStarted: flag,
  leadSucceededAt: maybe(time),
  episode: maybe(
    v.object({
      collectingSince: maybe(time),
      failures: list(failure, MAX_FAILURES),
      loss: maybe(disruption),
      lapsesAt: maybe(time),
    }),
  ),
  lastRestart: maybe(text(8192)),
  disruptions: list(disruption, MAX_DISRUPTIONS),
  failures: list(failure, MAX_FAILURES),
  culprit: maybe(text(253)),
  unknownFields: list(text(256), MAX_UNKNOWN_FIELDS),
  notes: list(v.object({ reason: text(64), message: text(1024) }), MAX_NOTES),
  stuck: maybe(v.object({ pod: text(253), uid: text(64), reason: maybe(text(64)), message: text(1024) })),
  watchedSince: maybe(time),
  blind: maybe(text(1024)),
  crashLoop: maybe(
    v.object({ count: positive, first: failure, pod: text(253), countedAt: maybe(time), ranSeconds: maybe(positive) }),
  ),
  silentSince: maybe(time),
  longestGapSeconds: maybe(positive),
  templates: maybe(v.pipe(v.record(v.pipe(v.string(), v.maxLength(MAX_NAME_LENGTH)), text(64)), v.maxEntries(100))),
  templatesEditedAt: maybe(time),
  edition: maybe(positive),
  defaults: v.optional(v.unknown()),
  gpu: gpuTime,
  specDigest: maybe(text(64)),
  notices: list(v.picklist(NOTICES), NOTICES.length),
  replicas: list(replicas, Infinity),
  roundChargedTo: v.optional(v.unknown()),
});

export function readLedger(stored: unknown): Ledger {
  const parsed = v.safeParse(ledger, stored);
  const {
    replicas: entries = [],
    defaults,
    roundChargedTo,
    ...fields
  } = parsed.success ? parsed.output : v.parse(ledger, {});
  const records = readRecords(entries);
  return {
    ...fields,
    roundCharged: fields.roundCharged ?? (roundChargedTo ? true : undefined),
    episode: fields.episode ?? episodeOfLostPeers(entries),
    defaults: defaults ? readDefaults(defaults, '', []) : undefined,
    replicas: records ?? new Map(),
    oversized: records ? undefined : true,
  };
}

export function readGpuTime(stored: unknown): GpuTime | undefined {
  return v.parse(gpuTime, stored);
}

/** Undefined if they are more than any job has: a few bytes of ranges can stand for gigabytes of records. */
function readRecords(entries: readonly Replicas[]): Ledger['replicas'] | undefined {
  const byType = new Map<string, Map<number, ReplicaRecord>>();
  let total = 0;
  for (const { type, indexes, silent, peerLostAt, exposedFrom, ...fields } of entries) {
    const migrated = peerLostAt === undefined ? undefined : peerLostAt - PEER_LOST_WINDOW_MS;
    const record = { ...fields, unreachable: silent, exposedFrom: exposedFrom ?? migrated };
    const records = byType.get(type) ?? new Map<number, ReplicaRecord>();
    for (const range of readRanges(indexes, MAX_REPLICAS) ?? []) {
      total += range.last - range.first + 1;
      if (total > MAX_RECORDS) return undefined;
      for (const index of numbersIn(range)) records.set(index, record);
    }
    byType.set(type, records);
  }
  return byType;
}

/** Version 0.2 kept no episode, only the time at which each replica had last lost a peer. */
function episodeOfLostPeers(entries: readonly Replicas[]): Episode | undefined {
  const latest = entries.reduce((at, { peerLostAt = 0 }) => Math.max(at, peerLostAt), 0);
  return latest > 0 ? { lapsesAt: latest + PEER_LOST_WINDOW_MS } : undefined;
}
