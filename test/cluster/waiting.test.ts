// No silent hang: status names what a job waits for, and stops doing so when the cause has gone.
import type { V1ResourceQuota, V1Service } from '@kubernetes/client-node';
import { describe, expect, test, vi } from 'vitest';
import { exit } from '../kit/pod-steps.js';
import {
  consistently,
  eventually,
  type Job,
  launch,
  pathOf,
  submit,
  suiteNamespace,
  uids,
  waitFor,
  WITH_SIDECAR,
} from '../kit/real/index.js';
import { NO_RESYNC } from './settings.js';

const denyingBinding = (name: string) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingAdmissionPolicyBinding',
  metadata: { name },
  spec: { policyName: name, validationActions: ['Deny'] },
});

vi.setConfig({ maxConcurrency: 12 });

const ns = suiteNamespace((namespace) => namespace.startOperator({ args: NO_RESYNC }));
const labelsOf = (job: string) => ({
  'training.kubeflow.org/operator-name': 'tfjob-controller',
  'training.kubeflow.org/job-name': job,
  'training.kubeflow.org/replica-type': 'worker',
  'training.kubeflow.org/replica-index': '0',
});
const create = (kind: string, metadata: object, spec: object) =>
  ns().api.create({ apiVersion: 'v1', kind, metadata: { namespace: ns().name, ...metadata }, spec });
const POD = { containers: [{ name: 'tensorflow', image: 'other' }] };
const SERVICE = { clusterIP: 'None', ports: [{ port: 2222 }] };

/** A quota on a resource of its own, which binds no other test's pods. Returns a container that asks for one. */
async function quotaOf(name: string, amount: number) {
  await create('ResourceQuota', { name }, { hard: { [`requests.example.com/${name}`]: amount } });
  await waitFor('the quota to be counted', async () => {
    return (await ns().api.get<V1ResourceQuota>('resourcequotas', ns().name, name)).status?.used;
  });
  return { resources: { limits: { [`example.com/${name}`]: '1' } } };
}

describe.concurrent('a child that cannot be created', () => {
  test('a full quota is named, the rest of the job is reported, and raising it lets the job go on', async () => {
    const job = await submit(ns(), 'quota', { replicas: { Worker: 3 }, container: await quotaOf('gpu', 1) });
    await job.waitsFor('QuotaExceeded', 'exceeded quota: gpu');
    expect(await job.event('FailedCreatePod')).toMatchObject({
      type: 'Warning',
      message: expect.stringMatching(/^Error creating: /),
    });
    await job.run('worker-0');
    await job.shows({ reason: 'QuotaExceeded', replicaStatuses: { Worker: { active: 1 } } });
    await ns().api.patch('resourcequotas', ns().name, 'gpu', { spec: { hard: { 'requests.example.com/gpu': 3 } } });
    await job.runAll();
    await job.hasNoReason();
  });

  test('the deadline holds for a job that never gets a pod', async () => {
    const job = await submit(ns(), 'starved', {
      container: await quotaOf('tpu', 0),
      runPolicy: { activeDeadlineSeconds: 3 },
    });
    await job.failsOf('DeadlineExceeded', 'exceeded quota: tpu');
  });

  test('an admission policy’s refusal is quoted until the policy goes', async () => {
    const { api, name } = ns();
    const group = 'admissionregistration.k8s.io/v1';
    await api.create({
      apiVersion: group,
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name },
      spec: {
        matchConstraints: {
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        },
        validations: [{ expression: "!object.metadata.name.startsWith('denied')", message: 'images must be signed' }],
      },
    });
    await api.create(denyingBinding(name));
    const probe = { metadata: { name: 'denied' }, spec: POD };
    await eventually(() =>
      expect(api.request('POST', `${pathOf('pods', name)}?dryRun=All`, probe)).rejects.toThrow('must be signed'),
    );
    const job = await submit(ns(), 'denied');
    await job.waitsFor('AdmissionDenied', 'denied-worker-0', 'images must be signed');
    await api.delete(`${group}/validatingadmissionpolicybindings`, undefined, name);
    await api.delete(`${group}/validatingadmissionpolicies`, undefined, name);
    await job.runAll();
    await job.hasNoReason();
  });

  test('a refused delete is named until the policy goes, and holds up no repair', async () => {
    const { api } = ns();
    const name = `${ns().name}-keep`;
    const group = 'admissionregistration.k8s.io/v1';
    const job = await submit(ns(), 'kept', { replicas: { Worker: 3 } });
    await job.runAll();
    const spec = {
      matchConstraints: {
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns().name } },
        resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['pods'] }],
      },
      validations: [{ expression: "oldObject.metadata.name != 'kept-worker-2'", message: 'under legal hold' }],
    };
    await api.create({ apiVersion: group, kind: 'ValidatingAdmissionPolicy', metadata: { name }, spec });
    await api.create(denyingBinding(name));
    await eventually(() =>
      expect(api.request('DELETE', `${pathOf('pods', ns().name, 'kept-worker-2')}?dryRun=All`)).rejects.toThrow(
        'legal hold',
      ),
    );
    await job.scale('Worker', 2);
    await job.waitsFor('AdmissionDenied', 'kept-worker-2 cannot be deleted', 'under legal hold');
    const lost = await job.pod('worker-1');
    await job.deletePod('worker-1');
    await job.pod('worker-1', lost);
    await api.delete(`${group}/validatingadmissionpolicybindings`, undefined, name);
    await api.delete(`${group}/validatingadmissionpolicies`, undefined, name);
    await job.hasPods('worker-0', 'worker-1');
    await job.runAll();
    await job.hasNoReason();
  });

  test('a missing ServiceAccount is named until it is made', async () => {
    const job = await submit(ns(), 'account', { pod: { serviceAccountName: 'trainer' } });
    await job.waitsFor('AdmissionDenied', 'trainer');
    await ns().api.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { namespace: ns().name, name: 'trainer' },
    });
    await job.runAll();
    await job.hasNoReason();
  });

  test('an invalid pod is named by its field until the template is mended', async () => {
    const job = await submit(ns(), 'mount', { container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] } });
    await job.waitsFor('CreateFailed', 'volumeMounts[0].name');
    const template = { spec: { volumes: [{ name: 'data', emptyDir: {} }] } };
    await job.patch({ spec: { tfReplicaSpecs: { Worker: { template } } } });
    await job.runAll();
    await job.hasNoReason();
  });
});

describe.concurrent('a name that is taken', () => {
  test.for(['stranger', 'orphan'])(
    'the pod of a name clash (%s) is reported, and neither adopted nor deleted',
    async (name) => {
      const labels = name === 'orphan' ? labelsOf(name) : undefined;
      const squatter = await create('Pod', { name: `${name}-worker-0`, labels }, POD);
      const job = await submit(ns(), name, { replicas: { Worker: 2 } });
      await job.waitsFor('NameTaken', `Pod ${name}-worker-0`);
      await job.pod('worker-1');
      expect(await job.pod('worker-0')).toEqual(squatter);
      await job.deletePod('worker-0');
      await job.pod('worker-0', squatter);
      await job.runAll();
      await job.hasNoReason();
    },
  );

  test('somebody else’s Service is reported, and survives the clean-up', async () => {
    const squatter = await create('Service', { name: 'clash-worker-0' }, SERVICE);
    const job = await submit(ns(), 'clash', { runPolicy: { cleanPodPolicy: 'All' } });
    await job.waitsFor('NameTaken', 'Service clash-worker-0');
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
    await job.hasPods();
    await job.hasNoReason();
    await consistently(async () =>
      expect(await ns().api.get('services', ns().name, 'clash-worker-0')).toEqual(squatter),
    );
  });

  test('an ownerless Service with the job’s name and labels is adopted', async () => {
    const orphan = await create('Service', { name: 'adopter-worker-0', labels: labelsOf('adopter') }, SERVICE);
    const job = await launch(ns(), 'adopter');
    await eventually(async () => {
      const service = await ns().api.get<V1Service>('services', ns().name, 'adopter-worker-0');
      expect(uids([service])).toEqual(uids([orphan]));
      expect(service.metadata!.ownerReferences).toMatchObject([
        { uid: (await job.get()).metadata.uid, controller: true },
      ]);
    });
    await job.hasNoReason();
  });

  test('a pod whose labels were changed is reported until they are restored', async () => {
    const job = await launch(ns(), 'relabelled');
    const pod = await job.pod('worker-0');
    const label = (labels: object) =>
      ns().api.patch('pods', ns().name, job.child('worker-0'), { metadata: { labels } });
    await label({ 'training.kubeflow.org/replica-index': 'last' });
    await job.waitsFor('NameTaken', 'relabelled-worker-0');
    await label(labelsOf('relabelled'));
    await job.hasNoReason();
    expect(uids(await job.pods())).toEqual(uids([pod]));
  });

  test('a pod that loses all its labels is not taken for a lost one', async () => {
    const job = await launch(ns(), 'unlabelled');
    const pod = await job.pod('worker-0');
    await ns().api.patch('pods', ns().name, job.child('worker-0'), { metadata: { labels: null } });
    await job.waitsFor('NameTaken', 'unlabelled-worker-0');
    await job.removePod('worker-0');
    await job.pod('worker-0', pod);
    await job.runAll();
    await job.hasNoReason();
  });
});

describe.concurrent('a pod that does not get on', () => {
  type Hindrance = (job: Job, words: string) => Promise<unknown>;
  const unscheduled =
    (reason: string): Hindrance =>
    (job, message) =>
      job.setPodStatus('worker-1', { conditions: [{ type: 'PodScheduled', status: 'False', reason, message }] });
  const waiting =
    (reason: string): Hindrance =>
    (job, message) =>
      job.wait('worker-1', reason, message);
  const unknown: Hindrance = (job) => job.setPodStatus('worker-1', { phase: 'Unknown' });

  test.for([
    ['Unschedulable', '3 Insufficient nvidia.com/gpu', unscheduled('Unschedulable')],
    ['SchedulingGated', 'scheduling gate', unscheduled('SchedulingGated')],
    ['ImagePullFailed', 'Back-off pulling image "tf:typo"', waiting('ImagePullBackOff')],
    ['ContainerCannotStart', 'secret "token" not found', waiting('CreateContainerConfigError')],
    ['CrashLoopBackOff', 'back-off 40s', waiting('CrashLoopBackOff')],
    ['NodeLost', 'has stopped reporting', unknown],
  ] as const)('%s names the pod and the cause, and clears', async ([reason, words, hinder]) => {
    const job = await submit(ns(), reason.toLowerCase(), { replicas: { Worker: 2 } });
    await job.run('worker-0');
    await hinder(job, words);
    await job.waitsFor(reason, job.child('worker-1'), words);
    await job.bind('worker-1');
    await job.runAll();
    await job.hasNoReason();
  });

  test('a sidecar that outlives training is named', async () => {
    const job = await launch(ns(), 'meshed', { pod: WITH_SIDECAR });
    await job.play('worker-0', (pod, now) => exit(0)(pod, now - 58_000));
    await job.waitsFor('SidecarRunning', 'meshed-worker-0', 'mesh ');
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
    await job.hasNoReason();
  });

  test('kubectl get shows upstream’s two columns, then the reason', async () => {
    const job = await submit(ns(), 'listed');
    await job.wait('worker-0', 'ErrImagePull', 'no such image');
    await job.waitsFor('ImagePullFailed');
    const { stdout } = await ns().kubectl(['get', 'tfjobs', 'listed']);
    expect(stdout).toMatch(/^NAME +STATE +AGE +REASON\nlisted +Created +\S+ +ImagePullFailed\n$/);
    expect((await job.event('ErrImagePull')).message).toBe(
      'Error pod listed-worker-0 container tensorflow waiting message: no such image',
    );
  });
});
