import { claimants, isInContact, type Roster, type Standing } from '../../machines/sharding/roster.js';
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
  /** False while this instance hears nothing from the API server. All below is then as it last stood. */
  inContact: boolean;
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
  /** The kinds of job that it runs. One that lacks a kind which another runs is given no shards. */
  kinds: string[];
  /** Since its Lease was last seen to change. */
  leaseAgeMs: number;
  /** What it says is wrong between it and Redis. */
  redisFault: string | null;
}

export interface ShardView {
  shard: number;
  /** The instance that the table names. */
  owner: string | null;
  /** Whether the owner, and nobody else, claims it. */
  settled: boolean;
  /** Whether it is claimed, and only by active instances. A silent one's claim keeps all others from running it. */
  attended: boolean;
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
      kinds: [...(member.kinds ?? [])],
      leaseAgeMs: Math.round(now - member.seenAt),
      redisFault: member.redisFault ?? null,
    }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const shards: ShardView[] = [];
  const handovers: ShardingView['handovers'] = [];
  for (const shard of ALL_SHARDS) {
    const owner = instances.find((instance) => instance.lease === roster.leader?.table?.owners[shard]);
    const other = instances.find((instance) => instance !== owner && instance.shards.includes(shard));
    const settled = owner !== undefined && other === undefined && owner.shards.includes(shard);
    const claiming = instances.filter((instance) => instance.shards.includes(shard));
    const attended = claiming.length > 0 && claiming.every(({ state }) => state === 'active');
    shards.push({ shard, owner: owner?.id ?? null, settled, attended });
    if (!settled && (owner ?? other)) handovers.push({ shard, from: other?.id ?? null, to: owner?.id ?? null });
  }
  const tableVersion = roster.leader?.table?.version ?? null;
  const inContact = isInContact(roster, now, timings);
  return { leader, inContact, leaseDurationMs: timings.leaseDurationMs, instances, tableVersion, shards, handovers };
}
