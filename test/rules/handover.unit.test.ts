// What a real controller asks of the API server as it gains shards.
import { expect, test, vi } from 'vitest';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { Controller } from '../../src/controller/controller.js';
import { ApiError } from '../../src/kube/errors.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { World } from '../kit/fake/world.js';

const common = () => ({
  kinds: [TFJOB],
  settings: {},
  metrics: new Metrics(),
  logger: createLogger({ level: 'error' }),
});

test('a shard starts from the jobs that are cached, with no list of them and no break in their watch', async () => {
  const { job } = new World({ Worker: 1 }).start();
  const asked: string[] = [];
  const enqueued: string[] = [];
  const isOfAllJobs = ({ path, query }) => path.endsWith('/tfjobs') && !query.fieldSelector;
  const client = {
    async request(request) {
      if (isOfAllJobs(request)) asked.push('list');
      return { metadata: { resourceVersion: '5' }, items: isOfAllJobs(request) ? [job] : [] };
    },
    streamLines(request) {
      if (isOfAllJobs(request)) asked.push('watch');
      return new Promise((_, reject) => request.signal.addEventListener('abort', reject));
    },
  };
  const controller = new Controller({
    client,
    queues: { open: () => ({ enqueue: (key) => enqueued.push(key), close() {} }) },
    ...common(),
  });
  await controller.prepared;

  const shard = shardOf('n/j');
  for (const gains of [1, 2]) {
    controller.start([shard], { signal: new AbortController().signal, assertHeld() {} });
    await vi.waitFor(() => expect(enqueued).toEqual(Array(gains).fill('n/j')), 30_000);
    await controller.stop(shard);
  }
  controller.close();
  expect(asked).toEqual(['list', 'watch']);
});

test('an instance that may no longer watch a kind claims to run none', async () => {
  const client = {
    request: async () => ({ metadata: { resourceVersion: '5' }, items: [] }),
    streamLines: () => Promise.reject(new ApiError(403, {})),
  };
  const controller = new Controller({ client, ...common() });
  expect(controller.runnableKinds).toEqual([TFJOB]);
  await vi.waitFor(() => expect(controller.runnableKinds).toEqual([]), 30_000);
  controller.close();
});

test('a shard that cannot read what it starts from says why', async () => {
  const client = {
    async request({ path }) {
      if (path.endsWith('/pods')) throw new ApiError(403, { message: 'pods is forbidden' });
      return { metadata: { resourceVersion: '5' }, items: [] };
    },
    streamLines: ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)),
  };
  const controller = new Controller({ client, ...common() });
  await controller.prepared;
  controller.start([0], { signal: new AbortController().signal, assertHeld() {} });
  await vi.waitFor(() => expect(controller.notReady()).toMatch(/^shard 0 .*pods is forbidden/), 30_000);
  controller.close();
});
