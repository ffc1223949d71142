// Each way in which a pod's finalizer is known to have wedged a deletion, in the Job controller or in Kueue.
import { describe, expect, test } from 'vitest';
import { TRACKING_FINALIZER } from '../../machines/job/model/names.js';
import { finish, stop } from '../kit/pod-steps.js';
import {
  consistently,
  eventually,
  freshNamespace,
  type Job,
  launch,
  pathOf,
  submit,
  suiteNamespace,
  type TFJobOptions,
  type Namespace,
  waitFor,
} from '../kit/real/index.js';
import { refuseUpdates } from './refuse-updates.js';

/** So that only the event itself can have woken the operator. */
const args = ['--resync-period=1h'];
const LEAD = 'worker-0';

const finalizersOf = async (job: Job) => (await job.pod(LEAD)).metadata!.finalizers ?? [];
const isReleased = (job: Job) => eventually(async () => expect(await finalizersOf(job)).toEqual([]));
const isTerminating = (job: Job) =>
  waitFor('the deletion', async () => (await job.pod(LEAD)).metadata!.deletionTimestamp);

async function launchHeld(ns: Namespace, name: string, options?: TFJobOptions) {
  const job = await launch(ns, name, options);
  expect(await finalizersOf(job)).toEqual([TRACKING_FINALIZER]);
  return job;
}

/** The kubelet's part in a deletion. */
async function stopLead(job: Job) {
  await isTerminating(job);
  await job.play(LEAD, stop(143), finish());
  await job.removePod(LEAD);
}

describe('while the operator runs', () => {
  const ns = suiteNamespace((namespace) => namespace.startOperator({ args }));

  test('only the lead is held, and only until the verdict', async () => {
    const job = await launchHeld(ns(), 'lead', { replicas: { Worker: 2, PS: 1 } });
    for (const other of ['worker-1', 'ps-0']) expect((await job.pod(other)).metadata!.finalizers).toBeUndefined();
    await job.fail('worker-1');
    await job.reaches('Failed');
    await isReleased(job);
  });

  test('a job that is deleted while its lead is terminating lets it go', async () => {
    const job = await launchHeld(ns(), 'terminating');
    await job.deletePod(LEAD);
    await job.delete();
    await stopLead(job);
    await ns().waitForPods(job.name, 0);
  });

  test('an orphaning deletion leaves the pod running, and free to be deleted', async () => {
    const job = await launchHeld(ns(), 'orphaning');
    await job.delete({ propagationPolicy: 'Orphan' });
    await job.isDeleted();
    await isReleased(job);
    expect((await job.pod(LEAD)).metadata!.deletionTimestamp).toBeUndefined();
  });

  test('a foreground deletion, in which the job waits for its pods, ends', async () => {
    const job = await launchHeld(ns(), 'foreground');
    await job.delete({ propagationPolicy: 'Foreground' });
    await stopLead(job);
    await job.isDeleted();
  });

  test("a job that another's finalizer keeps from going does not hold its lead", async () => {
    const job = await launchHeld(ns(), 'lingering');
    await job.patch({ metadata: { finalizers: ['example.com/other'] } });
    await job.delete();
    await isReleased(job);
  });

  test('a force-deleted lead goes, and is replaced at no cost', async () => {
    const job = await launchHeld(ns(), 'forced');
    const first = await job.pod(LEAD);
    await job.removePod(LEAD);
    expect((await job.pod(LEAD, first)).metadata!.finalizers).toEqual([TRACKING_FINALIZER]);
    await job.succeed(LEAD);
    expect((await job.reaches('Succeeded')).ledger!.retries).toBeUndefined();
  });

  test('a lead whose labels were wiped is let go', async () => {
    const job = await launchHeld(ns(), 'unlabelled');
    await ns().api.patch('pods', ns().name, job.child(LEAD), { metadata: { labels: null } });
    await job.delete();
    await stopLead(job);
    await waitFor('the pod to go', async () => !(await ns().pod(job.child(LEAD))));
  });

  test('a failed lead makes way for its replacement of the same name, which is held in turn', async () => {
    const job = await launchHeld(ns(), 'replaced', { restartPolicy: 'ExitCode' });
    const second = await job.pod(LEAD, await job.fail(LEAD, 137));
    await job.run(LEAD);
    await job.reaches('Running');
    expect((await job.pod(LEAD)).metadata).toMatchObject({
      uid: second.metadata!.uid,
      finalizers: [TRACKING_FINALIZER],
    });
  });

  test('a job that is replaced by one of the same name frees its pod for the new one', async () => {
    const job = await launchHeld(ns(), 'namesake');
    const first = await job.pod(LEAD);
    await job.delete();
    await submit(ns(), job.name);
    await stopLead(job);
    expect((await job.pod(LEAD, first)).metadata!.finalizers).toEqual([TRACKING_FINALIZER]);
  });

  test('a suspension, and a scale-down of those that must succeed, let the pods go', async () => {
    const options = { replicas: { Worker: 2 }, spec: { successPolicy: 'AllWorkers', enableDynamicWorker: true } };
    const job = await launchHeld(ns(), 'shrinking', options);
    await job.scale('Worker', 1);
    await job.hasPods(LEAD);
    await job.removePod('worker-1');
    await ns().waitForPods(job.name, 1);
    await job.suspend(true);
    await stopLead(job);
    await ns().waitForPods(job.name, 0);
  });

  test("lifts no other's finalizer", async () => {
    const job = await launchHeld(ns(), 'shared');
    const finalizers = ['example.com/first', TRACKING_FINALIZER, 'example.com/last'];
    await ns().api.patch('pods', ns().name, job.child(LEAD), { metadata: { finalizers } });
    await job.succeed(LEAD);
    await eventually(async () => expect(await finalizersOf(job)).toEqual(['example.com/first', 'example.com/last']));
  });

  test('a lead whose owner was taken off is let go', async () => {
    const job = await launchHeld(ns(), 'disowned');
    await ns().api.patch('pods', ns().name, job.child(LEAD), { metadata: { ownerReferences: null } });
    await job.delete();
    await isReleased(job);
  });

  test.each([
    ['has ended', (job: Job) => job.succeed(LEAD).then(() => job.reaches('Succeeded'))],
    ['is gone', (job: Job) => job.delete().then(() => isTerminating(job))],
  ])('a patch that a webhook refuses for a while is tried again, for a job that %s', async (what, end) => {
    const job = await launchHeld(ns(), what.replace(' ', '-'));
    const operator = ns().cluster.operators[0];
    const refusals = () => operator.metric('tfjob_operator_api_requests_total', { resource: 'pods', code: '500' });
    const before = await refusals();
    const allow = await refuseUpdates(ns(), job.child(LEAD));
    await end(job);
    await waitFor('two refusals', async () => (await refusals()) >= before + 2);
    expect(await finalizersOf(job)).toEqual([TRACKING_FINALIZER]);

    await allow();
    await isReleased(job);
  });
});

test('a namespace that is deleted with a running job goes', async () => {
  // The operator's Leases and account must outlive the namespace.
  const [home, ns] = await Promise.all([freshNamespace(), freshNamespace()]);
  await ns.startOperator({ args, leaseNamespace: home.name });
  const job = await launchHeld(ns, 'doomed', { pod: { terminationGracePeriodSeconds: 1 } });
  await ns.api.delete('namespaces', undefined, ns.name);
  await stopLead(job);
  await waitFor('the namespace to go', async () => !(await ns.api.find('namespaces', undefined, ns.name)));
});

test('the next operator holds a lead that lacks the finalizer, and runs the job of one that it may not update', async () => {
  const ns = await freshNamespace();
  const operator = await ns.startOperator({ args });
  const [bare, guarded] = await Promise.all(['bare', 'guarded'].map((name) => launchHeld(ns, name)));
  await operator.stop();
  for (const [job, finalizers] of [
    [bare, ['example.com/keep']],
    [guarded, null],
  ] as const) {
    const path = pathOf('pods', ns.name, `${job.name}-${LEAD}`);
    await ns.api.request('PATCH', path, { metadata: { finalizers } }, 'application/merge-patch+json');
  }
  await refuseUpdates(ns, `guarded-${LEAD}`);

  const next = await ns.startOperator({ args });
  await eventually(async () =>
    expect((await finalizersOf(bare)).sort()).toEqual(['example.com/keep', TRACKING_FINALIZER]),
  );
  const refusals = () => next.lines.filter((line) => line.includes('cannot add our finalizer'));
  await waitFor('the refusal', () => refusals().length > 0);
  for (const job of [bare, guarded]) await job.play(LEAD, stop(0), finish());
  await Promise.all([bare, guarded].map((job) => job.reaches('Succeeded')));
  await eventually(async () => expect(await finalizersOf(bare)).toEqual(['example.com/keep']));
  expect(refusals()).toHaveLength(1);
  await ns.api.request(
    'PATCH',
    pathOf('pods', ns.name, `bare-${LEAD}`),
    { metadata: { finalizers: null } },
    'application/merge-patch+json',
  );
});

test('what was deleted while no operator ran is held, and let go by the next', async () => {
  const ns = await freshNamespace();
  const operator = await ns.startOperator({ args });
  const names = ['background', 'foreground', 'orphaning', 'namesake', 'forced'];
  const jobs = await Promise.all(names.map((name) => launchHeld(ns, name)));
  const [background, foreground, orphaning, namesake, forced] = jobs;
  const [ofNamesake, ofForced] = await Promise.all([namesake.pod(LEAD), forced.pod(LEAD)]);
  await operator.stop();

  await background.delete();
  await foreground.delete({ propagationPolicy: 'Foreground' });
  await orphaning.delete({ propagationPolicy: 'Orphan' });
  await namesake.delete();
  await submit(ns, namesake.name);
  await forced.removePod(LEAD);
  await Promise.all([stopLead(background), stopLead(foreground), stopLead(namesake), orphaning.isDeleted()]);
  await consistently(async () => expect(await ns.pods()).toHaveLength(names.length));

  await ns.startOperator({ args });
  await ns.waitForPods(background.name, 0);
  await foreground.isDeleted();
  await isReleased(orphaning);
  await namesake.pod(LEAD, ofNamesake);
  await forced.pod(LEAD, ofForced);
});
