import { describe, expect, test } from 'vitest';
import { ALL_SHARDS } from '../../machines/sharding/shards.js';
import { instanceLease, leaderLease, readInstance, readTable } from '../../src/sharding/lease-format.js';
import { LeaseNames } from '../../src/sharding/lease-names.js';

const annotated = (key: string, value: string) => ({ metadata: { name: 'x', annotations: { [key]: value } } });
const tenure = { holder: 'pod_1', durationMs: 2500, wallTime: Date.UTC(2030, 0, 2, 3, 4, 5, 678) };

// Other releases read and write these very bytes.
const RECORD = '{"format":1,"standing":"active","claims":[0,15],"revision":2,"durationMs":2500,"sequence":7}';
const OWNERS = Array.from('aaaaaaaabbbbbbbb');
const TABLE = `{"format":1,"version":3,"owners":${JSON.stringify(OWNERS)}}`;

test("an instance's Lease is stored in format 1", () => {
  expect(
    instanceLease({ metadata: { name: 'x' } }, tenure, { standing: 'active', claims: [0, 15], revision: 2 }, 7),
  ).toEqual({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: {
      name: 'x',
      labels: { 'tfjob-operator/lease': 'instance' },
      annotations: { 'tfjob-operator/instance': RECORD },
    },
    spec: {
      holderIdentity: 'pod_1',
      leaseDurationSeconds: 3,
      acquireTime: '2030-01-02T03:04:05.678000Z',
      renewTime: '2030-01-02T03:04:05.678000Z',
      leaseTransitions: 0,
    },
  });
});

test("the table is stored in format 1, beside other people's annotations, and outlives a release", () => {
  const held = leaderLease(annotated('note', 'mine'), tenure, { version: 3, owners: OWNERS });
  expect(held.metadata.annotations).toEqual({ note: 'mine', 'tfjob-operator/shards': TABLE });
  const released = leaderLease(held, { ...tenure, holder: '' }, undefined);
  expect(released.spec).toMatchObject({ holderIdentity: '', leaseDurationSeconds: 1, leaseTransitions: 0 });
  expect(readTable(released)).toEqual({ version: 3, owners: OWNERS });
});

test('fields that a later release adds are ignored', () => {
  const lease = annotated('tfjob-operator/instance', RECORD.replace('}', ',"zone":"a"}'));
  expect(readInstance(lease, 0)).toEqual({
    kinds: ['tfjob'],
    standing: 'active',
    claims: [0, 15],
    revision: 2,
    durationMs: 2500,
    sequence: 7,
  });
});

test.each([
  '',
  'null',
  '[]',
  RECORD.slice(0, -1),
  RECORD.replace('"format":1', '"format":2'),
  RECORD.replace('15', '16'),
  RECORD.replace('active', 'asleep'),
  RECORD.replace('2500', '"2500"'),
])('the unreadable record %j claims every shard', (text) => {
  const read = readInstance(annotated('tfjob-operator/instance', text), 10_000);
  expect(read).toMatchObject({ standing: 'unavailable', claims: ALL_SHARDS, durationMs: 10_000 });
});

test.each(['', '7', TABLE.replace('"format":1', '"format":2'), TABLE.replace('"a",', ''), TABLE.replace('"a"', '1')])(
  'the unreadable table %j is no table',
  (text) => expect(readTable(annotated('tfjob-operator/shards', text))).toBeUndefined(),
);

describe('Lease names', () => {
  const identity = { host: 'pod', id: '0123456789' };

  test('follow from the election id', () => {
    const names = new LeaseNames('tfjob-operator');
    expect([names.leader, names.stemFor(identity)]).toEqual(['tfjob-operator', 'tfjob-operator-9dba60-0123456789']);
  });

  test('keep apart installations whose ids begin alike', () => {
    const long = 'a'.repeat(220);
    for (const [one, other] of [
      ['a', 'a-b'],
      [`${long}1`, `${long}2`],
    ] as const) {
      expect(new LeaseNames(one).isInstance(new LeaseNames(other).stemFor(identity))).toBe(false);
    }
  });

  test.each(['', 'Upper', 'a/b', 'a..b', '-a', 'a'.repeat(254)])('cannot be made from %j', (id) => {
    expect(() => new LeaseNames(id)).toThrow('--leader-election-id');
  });
});
