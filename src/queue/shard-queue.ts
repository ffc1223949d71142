// The keys of one shard. A key is dirty, in memory, from its first wake-up until its pass begins. Redis only says when
// its turn has come: if Redis fails to, the key is released all the same, so no wake-up depends on it.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { Channel } from './channel.js';
import type { Slots } from './slots.js';

/** A worker waits for a scheduled item in whole seconds, which matters when the period is short. */
const SCHEDULER_SLACK_MS = 1500;

export interface Consumer {
  process(key: string, cause: string): Promise<void>;
  resync(): void;
}

export interface ShardQueue {
  /** A key is never in two passes at once. Any number of calls during its pass give exactly one more. */
  enqueue(key: string, cause: string): void;
  /** Stops delivery and waits for the passes in flight. Never waits for Redis. */
  close(): Promise<void>;
}

export interface ShardContext {
  prefix: string;
  concurrency: number;
  resyncMs: number;
  /** How many calls of `check` the oldest key may stay undelivered. */
  patience: number;
  slots: Slots;
  logger: Logger;
  metrics: Metrics;
  isDegraded(): boolean;
  /** Asks for a call of `send`. */
  sendSoon(): void;
  onFault(error: unknown): void;
  onClosed(queue: DirtyKeys): void;
}

interface WakeUp {
  key: string;
  cause: string;
  since: number;
  /** Free to run, by Redis's word or without it. */
  released: boolean;
  /** Settles the BullMQ item that released it. */
  item: { resolve(): void; reject(error: Error): void } | undefined;
}

export class DirtyKeys implements ShardQueue {
  readonly #shard: number;
  readonly #consumer: Consumer;
  readonly #context: ShardContext;
  readonly #dirty = new Map<string, WakeUp>();
  readonly #running = new Map<string, Promise<void>>();
  /** What Redis owes us, in the order that it should come. A key's next item is not owed while its pass runs. */
  readonly #owed = new Set<WakeUp>();
  #oldest: { wakeUp: WakeUp | undefined; checks: number; overtaken: number } = {
    wakeUp: undefined,
    checks: 0,
    overtaken: 0,
  };
  #unsent: WakeUp[] = [];
  #channel: Channel | undefined;
  #resyncedAt = performance.now();
  #closing: Promise<void> | undefined;

  constructor(shard: number, consumer: Consumer, context: ShardContext) {
    this.#shard = shard;
    this.#consumer = consumer;
    this.#context = context;
  }

  get depth(): number {
    return this.#dirty.size;
  }

  enqueue(key: string, cause: string): void {
    if (this.#closing || this.#dirty.has(key)) return;
    const wakeUp: WakeUp = { key, cause, since: performance.now(), released: false, item: undefined };
    this.#dirty.set(key, wakeUp);
    if (this.#context.isDegraded()) return this.#release(wakeUp);
    if (!this.#running.has(key)) this.#owed.add(wakeUp);
    this.#unsent.push(wakeUp);
    this.#context.sendSoon();
  }

  close(): Promise<void> {
    this.#closing ??= this.#drain();
    return this.#closing;
  }

  /** Resolves once Redis is seen to deliver for this shard. */
  attach(connection: Redis): Promise<void> {
    if (this.#closing) return Promise.resolve();
    const { prefix, concurrency, resyncMs } = this.#context;
    this.#channel = new Channel({
      connection,
      prefix,
      concurrency,
      resyncMs,
      shard: this.#shard,
      onKey: (key) => this.#deliver(key),
      onResync: () => this.#resync(),
      onFault: (error) => this.#context.onFault(error),
    });
    this.send();
    return this.#channel.proven;
  }

  /** Returns how many keys it sent. */
  send(): number {
    if (!this.#channel || this.#unsent.length === 0) return 0;
    const wakeUps = this.#unsent.splice(0);
    this.#channel.send(wakeUps);
    return wakeUps.length;
  }

  /** Gives up on Redis: every key that waits for it is released. */
  detach(): void {
    this.#channel?.close();
    this.#channel = undefined;
    this.#unsent = [];
    for (const wakeUp of this.#dirty.values()) if (!wakeUp.released) this.#release(wakeUp);
  }

  /** Called at a steady beat. Beats are counted, not time, so that a stall of this process is not blamed on Redis. */
  check(): void {
    if (this.#closing) return;
    this.#checkResync();
    this.#checkDelivery();
  }

  /** Redis delivers in order, so however long the backlog, only its oldest key is ever due. */
  #checkDelivery(): void {
    const [wakeUp] = this.#owed;
    if (wakeUp !== this.#oldest.wakeUp) this.#oldest = { wakeUp, checks: 0, overtaken: 0 };
    if (!wakeUp) return;
    const skipped = this.#oldest.overtaken > 2 * this.#context.concurrency;
    this.#oldest.checks = this.#channel?.saturated && !skipped ? 0 : this.#oldest.checks + 1;
    if (this.#oldest.checks > this.#context.patience) this.#context.onFault(new Error('an item was not delivered'));
  }

  #checkResync(): void {
    const degraded = this.#context.isDegraded();
    const { resyncMs } = this.#context;
    if (performance.now() - this.#resyncedAt < (degraded ? resyncMs : 2 * resyncMs + SCHEDULER_SLACK_MS)) return;
    this.#resync();
    if (!degraded) this.#channel?.restoreScheduler();
  }

  #resync(): void {
    if (this.#closing) return;
    this.#resyncedAt = performance.now();
    try {
      this.#consumer.resync();
    } catch (err) {
      this.#context.logger.error({ err, shard: this.#shard }, 'resync failed');
    }
  }

  async #deliver(key: string): Promise<void> {
    const wakeUp = this.#dirty.get(key);
    if (!wakeUp || wakeUp.released) return;
    this.#oldest.overtaken++;
    await new Promise<void>((resolve, reject) => {
      wakeUp.item = { resolve, reject };
      this.#release(wakeUp);
    });
  }

  #release(wakeUp: WakeUp): void {
    wakeUp.released = true;
    this.#owed.delete(wakeUp);
    if (!this.#running.has(wakeUp.key)) this.#awaitSlot(wakeUp);
  }

  #awaitSlot(wakeUp: WakeUp): void {
    this.#context.slots.run(async () => {
      const { key } = wakeUp;
      if (this.#closing) return;
      this.#dirty.delete(key);
      // Marked as running before the consumer is called, which may enqueue the key or close the queue at once.
      const pass = Promise.resolve().then(() => this.#pass(wakeUp));
      this.#running.set(key, pass);
      await pass;
      this.#running.delete(key);
      const next = this.#dirty.get(key);
      if (next?.released) this.#awaitSlot(next);
      else if (next) this.#owed.add(next);
    });
  }

  async #pass({ key, cause, since, item }: WakeUp): Promise<void> {
    const { metrics, logger } = this.#context;
    metrics.queueWait.observe((performance.now() - since) / 1000);
    metrics.queueDeliveries.inc({ path: item ? 'redis' : 'direct' });
    try {
      await this.#consumer.process(key, cause);
      item?.resolve();
    } catch (err) {
      logger.debug({ err, key }, 'pass failed');
      item?.reject(err instanceof Error ? err : new Error(String(err)));
    }
  }

  async #drain(): Promise<void> {
    this.#channel?.stopFetching();
    for (const { item } of this.#dirty.values()) item?.resolve();
    this.#dirty.clear();
    this.#owed.clear();
    this.#unsent = [];
    await Promise.all(this.#running.values());
    // Lets the worker send its reports on those passes.
    await nextTurn();
    this.detach();
    this.#context.onClosed(this);
  }
}
