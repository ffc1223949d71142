// What one instance knows of its installation's Leases, and what follows from it. Every time is on that instance's
// own monotonic clock: the times written in a Lease are never compared with anything.

import type { Timings } from './timings.js';

/** `active` takes shards, `unavailable` takes none, and `released` has none and will never renew again. */
export type Standing = 'active' | 'unavailable' | 'released';

/** What an instance says in its own Lease. */
export interface InstanceRecord {
  readonly standing: Standing;
  /** The shards that it runs, is draining, or means to start. */
  readonly claims: readonly number[];
  /** Goes up whenever the claims or the standing change. */
  readonly revision: number;
  /** The Lease that this process had before, and whose shards it has stopped. */
  readonly replaces?: string | undefined;
  /** The kinds of job that it runs. */
  readonly kinds?: readonly string[] | undefined;
  /** What is wrong between it and Redis, for people. Only here can the others learn it. */
  readonly redisFault?: string | undefined;
}

export interface SeenLease {
  readonly name: string;
  readonly resourceVersion: string;
  /** Empty when nobody holds it. */
  readonly holder: string;
  readonly durationMs: number;
  /** When this instance last saw it change. */
  readonly seenAt: number;
}

export interface Member extends SeenLease, InstanceRecord {
  /** Deleted. Its holder may not know yet, so its claims stand until it would have expired. */
  readonly vanished: boolean;
}

export interface ShardTable {
  readonly version: number;
  /** By shard, the name of the Lease of the instance that should run it. */
  readonly owners: readonly string[];
}

export interface LeaderLease extends SeenLease {
  readonly table: ShardTable | undefined;
}

/** All Leases as they stood at one moment. Only the watch feeds it, never the reply to a write. */
export interface Roster {
  readonly members: readonly Member[];
  readonly leader: LeaderLease | undefined;
  /** When the watch last said anything. The instance's own renewals keep a live watch talking. */
  readonly heardAt: number;
  /** When the watch last came back from a silence. */
  readonly contactSince: number;
}

export const EMPTY_ROSTER: Roster = { members: [], leader: undefined, heardAt: -Infinity, contactSince: -Infinity };

export function isInContact(roster: Roster, now: number, timings: Timings): boolean {
  return now < roster.heardAt + timings.silenceMs;
}

/** When a Lease that stays unchanged may be taken away, by an instance that is in contact then. */
export function expiryOf(lease: SeenLease, roster: Roster, timings: Timings): number {
  return Math.max(lease.seenAt + lease.durationMs, roster.contactSince + timings.graceMs);
}

/** Whether the member is known to have stopped all its shards for good. */
export function hasRetired(member: Member, roster: Roster): boolean {
  return member.standing === 'released' || roster.members.some((other) => other.replaces === member.name);
}

/** The members that may be running what they claim. Expiry alone does not end a claim: eviction does. */
export function claimants(roster: Roster, now: number): Member[] {
  return roster.members.filter(
    (member) => !hasRetired(member, roster) && !(member.vanished && now >= member.seenAt + member.durationMs),
  );
}

/** It runs every kind of job that the other does, and more, as while a rolling update turns a kind on. */
export function runsMoreKinds({ kinds = [] }: InstanceRecord, { kinds: others = [] }: InstanceRecord): boolean {
  return others.every((kind) => kinds.includes(kind)) && kinds.some((kind) => !others.includes(kind));
}
