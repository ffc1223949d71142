import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { KINDS } from '../../machines/kinds/kinds.js';
import { readOpenApi } from '../../scripts/crd/core-schemas.js';
import { renderCrd } from '../../scripts/crd/definition.js';
import { crdFile } from '../../src/controller/paths.js';
import { pathOf, suiteNamespace, tfjob, type TFJobOptions, uniqueName, waitFor } from '../kit/real/index.js';
import { readText, readYaml, schemaOf } from './files.js';

const namespace = suiteNamespace();
const job = (options?: TFJobOptions, name = 'job') => tfjob(namespace().name, name, options);
const tryCreate = (object: object, resource = 'tfjobs') =>
  namespace().api.request('POST', `${pathOf(resource, namespace().name)}?dryRun=All&fieldValidation=Strict`, object);

const REFUSED: [string, TFJobOptions, RegExp][] = [
  ['a misspelt restartPolicy', { restartPolicy: 'never' }, /\[Worker\]\.restartPolicy.*Never.*got "never"/],
  ['a policy with a line break', { restartPolicy: 'Never\n' }, /\[Worker\]\.restartPolicy.*must be one of/],
  ['a misspelt cleanPodPolicy', { runPolicy: { cleanPodPolicy: 'none' } }, /runPolicy\.cleanPodPolicy.*got "none"/],
  ['an empty cleanPodPolicy', { runPolicy: { cleanPodPolicy: '' } }, /runPolicy\.cleanPodPolicy.*got ""/],
  ['a misspelt cleanPodPolicy under spec', { spec: { cleanPodPolicy: 'al' } }, /spec\.cleanPodPolicy.*got "al"/],
  ['a misspelt successPolicy', { spec: { successPolicy: 'All' } }, /spec\.successPolicy.*AllWorkers.*got "All"/],
  ['negative replicas', { replicas: { Worker: 1, PS: -1 } }, /\[PS\]\.replicas.*between 0 and 10000/],
  ['two billion replicas', { replicas: { Worker: 2e9, PS: 2e9 } }, /\[Worker\]\.replicas.*between 0 and 10000/],
  ['10,001 replicas in sum', { replicas: { Worker: 10_000, PS: {} } }, /tfReplicaSpecs.*at most 10000 replicas/],
  ...['backoffLimit', 'activeDeadlineSeconds', 'ttlSecondsAfterFinished'].flatMap(
    (field): [string, TFJobOptions, RegExp][] => [
      [`a negative ${field}`, { runPolicy: { [field]: -1 } }, new RegExp(`spec.runPolicy.${field}.*negative`)],
      [`a negative ${field} under spec`, { spec: { [field]: -1 } }, new RegExp(`spec.${field}.*negative`)],
    ],
  ),
  ['an unknown type', { replicas: { Chief: 1, Workers: 1 } }, /tfReplicaSpecs.*unknown replica type "Workers"/],
  ['one type in two spellings', { replicas: { Worker: 1, worker: 1 } }, /two spellings.*"worker"/],
  ['two chiefs', { replicas: { Chief: 2 } }, /tfReplicaSpecs.*more than 1 Chief or Master/],
  ['a chief and a master', { replicas: { chief: {}, MASTER: {} } }, /tfReplicaSpecs.*more than 1 Chief or Master/],
  ['no replica types', { replicas: {} }, /tfReplicaSpecs.*nobody leads/],
  ['only parameter servers', { replicas: { PS: 2, Chief: 0, Worker: 0 } }, /tfReplicaSpecs.*nobody leads/],
  ['no tensorflow container', { container: { name: 'main' } }, /\[Worker\].*containers.*name tensorflow/],
  ['no template', { replicas: { Worker: { template: undefined } } }, /\[Worker\].*containers.*name tensorflow/],
  ['no image', { container: { image: undefined } }, /\[Worker\].*container "tensorflow" needs an image/],
  ['an empty image', { container: { image: '' } }, /\[Worker\].*container "tensorflow" needs an image/],
  ['an unknown manager', { runPolicy: { managedBy: 'me' } }, /runPolicy\.managedBy.*multikueue.*got "me"/],
  ['an empty manager', { runPolicy: { managedBy: '' } }, /runPolicy\.managedBy.*got ""/],
];

describe('a new job', () => {
  test.each(REFUSED)('is refused for %s', async (_, options, message) => {
    await expect(tryCreate(job(options))).rejects.toThrow(message);
  });

  test('is refused without a spec', async () => {
    await expect(tryCreate({ ...job(), spec: undefined })).rejects.toThrow(/spec: Required.*tfReplicaSpecs/);
  });

  test.each(['1st', 'mnist.v2'])('is refused for the name %s, which no Service may have', async (name) => {
    await expect(tryCreate(job({}, name))).rejects.toThrow(/metadata\.name must be a DNS-1035 label/);
  });

  test.each([
    [{ Worker: 10 }, '-worker-9'],
    [{ Worker: 11 }, '-worker-10'],
    [{ Worker: 1, Evaluator: {} }, '-evaluator-0'],
    [{ Worker: 1, Evaluator: 0 }, '-worker-0'],
  ])('with replicas %j may have a name that just leaves room for %s', async (replicas, suffix) => {
    const name = 'a'.repeat(63 - suffix.length);
    await tryCreate(job({ replicas }, name));
    await expect(tryCreate(job({ replicas }, `${name}a`))).rejects.toThrow(/metadata\.name is too long.*63/);
  });

  test('with a generated name is judged by the name that it gets', async () => {
    const generated = (generateName: string) => tryCreate({ ...job(), metadata: { generateName } });
    await expect(generated('mnist-')).resolves.toHaveProperty('metadata.name', expect.stringMatching(/^mnist-\w{5}$/));
    await expect(generated('a'.repeat(50))).rejects.toThrow(/metadata\.name is too long/);
  });

  test.each<[string, TFJobOptions]>([
    ['10,000 replicas', { replicas: { Worker: 9999, Chief: 1 } }],
    ['every type, in any case', { replicas: { MASTER: 1, Ps: 2, worker: 2, eVALUATOR: 1, Chief: 0 } }],
    ['limits of zero', { runPolicy: { backoffLimit: 0, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 0 } }],
    ['empty policies that mean the default', { restartPolicy: '', spec: { successPolicy: '' } }],
    ['AllWorkers and ExitCode', { restartPolicy: 'ExitCode', spec: { successPolicy: 'AllWorkers' } }],
    ['MultiKueue as its manager', { runPolicy: { managedBy: 'kueue.x-k8s.io/multikueue' } }],
  ])('may have %s', async (_, options) => {
    const { spec } = job(options);
    await expect(tryCreate(job(options))).resolves.toMatchObject({ spec: JSON.parse(JSON.stringify(spec)) });
  });
});

describe('a manifest as people write it', () => {
  const policies = {
    cleanPodPolicy: 'All',
    backoffLimit: 3,
    activeDeadlineSeconds: 60,
    ttlSecondsAfterFinished: 5,
    schedulingPolicy: { queue: 'research' },
  };
  const template = {
    metadata: { name: 'fixed', creationTimestamp: null, labels: { team: 'a' }, annotations: null },
    spec: {
      fieldOfANewerKubernetes: { on: true },
      schedulerName: 'other',
      volumes: null,
      initContainers: [{ name: 'proxy', image: 'proxy', restartPolicy: 'Always' }],
      containers: [
        {
          name: 'tensorflow',
          image: 'tensorflow/tensorflow',
          args: null,
          resources: null,
          env: [{ name: 'TF_CONFIG', value: '{}' }],
          ports: [{ containerPort: 5005, protocol: 'TCP' }],
          securityContext: { newerField: 1, procMount: 'NewerValue' },
        },
      ],
    },
  };
  const withoutNulls = (value) => JSON.parse(JSON.stringify(value, (_, field) => field ?? undefined));

  test.each(['create', 'apply', 'apply --server-side'])('is stored whole by kubectl %s', async (command) => {
    const name = uniqueName('job');
    const manifest = job({ spec: { ...policies, tfReplicaSpecs: { MASTER: { template } } } }, name);
    const args = [...command.split(' '), '--validate=strict', '-f', '-'];
    const { stderr } = await namespace().kubectl(args, { input: JSON.stringify(manifest) });

    expect(stderr).toBe('');
    expect(withoutNulls((await namespace().job(name)).spec)).toEqual({
      ...withoutNulls(manifest.spec),
      runPolicy: { suspend: false },
    });
  });
});

describe('a stored job', () => {
  const multikueue = 'kueue.x-k8s.io/multikueue';

  test.each([
    ['changed', multikueue, 'kubeflow.org/training-operator'],
    ['added', undefined, multikueue],
    ['removed', multikueue, null],
  ])('cannot have managedBy %s', async (name, before, after) => {
    await namespace().createJob(name, { runPolicy: { managedBy: before } });
    const refusal = /runPolicy\.managedBy.*field is immutable/;
    await expect(namespace().patchJob(name, { spec: { runPolicy: { managedBy: after } } })).rejects.toThrow(refusal);
  });

  test('cannot lose managedBy along with runPolicy', async () => {
    await namespace().createJob('managed', { runPolicy: { managedBy: multikueue } });
    await expect(namespace().patchJob('managed', { spec: { runPolicy: null } })).rejects.toThrow(/immutable/);
  });

  test('may gain or lose its queue, but not change it', async () => {
    const setQueue = (queue) =>
      namespace().patchJob('queued', { spec: { runPolicy: { schedulingPolicy: { queue } } } });
    await namespace().createJob('queued');
    await setQueue('a');
    await expect(setQueue('b')).rejects.toThrow('spec.runPolicy.schedulingPolicy.queue is immutable');
    await setQueue(null);
  });

  test('keeps our status fields, and shows the reason in a column', async () => {
    const status = {
      conditions: [{ type: 'Created', status: 'True' }],
      observedGeneration: 1,
      reason: 'QuotaExceeded',
      message: 'no-room',
      ledger: { retries: 2, anything: { else: [1] } },
    };
    await namespace().createJob('shown');
    expect((await namespace().patchJob('shown/status', { status })).status).toEqual(status);

    const table = async (...args: string[]) => (await namespace().kubectl(['get', 'tfjob', 'shown', ...args])).stdout;
    expect(await table()).toMatch(/^NAME +STATE +AGE +REASON\nshown +Created +\w+ +QuotaExceeded\n$/);
    expect(await table('-o', 'wide')).toMatch(/MESSAGE\n.*QuotaExceeded +no-room\n$/);
  });

  test('stays writable, status included, whatever an earlier CRD let in', async ({ onTestFinished }) => {
    // The same schema under a kind of its own, so that other tests keep their CRD.
    const { api, name: ns } = namespace();
    const crd = readYaml('deploy/crd.yaml');
    crd.metadata.name = 'oldjobs.example.com';
    Object.assign(crd.spec, { group: 'example.com', names: { kind: 'OldJob', plural: 'oldjobs' } });
    const resource = 'example.com/v1/oldjobs';
    const old = (object: object) => ({ ...object, apiVersion: 'example.com/v1', kind: 'OldJob' });
    const lax = structuredClone(crd);
    lax.spec.versions[0].schema.openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

    await api.apply(lax);
    onTestFinished(() => api.delete('customresourcedefinitions', undefined, crd.metadata.name));
    await waitFor('the kind to be served', () => tryCreate(old(job()), resource));
    const jobs = [...REFUSED.map(([, options], index) => job(options, `job-${index}`)), job({}, '1.a'.repeat(30))];
    for (const object of jobs) await api.create(old(object));
    await api.apply(crd);
    await waitFor('the rules to apply', () =>
      tryCreate(old(job({ replicas: {} })), resource).then(
        () => false,
        (error) => /nobody leads/.test(error.message),
      ),
    );

    for (const { metadata } of jobs) {
      await api.patch(resource, ns, metadata.name, { spec: { runPolicy: { suspend: true } } });
      await expect(
        api.patch(resource, ns, `${metadata.name}/status`, { status: { reason: 'Seen' } }),
      ).resolves.toMatchObject({
        spec: { runPolicy: { suspend: true } },
        status: { reason: 'Seen' },
      });
    }
  });
});

test.each(KINDS)("$name's CRD is what `npm run generate` writes", async (kind) => {
  const { api } = namespace();
  const { gitVersion } = await api.request<{ gitVersion: string }>('GET', '/version');
  const [fresh, shipped] = [renderCrd(kind, await readOpenApi(api), gitVersion), readText(crdFile(kind))];

  // The first line names the Kubernetes release. Another one has other pod and metric schemas; the rest must still agree.
  const isSameRelease = fresh.split('\n', 1)[0] === shipped.split('\n', 1)[0];
  const comparable = (text: string) => {
    if (isSameRelease) return text;
    const crd = parse(text);
    const fields = schemaOf(crd).properties.spec.properties;
    delete fields[kind.replicaSpecsField].additionalProperties.properties.template.properties.spec;
    delete fields.elasticPolicy?.properties.metrics.items;
    return crd;
  };
  expect(comparable(shipped)).toEqual(comparable(fresh));
});
