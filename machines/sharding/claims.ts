// The rule that keeps two instances off one shard. The leader's table only says who should run it.
//
// 1. An instance writes a claim into its own Lease before it starts a shard, and removes it only after draining.
// 2. It starts the shard once the watch shows, at one moment, that very write and no other claim on the shard.
//
// The watch delivers all Leases in the order in which they were written, so of two claimants the later always sees
// the earlier. That holds whatever the table says, and however late anyone reads it.

import { claimants, type Roster } from './roster.js';
import { ALL_SHARDS } from './shards.js';

export interface Holdings {
  readonly leaseName: string;
  readonly claims: readonly number[];
  readonly revision: number;
  readonly running: readonly number[];
  readonly draining: readonly number[];
}

/** The shards that the table gives this instance. While there is no table, it keeps what it has. */
export function assignedShards(holdings: Holdings, roster: Roster): readonly number[] {
  const owners = roster.leader?.table?.owners;
  if (owners === undefined) return holdings.claims.filter((shard) => !holdings.draining.includes(shard));
  return ALL_SHARDS.filter((shard) => owners[shard] === holdings.leaseName);
}

export function neededClaims(holdings: Holdings, wanted: readonly number[]): number[] {
  return ALL_SHARDS.filter((shard) => [wanted, holdings.running, holdings.draining].some((set) => set.includes(shard)));
}

export function startableShards(holdings: Holdings, wanted: readonly number[], roster: Roster, now: number): number[] {
  const members = claimants(roster, now);
  const own = members.find((member) => member.name === holdings.leaseName);
  // An older revision proves nothing, even if it lists the shard: the claim may have been dropped and made again since.
  if (own === undefined || own.revision !== holdings.revision) return [];
  return wanted.filter(
    (shard) =>
      holdings.claims.includes(shard) &&
      !holdings.running.includes(shard) &&
      !holdings.draining.includes(shard) &&
      !members.some((member) => member !== own && member.claims.includes(shard)),
  );
}
