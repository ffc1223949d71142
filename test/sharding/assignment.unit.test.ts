import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { desiredOwners, spread } from '../../machines/sharding/assignment.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { ALL_SHARDS, SHARD_COUNT } from '../../machines/sharding/shards.js';
import { member, roster, TIMINGS } from './builders.js';

const count = (owners: readonly unknown[], name: string) => owners.filter((owner) => owner === name).length;

test.each([
  ['abc', 0xb],
  ['', 0xe],
  ['default/mnist', 0x7],
  ['kubeflow/dist-mnist', 0xa],
])('the shard of %j is the first digit that sha256sum prints', (key, shard) => {
  expect(shardOf(key)).toBe(shard);
});

describe('spread', () => {
  const names = fc.integer({ min: 0, max: 19 }).map((index) => `i${index}`);
  const owners = fc.array(fc.option(names, { nil: undefined }), { minLength: SHARD_COUNT, maxLength: SHARD_COUNT });
  const instances = fc.uniqueArray(names, { minLength: 1, maxLength: 20, size: 'max' }).map((list) => list as [string]);
  const check = (holds: (before: (string | undefined)[], live: [string]) => void) =>
    fc.assert(fc.property(owners, instances, holds), { seed: 1, numRuns: 500 });

  test('gives every shard to a live instance, evenly', () => {
    check((before, live) => {
      const counts = live.map((name) => count(spread(before, live), name));
      expect(counts.reduce((sum, n) => sum + n)).toBe(SHARD_COUNT);
      expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
    });
  });

  test('keeps as many shards in place as any even spread could', () => {
    check((before, live) => {
      const floor = Math.floor(SHARD_COUNT / live.length);
      const held = live.map((name) => count(before, name));
      const best =
        held.reduce((sum, n) => sum + Math.min(n, floor), 0) +
        Math.min(SHARD_COUNT % live.length, held.filter((n) => n > floor).length);
      expect(spread(before, live).filter((owner, shard) => owner === before[shard])).toHaveLength(best);
    });
  });

  test('leaves its own result alone, in whatever order the instances are given', () => {
    check((before, live) => {
      const after = spread(before, live);
      expect(spread(after, live.toReversed() as [string])).toEqual(after);
    });
  });
});

describe('desiredOwners', () => {
  const halves = 'aaaaaaaabbbbbbbb';
  const low = ALL_SHARDS.slice(0, 8);
  const high = ALL_SHARDS.slice(8);
  const silent = { seenAt: -TIMINGS.silenceMs };

  test.each([
    ['one that is leaving gets none', halves, [member('a'), member('b', { standing: 'unavailable' })], 'a'.repeat(16)],
    ['one whose Lease was deleted gets none', halves, [member('a', { vanished: true }), member('b')], 'b'.repeat(16)],
    ['one that was replaced gets none', halves, [member('a'), member('b', { replaces: 'a' })], 'b'.repeat(16)],
    [
      'a silent one keeps its claims',
      halves,
      [member('a', { ...silent, claims: low }), member('b'), member('c')],
      'aaaaaaaabbbbcccc',
    ],
    [
      'a silent one loses what it never claimed',
      halves,
      [member('a', { ...silent, claims: [0] }), member('b')],
      'abbbbbbbbbbbbbbb',
    ],
    [
      'a lost table is rebuilt from the claims',
      undefined,
      [member('a', { claims: high }), member('b', { claims: low })],
      'bbbbbbbbaaaaaaaa',
    ],
    ['nobody is there to take any', halves, [member('a', { standing: 'released' })], undefined],
  ])('%s', (_, table, members, expected) => {
    expect(desiredOwners(roster(members, { table }), 0, TIMINGS)?.join('')).toBe(expected);
  });
});
