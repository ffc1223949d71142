// The state of every shard's queue, read from Redis, so that it is the same on every instance.
import type { Queue } from 'bullmq';
import { SHARD_COUNT } from '../../machines/sharding/shards.js';
import { systemClock } from '../clock.js';
import type { Queues } from '../queue/queues.js';
import type { FailedPass, QueueOverview, QueueRow } from './api.js';
import { withinRedisDeadline } from './redis-deadline.js';

const FAILED_PASSES_SHOWN = 20;

export async function readQueueOverview(queues: Queues): Promise<QueueOverview> {
  try {
    const shards = await withinRedisDeadline(queues.client, () =>
      Promise.all(Array.from({ length: SHARD_COUNT }, (_, shard) => readShard(shard, queues.queueOf(shard)))),
    );
    const failedPasses = shards.flatMap(({ failures }) => failures).sort((a, b) => b.at - a.at);
    return {
      redis: 'up',
      degraded: queues.degraded,
      readAt: systemClock.wallTime(),
      queues: shards.map(({ row }) => row),
      failedPasses: failedPasses.slice(0, FAILED_PASSES_SHOWN),
    };
  } catch (error) {
    return { redis: 'down', error: error instanceof Error ? error.message : String(error) };
  }
}

async function readShard(shard: number, queue: Queue): Promise<{ row: QueueRow; failures: FailedPass[] }> {
  const [{ waiting = 0, active = 0, failed = 0 }, completedTally, failedTally] = await Promise.all([
    queue.getJobCounts('waiting', 'active', 'failed'),
    queue.getMetrics('completed', 0, 0),
    queue.getMetrics('failed', 0, 0),
  ]);
  const [[oldest], failedItems] = await Promise.all([
    waiting > 0 ? queue.getJobs('waiting', 0, 0, true) : [],
    failed > 0 ? queue.getJobs('failed', 0, FAILED_PASSES_SHOWN - 1) : [],
  ]);
  return {
    row: {
      shard,
      name: queue.name,
      waiting,
      active,
      failed,
      // A resync item is made a period before it is due; it has waited only since then.
      oldestWaitMs: oldest
        ? Math.max(0, systemClock.wallTime() - oldest.timestamp - (oldest.opts.delay ?? 0))
        : undefined,
      finished: completedTally.meta.count + failedTally.meta.count,
    },
    // An item trimmed between listing and reading comes back undefined.
    failures: failedItems.filter(Boolean).map((item) => ({
      shard,
      key: (item.data as { key?: string }).key,
      cause: item.name,
      error: item.failedReason,
      at: item.finishedOn ?? item.timestamp,
    })),
  };
}
