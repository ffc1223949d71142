// What the cluster does to a job costs it nothing, and is on record.
import { describe, expect, test, vi } from 'vitest';
import { exit, fallSilent, finish, reboot, restart } from '../kit/pod-steps.js';
import { cli, consistently, type Job, launch, submit, suiteNamespace, uids } from '../kit/real/index.js';
import { patchNewPods } from '../kit/real/pod-webhook.js';
import { NO_RESYNC } from './settings.js';

vi.setConfig({ maxConcurrency: 12 });

const ns = suiteNamespace((namespace) => namespace.startOperator({ args: NO_RESYNC }));
const FRAGILE = { runPolicy: { backoffLimit: 0 } };

async function explain({ name }: Job, ...args: string[]) {
  const where = ['-n', ns().name, '--kubeconfig', ns().cluster.kubeconfig];
  return (await cli(['explain', name, ...args, ...where], { allowFailure: false })).stdout;
}

async function expectRebootOnRecord(job: Job) {
  const [pod, message] = [job.child('worker-0'), 'container tensorflow was found dead, with code 255 (Unknown)'];
  await job.shows({
    ledger: { retries: undefined, disruptions: [{ pod, node: 'test-node', reason: 'NodeRestarted', message }] },
  });
  expect(await job.event('PodDisrupted')).toMatchObject({
    type: 'Warning',
    message: `Pod ${pod} was disrupted on node test-node (NodeRestarted: ${message})`,
  });
}

describe.concurrent('a reboot', () => {
  test.for(['Never', 'ExitCode'])('under %s costs nothing, and its cause outlives the pod', async (restartPolicy) => {
    const job = await launch(ns(), restartPolicy.toLowerCase(), { ...FRAGILE, restartPolicy });
    await job.pod('worker-0', await job.play('worker-0', reboot(), finish()));
    await job.runAll();
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
    await expectRebootOnRecord(job);
  });

  test('under OnFailure keeps the pod, and only the program’s own restart counts', async () => {
    const job = await launch(ns(), 'onfailure', { restartPolicy: 'OnFailure', runPolicy: { backoffLimit: 1 } });
    const pod = await job.play('worker-0', reboot(), restart());
    await expectRebootOnRecord(job);
    expect(await job.conditions()).toEqual(['Created=True', 'Running=True']);
    expect(uids(await job.pods())).toEqual(uids([pod]));
    await job.play('worker-0', exit(1), restart());
    await job.failsOf('BackoffLimitExceeded');
  });
});

test.concurrent('`explain` says NodeLost of a dead node, and lists the disruptions', async () => {
  const job = await launch(ns(), 'explained', FRAGILE);
  await job.pod('worker-0', await job.play('worker-0', reboot(), finish()));
  await job.runAll();
  await job.play('worker-0', fallSilent());
  await job.waitsFor('NodeLost', 'explained-worker-0', 'test-node');
  const [text, json] = await Promise.all([explain(job), explain(job, '-o', 'json')]);
  expect(text).toContain('its node test-node has stopped reporting');
  expect(text).toMatch(
    /^DISRUPTED +POD +NODE +EXIT +REASON +MESSAGE\n\S+ +explained-worker-0 +test-node +255 +NodeRestarted /m,
  );
  expect(text).toMatch(/^\S+ +explained-worker-0 +test-node +- +NodeLost /m);
  expect(JSON.parse(json)).toMatchObject({
    reason: 'NodeLost',
    disruptions: [{ reason: 'NodeRestarted' }, { reason: 'NodeLost' }],
  });
});

test.concurrent('a survivor that dies of its peer’s loss starts again for free, but only once', async () => {
  const job = await submit(ns(), 'survivor', { ...FRAGILE, replicas: { Worker: 2 } });
  await job.runAll();
  const lost = await job.pod('worker-1');
  await job.deletePod('worker-1');
  const replacement = await job.pod('worker-1', lost);
  await job.pod('worker-0', await job.fail('worker-0'));
  await job.pod('worker-1', replacement);
  await job.runAll();
  expect((await job.status()).ledger?.retries).toBeUndefined();
  await job.fail('worker-0');
  await job.failsOf('ReplicaFailed', 'survivor-worker-0');
});

test.concurrent('one retry gives one pod, although a webhook replaces its annotations', async ({ onTestFinished }) => {
  const annotations = { 'example.com/injected': 'true' };
  onTestFinished(
    await patchNewPods(ns(), 'hooked', [{ op: 'add', path: '/metadata/annotations', value: annotations }]),
  );
  const job = await launch(ns(), 'hooked', { restartPolicy: 'ExitCode' });
  const replacement = await job.pod('worker-0', await job.fail('worker-0', 137));
  expect(replacement.metadata!.annotations).toEqual(annotations);
  await job.runAll();
  await consistently(async () => {
    await job.hasPods('worker-0');
    expect(uids(await job.pods())).toEqual(uids([replacement]));
  }, 3000);
  await job.shows({ ledger: { retries: 1 } });
});
