// A replica's pod: its template, whole, with only our own fields laid over it.
import type { Container, StringMap } from '../../machines/tfjob/api.js';
import type { Replica } from '../../machines/tfjob/census.js';
import { podRestartPolicy } from '../../machines/tfjob/fate.js';
import { VOLCANO } from '../../machines/tfjob/gang.js';
import type { Blueprint } from '../../machines/tfjob/intents.js';
import type { Job, Settings } from '../../machines/tfjob/job.js';
import { LABELS, POD_ANNOTATIONS, replicaName } from '../../machines/tfjob/names.js';
import { writePlace } from '../../machines/tfjob/place.js';
import { TRAINING_CONTAINER, isChief } from '../../machines/tfjob/tensorflow.js';
import { ownerReference, selectorOf, shardLabel } from './metadata.js';
import { containerPorts } from './ports.js';
import { tfConfigs } from './tf-config.js';

export function podBuilder(
  job: Job,
  blueprint: Blueprint,
  { clusterDomain, gangScheduler }: Settings,
  shard: number,
): (replica: Replica) => object {
  const { lead, ledger } = blueprint;
  const tfConfigOf = tfConfigs(job, blueprint, clusterDomain);
  const jobSize = blueprint.groups.reduce((sum, { size }) => sum + size, 0);
  return (replica) => {
    const { group, index, record } = replica;
    const { metadata, spec } = group.template ?? {};
    const name = replicaName(job.name, group.label, index);
    const gang = gangMarks(job, group.label, gangScheduler);
    const place = writePlace({ run: ledger.run, attempt: record.attempt, earlierRetries: record.retries });
    const leads = isChief(group.type) || (group === lead && index === 0);
    return {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        name,
        namespace: job.namespace,
        labels: {
          ...metadata?.labels,
          ...gang.labels,
          ...selectorOf(job, replica),
          ...(leads && { [LABELS.role]: 'master' }),
          ...shardLabel(shard),
          ...place.labels,
        },
        // Each of ours is set or unset here, so that none that was copied into the template can speak for the pod.
        annotations: {
          ...metadata?.annotations,
          ...gang.annotations,
          ...place.annotations,
          [POD_ANNOTATIONS.service]: ledger.perJobService ? 'per-job' : undefined,
          [POD_ANNOTATIONS.size]: job.options.restartWholeJob ? String(jobSize) : undefined,
        },
        finalizers: metadata?.finalizers,
        ownerReferences: [ownerReference(job)],
      },
      spec: {
        ...spec,
        containers: spec?.containers?.map((container) =>
          container.name === TRAINING_CONTAINER ? withCluster(container, tfConfigOf(replica)) : container,
        ),
        restartPolicy: podRestartPolicy(job, group),
        schedulerName: spec?.schedulerName || gangScheduler,
        ...(ledger.perJobService && { hostname: name, subdomain: job.name }),
      },
    };
  };
}

/** A TF_CONFIG of the user's own stays in the list, and ours wins by coming last. */
function withCluster(container: Container, tfConfig: string | undefined): Container {
  const env =
    tfConfig === undefined ? container.env : [...(container.env ?? []), { name: 'TF_CONFIG', value: tfConfig }];
  return { ...container, ports: containerPorts(container), env };
}

function gangMarks(
  job: Job,
  typeLabel: string,
  scheduler: string | undefined,
): { labels?: StringMap; annotations?: StringMap } {
  if (!scheduler) return {};
  return scheduler === VOLCANO
    ? { annotations: { 'scheduling.k8s.io/group-name': job.name, 'volcano.sh/task-spec': typeLabel } }
    : { labels: { 'scheduling.x-k8s.io/pod-group': job.name } };
}
