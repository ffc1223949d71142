import { expect, test } from 'vitest';
import type { Member } from '../../machines/sharding/roster.js';
import { timingsOf } from '../../machines/sharding/timings.js';
import { describeRoster } from '../../src/sharding/view.js';

const NOW = 100_000;
const SILENT = { seenAt: NOW - 4000 };

test.for<[string, Partial<Member>[], boolean]>([
  ['nobody', [], false],
  ['an active instance', [{}], true],
  ['two, in a handover', [{}, {}], true],
  ['a silent one', [SILENT], false],
  ['an active one that must wait for a silent one', [{}, SILENT], false],
  ['one that is stopping', [{ standing: 'unavailable' }], false],
])('whether a shard is attended when it is claimed by %s', ([, claimants, attended]) => {
  const members = claimants.map((member, index): Member => ({
    name: `lease-${index}`,
    holder: `pod_${index}`,
    resourceVersion: '1',
    durationMs: 10_000,
    seenAt: NOW,
    standing: 'active',
    claims: [0],
    revision: 1,
    vanished: false,
    ...member,
  }));
  const roster = { members, leader: undefined, heardAt: NOW, contactSince: 0 };
  expect(describeRoster(roster, NOW, timingsOf(10_000, 1000)).shards[0]!.attended).toBe(attended);
});
