import type { V1PodSpec } from '@kubernetes/client-node';
import type { TestContext } from 'vitest';
import { waitFor } from '../../../src/sandbox/wait-for.js';
import type { Namespace } from '../../kit/real/namespace.js';
import { IMAGE } from '../guest/container-image.js';
import { PATIENCE } from './programs.js';

/** The node has room for only one container that asks for this. */
export const MOST_OF_THE_NODE = { requests: { cpu: '600m' } };

/** Runs a pod of no job that takes most of the node. It goes with the test, or when the returned function is called. */
export async function occupyNode(
  ns: Namespace,
  { onTestFinished }: TestContext,
  spec: Partial<V1PodSpec> = {},
): Promise<() => Promise<void>> {
  const name = 'occupant';
  const leave = async () => {
    await ns.api.delete('pods', ns.name, name);
    await waitFor(`pod ${name} to go`, async () => (await ns.pod(name)) === undefined, PATIENCE);
  };
  onTestFinished(leave);
  await ns.api.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace: ns.name, name },
    spec: {
      containers: [{ name: 'idle', image: IMAGE, resources: MOST_OF_THE_NODE }],
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      ...spec,
    },
  });
  await waitFor(`pod ${name} to run`, async () => (await ns.pod(name))?.status?.phase === 'Running', PATIENCE);
  return leave;
}
