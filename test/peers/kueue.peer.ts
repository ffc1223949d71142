import { describe, expect, test } from 'vitest';
import {
  conditionOf,
  type JobCondition,
  jobOf,
  pathOf,
  PYTORCHJOB,
  resourceOf,
  TFJOB,
  type TFJobObject,
  waitFor,
} from '../kit/real/harness.js';
import { installKueueCrds, KUEUE_API, startKueue } from './kueue-manager.js';
import { startOurs } from './operators.js';
import { need } from './peers.js';
import { privateCluster } from './private-cluster.js';

interface Workload {
  metadata: { ownerReferences: { name: string }[] };
  status?: { conditions?: JobCondition[] };
}

interface ClusterQueue {
  status: { pendingWorkloads: number; admittedWorkloads: number; flavorsUsage: { resources: { total: string }[] }[] };
}

/** Room for three one-CPU pods, and preemption by priority. */
const queues = (namespace: string) =>
  [
    { kind: 'ResourceFlavor', metadata: { name: 'spot' }, spec: { nodeLabels: { pool: 'spot' } } },
    { kind: 'WorkloadPriorityClass', metadata: { name: 'urgent' }, value: 1000 },
    {
      kind: 'ClusterQueue',
      metadata: { name: 'shared' },
      spec: {
        namespaceSelector: {},
        preemption: { withinClusterQueue: 'LowerPriority' },
        resourceGroups: [
          { coveredResources: ['cpu'], flavors: [{ name: 'spot', resources: [{ name: 'cpu', nominalQuota: 3 }] }] },
        ],
      },
    },
    { kind: 'LocalQueue', metadata: { namespace, name: 'team' }, spec: { clusterQueue: 'shared' } },
  ].map((object) => ({ apiVersion: KUEUE_API, ...object }));

/** Three pods each. `stopped` are the two that still run when the job is preempted, and `done` has succeeded by then. */
const SHAPES = [
  {
    kind: TFJOB,
    shape: { replicas: { Worker: 3 }, spec: { successPolicy: 'AllWorkers' } },
    stopped: ['batch-worker-0', 'batch-worker-1'],
    done: 'batch-worker-2',
    counts: { Worker: { active: 2, succeeded: 1 } },
  },
  {
    kind: PYTORCHJOB,
    shape: { replicas: { Master: 1, Worker: 2 } },
    stopped: ['batch-master-0', 'batch-worker-0'],
    done: 'batch-worker-1',
    counts: {
      Master: { active: 1, selector: expect.any(String) },
      Worker: { active: 1, succeeded: 1, selector: expect.any(String) },
    },
  },
] as const;

describe.for(SHAPES)('Kueue, with a $kind.name,', ({ kind, shape, stopped, done, counts }) => {
  test('admits, preempts, readmits and finishes it, and gets its quota back', async (context) => {
    const { expect } = context;
    need(context, 'PEER_KUEUE_COMMAND', 'PEER_KUEUE_MANIFESTS');
    const cluster = await privateCluster(context, 'our', installKueueCrds);
    const kueue = await startKueue(cluster);
    context.onTestFinished(() => kueue.stop());
    await startOurs(cluster);
    const namespace = (await cluster.createNamespace()).of(kind);
    const { api, kubelet } = namespace;
    for (const object of queues(namespace.name))
      await waitFor(`Kueue to take a ${object.kind}`, () => api.create(object));

    const queued = (name: string, labels = {}) =>
      jobOf(kind, namespace.name, name, {
        ...shape,
        labels: { 'kueue.x-k8s.io/queue-name': 'team', ...labels },
        container: { resources: { requests: { cpu: '1' } } },
      });
    const workloadIs = (job: string, type: string) =>
      waitFor(`the Workload of ${job} to be ${type}`, async () => {
        const workloads = await api.list<Workload>(`${KUEUE_API}/workloads`, namespace.name);
        const workload = workloads.find(({ metadata }) => metadata.ownerReferences[0]?.name === job);
        return workload?.status?.conditions?.find((one) => one.type === type && one.status === 'True');
      });
    const quotaIs = (expected: object) =>
      expect
        .poll(
          async () => {
            const { status } = await api.get<ClusterQueue>(`${KUEUE_API}/clusterqueues`, undefined, 'shared');
            const cpu = status.flavorsUsage[0]?.resources[0]?.total;
            return { cpu, admitted: status.admittedWorkloads, pending: status.pendingWorkloads };
          },
          { timeout: 60_000 },
        )
        .toEqual(expected);
    const countsAre = (job: string, expected: object) =>
      expect
        .poll(async () => (await namespace.job(job)).status?.replicaStatuses, { timeout: 60_000 })
        .toEqual(expected);

    await waitFor("Kueue's webhook to suspend new jobs", async () => {
      const path = `${pathOf(resourceOf(kind), namespace.name)}?dryRun=All`;
      return (await api.request<TFJobObject>('POST', path, queued('trial'))).spec.runPolicy?.suspend;
    });

    // Admitted: its pods are built from the templates as Kueue left them.
    await api.create(queued('batch'));
    await workloadIs('batch', 'Admitted');
    const firstRun = await namespace.waitForPods('batch', 3);
    expect(firstRun.map((pod) => pod.spec?.nodeSelector)).toEqual(Array(3).fill({ pool: 'spot' }));
    for (const { metadata } of firstRun) {
      await kubelet.bind(metadata!.name!);
      await kubelet.run(metadata!.name!);
    }
    const succeeded = await kubelet.succeed(done);
    await countsAre('batch', counts);
    await quotaIs({ cpu: '3', admitted: 1, pending: 0 });

    // Preempted: one pod exits 0 on SIGTERM and one is killed. Neither decides the job.
    await api.create(queued('rush', { 'kueue.x-k8s.io/priority-class': 'urgent' }));
    expect(await workloadIs('batch', 'Evicted')).toMatchObject({ reason: 'Preempted' });
    await namespace.waitForState('batch', 'Suspended');
    for (const name of stopped) {
      await waitFor(`${name} to be terminating`, async () => (await namespace.pod(name))?.metadata?.deletionTimestamp);
    }
    await kubelet.succeed(stopped[0]);
    await kubelet.fail(stopped[1], 137);
    await kubelet.remove(stopped[0]);
    await workloadIs('rush', 'Admitted');
    await quotaIs({ cpu: '3', admitted: 1, pending: 1 });
    for (const pod of await namespace.waitForPods('rush', 3)) await kubelet.succeed(pod.metadata!.name!);
    expect(await workloadIs('rush', 'Finished')).toMatchObject({ reason: 'Succeeded' });

    // Readmitted, while a pod of the first run is still there. The worker that had succeeded is not run again.
    await workloadIs('batch', 'Admitted');
    await waitFor(
      'batch to resume',
      async () => conditionOf(await namespace.job('batch'), 'Suspended')?.status === 'False',
    );
    await kubelet.remove(stopped[1]);
    for (const old of firstRun.slice(0, 2)) {
      const pod = await namespace.waitForPod(old.metadata!.name!, { replacing: old });
      expect(pod.spec?.nodeSelector).toEqual({ pool: 'spot' });
      await kubelet.run(pod.metadata!.name!);
    }
    await namespace.waitForState('batch', 'Running');
    await countsAre('batch', counts);
    expect((await namespace.pod(done))?.metadata?.uid).toBe(succeeded.metadata?.uid);

    // Finished.
    await kubelet.succeed(stopped[0]);
    await kubelet.succeed(stopped[1]);
    const job = await namespace.waitForState('batch', 'Succeeded');
    expect(await workloadIs('batch', 'Finished')).toMatchObject({
      reason: 'Succeeded',
      message: conditionOf(job, 'Succeeded')?.message,
    });
    await quotaIs({ cpu: '0', admitted: 0, pending: 0 });

    // A failure gives the quota back too.
    await api.create(queued('broken'));
    await kubelet.fail('broken-worker-1');
    expect(await workloadIs('broken', 'Finished')).toMatchObject({ reason: 'Failed' });
    await quotaIs({ cpu: '0', admitted: 0, pending: 0 });
  });
});
