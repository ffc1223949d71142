/** Fixed for good: a job's shard is written on its pods, and every release must agree on it. */
export const SHARD_COUNT = 16;

export const ALL_SHARDS: readonly number[] = Array.from({ length: SHARD_COUNT }, (_, shard) => shard);
