import type { Member, Roster } from '../../machines/sharding/roster.js';
import { timingsOf } from '../../machines/sharding/timings.js';

export const TIMINGS = timingsOf(10_000, 1000);

export function member(name: string, fields: Partial<Member> = {}): Member {
  const lease = { name, holder: name, resourceVersion: '1', durationMs: 10_000, seenAt: 0, vanished: false };
  return { ...lease, standing: 'active', claims: [], revision: 0, ...fields };
}

interface RosterOptions {
  /** The owners, or a letter for each. */
  table?: string | string[];
  leader?: string;
  leaderSeenAt?: number;
  heardAt?: number;
  contactSince?: number;
}

export function roster(members: Member[], options: RosterOptions = {}): Roster {
  const { table, leader = 'a', leaderSeenAt = 0, heardAt = 0, contactSince = -60_000 } = options;
  const lease = { name: 'election', holder: leader, resourceVersion: `${leader}${leaderSeenAt}`, durationMs: 10_000 };
  const stored = table === undefined ? undefined : { version: 1, owners: Array.from(table) };
  return { members, leader: { ...lease, seenAt: leaderSeenAt, table: stored }, heardAt, contactSince };
}
