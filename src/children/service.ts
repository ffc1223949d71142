import type { Replica } from '../../machines/tfjob/census.js';
import type { Blueprint } from '../../machines/tfjob/intents.js';
import type { Job } from '../../machines/tfjob/job.js';
import { childName } from '../../machines/tfjob/replicas.js';
import { trainingContainer } from '../../machines/tfjob/tensorflow.js';
import { ownerReference, selectorOf, shardLabel } from './metadata.js';
import { containerPorts, servicePorts } from './ports.js';

/** The headless Service of one replica, or with no replica, of the whole job. */
export function buildService(job: Job, blueprint: Blueprint, replica: Replica | undefined, shard: number): object {
  const selector = selectorOf(job, replica);
  const groups = replica ? [replica.group] : blueprint.groups;
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      name: childName(job.name, replica),
      namespace: job.namespace,
      labels: { ...selector, ...shardLabel(shard) },
      ownerReferences: [ownerReference(job)],
    },
    spec: {
      clusterIP: 'None',
      selector,
      ports: servicePorts(groups.flatMap(({ template = {} }) => containerPorts(trainingContainer(template)))),
      // Otherwise a readiness probe that waits for its peers would never find them.
      publishNotReadyAddresses: true,
    },
  };
}
