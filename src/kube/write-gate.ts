// Decides when a bulk or idle request may leave: a bound on requests in flight, turns among jobs, an optional rate.
import { FairQueue } from '../fair-queue.js';
import { onAbort } from './abort.js';

export type GatedLane = 'bulk' | 'idle';

/** Enough to keep the API server busy over a slow link; more only lengthens its own queues. */
const MAX_IN_FLIGHT: Record<GatedLane, number> = { bulk: 32, idle: 8 };
/** Idle requests wait this long after bulk work, which may only be between two steps of a pass. */
const QUIET_MS = 25;
/** While bulk work goes on, one idle request leaves this often, so that they are late but never starved. */
const TRICKLE_MS = 100;

export class WriteGate {
  readonly #waiting = { bulk: new FairQueue<string, () => void>(), idle: new FairQueue<string, () => void>() };
  readonly #inFlight = { bulk: 0, idle: 0 };
  readonly #qps: number;
  readonly #burst: number;
  #tokens: number;
  #refilledAt = performance.now();
  #bulkEndedAt = -Infinity;
  #idleDueAt = 0;
  #timer: NodeJS.Timeout | undefined;

  /** A `qps` of 0 or less sets no rate. */
  constructor(qps: number = 0, burst: number = 0) {
    this.#qps = qps;
    this.#tokens = this.#burst = Math.max(1, burst > 0 ? burst : qps);
  }

  /** Once this resolves, the caller must `leave`. */
  enter(lane: GatedLane, fairnessKey: string, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (lane === 'idle' && this.#waiting.idle.empty) this.#idleDueAt = performance.now() + TRICKLE_MS;
      const withdraw = this.#waiting[lane].push(fairnessKey, () => {
        unsubscribe();
        resolve();
      });
      const unsubscribe = onAbort(signal, () => {
        withdraw();
        reject(signal?.reason);
      });
      this.#admit();
    });
  }

  leave(lane: GatedLane): void {
    this.#inFlight[lane]--;
    if (lane === 'bulk') this.#bulkEndedAt = performance.now();
    this.#admit();
  }

  /** Lets everybody through, to fail on the closed transport. */
  close(): void {
    clearTimeout(this.#timer);
    for (const line of Object.values(this.#waiting)) while (!line.empty) line.shift()?.();
  }

  #admit(): void {
    const now = performance.now();
    while (this.#hasRoom('bulk') && this.#takeToken(now)) this.#admitOne('bulk');
    const quiet = this.#inFlight.bulk === 0 && this.#waiting.bulk.empty && now - this.#bulkEndedAt >= QUIET_MS;
    while (this.#hasRoom('idle') && (quiet || now >= this.#idleDueAt) && this.#takeToken(now)) {
      this.#idleDueAt = now + TRICKLE_MS;
      this.#admitOne('idle');
    }
    if (this.#timer || !(this.#hasRoom('bulk') || this.#hasRoom('idle'))) return;
    this.#timer = setTimeout(
      () => {
        this.#timer = undefined;
        this.#admit();
      },
      this.#qps > 0 ? Math.min(QUIET_MS, 1000 / this.#qps) : QUIET_MS,
    );
  }

  #hasRoom(lane: GatedLane): boolean {
    return !this.#waiting[lane].empty && this.#inFlight[lane] < MAX_IN_FLIGHT[lane];
  }

  #admitOne(lane: GatedLane): void {
    this.#inFlight[lane]++;
    this.#waiting[lane].shift()?.();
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
