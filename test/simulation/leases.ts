// Who may run the shards. Both kinds give an instance the real LeaseFence.
import { timingsOf } from '../../machines/sharding/timings.js';
import { LeaseFence } from '../../src/sharding/lease-fence.js';
import { DEFAULT_LEASE_DURATION_MS, DEFAULT_RENEW_EVERY_MS } from '../../src/sharding/membership.js';
import type { Instance as Member, World } from '../sharding/world.js';
import type { Cluster } from './cluster.js';
import { Instance } from './instance.js';

const TIMINGS = timingsOf(DEFAULT_LEASE_DURATION_MS, DEFAULT_RENEW_EVERY_MS);

/** Each fault also brings the instance's successor, if it needs one. */
export interface Leases {
  crash(instance: Instance): void;
  pause(instance: Instance, forMs: number): void;
  handOver(instance: Instance): void;
}

/** The protocol's outcome without its traffic: one instance holds every shard until it leaves, or its Lease expires. */
export class OneHolder implements Leases {
  #instances = 0;
  #holder: { instance: Instance; fence: LeaseFence; heldUntil: number } | undefined;

  constructor(private readonly cluster: Cluster) {
    this.#appoint();
  }

  crash(instance: Instance) {
    instance.die();
    this.#replace(instance, TIMINGS.leaseDurationMs);
  }

  pause(instance: Instance, forMs: number) {
    const { timeline } = this.cluster;
    const holder = this.#holder;
    if (holder?.instance !== instance) return;
    const expires = forMs >= TIMINGS.holdMs;
    instance.life = 'paused';
    if (expires) {
      holder.heldUntil = timeline.now + TIMINGS.holdMs;
      this.#replace(instance, TIMINGS.leaseDurationMs);
    }
    timeline.after(forMs, () => {
      if (instance.life === 'dead') return;
      instance.resume();
      if (!expires) return;
      // The timer that notices the loss is only one of those that are due.
      instance.after(timeline.random.spread(1, 200), () => {
        holder.fence.close();
        void this.#drain(instance);
      });
    });
  }

  handOver(instance: Instance) {
    if (this.#holder?.instance === instance) void this.#drain(instance);
  }

  async #drain(instance: Instance) {
    await Promise.all([...instance.shards.keys()].map((shard) => instance.stop(shard)));
    instance.die();
    this.#replace(instance, this.cluster.timeline.random.spread(10, 500));
  }

  #replace(instance: Instance, afterMs: number) {
    if (this.#holder?.instance !== instance) return;
    this.#holder = undefined;
    this.cluster.timeline.after(afterMs, () => this.#appoint());
  }

  #appoint() {
    const { cluster } = this;
    const instance = new Instance(cluster, `i${this.#instances++}`);
    const { clock } = instance.environment;
    const holder = { instance, heldUntil: Infinity, fence: new LeaseFence(clock, (): number => holder.heldUntil) };
    this.#holder = holder;
    instance.start([...cluster.jobsByShard.keys()], holder.fence);
  }
}

/** Three instances, each with the real Membership and its two charts. */
export class RealLeases implements Leases {
  readonly #members = new Map<Instance, Member>();

  constructor(
    private readonly cluster: Cluster,
    private readonly world: World,
  ) {
    for (let count = 0; count < 3; count++) this.#join();
  }

  crash(instance: Instance) {
    instance.die();
    this.#members.get(instance)!.life = 'dead';
    this.#join();
  }

  pause(instance: Instance, forMs: number) {
    const member = this.#members.get(instance)!;
    instance.life = member.life = 'paused';
    this.cluster.timeline.after(forMs, () => {
      if (instance.life === 'dead') return;
      instance.resume();
      this.cluster.timeline.after(this.cluster.timeline.random.between(0, 20), () => member.resume());
    });
  }

  handOver(instance: Instance) {
    const member = this.#members.get(instance)!;
    if (member.leaving) return;
    member.stop();
    this.#join();
  }

  #join() {
    const member = this.world.add();
    const instance = new Instance(this.cluster, member.name);
    const { host } = member;
    const record = { start: host.start.bind(host), stop: host.stop.bind(host) };
    host.start = (shards, fence) => {
      record.start(shards, fence);
      instance.start(shards, fence);
    };
    host.stop = (shard) => instance.stop(shard).then(() => record.stop(shard));
    this.#members.set(instance, member);
  }
}
