// All that sets one kind of job apart. Each kind is one such value, in a folder of machines/kinds/.
import type { Container, JobSpec, PodTemplate, ReplicaSpec, Variable } from './api.js';
import { replicaName } from './names.js';
import type { Problem } from './problem.js';
import type { CleanPodPolicy, ReplicaGroup, RestartPolicy } from './spec.js';

/** `Own` is what the kind reads from the fields that only its spec has. */
export interface Kind<Own = unknown> {
  readonly name: string;
  readonly plural: string;
  /** The value of the children's `operator-name` label, and the source of Events. */
  readonly controllerName: string;
  /** The value of the metrics' `framework` label. */
  readonly framework: string;
  /** The field of the spec that holds the replicas, by type. */
  readonly replicaSpecsField: string;
  readonly replicaTypes: readonly string[];
  /** A job has at most one replica of these types, and it leads. With none, the workers do. */
  readonly chiefTypes: readonly string[];
  readonly workerType: string;
  /** The type that `evaluator-wait-seconds` waits for. */
  readonly evaluatorType?: string;
  /** The name of the container that trains. */
  readonly container: string;
  readonly port: { readonly name: string; readonly number: number };
  readonly defaults: { readonly restartPolicy: RestartPolicy; readonly cleanPodPolicy: CleanPodPolicy };
  /** For its CustomResourceDefinition: what it is, and the fields that `readOwnFields` reads. */
  readonly schema: { readonly description: string; readonly ownFields: Readonly<Record<string, OwnField>> };

  readOwnFields(spec: JobSpec, problems: Problem[]): Own;
  /** Why no pod could be started for a job of this shape, if none could. */
  checkSize(cluster: Cluster, own: Own): string | undefined;
  /** Whether the success of the first replica of this lead group is the job's. If not, all of the group must succeed. */
  firstLeadDecides(lead: ReplicaGroup, own: Own): boolean;
  /** Whether a replica of this group may fail for good, and the job go on. */
  toleratesFailure(group: ReplicaGroup, own: Own): boolean;
  /** The variables that tell each replica of the others. What they share is worked out once. */
  variables(cluster: Cluster, own: Own): (group: ReplicaGroup, index: number) => Variable[];
}

export interface OwnField {
  readonly type: 'boolean' | 'string';
  readonly description: string;
  /** The values that it may have, beside none. */
  readonly choices?: readonly string[];
}

/** A job's replicas as they find each other. */
export interface Cluster {
  readonly groups: readonly ReplicaGroup[];
  /** `host:port`. */
  address(this: void, group: ReplicaGroup, index: number): string;
}

export function clusterOf(jobName: string, groups: readonly ReplicaGroup[], domainSuffix: string): Cluster {
  return {
    groups,
    address: ({ label, port }, index) => `${replicaName(jobName, label, index)}${domainSuffix}:${port}`,
  };
}

export function replicaSpecsOf(kind: Kind, spec: JobSpec | undefined): Record<string, ReplicaSpec | null> {
  return (spec?.[kind.replicaSpecsField] ?? {}) as Record<string, ReplicaSpec | null>;
}

export function leadTypes({ chiefTypes, workerType }: Kind): string[] {
  return [...chiefTypes, workerType];
}

/** The group whose success is the job's. A type with no replicas leads nothing. */
export function leadOf<Group extends ReplicaGroup>(kind: Kind, groups: readonly Group[]): Group | undefined {
  const present = groups.filter((group) => group.size !== 0);
  return (
    present.find(({ type }) => kind.chiefTypes.includes(type)) ?? present.find(({ type }) => type === kind.workerType)
  );
}

export function trainingContainer(kind: Kind, template: PodTemplate): Container | undefined {
  return template.spec?.containers?.find(({ name }) => name === kind.container);
}
