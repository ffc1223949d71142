import type { V1Container, V1ObjectMeta, V1Pod, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import type { Kind } from '../../../machines/job/model/kind.js';
import { TFJOB } from './kinds.js';

export interface ReplicaSpec {
  replicas?: number;
  restartPolicy?: string;
  template: V1PodTemplateSpec;
}

export interface JobCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  lastUpdateTime?: string;
}

/** A job of another kind has its own field in place of `tfReplicaSpecs`. */
export interface TFJobObject {
  apiVersion: string;
  kind: string;
  metadata: V1ObjectMeta & { name: string; namespace: string };
  spec: { tfReplicaSpecs: Record<string, ReplicaSpec>; runPolicy?: Record<string, unknown>; [field: string]: unknown };
  status?: {
    conditions?: JobCondition[];
    replicaStatuses?: Record<string, { active?: number; succeeded?: number; failed?: number; selector?: string }>;
    startTime?: string;
    completionTime?: string;
    observedGeneration?: number;
    reason?: string;
    message?: string;
    ledger?: Record<string, unknown>;
  };
}

export interface TFJobOptions {
  /** A count, or fields laid over the default replica spec. Default: one Worker. */
  replicas?: Record<string, number | Partial<ReplicaSpec>>;
  /** For every replica type. Default: Never. */
  restartPolicy?: string;
  runPolicy?: Record<string, unknown>;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  /** Laid over the job's spec, each pod spec, and each training container. */
  spec?: Record<string, unknown>;
  pod?: Partial<V1PodSpec>;
  container?: Partial<V1Container>;
}

export function tfjob(namespace: string, name: string, options?: TFJobOptions): TFJobObject {
  return jobOf(TFJOB, namespace, name, options);
}

export function jobOf(kind: Kind, namespace: string, name: string, options: TFJobOptions = {}): TFJobObject {
  const replicaSpec = (given: number | Partial<ReplicaSpec>): ReplicaSpec => ({
    restartPolicy: options.restartPolicy ?? 'Never',
    template: {
      spec: {
        containers: [{ name: kind.container, image: `${kind.container}/${kind.container}`, ...options.container }],
        ...options.pod,
      },
    },
    ...(typeof given === 'number' ? { replicas: given } : given),
  });
  const types = Object.entries(options.replicas ?? { Worker: 1 });
  return {
    apiVersion: 'kubeflow.org/v1',
    kind: kind.name,
    metadata: { namespace, name, labels: options.labels, annotations: options.annotations },
    spec: {
      [kind.replicaSpecsField]: Object.fromEntries(types.map(([type, given]) => [type, replicaSpec(given)])),
      runPolicy: options.runPolicy,
      ...options.spec,
    } as TFJobObject['spec'],
  };
}

/** The job's state as clients read it: the type of its last condition. */
export function stateOf(job: TFJobObject | undefined): string | undefined {
  return job?.status?.conditions?.at(-1)?.type;
}

export function conditionOf(job: TFJobObject | undefined, type: string): JobCondition | undefined {
  return job?.status?.conditions?.find((condition) => condition.type === type);
}

export function tfConfigOf(pod: V1Pod): string | undefined {
  const { env } = pod.spec!.containers.find(({ name }) => name === 'tensorflow')!;
  return env?.findLast(({ name }) => name === 'TF_CONFIG')?.value;
}

/** For `pod`. */
export const WITH_SIDECAR = {
  containers: [
    { name: 'tensorflow', image: 'tensorflow/tensorflow' },
    { name: 'mesh', image: 'proxy' },
  ],
};
