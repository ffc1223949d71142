import { describe, expect, test } from 'vitest';
import { type AnyStateMachine, createActor } from 'xstate';
import { instanceChart } from '../../machines/sharding/instance-chart.js';
import { leaderChart } from '../../machines/sharding/leader-chart.js';
import type { Member, Roster } from '../../machines/sharding/roster.js';
import { member, roster, TIMINGS } from './builders.js';

/** Returns a function that sends one event, and gives the new state followed by the intents. */
function drive(chart: AnyStateMachine, input: object) {
  const actor = createActor(chart, { input }).start();
  const intents: { type: string }[] = [];
  actor.on('*', (intent) => intents.push(intent));
  return (type: string, fields = {}) => {
    actor.send({ type, ...fields });
    return [actor.getSnapshot().value, ...intents.splice(0)];
  };
}

describe("the instance's chart", () => {
  const table = ['me-1', ...Array<string>(15).fill('other')];
  const write = (record: object, name = 'me-1') => ({
    type: 'lease.write',
    name,
    record: expect.objectContaining(record),
  });
  const seen = (now: number, ...members: Member[]) => ({ now, roster: roster(members, { table, heardAt: now }) });
  const claimed = member('me-1', { claims: [0], revision: 1 });
  const start = { type: 'shards.start', shards: [0] };
  const halt = [{ type: 'fence.close' }, { type: 'shards.drain', shards: [0] }];

  function claiming() {
    const send = drive(instanceChart, { leaseStem: 'me', timings: TIMINGS });
    expect(send('observed', seen(0))).toEqual(['Joining', write({ claims: [] })]);
    expect(send('write.succeeded')).toEqual(['Holding', { type: 'fence.open' }, write({ claims: [0], revision: 1 })]);
    expect(send('write.succeeded')).toEqual(['Holding']);
    return send;
  }

  function running() {
    const send = claiming();
    expect(send('observed', seen(1, claimed))).toEqual(['Holding', start]);
    return send;
  }

  test.each([
    ['its own claim is not in the watch yet', [member('me-1')]],
    ['the watch shows an older claim of its own', [{ ...claimed, revision: 0 }]],
    ['another claims the shard', [claimed, member('other', { claims: [0] })]],
    ['an expired Lease claims it', [claimed, member('other', { claims: [0], seenAt: -60_000 })]],
    ['a Lease that was just deleted claims it', [claimed, member('other', { claims: [0], vanished: true })]],
  ])('does not start a shard while %s', (_, members) => {
    expect(claiming()('observed', seen(1, ...members))).toEqual(['Holding']);
  });

  test('drops a claim only after the drain', () => {
    const send = running();
    const moved = roster([claimed], { table: Array<string>(16).fill('other') });
    expect(send('observed', { now: 2, roster: moved })).toEqual(['Holding', { type: 'shards.drain', shards: [0] }]);
    expect(send('shard.drained', { shard: 0 })).toEqual(['Holding', write({ claims: [] })]);
  });

  test('counts its hold from when a renewal was sent, not from the reply', () => {
    const send = running();
    send('observed', seen(1000, claimed));
    send('observed', seen(7000, claimed));
    send('write.succeeded');
    expect(send('observed', seen(8999, claimed))).toEqual(['Holding']);
    expect(send('observed', seen(9000, claimed))).toEqual(['Lapsed', ...halt]);
  });

  test('goes on after a lapse, behind a new fence, once the shard has stopped', () => {
    const send = running();
    expect(send('observed', seen(20_000, claimed))).toEqual(['Lapsed', ...halt, write({ claims: [0] })]);
    expect(send('write.succeeded')).toEqual(['Holding', { type: 'fence.open' }]);
    expect(send('shard.drained', { shard: 0 })).toEqual(['Holding', start]);
  });

  test('stops first and then joins under a new name, when evicted', () => {
    const send = running();
    expect(send('observed', seen(2, member('me-1', { standing: 'released' })))).toEqual(['Evicted', ...halt]);
    expect(send('shard.drained', { shard: 0 })).toEqual(['Joining', write({ claims: [], replaces: 'me-1' }, 'me-2')]);
  });

  test('drains with the fence open, and does not mistake an earlier write for its release', () => {
    const send = running();
    expect(send('stop')).toEqual(['Holding', halt[1], write({ standing: 'unavailable', claims: [0] })]);
    expect(send('shard.drained', { shard: 0 })[0]).toBe('Releasing');
    expect(send('write.succeeded')).toEqual(['Releasing', write({ standing: 'released', claims: [] })]);
    expect(send('write.succeeded')).toEqual(['Left']);
  });
});

describe("the leader's chart", () => {
  const table = 'aaaaaaaabbbbbbbb';
  const fresh = () => drive(leaderChart, { holder: 'a', leaderLeaseName: 'election', timings: TIMINGS });
  const observe = (now: number, seen: Roster, eligible = true) => fresh()('observed', { now, roster: seen, eligible });
  const members = [member('a', { seenAt: 10_000 }), member('b', { claims: [8, 9, 10, 11, 12, 13, 14, 15] })];
  const campaign = ['Campaigning', expect.objectContaining({ type: 'leadership.write' })];

  test.each([
    ['stands for a vacant post', 1, { leader: '' }, true, campaign],
    ['stands when the leader has expired', 10_000, { leader: 'b', heardAt: 10_000 }, true, campaign],
    ['waits until it has', 9999, { leader: 'b', heardAt: 9999 }, true, ['Following']],
    ['does not judge expiry on a silent watch', 10_000, { leader: 'b' }, true, ['Following']],
    ['nor just after an outage', 10_000, { leader: 'b', heardAt: 10_000, contactSince: 9000 }, true, ['Following']],
    ['does not stand without a Lease of its own', 1, { leader: '' }, false, ['Following']],
  ])('%s', (_, now, options, eligible, expected) => {
    expect(observe(now, roster(members, { table, ...options }), eligible)).toEqual(expected);
  });

  test.each([
    ['evicts an expired member', { heardAt: 10_000 }, ['Leading', { type: 'member.evict', name: 'b' }]],
    ['evicts nobody just after an outage', { heardAt: 10_000, contactSince: 9000 }, ['Leading']],
    ['steps down on a silent watch', { heardAt: 0 }, ['Following']],
  ])('%s', (_, options, expected) => {
    expect(observe(10_000, roster(members, { table, leaderSeenAt: 10_000, ...options }))).toEqual(expected);
  });

  test('leaves vacant a post that it wins while resigning', () => {
    const send = fresh();
    const see = (leader: string) =>
      send('observed', { now: 1, roster: roster(members, { table, leader }), eligible: true });
    see('');
    expect(send('stop')).toEqual(['Resigning']);
    expect(see('a')).toEqual(['Resigning', { type: 'leadership.release', name: 'election' }]);
    expect(see('')).toEqual(['Retired']);
  });
});
