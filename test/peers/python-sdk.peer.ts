import { delimiter, dirname, join } from 'node:path';
import { describe, expect, test, type TestContext } from 'vitest';
import { CLI_PATH, findTool, Job, OwnedProcess, PYTORCHJOB, run, waitFor } from '../kit/real/harness.js';
import { startOurs } from './operators.js';
import { need, peer } from './peers.js';
import { privateCluster } from './private-cluster.js';

/** Starts `tfjob-operator sandbox`, and returns the kubeconfig that it prints. */
async function startSandbox(context: TestContext, python: string): Promise<string> {
  // The SDK's pods run `python`, which the sandbox looks for on its own PATH.
  const env = { ...process.env, PATH: `${dirname(python)}${delimiter}${process.env.PATH}` };
  const sandbox = new OwnedProcess(process.execPath, [CLI_PATH, 'sandbox', '--no-example'], { env });
  context.onTestFinished(() => sandbox.stop(30_000), 60_000);
  let output = '';
  for (const stream of [sandbox.child.stdout!, sandbox.child.stderr!]) stream.on('data', (chunk) => (output += chunk));
  const kubeconfig = () => /export KUBECONFIG=(.+)\n/.exec(output)?.[1];
  await waitFor('the sandbox', () => kubeconfig() ?? !sandbox.running, { timeoutMs: 300_000 });
  if (!sandbox.running) throw new Error(`the sandbox ended:\n${output}`);
  return kubeconfig()!;
}

describe("Kubeflow's Python SDK", () => {
  test('creates, awaits, lists and deletes jobs in the sandbox, and gets their pods and logs', async (context) => {
    need(context, 'PEER_PYTHON');
    const python = peer('PEER_PYTHON');
    const kubeconfig = await startSandbox(context, python);

    // The SDK cannot list a namespace that holds a job with no runPolicy, so our CRD gives every job one.
    const container = { name: 'tensorflow', image: 'tensorflow/tensorflow', command: ['true'] };
    const bare = {
      apiVersion: 'kubeflow.org/v1',
      kind: 'TFJob',
      metadata: { name: 'bare' },
      spec: { tfReplicaSpecs: { Worker: { template: { spec: { containers: [container] } } } } },
    };
    const kubectl = async (args: string[], input?: string) =>
      (await run(await findTool('kubectl'), [`--kubeconfig=${kubeconfig}`, ...args], { input })).stdout;
    await kubectl(['create', '--filename=-'], JSON.stringify(bare));

    const { stdout } = await run(python, [join(import.meta.dirname, 'python-sdk.py'), kubeconfig]);
    const seen = JSON.parse(stdout.trimEnd().split('\n').at(-1)!);

    expect(seen).toMatchObject({
      conditions: [
        ['Created', 'True'],
        ['Running', 'False'],
        ['Succeeded', 'True'],
      ],
      is: { created: true, running: false, restarting: false, succeeded: true, failed: false },
      listed: ['bare', 'sdk'],
      pods: ['sdk-chief-0', 'sdk-worker-0', 'sdk-worker-1'],
      masterPods: ['sdk-chief-0'],
      secondWorker: ['sdk-worker-1'],
      failure: expect.stringContaining('Failed'),
      listedAfterDelete: ['bare', 'sdk-crash'],
    });
    expect(seen.logs).toEqual({ 'sdk-chief-0': 'hello from chief 0\n' });
    expect(seen.events['tfjob/sdk']).toContainEqual(expect.stringContaining('successfully completed'));
    const podsLeft = () => kubectl(['get', 'pods', '--selector=training.kubeflow.org/job-name=sdk', '--output=name']);
    await waitFor("the deleted job's pods to go", async () => (await podsLeft()) === '');
  });

  test('creates, awaits, lists and deletes a PyTorchJob', async (context) => {
    need(context, 'PEER_PYTHON');
    const cluster = await privateCluster(context, 'our');
    await startOurs(cluster);
    const namespace = (await cluster.createNamespace()).of(PYTORCHJOB);
    await namespace.createJob('bare');
    const job = new Job(namespace, 'sdk');
    const playKubelet = async () => {
      await waitFor('the SDK to create its job', job.get, { timeoutMs: 180_000 });
      await job.runAll();
      const master = await job.succeed('master-0');
      return master.spec?.containers[0]?.env;
    };

    const script = join(import.meta.dirname, 'python-sdk-pytorch.py');
    const [{ stdout }, variables] = await Promise.all([
      run(peer('PEER_PYTHON'), [script, cluster.kubeconfig, namespace.name]),
      playKubelet(),
    ]);

    expect(JSON.parse(stdout.trimEnd().split('\n').at(-1)!)).toEqual({
      conditions: [
        ['Created', 'True'],
        ['Running', 'False'],
        ['Succeeded', 'True'],
      ],
      listed: ['bare', 'sdk'],
      pods: ['sdk-master-0', 'sdk-worker-0', 'sdk-worker-1'],
      masterPods: ['sdk-master-0'],
      listedAfterDelete: ['bare'],
    });
    expect(variables).toContainEqual({ name: 'WORLD_SIZE', value: '6' });
    await namespace.waitForPods('sdk', 0);
  });
});
