// The queues of one process, and its one rule for Redis: on any fault, drop the connection and all that is on it, send
// keys straight to their consumers, and go back only when a new connection has carried an item for every shard.
import { randomUUID } from 'node:crypto';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { queueName } from './channel.js';
import type { RedisSettings } from './redis-settings.js';
import { DirtyKeys, type Consumer, type ShardContext, type ShardQueue } from './shard-queue.js';
import { Slots } from './slots.js';

export type { Consumer, ShardQueue };

const BEAT_MS = 250;
/** Two seconds for Redis to answer, or to deliver a key that is due. */
const PATIENCE_BEATS = 8;
const CONNECT_BEATS = 24;
const HEARTBEAT_BEATS = 4;
const RETRY_BEATS = 3;
/**
 * The first key after a lull goes to Redis at once; later ones gather, for longer the more keys the last batch held.
 * The pods of a job change together, so under load this makes one pass of many.
 */
const GATHER_MS_PER_KEY = 25;
const LONGEST_GATHER_MS = 200;
const MARKER_TTL_MS = 60_000;
const WARN_EVERY_MS = 60_000;

export interface QueueHubOptions {
  redis: RedisSettings;
  /** Keeps installations that share a Redis apart. */
  prefix: string;
  /** Passes at once in this process, over all shards. */
  concurrency: number;
  resyncMs: number;
  logger: Logger;
  metrics: Metrics;
}

/** One attempt at using Redis, from connecting until the first fault. */
interface Link {
  connection: Redis;
  /** Shards may attach. */
  open: boolean;
  /** While recovering, the shards that have yet to carry an item. */
  unproven: Set<DirtyKeys>;
  /** Beats since connecting began, or since the last heartbeat was answered. */
  beats: number;
}

export class QueueHub {
  readonly #options: QueueHubOptions;
  readonly #context: ShardContext;
  readonly #shards = new Set<DirtyKeys>();
  readonly #readers = new Map<number, Queue>();
  /** A key that is gone when Redis has lost its data, and the schedulers with it. */
  readonly #marker: string;
  readonly #timer: NodeJS.Timeout;
  #client: Redis | undefined;
  #link: Link | undefined;
  #beatsWithoutLink = 0;
  #fault: string | undefined;
  #warnedAt = -Infinity;
  #nextSendAt = -Infinity;
  #sendScheduled = false;
  #closed = false;

  constructor(options: QueueHubOptions) {
    const { metrics } = options;
    this.#options = options;
    this.#marker = `${options.prefix}:marker:${randomUUID()}`;
    this.#context = {
      ...options,
      patience: PATIENCE_BEATS,
      slots: new Slots(options.concurrency),
      isDegraded: () => this.degraded,
      sendSoon: () => this.#sendSoon(),
      onFault: (error) => this.#degrade(error),
      onClosed: (shard) => {
        this.#shards.delete(shard);
        if (this.#link) this.#noteProven(this.#link, shard);
      },
    };
    for (const path of ['redis', 'direct']) metrics.queueDeliveries.inc({ path }, 0);
    metrics.beforeScrape(() => metrics.queueDepth.set([...this.#shards].reduce((sum, { depth }) => sum + depth, 0)));
    this.#timer = setInterval(() => this.#beat(), BEAT_MS);
    this.#connect();
  }

  /** Keys bypass Redis. */
  get degraded(): boolean {
    return this.#fault !== undefined;
  }

  /** Why, in words that hold no password. */
  get degradedReason(): string | undefined {
    return this.#fault;
  }

  /** For the dashboard and history. Commands fail at once while Redis is down, and within 2 s while it is frozen. */
  get client(): Redis {
    if (this.#client) return this.#client;
    this.#client = new Redis({
      ...this.#options.redis.clientOptions(),
      lazyConnect: this.#closed,
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      commandTimeout: PATIENCE_BEATS * BEAT_MS,
      // Leaves a frozen master, so as to ask the Sentinels again.
      socketTimeout: 2 * PATIENCE_BEATS * BEAT_MS,
      disconnectTimeout: 100,
      retryStrategy: () => 500,
      sentinelRetryStrategy: () => 500,
      reconnectOnError: (error) => error.message.startsWith('READONLY'),
    });
    // The link meets the same faults, and reports them.
    this.#client.on('error', () => {});
    return this.#client;
  }

  /** Any shard's queue, to read. It fails as fast as `client`. */
  queueOf(shard: number): Queue {
    let queue = this.#readers.get(shard);
    if (!queue) {
      queue = new Queue(queueName(shard), {
        connection: this.client,
        prefix: this.#options.prefix,
        // Without both, a Queue that is made during an outage never works.
        skipWaitingForReady: true,
        skipVersionCheck: true,
        skipMetasUpdate: true,
      }).on('error', () => {});
      this.#readers.set(shard, queue);
    }
    return queue;
  }

  open(shard: number, consumer: Consumer): ShardQueue {
    const queue = new DirtyKeys(shard, consumer, this.#context);
    this.#shards.add(queue);
    if (this.#link?.open) this.#attach(this.#link, queue);
    return queue;
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await Promise.all([...this.#shards].map((shard) => shard.close()));
    this.#dropLink();
    for (const queue of this.#readers.values()) queue.close().catch(() => {});
    this.#client?.disconnect();
  }

  #sendSoon(): void {
    if (this.#sendScheduled) return;
    this.#sendScheduled = true;
    const send = (): void => {
      this.#sendScheduled = false;
      let keys = 0;
      for (const shard of this.#shards) keys += shard.send();
      this.#nextSendAt = performance.now() + Math.min(keys * GATHER_MS_PER_KEY, LONGEST_GATHER_MS);
    };
    const waitMs = Math.ceil(this.#nextSendAt - performance.now());
    if (waitMs > 0) setTimeout(send, waitMs);
    else setImmediate(send);
  }

  #connect(): void {
    const connection = new Redis({
      ...this.#options.redis.clientOptions(),
      lazyConnect: true,
      // BullMQ insists on this. It retries nothing here, since the connection is never made again.
      maxRetriesPerRequest: null,
      retryStrategy: null,
      sentinelRetryStrategy: () => null,
      connectTimeout: PATIENCE_BEATS * BEAT_MS,
      disconnectTimeout: 100,
    });
    const link: Link = { connection, open: false, unproven: new Set(), beats: 0 };
    this.#link = link;
    const fail = (error: unknown): void => this.#fail(link, error);
    connection.on('error', fail).on('end', () => fail(new Error('the connection was closed')));
    this.#openLink(link).catch(fail);
  }

  async #openLink(link: Link): Promise<void> {
    await link.connection.connect();
    // A Redis that is full, or a replica, refuses this, before sixteen workers are started on it.
    await link.connection.set(this.#marker, '1', 'PX', MARKER_TTL_MS);
    if (link !== this.#link) return;
    link.open = true;
    link.beats = 0;
    for (const shard of this.#shards) this.#attach(link, shard);
    this.#noteProven(link, undefined);
  }

  #attach(link: Link, shard: DirtyKeys): void {
    link.unproven.add(shard);
    void shard.attach(link.connection).then(() => this.#noteProven(link, shard));
  }

  #noteProven(link: Link, shard: DirtyKeys | undefined): void {
    if (shard) link.unproven.delete(shard);
    if (link !== this.#link || !link.open || link.unproven.size > 0 || !this.degraded || this.#closed) return;
    link.beats = 0;
    this.#fault = undefined;
    this.#options.metrics.degraded.set(0);
    this.#options.logger.info({ redis: this.#options.redis.address }, 'Redis is back');
  }

  #beat(): void {
    for (const shard of this.#shards) shard.check();
    const link = this.#link;
    if (!link) {
      if (++this.#beatsWithoutLink >= RETRY_BEATS) this.#connect();
      return;
    }
    link.beats++;
    if (!link.open || this.degraded) {
      if (link.beats > CONNECT_BEATS)
        this.#degrade(new Error(link.open ? 'it delivers no items' : 'it does not answer'));
    } else if (link.beats === HEARTBEAT_BEATS) {
      this.#heartbeat(link).catch((error: unknown) => this.#fail(link, error));
    } else if (link.beats > HEARTBEAT_BEATS + PATIENCE_BEATS) {
      this.#degrade(new Error('it does not answer'));
    }
  }

  async #heartbeat(link: Link): Promise<void> {
    if ((await link.connection.pexpire(this.#marker, MARKER_TTL_MS)) === 0) throw new Error('it has lost its data');
    link.beats = 0;
  }

  /** A link that was dropped goes on failing for a while, which says nothing of the next. */
  #fail(link: Link, error: unknown): void {
    if (link === this.#link) this.#degrade(error);
  }

  #degrade(error: unknown): void {
    if (this.#closed) return;
    const { redis, logger, metrics } = this.#options;
    const cause = redis.describe(error);
    if (!this.degraded || performance.now() - this.#warnedAt > WARN_EVERY_MS) {
      this.#warnedAt = performance.now();
      logger.warn({ redis: redis.address, cause }, 'Redis is unusable; jobs go on without the queue');
    }
    this.#fault = cause;
    metrics.degraded.set(1);
    this.#dropLink();
  }

  #dropLink(): void {
    const link = this.#link;
    this.#link = undefined;
    this.#beatsWithoutLink = 0;
    for (const shard of this.#shards) shard.detach();
    link?.connection.disconnect();
  }
}
