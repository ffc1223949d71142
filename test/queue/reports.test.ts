import { afterAll, beforeAll, expect, test } from 'vitest';
import { Valkey, waitFor } from '../kit/real/harness.js';
import { rig } from './rig.js';

let valkey: Valkey;
beforeAll(async () => void (valkey = await Valkey.start()));
afterAll(() => valkey.stop());

test('another instance reads what waits and what runs, and no resync among the passes', async () => {
  const owner = rig(valkey.url, { concurrency: 2, resyncMs: 300 });
  const reader = rig(valkey.url, { prefix: owner.prefix });
  const end = owner.gate();
  let resyncs = 0;
  owner.open(2, undefined, () => resyncs++);
  const queues = [owner.open(0, () => end.opened), owner.open(1, () => end.opened)];
  for (const [shard, queue] of queues.entries()) for (const name of 'abc') queue.enqueue(`${shard}/${name}`, 'timer');
  await waitFor('both slots to fill, and a resync', () => owner.passes.length === 2 && resyncs > 0);

  const reports = () => Promise.all([0, 1, 2].map((shard) => reader.queues.reportOf(shard)));
  const total = async (field: 'waiting' | 'active' | 'finished') =>
    (await reports()).reduce((sum, report) => sum + report![field], 0);
  await waitFor('the reports', async () => (await total('active')) === 2);
  expect([await total('waiting'), await total('finished')]).toEqual([4, 0]);
  expect((await reports())[1]!.oldestWaitMs).toBeGreaterThan(0);
  end.open();
  await waitFor('six passes', async () => (await total('finished')) === 6);
  expect(await reader.queues.reportOf(3)).toBeUndefined();
});

test('two installations under one prefix both say so', async () => {
  const one = rig(valkey.url);
  const two = rig(valkey.url, { prefix: one.prefix });
  for (const { open } of [one, two]) open(0);
  for (const { queues, logs } of [one, two]) {
    await waitFor('the warning', () => logs.some((line) => line.includes('the Redis prefix is shared')));
    expect(queues.fault).toBe(`another installation uses the prefix "${one.prefix}": give each its own --redis-prefix`);
  }
});
