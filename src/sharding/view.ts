import { claimants, type Roster, type Standing } from '../../machines/sharding/roster.js';
import { ALL_SHARDS } from '../../machines/sharding/shards.js';
import type { Timings } from '../../machines/sharding/timings.js';

/** The installation as one instance sees it. Instances go by their `holderIdentity`, `<host>_<id>`. */
export interface ShardingView {
  self: string;
  /** Null while the post is vacant. */
  leader: string | null;
  /** This instance's states in its two charts. */
  charts: { instance: string; leader: string };
  /** The shards that this instance runs. */
  running: number[];
  leaseDurationMs: number;
  instances: InstanceView[];
  tableVersion: number | null;
  shards: ShardView[];
  /** The shards that are between instances. */
  handovers: { shard: number; from: string | null; to: string | null }[];
}

export interface InstanceView {
  id: string;
  lease: string;
  leader: boolean;
  /** `silent`: its renewals are overdue. */
  state: Standing | 'silent';
  /** The shards that it claims. */
  shards: number[];
  /** Since its Lease was last seen to change. */
  leaseAgeMs: number;
}

export interface ShardView {
  shard: number;
  /** The instance that the table names. */
  owner: string | null;
  /** Whether the owner, and nobody else, claims it. */
  settled: boolean;
}

export function describeRoster(
  roster: Roster,
  now: number,
  timings: Timings,
): Omit<ShardingView, 'self' | 'charts' | 'running'> {
  const leader = roster.leader?.holder || null;
  const instances = claimants(roster, now)
    .map((member): InstanceView => ({
      id: member.holder || member.name,
      lease: member.name,
      leader: member.holder === leader,
      state: member.vanished || now >= member.seenAt + timings.silenceMs ? 'silent' : member.standing,
      shards: [...member.claims],
      leaseAgeMs: Math.round(now - member.seenAt),
    }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const shards: ShardView[] = [];
  const handovers: ShardingView['handovers'] = [];
  for (const shard of ALL_SHARDS) {
    const owner = instances.find((instance) => instance.lease === roster.leader?.table?.owners[shard]);
    const other = instances.find((instance) => instance !== owner && instance.shards.includes(shard));
    const settled = owner !== undefined && other === undefined && owner.shards.includes(shard);
    shards.push({ shard, owner: owner?.id ?? null, settled });
    if (!settled && (owner ?? other)) handovers.push({ shard, from: other?.id ?? null, to: owner?.id ?? null });
  }
  const tableVersion = roster.leader?.table?.version ?? null;
  return { leader, leaseDurationMs: timings.leaseDurationMs, instances, tableVersion, shards, handovers };
}
