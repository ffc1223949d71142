// Ledgers with any of their fields set, and the same as a person's edits might leave them.
import fc from 'fast-check';
import { FALLS, NOTICES, type Ledger, type ReplicaRecord } from '../../machines/job/model/ledger.js';
import { storeLedger } from '../../machines/job/model/store-ledger.js';

export const json = (value: unknown) => JSON.parse(JSON.stringify(value));

const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 4 });
const some = <T>(item: fc.Arbitrary<T>) => maybe(fc.array(item, { minLength: 1, maxLength: 2 }));
const count = fc.nat(3);
const positive = maybe(fc.integer({ min: 1, max: 9 }));
const flag = maybe(fc.constant(true));
const text = fc.string({ unit: 'grapheme', maxLength: 6 });
const time = fc.integer({ min: 0, max: 4e12 });
/** The times of pods' endings are whole seconds. */
const second = fc.integer({ min: 0, max: 4e9 }).map((seconds) => seconds * 1000);
const code = maybe(fc.integer({ min: -1, max: 255 }));

const ending = { at: second, pod: text, node: maybe(text), exitCode: code, reason: text, message: maybe(text) };
const failure = fc.record({ ...ending, container: maybe(text), line: maybe(text) });
const failures = some(failure);
const amounts = fc.record({ training: count, waiting: count, afterVerdict: count });

/** A field that is added to the model fails the type check until it is here. */
type Every<Model> = Record<keyof Model, fc.Arbitrary<unknown>>;

const record = fc
  .record({
    outcome: maybe(fc.constantFrom('Succeeded', 'Failed')),
    exitCode: code,
    // A record with nothing to say is not stored.
    attempt: fc.integer({ min: 1, max: 3 }),
    retries: count,
    replacing: maybe(fc.constantFrom('Failure', 'Disruption')),
    notBefore: maybe(time),
    streak: positive,
    strikes: positive,
    fall: maybe(
      fc.record({ how: fc.constantFrom(...FALLS), at: second, code, rank: count, times: count, early: flag }),
    ),
    exposedFrom: maybe(fc.oneof(time, fc.constant(0))),
    restarts: maybe(fc.record({ training: count, helpers: count })),
    freeRestarts: some(text),
    unreachable: flag,
  } satisfies Every<ReplicaRecord>)
  .map((each) => ({ ...each, exitCode: each.outcome && each.exitCode }));

const mapOf = <Key, Value>(key: fc.Arbitrary<Key>, value: fc.Arbitrary<Value>, minLength: number) =>
  fc.array(fc.tuple(key, value), { minLength, maxLength: 3 }).map((entries) => new Map(entries));

export const anyLedger = fc.record({
  run: count,
  rounds: count,
  roundNotBefore: maybe(time),
  roundStreak: positive,
  roundCharged: flag,
  assembled: positive,
  perJobService: flag,
  startingSince: maybe(time),
  allStarted: flag,
  leadSucceededAt: maybe(time),
  episode: maybe(
    fc.record({ collectingSince: maybe(time), failures, loss: maybe(fc.record(ending)), lapsesAt: maybe(time) }),
  ),
  lastRestart: maybe(text),
  disruptions: some(fc.record(ending)),
  failures,
  culprit: maybe(text),
  unknownFields: some(text),
  stuck: maybe(fc.record({ pod: text, uid: text, reason: maybe(text), message: text })),
  watchedSince: maybe(time),
  blind: maybe(text),
  crashLoop: maybe(
    fc.record({
      count: fc.integer({ min: 1, max: 9 }),
      first: failure,
      pod: text,
      countedAt: maybe(time),
      ranSeconds: positive,
    }),
  ),
  silentSince: maybe(time),
  longestGapSeconds: positive,
  templates: maybe(fc.dictionary(fc.constantFrom('worker', 'ps'), text)),
  templatesEditedAt: maybe(time),
  edition: positive,
  notes: some(fc.record({ reason: text, message: text })),
  gpu: maybe(fc.record({ at: time, held: amounts, seconds: amounts })),
  specDigest: maybe(text),
  notices: some(fc.constantFrom(...NOTICES)),
  replicas: mapOf(fc.constantFrom('worker', 'ps', '__proto__'), mapOf(count, record, 1), 0),
} satisfies Every<Omit<Ledger, 'defaults' | 'oversized'>>) as fc.Arbitrary<Ledger>;

const ODD = [null, -1, 0.5, 1e300, '', '0', '9-1', '+275760-09-13T00:00:00Z', 'x'.repeat(9000), [], {}, [null]];
const oddValue = fc.oneof(fc.constantFrom(...ODD), fc.jsonValue({ maxDepth: 1 }));

/** Each field at any depth, as its holder and its key. */
function fieldsOf(holder: unknown): [object, string][] {
  if (typeof holder !== 'object' || holder === null) return [];
  return Object.entries(holder).flatMap(([key, value]) => [[holder, key] as [object, string], ...fieldsOf(value)]);
}

export const damagedLedger = fc
  .tuple(anyLedger, fc.array(fc.tuple(fc.nat(), oddValue), { minLength: 1, maxLength: 12 }))
  .map(([ledger, edits]) => {
    const stored = { run: 0, defaults: {}, ...json(storeLedger(ledger)) };
    const fields = fieldsOf(stored);
    for (const [place, value] of edits) Reflect.set(...fields[place % fields.length]!, value);
    return stored;
  });
