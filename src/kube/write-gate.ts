// Decides when a bulk or idle request may leave: bounds on requests in flight, turns among jobs, an optional rate.
import { systemClock, type CancelTimer } from '../clock.js';
import { Limiter, type Turn } from '../limiter.js';

export type GatedLane = 'bulk' | 'idle';

/** Enough to keep the API server busy over a slow link; more only lengthens its own queues. */
const MAX_IN_FLIGHT: Record<GatedLane, number> = { bulk: 32, idle: 8 };
/** A request that takes longer is waiting for something of its own, such as a webhook, and makes way for another. */
const SLOW_MS = 400;
/** With the slow ones. A namespace's share is what one webhook can hold up. */
const MAX_WITH_SLOW = { namespace: MAX_IN_FLIGHT.bulk, all: 4 * MAX_IN_FLIGHT.bulk };
/** Idle requests wait this long after bulk work, which may only be between two steps of a pass. */
const QUIET_MS = 25;
/** While bulk work goes on, one idle request leaves this often, so that they are late but never starved. */
const TRICKLE_MS = 100;

export class WriteGate {
  readonly #bulk = new Limiter(MAX_IN_FLIGHT.bulk, () => this.#mayLeave('bulk'));
  readonly #idle = new Limiter(MAX_IN_FLIGHT.idle, () => this.#mayLeave('idle'));
  readonly #namespaces = new Map<string, Limiter>();
  #slow = 0;
  readonly #qps: number;
  readonly #burst: number;
  #tokens: number;
  #refilledAt = systemClock.now();
  #bulkEndedAt = -Infinity;
  #idleDueAt = 0;
  #cancelTimer: CancelTimer | undefined;
  #closed = false;

  /** A `qps` of 0 or less sets no rate. */
  constructor(qps: number = 0, burst: number = 0) {
    this.#qps = qps;
    this.#tokens = this.#burst = Math.max(1, burst > 0 ? burst : qps);
  }

  run<T>(lane: GatedLane, namespace: string, turn: Turn, send: () => Promise<T>): Promise<T> {
    if (lane === 'bulk') return this.#inShareOf(namespace, turn, () => this.#runBulk(turn, send));
    if (!this.#idle.hasWaiting) this.#idleDueAt = systemClock.now() + TRICKLE_MS;
    return this.#idle.run(send, turn);
  }

  /** Lets everybody through, to fail on the closed transport. */
  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
    this.#startWaiting();
  }

  async #inShareOf<T>(namespace: string, turn: Turn, task: () => Promise<T>): Promise<T> {
    const share = this.#namespaces.get(namespace) ?? new Limiter(MAX_WITH_SLOW.namespace);
    this.#namespaces.set(namespace, share);
    try {
      return await share.run(task, turn);
    } finally {
      if (share.idle && this.#namespaces.get(namespace) === share) this.#namespaces.delete(namespace);
    }
  }

  async #runBulk<T>(turn: Turn, send: () => Promise<T>): Promise<T> {
    const { reply } = await this.#bulk.run(async () => {
      const reply = send();
      await this.#untilEndedOrSlow(reply);
      this.#bulkEndedAt = systemClock.now();
      return { reply };
    }, turn);
    return reply;
  }

  #untilEndedOrSlow(reply: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      let madeWay = false;
      const cancel = systemClock.after(SLOW_MS, () => {
        if (this.#slow + MAX_IN_FLIGHT.bulk >= MAX_WITH_SLOW.all) return;
        madeWay = true;
        this.#slow++;
        resolve();
      });
      const end = (): void => {
        cancel();
        if (madeWay) this.#slow--;
        resolve();
      };
      reply.then(end, end);
    });
  }

  #mayLeave(lane: GatedLane): boolean {
    if (this.#closed) return true;
    // Bulk requests have the first claim on a token.
    if (lane === 'idle') this.#bulk.startWaiting();
    const now = systemClock.now();
    const quiet = this.#bulk.idle && now - this.#bulkEndedAt >= QUIET_MS;
    if ((lane === 'bulk' || quiet || now >= this.#idleDueAt) && this.#takeToken(now)) {
      if (lane === 'idle') this.#idleDueAt = now + TRICKLE_MS;
      return true;
    }
    this.#cancelTimer ??= systemClock.after(this.#qps > 0 ? Math.min(QUIET_MS, 1000 / this.#qps) : QUIET_MS, () => {
      this.#cancelTimer = undefined;
      this.#startWaiting();
    });
    return false;
  }

  #startWaiting(): void {
    this.#bulk.startWaiting();
    this.#idle.startWaiting();
  }

  #takeToken(now: number): boolean {
    if (this.#qps <= 0) return true;
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#refilledAt) * this.#qps) / 1000);
    this.#refilledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
