// Our operator and the other one behind one interface, so that a test can play the same steps through either.
import {
  type Cluster,
  expectUnchanging,
  type Grant,
  tfjob,
  type TFJobObject,
  uniqueName,
  waitFor,
} from '../kit/real/harness.js';
import { startPeer } from './peer-process.js';
import type { GangScheduler } from './gang-schedulers.js';

export interface RunningOperator {
  stop(): Promise<unknown>;
}

export type StartOperator = (cluster: Cluster, gang?: GangScheduler) => Promise<RunningOperator>;

const gangFlags = (gang?: GangScheduler) => (gang ? [`--gang-scheduler-name=${gang.name}`] : []);

const GANG_RIGHTS: Grant = {
  scope: 'cluster',
  rules: [
    {
      apiGroups: ['scheduling.volcano.sh', 'scheduling.x-k8s.io'],
      resources: ['podgroups'],
      verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'],
    },
    { apiGroups: ['scheduling.k8s.io'], resources: ['priorityclasses'], verbs: ['list', 'watch'] },
  ],
};

export const startOurs = (cluster: Cluster, gang?: GangScheduler) =>
  cluster.startOperator({ args: gangFlags(gang), extraGrants: gang ? [GANG_RIGHTS] : [] });

/** We know nothing of its probes or logs, so it counts as started once a new job has a status. */
export const startTheirs: StartOperator = async (cluster, gang) => {
  const probe = await createProbeJob(cluster);
  const operator = await startPeer(cluster, 'PEER_OPERATOR_COMMAND', gangFlags(gang), probe.answered);
  await probe.remove();
  return { stop: () => operator.stop(15_000) };
};

async function createProbeJob({ api }: Cluster) {
  const name = uniqueName('probe');
  await api.create(tfjob('default', name));
  return {
    answered: async () => (await api.get<TFJobObject>('tfjobs', 'default', name)).status !== undefined,
    remove: () => api.delete('tfjobs', 'default', name),
  };
}

/**
 * Waits until the operator has done all that it is going to. That an operator does nothing more is no condition to
 * wait for: this takes an answer to a job made after everything else, then a spell with no write in the namespace.
 */
export async function settle(cluster: Cluster, namespace: string, resources = ['tfjobs', 'pods', 'services']) {
  const probe = await createProbeJob(cluster);
  await waitFor('the operator to answer a new job', probe.answered, { timeoutMs: 180_000 });
  await probe.remove();
  await expectUnchanging(cluster.api, namespace, resources);
}
