// A cluster with no TFJob CRD, then with one like upstream's, which prunes our status fields, and then with one that
// keeps them but checks no spec, as ours does not check the jobs that were stored before it.
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { CRD_RECHECK_MS } from '../../src/controller/crd-check.js';
import {
  consistently,
  eventually,
  expectQuiet,
  installCrd,
  type Job,
  launch,
  type Namespace,
  type OperatorProcess,
  pathOf,
  type PrivateCluster,
  startCluster,
  stateOf,
  submit,
  type TFJobObject,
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
  expectOneLine([], /tfjobs.kubeflow.org is not installed.*install-crds --kinds tfjob/));

const installWith = (status: object) =>
  installLooseCrd(cluster.api, 'kubeflow.org/v1', 'TFJob', { spec: ANYTHING, status }, { status: {} });
const complaints = () => operator.logs.filter(({ level }) => level === 'error').map(({ msg }) => msg);
const MEND = 'tfjob-operator install-crds --kinds tfjob';

async function expectTold(job: Job) {
  expect(await job.event('CRDOutdated')).toMatchObject({ type: 'Warning', message: expect.stringContaining(MEND) });
  expect(await operator.metric('tfjob_operator_status_pruned')).toBe(1);
}

test('under a CRD like upstream’s a job gets nothing but the command that mends it, and then goes on', async () => {
  await installWith(STATUS);
  operator = await ns.startOperator({ args: FAST_RESYNC });
  const job = await submit(ns, 'held');
  await expectTold(job);
  const untouched = async () => [await job.pods(), await job.services(), await job.status()];
  await consistently(async () => expect(await untouched()).toEqual([[], [], {}]), CRD_RECHECK_MS + 1000);
  expect(await job.events('CRDOutdated')).toMatchObject([{ count: 1 }]);
  expect(complaints()).toEqual([expect.stringContaining(MEND)]);

  await installWith(ANYTHING);
  await job.runAll();
  expect(await operator.metric('tfjob_operator_status_pruned')).toBe(0);
});

describe('under a CRD that checks no spec', () => {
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

  test('it does not loop on them', () => expectQuiet(operator));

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
    expect(complaints()).toEqual([expect.stringContaining(MEND)]);
  });
});

test('a CRD that is swapped under the operator stops it at its next write, and ours lets every job go on', async () => {
  const running = await launch(ns, 'swapped', { restartPolicy: 'ExitCode' });
  await installWith(STATUS);
  await eventually(async () => {
    const path = `${pathOf('tfjobs', ns.name, 'swapped/status')}?dryRun=All`;
    const patch = { status: { ledger: { run: 1 } } };
    const stored = await ns.api.request<TFJobObject>('PATCH', path, patch, 'application/merge-patch+json');
    expect(stored.status!.ledger).toBeUndefined();
  });
  const failed = await running.fail('worker-0', 137);
  await expectTold(running);
  const late = await submit(ns, 'late');
  await expectTold(late);
  await consistently(async () => expect([await running.pod('worker-0'), await late.pods()]).toEqual([failed, []]));

  await installCrd(cluster.api);
  await running.pod('worker-0', failed);
  await Promise.all([running.runAll(), late.runAll()]);
  await running.shows({ ledger: { retries: 1 } });
});

test('an instance that has listed a ledger starts a new job with no dry run of its status', async () => {
  await operator.stop();
  const dryRuns = async () => {
    const lines = (await cluster.api.request<string>('GET', '/metrics')).split('\n');
    return lines.filter((line) => /^apiserver_request_total.*dry_run="All".*resource="tfjobs"/.test(line));
  };
  const before = await dryRuns();
  expect(before).not.toEqual([]);
  await ns.startOperator();
  await launch(ns, 'unprobed');
  expect(await dryRuns()).toEqual(before);
});
