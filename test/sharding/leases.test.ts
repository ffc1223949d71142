// Against the real API server.
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { KubeLeaseStore } from '../../src/sharding/kube-lease-store.js';
import type { Lease, LeaseStore } from '../../src/sharding/lease-store.js';
import { Membership } from '../../src/sharding/membership.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { freshNamespace, type Namespace, waitFor } from '../kit/real/index.js';
import { MemoryLeases } from './memory-leases.js';
import { RecordingHost } from './recording-host.js';

const logger = createLogger({ level: 'silent' });

/** With only the rights that the manifests grant. */
async function clientFor({ cluster, name }: Namespace) {
  const client = await connect({ kubeconfig: cluster.writeKubeconfig(await cluster.account(name)) });
  onTestFinished(() => client.close());
  return client;
}

async function installation(ns: Namespace, electionId: string) {
  const client = await clientFor(ns);
  const instances: { host: RecordingHost; membership: Membership; metrics: Metrics }[] = [];
  const shared: number[] = [];
  const add = () => {
    const host = new RecordingHost((shard) => {
      if (instances.filter((instance) => instance.host.writable.includes(shard)).length > 1) shared.push(shard);
    });
    const metrics = new Metrics();
    const timings = { leaseDurationMs: 60_000, renewEveryMs: 1000 };
    const membership = new Membership({ client, namespace: ns.name, electionId, ...timings, host, logger, metrics });
    instances.push({ host, membership, metrics });
    membership.start();
    onTestFinished(() => membership.stop());
  };
  // Well under the Lease's duration, so that nothing here can have waited for an expiry.
  const settlesAt = async (...counts: number[]) => {
    const held = () => instances.map(({ host }) => host.writable.length).sort((a, b) => b - a);
    await expect.poll(held, { timeout: 40_000 }).toEqual(counts);
    expect(shared).toEqual([]);
  };
  return { instances, add, settlesAt };
}

test.each(['real', 'simulated'])(
  'the %s store lets a write through only on the version that was read',
  async (kind) => {
    let store: Pick<LeaseStore, 'create' | 'update' | 'delete'> | MemoryLeases = new MemoryLeases();
    if (kind === 'real') {
      const ns = await freshNamespace();
      store = new KubeLeaseStore({ client: await clientFor(ns), namespace: ns.name, timeoutMs: 30_000, logger });
    }
    const held = (lease: Lease, holderIdentity: string) => ({ ...lease, spec: { holderIdentity } });
    const blank = { metadata: { name: 'x' } };
    const first = (await store.create(held(blank, 'a')))!;
    expect(await store.create(held(blank, 'b'))).toBeUndefined();
    expect((await store.update(first))?.metadata.resourceVersion).toBe(first.metadata.resourceVersion);
    const second = (await store.update(held(first, 'b')))!;
    expect(await store.update(held(first, 'c'))).toBeUndefined();
    await store.delete(first);
    const third = (await store.update(held(second, 'c')))!;
    await store.delete(third);
    expect(await store.update(held(third, 'd'))).toBeUndefined();
    expect(await store.create(held(blank, 'e'))).toBeDefined();
  },
);

test('instances share the shards as they come and go, and leave only a vacant Lease', async () => {
  const ns = await freshNamespace();
  const { instances, add, settlesAt } = await installation(ns, 'tfjob-operator');
  add();
  await settlesAt(16);
  expect(await instances[0]!.metrics.scrape()).toMatch(
    /^tfjob_operator_is_leader 1$[^]*^tfjob_operator_shards_owned 16$/m,
  );
  add();
  add();
  await settlesAt(6, 5, 5);
  await instances[0]!.membership.stop();
  await settlesAt(8, 8, 0);
  await Promise.all(instances.map(({ membership }) => membership.stop()));
  const left = await ns.api.list<Lease>('leases', ns.name);
  expect(left.map(({ metadata, spec }) => [metadata.name, spec?.holderIdentity])).toEqual([['tfjob-operator', '']]);
});

test('work resumes after `kubectl delete leases --all`', async () => {
  const ns = await freshNamespace();
  const { instances, add, settlesAt } = await installation(ns, 'tfjob-operator');
  add();
  add();
  await settlesAt(8, 8);
  const fences = instances.flatMap(({ host }) => [...host.fences.values()]);
  await ns.kubectl(['delete', 'leases', '--all', '--wait=false']);
  await waitFor('the old fences to close', () => fences.every((fence) => fence.signal.aborted));
  await settlesAt(8, 8);
  expect(await ns.api.list('leases', ns.name)).toHaveLength(3);
});

test("installations share a namespace, with upstream's id and Lease or with the longest id", async () => {
  const ns = await freshNamespace();
  const name = '1ca428e5.training-operator.kubeflow.org';
  const spec = { holderIdentity: 'training-operator_1', leaseDurationSeconds: 1, leaseTransitions: 2 };
  await ns.api.create({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: ns.name, name },
    spec,
  });
  const ids = [name, `${'a'.repeat(199)}.${'b'.repeat(53)}`];
  const client = await clientFor(ns);
  const hosts = ids.map((electionId) => {
    const host = new RecordingHost();
    const options = { leaseDurationMs: 4000, renewEveryMs: 500, host, logger, metrics: new Metrics() };
    const membership = new Membership({ client, namespace: ns.name, electionId, ...options });
    membership.start();
    onTestFinished(() => membership.stop());
    return host;
  });
  await waitFor('each to run all shards', () => hosts.every((host) => host.writable.length === 16));
  expect((await ns.api.get<Lease>('leases', ns.name, name)).spec?.leaseTransitions).toBe(3);
});

test('an instance that may not write Leases says so', async () => {
  const ns = await freshNamespace();
  const client = await connect({ kubeconfig: ns.cluster.writeKubeconfig(await ns.cluster.account(ns.name, [])) });
  const options = {
    leaseDurationMs: 10_000,
    renewEveryMs: 1000,
    host: new RecordingHost(),
    logger,
    metrics: new Metrics(),
  };
  const membership = new Membership({ client, namespace: ns.name, electionId: 'x', ...options });
  membership.start();
  await expect.poll(() => membership.notReady(), { timeout: 30_000 }).toMatch(/^no Lease yet: leases.* is forbidden/);
  await membership.stop();
  await client.close();
});
