import { Redis } from 'ioredis';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { Queues, type QueuesOptions } from '../../src/queue/queues.js';
import { parseRedisUrl } from '../../src/queue/redis-settings.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { uniqueName, Valkey, waitFor } from '../kit/real/harness.js';

export async function startValkey(args?: string[]) {
  const valkey = await Valkey.start({ args });
  onTestFinished(() => valkey.stop());
  return valkey;
}

export function adminOf(url: string) {
  const admin = new Redis(url).on('error', () => {});
  onTestFinished(() => admin.disconnect());
  return admin;
}

/** Queues whose passes are recorded, and end when `work` does. */
export function rig(url: string, { env = {}, ...options }: Partial<QueuesOptions> & { env?: NodeJS.ProcessEnv } = {}) {
  const logs: string[] = [];
  const metrics = new Metrics();
  const prefix = options.prefix ?? uniqueName('test');
  const queues = new Queues({
    redis: parseRedisUrl(url, env),
    concurrency: 4,
    resyncMs: 600_000,
    logger: pino({ level: 'debug' }, { write: (line) => void logs.push(line) }),
    metrics,
    ...options,
    prefix,
  });
  const passes: string[] = [];
  const gates: (() => void)[] = [];
  onTestFinished(() => {
    for (const open of gates) open();
    return queues.close();
  });
  const delivered = async (path: 'redis' | 'direct') =>
    (await metrics.queueDeliveries.get()).values.find(({ labels }) => labels.path === path)!.value;
  const open = (shard: number, work: (key: string, cause: string) => unknown = () => {}, resync = () => {}) =>
    queues.open(shard, {
      process: async (key, cause) => {
        passes.push(key);
        await work(key, cause);
      },
      resync,
      groupOf: (key) => key.split('/')[0],
      failures: { list: () => [] },
    });
  const passed = (key: string) => waitFor(`a pass of ${key}`, () => passes.includes(key));
  return {
    queues,
    prefix,
    logs,
    metrics,
    passes,
    delivered,
    open,
    passed,
    /** A promise that the test settles, or its end does. */
    gate: () => {
      let open!: () => void;
      const opened = new Promise<void>((resolve) => (open = resolve));
      gates.push(open);
      return { opened, open };
    },
    /** Waits until a key arrives through Redis. */
    throughRedis: async (queue: ReturnType<typeof open>) => {
      const before = await delivered('redis');
      await waitFor('a key to come through Redis', async () => {
        queue.enqueue('ns/canary', 'job.changed');
        return (await delivered('redis')) > before && !queues.degraded;
      });
    },
  };
}
