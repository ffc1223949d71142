// PodGroups against each project's real CRD, which prunes or refuses what it does not know. The test is the scheduler.
import { describe, expect, test, type TestContext } from 'vitest';
import { installCrd, waitFor } from '../kit/real/harness.js';
import { type GangScheduler, SCHEDULER_PLUGINS, setGangPhase, VOLCANO } from './gang-schedulers.js';
import { settle, startOurs } from './operators.js';
import { need, peer } from './peers.js';
import { privateCluster } from './private-cluster.js';

interface PodGroup {
  metadata: { uid: string; generation: number };
  spec: { minMember: number; queue?: string };
}

async function gangCluster(context: TestContext, gang: GangScheduler) {
  need(context, gang.crd);
  const cluster = await privateCluster(context, 'our', (api) => installCrd(api, peer(gang.crd)));
  await startOurs(cluster, gang);
  const namespace = await cluster.createNamespace();
  const find = () => cluster.api.find<PodGroup>(gang.resource, namespace.name, 'train');
  const job = await namespace.createJob('train', {
    replicas: { Worker: 2, PS: 1 },
    annotations: { team: 'vision' },
    container: { resources: { requests: { cpu: '500m', memory: '1Gi' }, limits: { 'nvidia.com/gpu': '1' } } },
    runPolicy: { schedulingPolicy: { queue: 'research', priorityClass: 'urgent', scheduleTimeoutSeconds: 60 } },
  });
  return {
    namespace,
    job,
    group: (where = (_group: PodGroup) => true) =>
      waitFor('the PodGroup', async () => {
        const group = await find();
        return group && where(group) && group;
      }),
    groupGone: () => waitFor('the PodGroup to go', async () => !(await find())),
    quiet: () => settle(cluster, gang),
  };
}

const MIN_RESOURCES = { cpu: '1500m', memory: '3Gi', 'nvidia.com/gpu': '3' };

describe('Volcano', () => {
  test('gets no pod until it has queued the group, and keeps the queue that it chose', async (context) => {
    const { namespace, group, quiet } = await gangCluster(context, VOLCANO);
    expect((await group()).spec).toEqual({
      minMember: 3,
      minResources: MIN_RESOURCES,
      queue: 'research',
      priorityClassName: 'urgent',
    });
    await setGangPhase(namespace, VOLCANO, 'train', 'Pending');
    await quiet();
    expect(await namespace.pods()).toEqual([]);
    expect((await namespace.job('train')).status?.message).toMatch(/PodGroup/);

    await namespace.api.patch(VOLCANO.resource, namespace.name, 'train', { spec: { queue: 'moved' } });
    await setGangPhase(namespace, VOLCANO, 'train', 'Inqueue');
    await namespace.waitForPods('train', 3);
    expect(await namespace.pod('train-ps-0')).toMatchObject({
      metadata: { annotations: { 'scheduling.k8s.io/group-name': 'train', 'volcano.sh/task-spec': 'ps' } },
      spec: { schedulerName: 'volcano' },
    });

    await namespace.patchJob('train', { spec: { tfReplicaSpecs: { Worker: { replicas: 3 } } } });
    expect(await group(({ spec }) => spec.minMember === 4)).toMatchObject({
      spec: { queue: 'moved' },
      status: { phase: 'Inqueue' },
    });
  });
});

describe('scheduler-plugins', () => {
  test('gets the group and its pods at once', async (context) => {
    const { namespace, group } = await gangCluster(context, SCHEDULER_PLUGINS);
    expect((await group()).spec).toEqual({ minMember: 3, minResources: MIN_RESOURCES, scheduleTimeoutSeconds: 60 });
    for (const pod of await namespace.waitForPods('train', 3)) {
      expect(pod).toMatchObject({
        metadata: { labels: { 'scheduling.x-k8s.io/pod-group': 'train' } },
        spec: { schedulerName: 'scheduler-plugins' },
      });
    }
  });
});

describe.for([VOLCANO, SCHEDULER_PLUGINS])('the PodGroup for $name', (gang) => {
  test('is kept while the job runs, repaired when deleted, and gone while suspended or finished', async (context) => {
    const { namespace, job, group, groupGone, quiet } = await gangCluster(context, gang);
    const { kubelet } = namespace;
    expect(await group()).toMatchObject({
      metadata: { annotations: { team: 'vision' }, ownerReferences: [{ uid: job.metadata.uid, controller: true }] },
    });
    await setGangPhase(namespace, gang, 'train', 'Running');
    const admitted = await group();
    for (const pod of await namespace.waitForPods('train', 3)) await kubelet.run(pod.metadata!.name!);
    await kubelet.succeed('train-worker-1');
    await quiet();
    const first = await group();
    expect(first.metadata.uid).toBe(admitted.metadata.uid);

    await namespace.api.delete(gang.resource, namespace.name, 'train');
    await group(({ metadata }) => metadata.uid !== first.metadata.uid);

    await namespace.patchJob('train', { spec: { runPolicy: { suspend: true } } });
    await groupGone();
    await namespace.waitForPods('train', 1);

    // Only Volcano counts the pod that has succeeded towards the minimum.
    await namespace.patchJob('train', { spec: { runPolicy: { suspend: false } } });
    expect((await group()).spec.minMember).toBe(gang === VOLCANO ? 3 : 2);
    await setGangPhase(namespace, gang, 'train', 'Running');
    await kubelet.succeed('train-worker-0');
    await namespace.waitForState('train', 'Succeeded');
    await groupGone();
  });
});
