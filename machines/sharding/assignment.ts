import { claimants, runsMoreKinds, type Roster } from './roster.js';
import { ALL_SHARDS } from './shards.js';
import type { Timings } from './timings.js';

/**
 * Spreads the shards over the instances so that no two differ by more than one, moving as few as possible.
 * `pinned` shards stay with their owners and are left out of the count.
 */
export function spread(
  owners: readonly (string | undefined)[],
  instances: readonly [string, ...string[]],
  pinned: readonly number[] = [],
): string[] {
  const movable = ALL_SHARDS.filter((shard) => !pinned.includes(shard) || owners[shard] === undefined);
  const held = (instance: string): number[] => movable.filter((shard) => owners[shard] === instance);
  // The odd shards go to those who have the most already, which is what makes the moves fewest.
  const ranked = instances.toSorted((a, b) => held(b).length - held(a).length || (a < b ? -1 : 1));
  const kept = new Set<number>();
  const vacancies: string[] = [];
  for (const [rank, instance] of ranked.entries()) {
    const quota = Math.floor(movable.length / ranked.length) + (rank < movable.length % ranked.length ? 1 : 0);
    const keeps = held(instance).slice(0, quota);
    for (const shard of keeps) kept.add(shard);
    vacancies.push(...Array<string>(quota - keeps.length).fill(instance));
  }
  return ALL_SHARDS.map(
    (shard) => (movable.includes(shard) && !kept.has(shard) ? vacancies.shift() : owners[shard]) ?? instances[0],
  );
}

/**
 * Who should run each shard, or undefined when no instance can take any. An instance that has gone silent keeps what
 * it has claimed, which nobody could start before its eviction anyway, but is given nothing more. One that lacks a
 * kind of job which another runs gets none, or its shards' jobs of that kind would wait.
 */
export function desiredOwners(roster: Roster, now: number, timings: Timings): string[] | undefined {
  const members = claimants(roster, now).filter((member) => member.standing === 'active' && !member.vanished);
  const silent = members.filter((member) => now >= member.seenAt + timings.silenceMs);
  const heard = members.filter((member) => !silent.includes(member));
  const fit = heard.filter((member) => !heard.some((other) => runsMoreKinds(other, member)));
  const [first, ...rest] = fit.map((member) => member.name);
  if (first === undefined) return undefined;
  // A table that was deleted or garbled is rebuilt from the claims, so that nothing moves.
  const owners =
    roster.leader?.table?.owners ??
    ALL_SHARDS.map((shard) => members.find((member) => member.claims.includes(shard))?.name);
  const pinned = silent.flatMap((member) => member.claims.filter((shard) => owners[shard] === member.name));
  return spread(owners, [first, ...rest], pinned);
}
