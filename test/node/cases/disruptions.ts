// A healthy node ends or refuses a pod, through no fault of the job's. Each test needs the whole node.
import { expect, test } from 'vitest';
import { pathOf, waitFor } from '../../kit/real/harness.js';
import { call, listen, workerAddresses } from '../support/networking.js';
import type { NodeCluster } from '../support/node-cluster.js';
import { MOST_OF_THE_NODE, occupyNode } from '../support/occupant.js';
import { EVICTION_THRESHOLD_MIB, NODE_NAME } from '../support/real-node.js';
import { Trial } from '../support/trial.js';
import { MEMORY_MIB } from '../support/virtual-machine.js';

/** Lets the program in the second pod succeed, and checks that the first cost nothing and left its cause. */
async function expectFreeReplacement(trial: Trial, cause: object, { start = 2 } = {}): Promise<void> {
  (await trial.program({ start })).exit(0);
  expect(await trial.verdict()).toMatchObject({
    state: 'Succeeded',
    retries: 0,
    podsMade: 2,
    disruptions: [{ pod: trial.podName(), node: NODE_NAME, ...cause }],
  });
  expect(await trial.warning('PodDisrupted')).toContain(trial.podName());
}

export function disruptionCases(cluster: () => NodeCluster): void {
  test.for([
    { name: 'drain', clockOffsetSeconds: 0 },
    { name: 'drain-clock-behind', clockOffsetSeconds: -8 },
  ])('replaces a drained pod, though it exits with 0: $name', async ({ name, clockOffsetSeconds }, context) => {
    const { ns, node } = cluster();
    await node.setClock(clockOffsetSeconds);
    context.onTestFinished(() => node.setClock(0));
    const trial = (await Trial.start(cluster(), name)).endWith(context);
    await trial.program();
    await ns.kubectl(['drain', NODE_NAME, '--timeout=3m']).finally(() => ns.kubectl(['uncordon', NODE_NAME]));
    expect(await trial.firstExit()).toMatchObject({ exitCode: 0 });
    await expectFreeReplacement(trial, { reason: 'EvictionByEvictionAPI' });
  });

  test('replaces a pod that the scheduler preempts', async (context) => {
    const { ns } = cluster();
    const urgent = {
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'urgent' },
      value: 1,
    };
    await ns.api.create(urgent);
    const trial = (await Trial.start(cluster(), 'preemption', { container: { resources: MOST_OF_THE_NODE } })).endWith(
      context,
    );
    await trial.program();
    const leave = await occupyNode(ns, context, { priorityClassName: 'urgent' });
    await leave();
    await expectFreeReplacement(trial, { reason: 'PreemptionByScheduler' });
  });

  test('replaces a pod that the kubelet refuses', async (context) => {
    const { ns } = cluster();
    const leave = await occupyNode(ns, context);
    // The test is the scheduler, and one that overlooks the occupant.
    const options = { pod: { schedulerName: 'the-test' }, container: { resources: MOST_OF_THE_NODE } };
    const trial = (await Trial.start(cluster(), 'refusal', options)).endWith(context);
    const binding = { metadata: { name: trial.podName() }, target: { name: NODE_NAME } };
    const bind = () => ns.api.request('POST', pathOf('pods', ns.name, `${trial.podName()}/binding`), binding);
    await trial.pod(1);
    await bind();
    await trial.pod(2);
    await leave();
    await bind();
    await expectFreeReplacement(trial, { reason: 'OutOfcpu', message: expect.stringContaining('cpu') }, { start: 1 });
  });

  test('starts the unfinished replicas again when one exits with 1 because its peer was evicted', async (context) => {
    const { ns } = cluster();
    const trial = (await Trial.start(cluster(), 'peer-evicted', { replicas: { Worker: 3 } })).endWith(context);
    const [survivor, evicted] = await Promise.all([
      trial.program({ worker: 0 }),
      trial.program({ worker: 1 }),
      trial.program({ worker: 2 }),
    ]);
    const [, address = ''] = await workerAddresses(survivor);
    await listen(evicted, `sh -c 'hostname; exec cat'`);
    await call(survivor, address);
    survivor.begin(`nc ${address} -e sh -c 'cat >/dev/null' & wait $!; exit 1`);
    await waitFor('the workers to be connected', async () =>
      /:2222 .* ESTABLISHED/.test(await evicted.run('netstat -tn')),
    );

    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: evicted.pod } };
    await ns.api.request('POST', pathOf('pods', ns.name, `${evicted.pod}/eviction`), eviction);
    expect(await trial.firstExit(0)).toMatchObject({ exitCode: 1 });

    await trial.program({ worker: 0, start: 2 });
    await trial.program({ worker: 2, start: 2 });
    await waitFor(
      'all three to run again',
      async () => (await trial.job()).status?.replicaStatuses?.Worker?.active === 3,
    );
    (await trial.program({ worker: 0, start: 2 })).exit(0);
    const outcome = await trial.verdict();
    expect(outcome).toMatchObject({ state: 'Succeeded', retries: 0 });
    // The evicted pod may have been replaced already when the kubelet reports the survivor's exit.
    expect(outcome.podsMade).toBeOneOf([6, 7]);
    expect(outcome.disruptions).toContainEqual(
      expect.objectContaining({ pod: evicted.pod, reason: 'EvictionByEvictionAPI' }),
    );
  });

  test('replaces a pod that is evicted when the node runs short of memory', async (context) => {
    // A node under pressure would refuse a replacement that requests nothing.
    const container = { resources: { requests: { memory: '16Mi' } } };
    const trial = (await Trial.start(cluster(), 'memory-pressure', { container })).endWith(context);
    // dd holds its buffer for as long as nobody reads the pipe.
    await (
      await trial.program()
    ).run(`dd if=/dev/zero bs=${MEMORY_MIB - EVICTION_THRESHOLD_MIB}M count=1 | sleep 3600 &`);
    await expectFreeReplacement(trial, { reason: 'TerminationByKubelet', message: expect.stringContaining('memory') });
  });
}
