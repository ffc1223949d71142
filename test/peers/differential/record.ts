// Plays every scenario through one operator, in step with each other, and records what is stored after each step.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CoreV1Event } from '@kubernetes/client-node';
import { KINDS } from '../../../machines/kinds/kinds.js';
import { AUTOSCALERS, type Cluster, installCrd, resourceOf, TFJOB } from '../../kit/real/harness.js';
import type { Whose } from '../crds.js';
import type { GangScheduler } from '../gang-schedulers.js';
import { settle, type StartOperator } from '../operators.js';
import { peer } from '../peers.js';
import { clusterOfAllKinds } from '../private-cluster.js';
import { readCounters, rise } from './counters.js';
import { type Facts, FactFinder, type StoredObject } from './facts.js';
import { Stage } from './stage.js';
import type { Scenario } from './steps.js';

/** For each scenario, the facts after each step. */
export type Recording = Record<string, Facts[]>;

export interface Setting {
  start: StartOperator;
  crds: Whose;
  gang?: GangScheduler;
}

/** Each job has a namespace of its own, as the counters tell jobs apart by nothing else. */
async function begin(cluster: Cluster, name: string, scenario: Scenario, index: number, gang?: GangScheduler) {
  const { kind = TFJOB, spec, generateName, steps = [] } = scenario;
  const namespace = (await cluster.createNamespace(`space-${index}`)).of(kind);
  const naming = generateName ? { generateName: `${name}-` } : { name };
  const metadata = { namespace: namespace.name, name: undefined, ...naming, ...scenario.metadata };
  const job = await cluster.api.create({ apiVersion: 'kubeflow.org/v1', kind: kind.name, metadata, spec });
  const stage = new Stage(namespace, job.metadata.name!, gang);
  return { name, steps, stage, finder: new FactFinder(namespace.name, stage.name), facts: [] as Facts[] };
}

/** Lists each resource once, and returns what gives one namespace's share. */
async function readStored({ api }: Cluster, gang?: GangScheduler) {
  const list = async (...resources: string[]) =>
    (await Promise.all(resources.map((resource) => api.list<StoredObject>(resource)))).flat();
  const [jobs, pods, services, autoscalers, groups, events] = await Promise.all([
    list(...KINDS.map(resourceOf)),
    list('pods'),
    list('services'),
    list(AUTOSCALERS),
    gang ? list(gang.resource) : [],
    api.list<CoreV1Event>('events'),
  ]);
  return (namespace: string) => {
    const own = <T extends Pick<StoredObject, 'metadata'>>(objects: T[]) =>
      objects.filter(({ metadata }) => metadata.namespace === namespace);
    const children = { pod: own(pods), service: own(services), autoscaler: own(autoscalers), podgroup: own(groups) };
    return { job: own(jobs)[0], children, events: own(events) };
  };
}

export async function record(scenarios: Record<string, Scenario>, { start, crds, gang }: Setting): Promise<Recording> {
  const cluster = await clusterOfAllKinds(crds, gang && ((api) => installCrd(api, peer(gang.crd))));
  let operator;
  try {
    operator = await start(cluster, gang);
    let before = await readCounters(operator);
    const plays = await Promise.all(
      Object.entries(scenarios).map(([name, scenario], index) => begin(cluster, name, scenario, index, gang)),
    );
    for (let round = 0; plays.some(({ steps }) => steps.length >= round); round++) {
      const due = plays.flatMap(({ steps, stage }) => (steps[round - 1] ? [{ ...steps[round - 1]!, stage }] : []));
      const playAll = (steps: typeof due) =>
        Promise.all(steps.map(({ play, stage, waitMs }) => play(stage).then(() => sleep(waitMs ?? 0))));
      if (due.some(({ atOnce }) => atOnce)) {
        await operator.stop();
        await playAll(due.filter(({ atOnce }) => atOnce));
        operator = await start(cluster, gang);
        await settle(cluster, gang);
        // What is counted during a start is left out: upstream counts every job as created again.
        before = await readCounters(operator);
      }
      await playAll(due.filter(({ atOnce }) => !atOnce));
      await settle(cluster, gang);
      const [storedIn, after] = await Promise.all([readStored(cluster, gang), readCounters(operator)]);
      for (const { steps, stage, finder, facts } of plays) {
        const counted = rise(stage.ns.name, before, after);
        if (steps.length >= round) facts.push(finder.find(round, { ...storedIn(stage.ns.name), counted }));
      }
      before = after;
    }
    return Object.fromEntries(plays.map(({ name, facts }) => [name, facts]));
  } finally {
    await operator?.stop();
    await cluster.stop();
  }
}
