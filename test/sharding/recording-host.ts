import type { Fence, ShardHost } from '../../src/sharding/fence.js';

/** Runs nothing, and knows which shards it could write to at this instant. */
export class RecordingHost implements ShardHost {
  readonly fences = new Map<number, Fence>();
  starts = 0;
  /** Awaited by each `stop`. */
  drain: () => Promise<void> = async () => {};

  constructor(private readonly onStart: (shard: number) => void = () => {}) {}

  start(shards: readonly number[], fence: Fence) {
    for (const shard of shards) {
      if (this.fences.has(shard)) throw new Error(`shard ${shard} was started before it had stopped`);
      this.fences.set(shard, fence);
      this.starts++;
      this.onStart(shard);
    }
  }

  async stop(shard: number) {
    await this.drain();
    this.fences.delete(shard);
  }

  get writable(): number[] {
    return [...this.fences].filter(([, fence]) => holds(fence)).map(([shard]) => shard);
  }
}

function holds(fence: Fence) {
  try {
    fence.assertHeld();
    return true;
  } catch {
    return false;
  }
}
