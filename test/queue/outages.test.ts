import type { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { type Valkey, waitFor } from '../kit/real/harness.js';
import { adminOf, rig, startValkey } from './rig.js';

type Step = (valkey: Valkey, admin: Redis) => unknown;

const freeze: Step = (valkey) => valkey.process!.signal('SIGSTOP');
const thaw: Step = (valkey) => valkey.process!.signal('SIGCONT');

test.for<[string, Step, Step]>([
  ['killed', (valkey) => valkey.kill(), (valkey) => valkey.restart()],
  ['frozen', freeze, thaw],
  ['full', (_, admin) => admin.config('SET', 'maxmemory', '1'), (_, admin) => admin.config('SET', 'maxmemory', '0')],
  [
    'demoted to a replica',
    (valkey, admin) => admin.replicaof('127.0.0.1', valkey.port),
    (_, admin) => admin.replicaof('NO', 'ONE'),
  ],
])('Redis %s: no wake-up is lost, no key runs twice at once, and the queue comes back', async ([, fault, repair]) => {
  const valkey = await startValkey();
  const admin = adminOf(valkey.url);
  const { open, passed, passes, gate, queues, metrics, throughRedis, logs } = rig(valkey.url);
  const end = gate();
  const queue = open(0, (key) => key === 'ns/long' && end.opened);
  const other = open(1);
  await throughRedis(queue);
  queue.enqueue('ns/long', 'job.changed');
  await passed('ns/long');
  queue.enqueue('ns/long', 'pod.changed');

  await fault(valkey, admin);
  other.enqueue('ns/during', 'job.changed');
  await passed('ns/during');
  expect(queues.degraded).toBe(true);
  expect((await metrics.degraded.get()).values[0]!.value).toBe(1);

  // Once degraded, a key waits for no timer.
  other.enqueue('ns/next', 'job.changed');
  await new Promise(setImmediate);
  expect(passes).toContain('ns/next');

  await repair(valkey, admin);
  await throughRedis(other);
  const longPasses = () => passes.filter((key) => key === 'ns/long').length;
  expect(longPasses()).toBe(1);
  end.open();
  await waitFor('the wake-up from before the fault', () => longPasses() === 2);
  await waitFor('the scheduler', () => queues.queueOf(0).getJobScheduler('resync'));
  expect(logs.join('')).not.toContain(valkey.password);
});

test('Redis flushed: waiting keys still run, and the schedulers return', async () => {
  const valkey = await startValkey();
  const { open, passed, gate, queues, throughRedis } = rig(valkey.url, { concurrency: 1, itemsAtOnce: 1 });
  const end = gate();
  const queue = open(0, () => end.opened);
  for (const key of ['ns/a', 'ns/b', 'ns/c']) queue.enqueue(key, 'job.changed');
  await passed('ns/a');
  await adminOf(valkey.url).flushall();
  end.open();
  await Promise.all([passed('ns/b'), passed('ns/c')]);
  await throughRedis(queue);
  await waitFor('the scheduler', () => queues.queueOf(0).getJobScheduler('resync'));
});

test('one item that vanishes is noticed while others keep arriving', async () => {
  const valkey = await startValkey();
  const { open, passed, passes, gate, queues } = rig(valkey.url, { concurrency: 1, itemsAtOnce: 1 });
  const end = gate();
  const queue = open(0, async (key) => {
    await end.opened;
    queue.enqueue(key, 'timer');
    await new Promise((resolve) => setTimeout(resolve, 10));
  });
  queue.enqueue('ns/busy', 'job.changed');
  await passed('ns/busy');
  queue.enqueue('ns/lost', 'job.changed');
  const item = await waitFor('its item', async () =>
    (await queues.queueOf(0).getWaiting()).find(({ data }) => data.key === 'ns/lost'),
  );
  await item.remove();
  end.open();
  await passed('ns/lost');
  expect(passes.indexOf('ns/lost')).toBeGreaterThan(2);
});

test('Redis absent at start: keys and resyncs run, readers fail fast, and all move to Redis when it comes', async () => {
  const valkey = await startValkey();
  await valkey.kill();
  const { open, passed, queues, throughRedis } = rig(valkey.url, { resyncMs: 300 });
  let resyncs = 0;
  const queue = open(0, undefined, () => resyncs++);
  queue.enqueue('ns/a', 'job.changed');
  await passed('ns/a');
  await waitFor('sweeps', () => resyncs >= 2);
  expect(queues.degradedReason).toContain('ECONNREFUSED');
  await expect(queues.queueOf(0).getWaitingCount()).rejects.toThrow();
  await valkey.restart();
  await throughRedis(queue);
  await waitFor('the reader', async () => (await queues.queueOf(0).getFailedCount()) === 0);
});

test('closing does not wait for a frozen Redis', async () => {
  const valkey = await startValkey();
  const { open, queues, throughRedis } = rig(valkey.url);
  const queue = open(0);
  await throughRedis(queue);
  freeze(valkey, queues.client);
  queue.enqueue('ns/a', 'job.changed');
  await expect(queues.close()).resolves.toBeUndefined();
});
