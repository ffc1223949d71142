import { ignoreStatus, type Namespace } from '../kit/real/harness.js';

export const VOLCANO = {
  name: 'volcano',
  crd: 'PEER_VOLCANO_CRD',
  resource: 'scheduling.volcano.sh/v1beta1/podgroups',
} as const;

export const SCHEDULER_PLUGINS = {
  name: 'scheduler-plugins',
  crd: 'PEER_SCHEDULER_PLUGINS_CRD',
  resource: 'scheduling.x-k8s.io/v1alpha1/podgroups',
} as const;

export type GangScheduler = typeof VOLCANO | typeof SCHEDULER_PLUGINS;

/** Plays the scheduler. Not every release of Volcano's CRD has the status subresource. */
export async function setGangPhase({ api, name }: Namespace, gang: GangScheduler, group: string, phase: string) {
  const patch = (path: string) => api.patch(gang.resource, name, path, { status: { phase } });
  if (!(await patch(`${group}/status`).catch(ignoreStatus(404)))) await patch(group);
}
