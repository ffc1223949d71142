// Plays every scenario through one operator, in step with each other, and records what is stored after each step.
import { setTimeout as sleep } from 'node:timers/promises';
import { installCrd, type Namespace, startCluster, type TFJobObject } from '../../kit/real/harness.js';
import type { GangScheduler } from '../gang-schedulers.js';
import { settle, type StartOperator } from '../operators.js';
import { peer } from '../peers.js';
import { type Facts, FactFinder, type StoredObject } from './facts.js';
import type { Scenario } from './scenarios.js';
import { Stage } from './stage.js';

/** For each scenario, the facts after each step. */
export type Recording = Record<string, Facts[]>;

export interface Setting {
  start: StartOperator;
  /** Default: ours. */
  crd?: string;
  gang?: GangScheduler;
}

async function createJob(namespace: Namespace, name: string, scenario: Scenario): Promise<string> {
  const naming = scenario.generateName ? { generateName: `${name}-` } : { name };
  const metadata = { namespace: namespace.name, ...naming, ...scenario.metadata };
  const job = { apiVersion: 'kubeflow.org/v1', kind: 'TFJob', metadata, spec: scenario.spec };
  return (await namespace.api.create(job as TFJobObject)).metadata.name;
}

export async function record(scenarios: Record<string, Scenario>, { start, crd, gang }: Setting): Promise<Recording> {
  const cluster = await startCluster({ crd, prepare: gang && ((api) => installCrd(api, peer(gang.crd))) });
  let operator;
  try {
    operator = await start(cluster, gang);
    const namespace = await cluster.createNamespace('ml');
    const resources = ['tfjobs', 'pods', 'services', ...(gang ? [gang.resource] : [])];
    const plays = await Promise.all(
      Object.entries(scenarios).map(async ([name, scenario]) => {
        const job = await createJob(namespace, name, scenario);
        const [stage, finder] = [new Stage(namespace, job, gang), new FactFinder(job)];
        return { name, steps: scenario.steps ?? [], stage, finder, facts: [] as Facts[] };
      }),
    );
    for (let round = 0; plays.some(({ steps }) => steps.length >= round); round++) {
      const due = plays.flatMap(({ steps, stage }) => (steps[round - 1] ? [{ ...steps[round - 1]!, stage }] : []));
      const playAll = (steps: typeof due) =>
        Promise.all(steps.map(({ play, stage, waitMs }) => play(stage).then(() => sleep(waitMs ?? 0))));
      if (due.some(({ atOnce }) => atOnce)) {
        await operator.stop();
        await playAll(due.filter(({ atOnce }) => atOnce));
        operator = await start(cluster, gang);
        await settle(cluster, namespace.name, resources);
      }
      await playAll(due.filter(({ atOnce }) => !atOnce));
      await settle(cluster, namespace.name, resources);
      const [jobs, pods, services, groups = []] = await Promise.all(
        resources.map((resource) => cluster.api.list<StoredObject>(resource, namespace.name)),
      );
      for (const { steps, finder, facts } of plays) {
        if (steps.length >= round)
          facts.push(finder.find(round, { jobs: jobs!, pods: pods!, services: services!, groups }));
      }
    }
    return Object.fromEntries(plays.map(({ name, facts }) => [name, facts]));
  } finally {
    await operator?.stop();
    await cluster.stop();
  }
}
