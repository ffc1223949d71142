// A cluster with no TFJob CRD, then with one like upstream's: it checks types only, and prunes our status fields.
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import {
  consistently,
  eventually,
  expectQuiet,
  installCrd,
  Job,
  launch,
  type Namespace,
  type OperatorProcess,
  type PrivateCluster,
  startCluster,
  stateOf,
  submit,
  type TFJobOptions,
  uids,
} from '../kit/real/index.js';
import { FAST_RESYNC } from './settings.js';
import { ANYTHING, installLooseCrd } from './loose-crd.js';
import { malformedJob } from './malformed-job.js';

vi.setConfig({ maxConcurrency: 12 });

const TEXT = { type: 'string' };
const STATUS = {
  type: 'object',
  properties: {
    conditions: { type: 'array', items: ANYTHING },
    replicaStatuses: ANYTHING,
    startTime: TEXT,
    completionTime: TEXT,
    lastReconcileTime: TEXT,
  },
};

let cluster: PrivateCluster;
let ns: Namespace;
let operator: OperatorProcess;

beforeAll(async () => {
  cluster = await startCluster({ crd: false, controllers: false });
  ns = await cluster.createNamespace();
});
afterAll(() => cluster?.stop());

async function expectOneLine(args: string[], line: RegExp) {
  const failing = await ns.startOperator({ args, waitUntilReady: false });
  expect(await failing.exited).toBe(1);
  expect(failing.lines).toEqual([expect.stringMatching(line)]);
}

test('a missing CRD gives one line that says what to do', () =>
  expectOneLine([], /tfjobs.kubeflow.org is not installed.*kubectl apply/));

describe('under a CRD like upstream’s', () => {
  const start = async () => (operator = await ns.startOperator({ args: FAST_RESYNC }));
  beforeAll(async () => {
    await installLooseCrd(cluster.api, 'kubeflow.org/v1', 'TFJob', { spec: ANYTHING, status: STATUS }, { status: {} });
    await start();
  });

  test.concurrent('a missing PodGroup CRD gives one line too', () =>
    expectOneLine(['--gang-scheduler-name=volcano'], /PodGroup CRD.*volcano.*--gang-scheduler-name/));

  test.concurrent.for<[string, TFJobOptions, RegExp]>([
    ['clean', { runPolicy: { cleanPodPolicy: 'Runing' } }, /spec.runPolicy.cleanPodPolicy: "Runing"/],
    ['restart', { restartPolicy: 'never' }, /\[Worker\].restartPolicy: "never"/],
    ['success', { spec: { successPolicy: 'All' } }, /spec.successPolicy: "All"/],
    ['negative', { replicas: { Worker: -1 } }, /\[Worker\].replicas: .*negative/],
    ['billions', { replicas: { Worker: 2e9 } }, /\[Worker\].replicas: .*10000/],
    ['chiefs', { replicas: { Chief: 2 } }, /tfReplicaSpecs: .*more than 1 Chief/],
    ['leaderless', { replicas: { PS: 1 } }, /tfReplicaSpecs: nobody leads/],
    ['empty', { replicas: {} }, /tfReplicaSpecs: nobody leads/],
    ['type', { replicas: { Worker: 1, Wroker: 1 } }, /\[Wroker\]: unknown replica type/],
    ['container', { container: { name: 'main' } }, /containers: .*name tensorflow/],
    ['n'.repeat(55), {}, /metadata.name: too long/],
    ['n'.repeat(100), {}, /metadata.name: too long/],
    ['dotted.name', {}, /metadata.name: .*cannot name a Service/],
  ])('the invalid job %s fails, with the field and the cause in its condition', async ([name, options, cause]) => {
    const job = await submit(ns, name, options);
    expect((await job.reaches('Failed')).conditions!.at(-1)!.message).toMatch(cause);
    const children = [...(await ns.pods()), ...(await ns.services())];
    expect(children.filter(({ metadata }) => metadata!.ownerReferences![0]!.name === name)).toEqual([]);
  });

  test.concurrent('a started job is not killed for a bad edit, and a misspelt cleanPodPolicy deletes nothing', async () => {
    const job = await launch(ns, 'edited', { replicas: { Worker: 2 } });
    const pods = await job.pods();
    await job.patch({ spec: { runPolicy: { cleanPodPolicy: 'none' }, tfReplicaSpecs: { Worker: { replicas: 2e9 } } } });
    expect((await job.event('InvalidSpec')).message).toContain('replicas');
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
    await consistently(() => job.hasPods('worker-0', 'worker-1'));
    expect(uids(await job.pods())).toEqual(uids(pods));
  });

  test.concurrent('what a job waits for is told in an Event', async () => {
    const job = await submit(ns, 'waiting');
    await ns.kubelet.wait(job.child('worker-0'), 'ImagePullBackOff', 'no such image');
    expect((await job.event('ImagePullBackOff')).message).toContain('no such image');
  });

  test.concurrent('a succeeded replica is remembered while the operator lives', async () => {
    const job = await launch(ns, 'remembered', { replicas: { Worker: 2 } });
    await job.succeed('worker-1');
    await job.removePod('worker-1');
    await job.shows({ replicaStatuses: { Worker: { active: 1, succeeded: 1 } } });
    await consistently(() => job.hasPods('worker-0'));
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
  });

  test('it warns once, and does not loop on the fields that are pruned', async () => {
    await expectQuiet(operator);
    expect(operator.lines.filter((line) => line.includes('prunes our status fields'))).toHaveLength(1);
    expect(await operator.metric('tfjob_operator_status_pruned')).toBe(1);
    expect(await new Job(ns, 'waiting').events('ImagePullBackOff')).toMatchObject([{ count: 1 }]);
  });

  test('a new process rebuilds the retries from the pods', async () => {
    const job = await launch(ns, 'rebuilt', { restartPolicy: 'ExitCode', runPolicy: { backoffLimit: 1 } });
    await job.pod('worker-0', await job.fail('worker-0', 137));
    await operator.stop();
    await job.fail('worker-0', 137);
    await start();
    expect((await job.reaches('Failed')).conditions!.at(-1)!.message).toContain('backoff limit');
  });

  test('malformed jobs each get a status, crash nothing, and do not hold up a healthy one', async () => {
    const jobs = fc.sample(malformedJob, { seed: 20_180_101, numRuns: 80 });
    const submitted = Promise.all(
      jobs.map((job, index) => ns.api.create({ ...job, metadata: { namespace: ns.name, name: `odd${index}` } })),
    );
    const healthy = await launch(ns, 'healthy', { replicas: { Worker: 2 } });
    await submitted;
    await healthy.succeed('worker-0');
    await healthy.reaches('Succeeded');
    await eventually(async () => {
      const all = await ns.api.list<(typeof jobs)[number]>('tfjobs', ns.name);
      expect(all.filter((job) => !stateOf(job)).map(({ spec }) => JSON.stringify(spec))).toEqual([]);
    });
    expect(await operator.metric('tfjob_operator_pass_duration_seconds_count', { result: 'error' })).toBe(0);
    expect(operator.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('once our CRD is applied, a job that waits shows its reason', async () => {
    await installCrd(cluster.api);
    await eventually(async () => {
      await submit(ns, `probe${Date.now()}`);
      expect(await operator.metric('tfjob_operator_status_pruned')).toBe(0);
    });
    await new Job(ns, 'waiting').waitsFor('ImagePullFailed');
  });
});
