/**
 * An instance's right to write. A fence that has closed never reopens: when the instance may work again, its shards
 * are started anew behind another.
 */
export interface Fence {
  /** Aborts, with a {@link LeaseLostError}, when the Lease is lost. */
  readonly signal: AbortSignal;
  /**
   * Throws a {@link LeaseLostError} unless the Lease holds at this instant. Call it right before each write leaves:
   * it reads the clock, whereas `signal` waits for a timer, which a process that wakes from a pause may run last.
   */
  assertHeld(): void;
}

/** What runs shards. A shard is never started again before its `stop` has resolved. */
export interface ShardHost {
  start(shards: readonly number[], fence: Fence): void;
  /** Resolves once the shard has no write in flight and will start none. Also called after the fence aborts. */
  stop(shard: number): Promise<void>;
}

export class LeaseLostError extends Error {
  override readonly name = 'LeaseLostError';

  constructor() {
    super("this instance's Lease no longer holds");
  }
}
