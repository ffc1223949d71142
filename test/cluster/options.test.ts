import { describe, expect, test, vi } from 'vitest';
import { collect, exit } from '../kit/pod-steps.js';
import {
  consistently,
  eventually,
  type Job,
  launch,
  submit,
  suiteNamespace,
  tfConfigOf,
  uids,
  WITH_SIDECAR,
} from '../kit/real/index.js';
import { NO_RESYNC } from './settings.js';

vi.setConfig({ maxConcurrency: 12 });

const ns = suiteNamespace((namespace) => namespace.startOperator({ args: NO_RESYNC }));
const option = (name: string, value: string) => ({ annotations: { [`tfjob-operator/${name}`]: value } });
const TWO = { replicas: { Worker: 2 } };
const retries = async (job: Job) => (await job.status()).ledger?.retries ?? 0;

describe.concurrent('restart: job', () => {
  const WHOLE = option('restart', 'job');

  test('all pods go, finished ones too, and none starts until the last has gone', async () => {
    const job = await launch(ns(), 'whole', { ...WHOLE, replicas: { Worker: 4 }, restartPolicy: 'OnFailure' });
    const old = await job.pods();
    expect(old.map(({ spec }) => spec!.restartPolicy)).toEqual(['Never', 'Never', 'Never', 'Never']);
    await job.succeed('worker-3');
    await job.fail('worker-1');
    await job.reaches('Restarting');
    await job.hasPods();
    await job.fail('worker-2');
    await job.removePod('worker-2');
    await job.waitsFor('WaitingForOldPods', 'whole-worker-1 failed', 'whole-worker-0');
    await consistently(async () => expect(job.replicasOf(await job.pods())).toEqual(['worker-0']));
    await job.succeed('worker-0');
    await job.removePod('worker-0');
    await job.runAll();
    expect(uids(await job.pods()).filter((uid) => uids(old).includes(uid))).toEqual([]);
    expect(await retries(job)).toBe(1);
    await job.succeed('worker-0');
    await job.reaches('Succeeded');
  });

  test('rounds stop at backoffLimit', async () => {
    const job = await submit(ns(), 'rounds', { ...WHOLE, ...TWO, runPolicy: { backoffLimit: 1 } });
    await job.runAll();
    await job.pod('worker-1', await job.fail('worker-1'));
    await job.runAll();
    await job.fail('worker-0', 3);
    await job.failsOf('BackoffLimitExceeded', 'rounds-worker-0', 'backoffLimit is 1');
  });

  test('the limit is 6 if none is set', async () => {
    const job = await submit(ns(), 'six', { ...WHOLE, ...TWO });
    await job.runAll();
    // Six real rounds would wait for a minute, so they are written into the ledger.
    const ledger = { retries: 6, replicas: [{ type: 'worker', indexes: '0', retries: 6 }] };
    await ns().api.patch('tfjobs', ns().name, 'six/status', { status: { ledger } });
    await job.fail('worker-1');
    await job.failsOf('BackoffLimitExceeded', 'backoffLimit is 6');
  });

  test('a round begun by a drain counts nothing, although the survivor fails of it', async () => {
    const job = await launch(ns(), 'drained', { ...WHOLE, ...TWO, runPolicy: { backoffLimit: 0 } });
    const old = await job.pod('worker-0');
    await job.evict('worker-1');
    await job.fail('worker-0');
    await job.reaches('Restarting');
    await job.removePod('worker-0');
    await job.removePod('worker-1');
    await job.pod('worker-0', old);
    await job.runAll();
    expect(await retries(job)).toBe(0);
  });

  test('a round begun by a lost node counts nothing', async () => {
    const job = await submit(ns(), 'lost', { ...WHOLE, ...TWO, runPolicy: { backoffLimit: 0 } });
    await job.runAll();
    const old = await job.pod('worker-0');
    await job.play('worker-1', collect());
    await job.pod('worker-0', old);
    await job.runAll();
    expect(await retries(job)).toBe(0);
  });
});

describe.concurrent('service: per-job', () => {
  test('one Service, with hostnames and a TF_CONFIG to match; it is repaired, and fixed once started', async () => {
    const job = await launch(ns(), 'single', { ...option('service', 'per-job'), replicas: { Worker: 2, PS: 1 } });
    const expectPerJob = async (replica: string) => {
      const pod = await job.pod(replica);
      expect(pod.spec).toMatchObject({ hostname: job.child(replica), subdomain: 'single' });
      expect(JSON.parse(tfConfigOf(pod)!).cluster.ps).toEqual([`single-ps-0.single.${ns().name}.svc:2222`]);
      await eventually(async () => {
        const services = await job.services();
        expect(services).toMatchObject([
          { metadata: { name: 'single' }, spec: { clusterIP: 'None', publishNotReadyAddresses: true } },
        ]);
        for (const { metadata } of await job.pods())
          expect(metadata!.labels).toMatchObject(services[0]!.spec!.selector!);
      });
    };
    await expectPerJob('worker-1');
    await job.patch({ metadata: { annotations: null } });
    await ns().api.delete('services', ns().name, 'single');
    await job.scale('Worker', 3);
    await expectPerJob('worker-2');
  });

  test('it has no effect on a job that has started without it', async () => {
    const job = await launch(ns(), 'late', TWO);
    await job.patch({ metadata: option('service', 'per-job') });
    await job.scale('Worker', 3);
    expect((await job.pod('worker-2')).spec!.subdomain).toBeUndefined();
    await job.hasServices('worker-0', 'worker-1', 'worker-2');
  });
});

describe.concurrent('retry-exit-codes', () => {
  test('the listed codes are retried in place of 128 and above', async () => {
    const job = await launch(ns(), 'codes', { ...option('retry-exit-codes', '1,70-75'), restartPolicy: 'ExitCode' });
    for (const code of [1, 75]) await job.pod('worker-0', await job.fail('worker-0', code));
    await job.fail('worker-0', 137);
    await job.failsOf('ReplicaFailed', '137');
    expect(await retries(job)).toBe(2);
  });
});

describe.concurrent('start-deadline-seconds', () => {
  test('the job fails, naming only the pods that held it up', async () => {
    const job = await submit(ns(), 'straggler', { ...TWO, runPolicy: { cleanPodPolicy: 'Running' } });
    await job.run('worker-0');
    await job.wait('worker-1', 'ImagePullBackOff', 'no such image');
    await job.patch({ metadata: option('start-deadline-seconds', '2') });
    const { message } = await job.failsOf('StartDeadlineExceeded', 'straggler-worker-1', 'no such image');
    expect(message).not.toContain('straggler-worker-0');
    await job.hasPods();
  });

  test('time spent suspended does not count', async () => {
    const job = await submit(ns(), 'queued', {
      ...option('start-deadline-seconds', '2'),
      runPolicy: { suspend: true },
    });
    await job.reaches('Suspended');
    await consistently(async () => expect((await job.conditions()).at(-1)).toBe('Suspended=True'), 2500);
    const resumedAt = Date.now();
    await job.suspend(false);
    await job.failsOf('StartDeadlineExceeded');
    expect(Date.now() - resumedAt).toBeGreaterThanOrEqual(2000);
  });

  test('once met, it does not apply to a replacement', async () => {
    const job = await launch(ns(), 'punctual', { ...TWO, ...option('start-deadline-seconds', '600') });
    await job.patch({ metadata: option('start-deadline-seconds', '1') });
    await job.removePod('worker-1');
    await job.waitsFor('PodsPending');
    await consistently(async () => expect((await job.conditions()).at(-1)).toBe('Running=True'), 2000);
  });
});

describe.concurrent('completion: container', () => {
  const MESHED = { ...option('completion', 'container'), pod: WITH_SIDECAR };

  test('a sidecar does not keep the job open, and the clean-up stops it', async () => {
    const job = await launch(ns(), 'done', { ...MESHED, runPolicy: { cleanPodPolicy: 'Running' } });
    await job.play('worker-0', exit(0));
    expect((await job.reaches('Succeeded')).replicaStatuses).toEqual({ Worker: { succeeded: 1 } });
    await job.hasPods();
  });

  test('nor does it hide a failure, or hold up a retry', async () => {
    const job = await submit(ns(), 'crashed', { ...MESHED, restartPolicy: 'ExitCode' });
    await job.runAll();
    await job.pod('worker-0', await job.play('worker-0', exit(137)));
    await job.runAll();
    await job.play('worker-0', exit(2));
    await job.failsOf('ReplicaFailed', 'crashed-worker-0', 'code 2');
  });
});

describe.concurrent('evaluator-wait-seconds', () => {
  const evaluated = async (name: string) => {
    const replicas = { Chief: 1, PS: 1, Evaluator: 1 };
    const job = await launch(ns(), name, {
      ...option('evaluator-wait-seconds', '600'),
      replicas,
      runPolicy: { cleanPodPolicy: 'Running' },
    });
    await job.succeed('chief-0');
    return job;
  };

  test.for([0, 1])('the verdict and the clean-up wait for the evaluator, which exits with %i', async (code) => {
    const job = await evaluated(`scored-${code}`);
    await job.waitsFor('WaitingForEvaluator');
    expect(await job.conditions()).toEqual(['Created=True', 'Running=True']);
    await job.hasPods('chief-0', 'evaluator-0', 'ps-0');
    await job.fail('evaluator-0', code);
    await job.reaches('Succeeded');
    await job.hasPods('chief-0', 'evaluator-0');
  });

  test('an evaluator that never ends is given up on', async () => {
    const job = await evaluated('endless');
    await job.waitsFor('WaitingForEvaluator');
    await job.patch({ metadata: option('evaluator-wait-seconds', '3') });
    await job.reaches('Succeeded');
    await job.hasPods('chief-0');
    await job.hasNoReason();
  });
});

describe.concurrent('force-delete-after-seconds', () => {
  const onDeadNode = { pod: { terminationGracePeriodSeconds: 2 } };

  test('a pod on a dead node is removed that long after its grace period, and replaced', async () => {
    const job = await launch(ns(), 'forced', { ...option('force-delete-after-seconds', '2'), ...onDeadNode });
    const pod = await job.pod('worker-0');
    const deletedAt = Date.now();
    await job.deletePod('worker-0');
    await job.pod('worker-0', pod);
    // deletionTimestamp is in whole seconds.
    expect(Date.now() - deletedAt).toBeGreaterThan(3000);
    expect((await job.event('ForceDeletedPod')).message).toContain('forced-worker-0');
    await job.runAll();
  });

  test('without it the pod stays, and status names it', async () => {
    const job = await launch(ns(), 'patient', onDeadNode);
    const pods = await job.pods();
    await job.deletePod('worker-0');
    await job.waitsFor('WaitingForOldPods', 'patient-worker-0');
    await consistently(async () => expect(uids(await job.pods())).toEqual(uids(pods)), 3500);
  });
});

describe.concurrent('an option that cannot be read', () => {
  test.for([
    ['restart', 'Job!'],
    ['service', 'perjob'],
    ['retry-exit-codes', '75-70'],
    ['start-deadline-seconds', '10m'],
    ['completion', ''],
    ['evaluator-wait-seconds', '-1'],
    ['force-delete-after-seconds', '1e3'],
    ['restrat', 'job'],
  ] as const)('%s: "%s" fails a new job, and is named in status and in an Event', async ([name, value]) => {
    const job = await submit(ns(), `bad-${name}`, option(name, value));
    await job.failsOf('InvalidSpec', `tfjob-operator/${name}`);
    expect((await job.event('TFJobFailed')).message).toContain(`tfjob-operator/${name}`);
    expect([await job.pods(), await job.services()]).toEqual([[], []]);
  });

  test('a job that has started is warned and goes on, suspended or not', async () => {
    const job = await submit(ns(), 'warned');
    await job.runAll();
    await job.patch({ metadata: option('restart', 'always') });
    await job.waitsFor('InvalidSpec', 'tfjob-operator/restart', 'always');
    expect(await job.event('InvalidSpec')).toMatchObject({ type: 'Warning' });
    await job.suspend(true);
    await job.reaches('Suspended');
    await job.hasPods();
    await job.suspend(false);
    await job.runAll();
    await job.patch({ metadata: { annotations: null } });
    await job.hasNoReason();
  });
});
