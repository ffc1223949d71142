// One operator is stopped and the other started, there and back, over jobs in every state.
import { describe, expect, onTestFinished, test } from 'vitest';
import { installCrd, type Namespace, stateOf, type TFJobObject, waitFor } from '../kit/real/harness.js';
import { type RunningOperator, settle, startOurs, startTheirs } from './operators.js';
import { need, peer } from './peers.js';
import { privateCluster } from './private-cluster.js';

const ALL_WORKERS = { successPolicy: 'AllWorkers' };

async function runAll(namespace: Namespace, job: string, count: number) {
  const pods = await namespace.waitForPods(job, count);
  await Promise.all(pods.map((pod) => namespace.kubelet.run(pod.metadata!.name!)));
  await namespace.waitForState(job, 'Running');
}

async function killAndRunAgain(namespace: Namespace, job: string, replica: string) {
  const name = `${job}-${replica}`;
  const killed = await namespace.kubelet.fail(name, 137);
  await namespace.waitForPod(name, { replacing: killed });
  await namespace.kubelet.run(name);
  await namespace.waitForState(job, 'Running');
}

async function suspendAndResume(namespace: Namespace, job: string) {
  await namespace.patchJob(job, { spec: { runPolicy: { suspend: true } } });
  await namespace.waitForPods(job, 0);
  await namespace.waitForState(job, 'Suspended');
  await namespace.patchJob(job, { spec: { runPolicy: { suspend: false } } });
  await runAll(namespace, job, 2);
}

/** Each makes a job of that name and brings it to that state. */
const STATES: Record<string, (namespace: Namespace, job: string) => Promise<unknown>> = {
  async pending(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 } });
  },
  async running(namespace, job) {
    await namespace.createJob(job, { replicas: { Chief: 1, Worker: 3, PS: 2, Evaluator: 1 } });
    await runAll(namespace, job, 7);
  },
  async 'half-done'(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 }, spec: ALL_WORKERS });
    await runAll(namespace, job, 2);
    await namespace.kubelet.succeed(`${job}-worker-1`);
  },
  async retried(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 }, restartPolicy: 'ExitCode' });
    await runAll(namespace, job, 2);
    await killAndRunAgain(namespace, job, 'worker-1');
  },
  async resumed(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 } });
    await runAll(namespace, job, 2);
    await suspendAndResume(namespace, job);
  },
  async suspended(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 }, runPolicy: { suspend: true } });
  },
  async succeeded(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 1, PS: 1 } });
    await runAll(namespace, job, 2);
    await namespace.kubelet.succeed(`${job}-worker-0`);
  },
  async failed(namespace, job) {
    await namespace.createJob(job, { replicas: { Worker: 2 } });
    await runAll(namespace, job, 2);
    await namespace.kubelet.fail(`${job}-worker-0`);
  },
};

/** What a swap must leave as it is. */
async function identities(namespace: Namespace) {
  const jobs = await namespace.api.list<TFJobObject>('tfjobs', namespace.name);
  const children = [...(await namespace.pods()), ...(await namespace.services())];
  return {
    children: children.map(({ metadata }) => [metadata!.name, metadata!.uid, metadata!.deletionTimestamp]),
    jobs: jobs.map((job) => {
      const { startTime, completionTime } = job.status!;
      return [job.metadata.name, job.metadata.generation, stateOf(job), startTime, completionTime];
    }),
  };
}

const OPERATORS = { ours: startOurs, theirs: startTheirs };

describe('a swap restarts no pod, and the jobs go on to finish', () => {
  test.for([
    { first: 'theirs', second: 'ours', crds: ['their', 'their', 'their'] },
    { first: 'ours', second: 'theirs', crds: ['their', 'their', 'their'] },
    { first: 'theirs', second: 'ours', crds: ['our', 'our', 'our'] },
    { first: 'ours', second: 'theirs', crds: ['our', 'our', 'our'] },
    { first: 'theirs', second: 'ours', crds: ['their', 'our', 'their'] },
  ] as const)('$first, $second and back, under the CRDs $crds', async ({ first, second, crds }, context) => {
    need(context, 'PEER_OPERATOR_COMMAND', 'PEER_OPERATOR_CRD');
    const crdFile = (whose: string) => (whose === 'their' ? peer('PEER_OPERATOR_CRD') : undefined);
    const cluster = await privateCluster({ crd: crdFile(crds[0]) });
    const namespace = await cluster.createNamespace();
    let operator: RunningOperator = await OPERATORS[first](cluster);
    onTestFinished(async () => {
      await operator.stop();
    }, 60_000);

    const makeJobs = (suffix: string) =>
      Promise.all(Object.entries(STATES).map(([state, make]) => make(namespace, `${state}-${suffix}`)));
    const swapTo = async (next: keyof typeof OPERATORS, crd: string) => {
      await settle(cluster, namespace.name);
      const before = await identities(namespace);
      await operator.stop();
      await installCrd(cluster.api, crdFile(crd));
      operator = await OPERATORS[next](cluster);
      await settle(cluster, namespace.name);
      expect(await identities(namespace)).toEqual(before);
    };

    await makeJobs('a');
    await swapTo(second, crds[1]);
    // The first operator gets back its own jobs with pods that it did not make, and jobs that it has never seen.
    await Promise.all([
      makeJobs('b'),
      killAndRunAgain(namespace, 'retried-a', 'worker-1'),
      suspendAndResume(namespace, 'resumed-a'),
    ]);
    await swapTo(first, crds[2]);

    for (const suffix of ['a', 'b']) {
      await namespace.patchJob(`suspended-${suffix}`, { spec: { runPolicy: { suspend: false } } });
      await namespace.kubelet.succeed(`running-${suffix}-chief-0`);
      for (const state of ['pending', 'half-done', 'retried', 'resumed', 'suspended']) {
        await namespace.kubelet.succeed(`${state}-${suffix}-worker-0`);
      }
      for (const state of Object.keys(STATES)) {
        await namespace.waitForState(`${state}-${suffix}`, state === 'failed' ? 'Failed' : 'Succeeded');
      }
    }
    expect((await namespace.events()).filter(({ reason }) => reason === 'SecondOperator')).toEqual([]);
  });

  test('what happens while neither runs is found afterwards', async (context) => {
    need(context, 'PEER_OPERATOR_COMMAND', 'PEER_OPERATOR_CRD');
    const cluster = await privateCluster({ crd: peer('PEER_OPERATOR_CRD') });
    const namespace = await cluster.createNamespace();
    const theirs = await startTheirs(cluster);
    onTestFinished(async () => {
      await theirs.stop();
    }, 60_000);
    for (const job of ['succeeds', 'fails', 'killed']) {
      await namespace.createJob(job, { replicas: { Worker: 2 }, restartPolicy: 'ExitCode' });
      await runAll(namespace, job, 2);
    }
    await theirs.stop();

    await namespace.kubelet.succeed('succeeds-worker-0');
    await namespace.kubelet.fail('fails-worker-0', 1);
    const killed = await namespace.kubelet.fail('killed-worker-0', 137);
    const bystander = await namespace.pod('killed-worker-1');
    await namespace.createJob('new');
    await installCrd(cluster.api);
    await startOurs(cluster);

    await namespace.waitForState('succeeds', 'Succeeded');
    await namespace.waitForState('fails', 'Failed');
    await namespace.waitForPods('new', 1);
    await namespace.waitForPod('killed-worker-0', { replacing: killed });
    await waitFor('the retry to be stored', async () => (await namespace.job('killed')).status?.ledger?.retries === 1);
    expect((await namespace.pod('killed-worker-1'))?.metadata?.uid).toBe(bystander?.metadata?.uid);
  });
});
