// Gang scheduling, with the scheduler's part played by the test.
import { describe, expect, test } from 'vitest';
import {
  consistently,
  eventually,
  expectQuiet,
  type Job,
  type OperatorProcess,
  submit,
  suiteNamespace,
  waitFor,
} from '../kit/real/index.js';
import { FAST_RESYNC } from './settings.js';
import { ANYTHING, installLooseCrd } from './loose-crd.js';

interface PodGroup {
  metadata: { uid: string; ownerReferences?: object[] };
  spec: Record<string, unknown>;
}

function gangScheduled(scheduler: string, apiVersion: string) {
  let operator: OperatorProcess;
  const resource = `${apiVersion}/podgroups`;
  const ns = suiteNamespace(async (namespace) => {
    await installLooseCrd(namespace.api, apiVersion, 'PodGroup', { spec: ANYTHING, status: ANYTHING });
    operator = await namespace.startOperator({ args: [`--gang-scheduler-name=${scheduler}`, ...FAST_RESYNC] });
  });
  const find = (job: Job) => ns().api.find<PodGroup>(resource, ns().name, job.name);
  return {
    ns,
    resource,
    operator: () => operator,
    podGroup: (job: Job) => waitFor('the PodGroup', () => find(job)),
    noPodGroup: (job: Job) => waitFor('the PodGroup to go', async () => !(await find(job))),
  };
}

describe('Volcano', () => {
  const { ns, resource, operator, podGroup, noPodGroup } = gangScheduled('Volcano', 'scheduling.volcano.sh/v1beta1');
  async function setPhase(job: Job, phase: string) {
    await podGroup(job);
    await ns().api.patch(resource, ns().name, job.name, { status: { phase } });
  }

  test.concurrent('pods and the clock wait for admission, and the PodGroup goes with the verdict', async () => {
    const job = await submit(ns(), 'gang', {
      replicas: { Worker: 2 },
      container: { resources: { requests: { cpu: '500m' }, limits: { 'nvidia.com/gpu': '1' } } },
      runPolicy: { schedulingPolicy: { queue: 'research', priorityClass: 'high' } },
    });
    const { metadata, spec } = await podGroup(job);
    expect(metadata.ownerReferences).toMatchObject([{ uid: (await job.get()).metadata.uid, controller: true }]);
    const minResources = { cpu: '1', 'nvidia.com/gpu': '2' };
    expect(spec).toEqual({ minMember: 2, minResources, queue: 'research', priorityClassName: 'high' });
    await setPhase(job, 'Pending');
    await job.waitsFor('WaitingForGang', 'research');
    await consistently(async () => {
      expect([await job.pods(), await job.services(), (await job.status()).startTime]).toEqual([[], [], undefined]);
    });
    await setPhase(job, 'Inqueue');
    await job.runAll();
    await job.hasNoReason();
    expect(await job.pod('worker-1')).toMatchObject({
      metadata: { annotations: { 'scheduling.k8s.io/group-name': 'gang', 'volcano.sh/task-spec': 'worker' } },
      spec: { schedulerName: 'volcano' },
    });
    await job.succeed('worker-0');
    await noPodGroup(job);
    expect((await job.event('SuccessfulDeletePodGroup')).message).toBe('Deleted PodGroup: gang');
  });

  test.concurrent('the PodGroup goes on suspend, and counts a replica that succeeded only while its pod is there', async () => {
    const job = await submit(ns(), 'paused', { replicas: { Worker: 3 } });
    await setPhase(job, 'Inqueue');
    await job.runAll();
    await job.succeed('worker-2');
    await job.suspend(true);
    await noPodGroup(job);
    await job.suspend(false);
    // Volcano itself counts the pod that has succeeded towards the minimum.
    expect((await podGroup(job)).spec).toMatchObject({ minMember: 3, queue: 'default' });
    await job.waitsFor('WaitingForGang');
    await setPhase(job, 'Inqueue');
    await job.hasPods('worker-0', 'worker-1', 'worker-2');
    await job.removePod('worker-2');
    await eventually(async () => expect((await podGroup(job)).spec.minMember).toBe(2));
  });

  test.concurrent('somebody else’s PodGroup is reported, and left as it is', async () => {
    const metadata = { namespace: ns().name, name: 'clash' };
    const theirs = await ns().api.create({
      apiVersion: 'scheduling.volcano.sh/v1beta1',
      kind: 'PodGroup',
      metadata,
      spec: {},
    });
    const job = await submit(ns(), 'clash');
    await job.waitsFor('NameTaken', 'PodGroup clash');
    await job.suspend(true);
    await job.reaches('Suspended');
    await consistently(async () => expect(await podGroup(job)).toEqual(theirs));
  });

  test('a PodGroup that is right is not written again', () => expectQuiet(operator()));
});

describe('scheduler-plugins', () => {
  const { ns, resource, podGroup } = gangScheduled('coscheduler', 'scheduling.x-k8s.io/v1alpha1');

  test.concurrent('pods are marked and made at once, and the PodGroup follows the job and is repaired', async () => {
    const job = await submit(ns(), 'gang', {
      replicas: { Worker: 2 },
      runPolicy: { schedulingPolicy: { scheduleTimeoutSeconds: 30 } },
    });
    expect(await job.pod('worker-1')).toMatchObject({
      metadata: { labels: { 'scheduling.x-k8s.io/pod-group': 'gang' } },
      spec: { schedulerName: 'coscheduler' },
    });
    expect((await podGroup(job)).spec).toMatchObject({ minMember: 2, scheduleTimeoutSeconds: 30 });
    await job.scale('Worker', 3);
    await eventually(async () => expect((await podGroup(job)).spec.minMember).toBe(3));
    await ns().api.delete(resource, ns().name, 'gang');
    expect((await podGroup(job)).spec.minMember).toBe(3);
  });

  test.concurrent('minResources counts the pods of the highest priority first', async () => {
    const name = ns().name;
    await ns().api.create({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name },
      value: 100,
    });
    const asking = (cpu: string, priorityClassName?: string) => ({
      replicas: 2,
      template: {
        spec: { priorityClassName, containers: [{ name: 'tensorflow', image: 'tf', resources: { limits: { cpu } } }] },
      },
    });
    const replicas = { PS: asking('1'), Worker: asking('10', name) };
    const job = await submit(ns(), 'ranked', { replicas, runPolicy: { schedulingPolicy: { minAvailable: 3 } } });
    await eventually(async () =>
      expect((await podGroup(job)).spec).toEqual({ minMember: 3, minResources: { cpu: '21' } }),
    );
  });

  test.concurrent('a template’s own scheduler is kept, with a warning', async () => {
    const job = await submit(ns(), 'own', { pod: { schedulerName: 'other' } });
    expect((await job.pod('worker-0')).spec!.schedulerName).toBe('other');
    expect((await job.event('SetPodTemplateSchedulerName')).type).toBe('Warning');
  });
});
