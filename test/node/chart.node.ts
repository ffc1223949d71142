// The Dockerfile and the chart on a real kubelet: the operator and Valkey are containers, under the restricted profile
// and with the chart's own limits and probes.
import { expect, test } from 'vitest';
import { TRACKING_FINALIZER } from '../../machines/job/model/names.js';
import { PYTORCHJOB, waitFor } from '../kit/real/harness.js';
import { findReleases, REPOSITORY } from './images/releases.js';
import { Installation } from './support/installation.js';
import { suiteCluster } from './support/node-cluster.js';
import { PATIENCE } from './support/programs.js';
import { Trial } from './support/trial.js';

const { released, current } = await findReleases();
// Both charts may name the same Valkey.
const images = new Map([...released.images, ...current.images].map((image) => [image.files, image]));
const cluster = suiteCluster({ chartImages: [...images.values()] });

const LONG = { timeout: 1_800_000 };

test('installs, runs a job, serves its history from Valkey, and stops cleanly', LONG, async (context) => {
  const installation = await Installation.prepare(cluster(), 'installed', context);
  await installation.apply(current, {
    // As OpenShift chooses them: no file of the image belongs to this user, and /etc/passwd does not know it.
    podSecurityContext: { runAsUser: 1_000_680_000, runAsGroup: 0 },
    jobDefaults: { runPolicy: { cleanPodPolicy: 'All' } },
  });
  const [instance] = await installation.rolledOut();
  await waitFor('Valkey to be in use', async () => (await installation.metric(instance, 'degraded')) === 0, PATIENCE);

  const trial = (await Trial.start(cluster(), 'first')).endWith(context);
  (await trial.program()).exit(0);
  expect(await trial.verdict()).toEqual({ state: 'Succeeded', retries: 0, podsMade: 1, disruptions: [] });
  await cluster().ns.waitForPods(trial.name, 0, PATIENCE);

  await waitFor(
    'the history of the job',
    async () => {
      const page = JSON.parse(await installation.dashboard(instance, `/api/jobs/default/${trial.name}`));
      return page.timeline.source === 'history';
    },
    PATIENCE,
  );
  const assets = (await installation.dashboard(instance, '/')).match(/\/assets\/[^"]+/g) ?? [];
  expect(assets).not.toEqual([]);
  for (const asset of assets) await installation.dashboard(instance, `${asset} >/dev/null`);

  await installation.uninstall();
  expect(installation.restarted()).toEqual([]);
  expect(installation.instances()).toEqual([{ image: `${REPOSITORY}:current`, exitCode: 0 }]);
});

test(
  'upgrades from the last release under running jobs, uninstalls, and lets their namespace go',
  LONG,
  async (context) => {
    const ns = await cluster().ns.cluster.createNamespace('research');
    const [tensorflow, pytorch] = [ns, ns.of(PYTORCHJOB)].map((each) => ({ ...cluster(), ns: each }));
    const installation = await Installation.prepare(cluster(), 'upgraded', context);
    await installation.apply(released);
    await installation.rolledOut();

    const options = { replicas: { Worker: 2 }, restartPolicy: 'ExitCode' };
    const outlasting = (await Trial.start(tensorflow, 'outlasting', options)).endWith(context);
    (await outlasting.program({ worker: 1 })).exit(137);
    const workers = [await outlasting.program({ worker: 0 }), await outlasting.program({ worker: 1, start: 2 })];
    const failing = (await Trial.start(tensorflow, 'failing')).endWith(context);
    const failingWorker = await failing.program();
    const torch = (await Trial.start(pytorch, 'torch')).endWith(context);
    const torchWorker = await torch.program();
    const children = async () =>
      (await Promise.all([outlasting, torch].flatMap(({ name }) => [ns.pods(name), ns.services(name)]))).flat();
    const before = await children();

    // This default would end the jobs at once, if it reached those that have started.
    await installation.apply(current, { jobDefaults: { runPolicy: { activeDeadlineSeconds: 1 } } });
    await installation.instanceStops();
    failingWorker.exit(1);
    const [instance] = await installation.rolledOut();
    expect(await failing.verdict()).toMatchObject({
      state: 'Failed',
      reason: 'ReplicaFailed',
      retries: 0,
      podsMade: 1,
    });
    await waitFor(
      'every shard to move',
      async () => (await installation.metric(instance, 'shards_owned')) === 16,
      PATIENCE,
    );
    await waitFor('Valkey to be in use', async () => (await installation.metric(instance, 'degraded')) === 0, PATIENCE);
    // The two leads gain the finalizer. Nothing else is written, as the others' versions show.
    const held = {
      finalizers: [TRACKING_FINALIZER],
      resourceVersion: expect.any(String),
      managedFields: expect.any(Array),
    };
    const isLead = ({ metadata, spec }: (typeof before)[number]) =>
      metadata!.name!.endsWith('-worker-0') && 'containers' in spec!;
    await waitFor(
      'the leads to be held',
      async () => (await children()).filter(({ metadata }) => metadata?.finalizers).length === 2,
      PATIENCE,
    );
    expect(await children()).toEqual(
      before.map((child) =>
        isLead(child) ? Object.assign({}, child, { metadata: Object.assign({}, child.metadata, held) }) : child,
      ),
    );

    for (const worker of workers) expect(await worker.run('echo alive')).toBe('alive');
    for (const worker of workers.toReversed()) worker.exit(0);
    expect(await outlasting.verdict()).toEqual({ state: 'Succeeded', retries: 1, podsMade: 3, disruptions: [] });
    torchWorker.exit(0);
    expect(await torch.verdict()).toEqual({ state: 'Succeeded', retries: 0, podsMade: 1, disruptions: [] });
    expect(await installation.metric(instance, 'second_operator_total')).toBe(0);
    expect(installation.restarted()).toEqual([]);
    expect(installation.instances()).toEqual([
      { image: `${REPOSITORY}:released`, exitCode: 0 },
      { image: `${REPOSITORY}:current`, exitCode: undefined },
    ]);

    const ownDeadline = { runPolicy: { activeDeadlineSeconds: 86_400 } };
    const left = [
      (await Trial.start(tensorflow, 'left-tensorflow', ownDeadline)).endWith(context),
      (await Trial.start(pytorch, 'left-pytorch', ownDeadline)).endWith(context),
    ];
    const programs = await Promise.all(left.map((trial) => trial.program()));
    const finalizers = async () => (await ns.pods()).flatMap(({ metadata }) => metadata?.finalizers ?? []);
    expect(await finalizers()).toEqual([TRACKING_FINALIZER, TRACKING_FINALIZER]);

    await installation.uninstall();
    expect(await finalizers()).toEqual([]);
    for (const program of programs) expect(await program.run('echo alive')).toBe('alive');
    for (const trial of left) expect((await trial.job()).metadata.deletionTimestamp).toBeUndefined();

    await ns.api.delete('namespaces', undefined, ns.name);
    await waitFor('the namespace to go', async () => !(await ns.api.find('namespaces', undefined, ns.name)), PATIENCE);
  },
);
