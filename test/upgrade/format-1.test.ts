// format-1.jsonl is all that release 02c2645 had stored when it was killed: six jobs in mid-flight, their children,
// its Leases and its Redis keys. Never record it again with a later release.
import { readFileSync } from 'node:fs';
import { Redis } from 'ioredis';
import { expect, test } from 'vitest';
import { pathOf } from '../../src/sandbox/admin-api.js';
import { freshNamespace } from '../kit/real/index.js';
import { Job, uids } from '../kit/real/job.js';
import type { Namespace } from '../kit/real/namespace.js';

const TYPES = {
  tfjobs: { apiVersion: 'kubeflow.org/v1', kind: 'TFJob' },
  pods: { apiVersion: 'v1', kind: 'Pod' },
  services: { apiVersion: 'v1', kind: 'Service' },
  leases: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
};

/** The API server gives each object a new UID, so whatever names a job's is rewritten, as a restore from backup does. */
async function restore(ns: Namespace) {
  const redis = new Redis(ns.cluster.redisUrl);
  const renamed = new Map<string, string>();
  for (const line of readFileSync(new URL('format-1.jsonl', import.meta.url), 'utf8')
    .trim()
    .split('\n')) {
    const { store, item } = JSON.parse([...renamed].reduce((text, [old, now]) => text.replaceAll(old, now), line));
    if (store === 'redis') {
      await redis.call(item[0], ...item.slice(1));
      continue;
    }
    const { uid, deletionTimestamp, ...metadata } = item.metadata;
    const made = await ns.api.create({ ...TYPES[store], ...item, metadata });
    if (store === 'tfjobs') renamed.set(uid, made.metadata.uid);
    if (store === 'tfjobs' || store === 'pods') {
      const patch = [{ op: 'add', path: '/status', value: item.status }];
      await ns.api.request(
        'PATCH',
        pathOf(store, ns.name, `${metadata.name}/status`),
        patch,
        'application/json-patch+json',
      );
    }
    if (deletionTimestamp) await ns.api.delete(store, ns.name, metadata.name);
  }
  redis.disconnect();
}

test('takes over all that the first release stored, and finishes its jobs as that would have', async () => {
  // A job's shard, which is on its pods, comes from its namespace too.
  const ns = await freshNamespace('format-1');
  await restore(ns);
  const [halfDone, retried, restarted, midRound, suspended, failed] = [
    'half-done',
    'retried',
    'restarted',
    'mid-round',
    'suspended',
    'failed',
  ].map((name) => new Job(ns, name));
  const before = { pods: uids(await ns.pods()), services: uids(await ns.services()), failed: await failed.status() };
  const operator = await ns.startOperator({ args: ['--lease-duration=5s'] });

  // The old instance's Lease claims every shard, so nothing moves until it has been understood and has expired.
  for (const job of [halfDone, retried, restarted])
    await job.shows({ ledger: { assembled: job === halfDone ? 2 : 1 } });
  expect({ pods: uids(await ns.pods()), services: uids(await ns.services()), failed: await failed.status() }).toEqual(
    before,
  );
  const page = await fetch(new URL(`/api/jobs/${ns.name}/retried`, operator.url('dashboard')));
  const { timeline } = await page.json();
  expect([timeline.source, timeline.steps.map(({ cause }) => cause)]).toEqual([
    'history',
    expect.arrayContaining(['failureRetryable']),
  ]);

  await halfDone.succeed('worker-0');
  await halfDone.reaches('Succeeded');
  await halfDone.hasPods('worker-0');

  await retried.fail('worker-0', 137);
  await retried.failsOf('BackoffLimitExceeded');
  await restarted.run('worker-0', 3);
  await restarted.failsOf('BackoffLimitExceeded', '3 retries');

  await midRound.removePod('worker-0');
  await midRound.runAll();
  await midRound.shows({ ledger: { run: 1, rounds: 1, retries: 1, disruptions: undefined } });

  await suspended.suspend(false);
  await suspended.succeed('worker-0');
  await suspended.reaches('Succeeded');
  expect(before.pods).toContain((await suspended.pod('worker-1')).metadata!.uid);
  expect(await operator.metric('tfjob_operator_degraded')).toBe(0);
});
