// Real Memberships on simulated time, each behind a link of its own to Leases kept in memory.
import { SHARD_COUNT } from '../../machines/sharding/shards.js';
import { timingsOf } from '../../machines/sharding/timings.js';
import type { LeaseListener, LeaseStore } from '../../src/sharding/lease-store.js';
import { DEFAULT_LEASE_DURATION_MS, DEFAULT_RENEW_EVERY_MS, Membership } from '../../src/sharding/membership.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { MemoryLeases } from './memory-leases.js';
import { RecordingHost } from './recording-host.js';
import { SimulatedTime } from './simulated-time.js';

const REQUEST_TIMEOUT_MS = timingsOf(DEFAULT_LEASE_DURATION_MS, DEFAULT_RENEW_EVERY_MS).requestTimeoutMs;
const logger = createLogger({ level: 'silent' });
const metrics = new Metrics();

export type Link = 'up' | 'cut' | 'requests cut' | 'replies cut' | 'write replies cut' | 'watches cut';

export class Instance {
  link: Link = 'up';
  /** One way, for each message. Watch events keep their order. */
  latencyMs = () => 5;
  watchLagMs = 0;
  life: 'running' | 'paused' | 'dead' = 'running';
  leaving = false;
  readonly host: RecordingHost;
  readonly membership: Membership;
  #postponed: (() => void)[] = [];

  constructor(
    private readonly world: World,
    readonly name: string,
    readonly electionId: string,
    kinds?: string[],
  ) {
    const { time, leases } = world;
    this.host = new RecordingHost((shard) => world.checkExclusive(this, shard));
    this.host.drain = () => new Promise((resolve) => this.#after(20, resolve));
    const store: LeaseStore = {
      get: (lease) => this.#call(false, () => leases.stored.get(lease)),
      create: (lease) => this.#call(true, () => leases.create(lease)),
      update: (lease) => this.#call(true, () => leases.update(lease)),
      delete: (lease) => this.#call(true, () => leases.delete(lease)),
      watch: (listener) => this.#watch(listener),
    };
    this.membership = new Membership({
      store,
      electionId,
      leaseDurationMs: DEFAULT_LEASE_DURATION_MS,
      renewEveryMs: DEFAULT_RENEW_EVERY_MS,
      host: this.host,
      kinds: kinds && (() => kinds),
      logger,
      metrics,
      identity: { host: name, id: name },
      // The wall clock stands still: nothing may depend on it.
      clock: { now: () => time.now, wallTime: () => 0, after: (ms, callback) => this.#after(ms, callback) },
    });
    this.membership.start();
  }

  get shards() {
    return this.life === 'dead' ? [] : this.host.writable;
  }

  get state() {
    return this.membership.view().charts.instance;
  }

  stop() {
    this.leaving = true;
    void this.membership.stop().then(() => (this.life = 'dead'));
  }

  resume() {
    if (this.life !== 'paused') return;
    this.life = 'running';
    for (const callback of this.#postponed.splice(0)) this.#after(0, callback);
  }

  #after(ms: number, callback: () => void) {
    let cancelled = false;
    const fire = () => {
      if (cancelled || this.life === 'dead') return;
      if (this.life === 'paused') this.#postponed.push(fire);
      else callback();
    };
    const cancel = this.world.time.after(ms, fire);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  #call<T>(isWrite: boolean, apply: () => T) {
    return new Promise<T>((resolve, reject) => {
      const cancelTimeout = this.#after(REQUEST_TIMEOUT_MS, () => reject(new Error('timed out')));
      if (this.link === 'cut' || this.link === 'requests cut') return;
      this.world.time.after(this.latencyMs(), () => {
        const result = apply();
        if (this.link === 'cut' || this.link === 'replies cut' || (isWrite && this.link === 'write replies cut'))
          return;
        this.#after(this.latencyMs(), () => {
          cancelTimeout();
          resolve(result);
        });
      });
    });
  }

  /** A watch that has lost one event stays silent for ever, as a dead connection does. */
  #watch(listener: LeaseListener) {
    const { time, leases } = this.world;
    const backlog: (() => void)[] = [];
    const end = () => void leases.watchers.delete(watcher);
    const deliver = (news: () => void) => {
      if (['cut', 'replies cut', 'watches cut'].includes(this.link) || this.life === 'dead') return end();
      backlog.push(news);
      this.#after(this.latencyMs() + this.watchLagMs, () => backlog.shift()?.());
    };
    const watcher: LeaseListener['changed'] = (type, lease) => deliver(() => listener.changed(type, lease));
    if (this.link === 'requests cut') return end;
    const cancel = time.after(this.latencyMs(), () => {
      const snapshot = [...leases.stored.values()];
      leases.watchers.add(watcher);
      deliver(() => listener.listed(snapshot));
    });
    return () => {
      cancel();
      end();
    };
  }
}

export class World {
  readonly time = new SimulatedTime();
  readonly leases = new MemoryLeases();
  readonly instances: Instance[] = [];
  readonly violations: string[] = [];

  /** Instances that have shared the shards and run for a while. */
  static async of(count: number) {
    const world = new World();
    for (let index = 0; index < count; index++) world.add();
    await world.run(5000);
    return world;
  }

  add(electionId = 'operator', kinds?: string[]) {
    const instance = new Instance(this, `i${this.instances.length}`, electionId, kinds);
    this.instances.push(instance);
    return instance;
  }

  /** The instances that should be sharing the work. */
  get healthy() {
    return this.instances.filter(
      ({ life, link, leaving }) => life === 'running' && !leaving && (link === 'up' || link === 'write replies cut'),
    );
  }

  get leader() {
    return this.healthy.find((instance) => instance.membership.view().charts.leader === 'Leading')!;
  }

  get follower() {
    return this.healthy.find((instance) => instance !== this.leader)!;
  }

  isBalanced(instances = this.healthy) {
    const counts = instances.map((instance) => instance.shards.length);
    const all = new Set(instances.flatMap((instance) => instance.shards));
    return all.size === SHARD_COUNT && Math.max(...counts) - Math.min(...counts) <= 1;
  }

  checkExclusive(starter: Instance, shard: number) {
    const writers = this.instances.filter(
      (instance) => instance.electionId === starter.electionId && instance.shards.includes(shard),
    );
    if (writers.length < 2) return;
    this.violations.push(`at ${this.time.now} ms ${writers.map(({ name }) => name).join(' and ')} ran shard ${shard}`);
  }

  async run(ms: number, done?: () => boolean) {
    const elapsed = await this.time.run(ms, done);
    if (this.violations.length > 0) throw new Error(this.violations.join('\n'));
    return elapsed;
  }

  /** How long it takes until the healthy instances share all shards evenly. 60 s means never. */
  timeToBalance() {
    return this.run(60_000, () => this.isBalanced());
  }
}
