// Many jobs are left in mid-step by one SIGKILL, things happen to them unseen, and a new process takes over.
import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { CLOCK_MARGIN_MS } from '../../machines/job/model/time.js';
import {
  consistently,
  expectQuiet,
  type Job,
  launch,
  type OperatorProcess,
  pathOf,
  QUIET_MS,
  submit,
  suiteNamespace,
  type TFJobObject,
  uids,
  waitFor,
} from '../kit/real/index.js';
import { FAST_RESYNC } from './settings.js';

vi.setConfig({ maxConcurrency: 12 });

const ns = suiteNamespace();
const TWO = { replicas: { Worker: 2 } };
const annotations = (name: string, value: string) => ({ [`tfjob-operator/${name}`]: value });

/** Sets a job up, and returns what happens to it while no operator runs, which returns what must follow. */
type Story = (name: string) => Promise<() => Promise<() => Promise<unknown>>>;

const stories: Record<string, Story> = {
  'an untouched job keeps its pods, and its status is not written': async (name) => {
    const job = await launch(ns(), name, TWO);
    return async () => {
      const [before, pods] = [await job.get(), await job.pods()];
      return () =>
        consistently(async () => expect([await job.get(), await job.pods()]).toEqual([before, pods]), QUIET_MS);
    };
  },

  'a job submitted meanwhile starts': async (name) => async () => {
    const job = await submit(ns(), name, TWO);
    return () => job.runAll();
  },

  'a pod and a Service deleted meanwhile come back': async (name) => {
    const job = await launch(ns(), name, TWO);
    await job.hasServices('worker-0', 'worker-1');
    return async () => {
      const kept = await job.pod('worker-0');
      await job.removePod('worker-1');
      await job.deleteService('worker-0');
      return async () => {
        await job.runAll();
        await job.hasServices('worker-0', 'worker-1');
        expect(uids([await job.pod('worker-0')])).toEqual(uids([kept]));
      };
    };
  },

  'the lead’s success wins over a failure found with it, and the clean-up follows': async (name) => {
    const job = await launch(ns(), name, { replicas: { Chief: 1, Worker: 1 }, runPolicy: { cleanPodPolicy: 'All' } });
    return async () => {
      await job.fail('worker-0');
      await job.succeed('chief-0');
      return async () => {
        await job.hasPods();
        await job.hasServices();
        expect(await job.conditions()).toEqual(['Created=True', 'Running=False', 'Succeeded=True']);
      };
    };
  },

  'work that ended before the deadline stands': async (name) => {
    const job = await launch(ns(), name);
    return async () => {
      const startTime = Date.parse((await job.status()).startTime!);
      await job.succeed('worker-0', { finishedAt: new Date(startTime) });
      await job.patch({ spec: { runPolicy: { activeDeadlineSeconds: 1 } } });
      return () => job.reaches('Succeeded');
    };
  },

  'backoffLimit counts the retries from before the crash': async (name) => {
    const job = await launch(ns(), name, { restartPolicy: 'ExitCode', runPolicy: { backoffLimit: 2 } });
    await job.pod('worker-0', await job.fail('worker-0', 137));
    return async () => {
      const second = await job.fail('worker-0', 137);
      return async () => {
        await job.pod('worker-0', second);
        await job.fail('worker-0', 137);
        expect((await job.failsOf('BackoffLimitExceeded')).ledger).toMatchObject({ retries: 2 });
      };
    };
  },

  'a succeeded replica whose pod is deleted meanwhile is not run again': async (name) => {
    const job = await launch(ns(), name, TWO);
    await job.succeed('worker-1');
    await job.shows({ replicaStatuses: { Worker: { succeeded: 1 } } });
    return async () => {
      await job.removePod('worker-1');
      return () => consistently(async () => expect(job.replicasOf(await job.pods())).toEqual(['worker-0']), 3000);
    };
  },

  'a lead that is deleted meanwhile and exits with 0 is no success': async (name) => {
    const job = await launch(ns(), name, TWO);
    return async () => {
      await job.deletePod('worker-0');
      const pod = await job.succeed('worker-0');
      return async () => {
        await job.waitsFor('WaitingForOldPods');
        await job.removePod('worker-0');
        await job.pod('worker-0', pod);
        await job.runAll();
      };
    };
  },

  'a lead that succeeded and was then deleted, both meanwhile, is a success': async (name) => {
    const job = await launch(ns(), name);
    return async () => {
      await ns().api.patch('pods', ns().name, job.child('worker-0'), {
        metadata: { finalizers: ['example.com/keep'] },
      });
      await job.succeed('worker-0', { finishedAt: new Date(Date.now() - CLOCK_MARGIN_MS - 2000) });
      await job.deletePod('worker-0');
      return () => job.reaches('Succeeded');
    };
  },

  'a job replaced meanwhile by one of the same name starts afresh': async (name) => {
    const old = await launch(ns(), name);
    return async () => {
      const pod = await old.succeed('worker-0');
      await old.delete();
      const job = await submit(ns(), name);
      return async () => {
        await job.pod('worker-0', pod);
        await job.runAll();
      };
    };
  },

  'a TTL is armed again': async (name) => {
    const job = await launch(ns(), name);
    await job.succeed('worker-0');
    const { completionTime } = await job.reaches('Succeeded');
    return async () => {
      const ttlSecondsAfterFinished = Math.floor((Date.now() - Date.parse(completionTime!)) / 1000) + 7;
      await job.patch({ spec: { runPolicy: { ttlSecondsAfterFinished } } });
      return () => job.isDeleted();
    };
  },

  'restart: job finishes the round that it was in, and counts it once': async (name) => {
    const job = await launch(ns(), name, { replicas: { Worker: 3 }, annotations: annotations('restart', 'job') });
    await job.fail('worker-1');
    await job.hasPods();
    return async () => {
      await job.succeed('worker-0');
      await job.fail('worker-2');
      await job.removePod('worker-2');
      return async () => {
        await consistently(async () => expect(job.replicasOf(await job.pods())).toEqual(['worker-0']), 2000);
        await job.removePod('worker-0');
        await job.runAll();
        expect((await job.status()).ledger).toMatchObject({ retries: 1, rounds: 1 });
      };
    };
  },

  'restart: job begins a round for a pod that vanished meanwhile': async (name) => {
    const job = await submit(ns(), name, { ...TWO, annotations: annotations('restart', 'job') });
    await job.runAll();
    return async () => {
      const survivor = await job.pod('worker-0');
      await job.removePod('worker-1');
      return async () => {
        await job.pod('worker-0', survivor);
        await job.runAll();
        expect((await job.status()).ledger?.retries).toBeUndefined();
      };
    };
  },

  'service: per-job holds although the annotation and the pods went meanwhile': async (name) => {
    const job = await launch(ns(), name, { annotations: annotations('service', 'per-job') });
    return async () => {
      await job.patch({ metadata: { annotations: null } });
      await job.removePod('worker-0');
      return async () => expect((await job.run('worker-0')).spec!.subdomain).toBe(name);
    };
  },

  'the wait for the evaluator goes on, although the lead’s pod went meanwhile': async (name) => {
    const options = {
      replicas: { Worker: 1, Evaluator: 1 },
      annotations: annotations('evaluator-wait-seconds', '600'),
    };
    const job = await launch(ns(), name, options);
    await job.succeed('worker-0');
    await job.waitsFor('WaitingForEvaluator');
    return async () => {
      const { message } = await job.status();
      await job.removePod('worker-0');
      return async () => {
        await consistently(async () => expect((await job.status()).message).toBe(message));
        await job.succeed('evaluator-0');
        await job.reaches('Succeeded');
      };
    };
  },

  'the start deadline keeps its clock': async (name) => {
    const job = await submit(ns(), name, { annotations: annotations('start-deadline-seconds', '600') });
    await job.waitsFor('PodsPending');
    return async () => {
      const { ledger } = await job.status();
      await job.patch({ metadata: { annotations: annotations('start-deadline-seconds', '1') } });
      return async () => {
        const status = await job.failsOf('StartDeadlineExceeded');
        expect(status.ledger).toMatchObject({ startingSince: ledger!.startingSince });
      };
    };
  },

  'a pod that began to terminate meanwhile is force-deleted': async (name) => {
    const pod = { terminationGracePeriodSeconds: 1 };
    const job = await launch(ns(), name, { pod, annotations: annotations('force-delete-after-seconds', '0') });
    return async () => {
      const stuck = await job.pod('worker-0');
      await job.deletePod('worker-0');
      return () => job.pod('worker-0', stuck);
    };
  },
};

let operator: OperatorProcess;
let wide: Job;
let madeBeforeCrash: V1Pod[];
let newJobs: number;
let endings: (() => Promise<unknown>)[];

beforeAll(async () => {
  const first = await ns().startOperator({ args: FAST_RESYNC });
  const outages = await Promise.all(Object.values(stories).map((story, index) => story(`story${index}`)));
  wide = await submit(ns(), 'wide', { replicas: { Worker: 60 } });
  await wide.pod('worker-0');
  await first.kill();
  madeBeforeCrash = await wide.pods();
  // In place of waiting for them to expire.
  await ns().api.request('DELETE', pathOf('leases', ns().name));
  endings = await Promise.all(outages.map((outage) => outage()));
  newJobs = (await ns().api.list<TFJobObject>('tfjobs', ns().name)).filter(({ status }) => !status).length;
  operator = await ns().startOperator({ args: FAST_RESYNC });
  await waitFor('the takeover', async () => (await operator.metric('tfjob_operator_shards_owned')) === 16);
});

describe.concurrent('after a SIGKILL', () => {
  test('a job whose children were being made gets the rest', async () => {
    const replicas = Array.from({ length: 60 }, (_, index) => `worker-${index}`);
    await wide.hasPods(...replicas);
    await wide.hasServices(...replicas);
    expect(uids(await wide.pods())).toEqual(expect.arrayContaining(uids(madeBeforeCrash)));
    await wide.waitsFor('PodsPending');
  });

  test.for(Object.keys(stories).map((title, index) => [title, index] as const))('%s', ([, index]) => endings[index]!());
});

test('the new process counts only the jobs that are new to the cluster', async () => {
  expect(await operator.metric('training_operator_jobs_created_total')).toBe(newJobs);
});

test('then resync enqueues nothing and writes nothing', () => expectQuiet(operator));
