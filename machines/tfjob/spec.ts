// Reads a TFJob's spec, with defaults, into what the rules need. It never throws and never writes back: whatever is
// wrong is added to `problems` with its field's path, and the rest is read as well as it can be.
import type { PodTemplate, Policies, ReplicaSpec, SchedulingPolicy, TFJobSpec } from './api.js';
import { REPLICA_TYPES, TRAINING_CONTAINER, canonicalType, isChief, leadOf } from './tensorflow.js';
import { trainingContainer, trainingPort } from './tensorflow.js';
import { clip, quote } from './text.js';

export const MAX_REPLICAS = 10_000;

const RESTART_POLICIES = ['Never', 'OnFailure', 'Always', 'ExitCode'] as const;
const CLEAN_POD_POLICIES = ['None', 'Running', 'All'] as const;
const SUCCESS_POLICIES = ['AllWorkers'] as const;
const POLICY_NAMES: readonly (keyof Policies)[] = [
  'cleanPodPolicy',
  'backoffLimit',
  'activeDeadlineSeconds',
  'ttlSecondsAfterFinished',
  'schedulingPolicy',
];

export type RestartPolicy = (typeof RESTART_POLICIES)[number];
export type CleanPodPolicy = (typeof CLEAN_POD_POLICIES)[number];

export interface ReplicaGroup {
  /** As status and messages spell it. */
  readonly type: string;
  /** In lower case, as names, labels and TF_CONFIG spell it. */
  readonly label: string;
  readonly known: boolean;
  /** Undefined when the number asked for cannot be honoured: the group then keeps the size that it has. */
  readonly size: number | undefined;
  readonly restartPolicy: RestartPolicy;
  /** Undefined when no pod can be made from it. */
  readonly template: PodTemplate | undefined;
  readonly port: number;
}

export interface Spec {
  readonly groups: readonly ReplicaGroup[];
  readonly allWorkersMustSucceed: boolean;
  readonly dynamicWorkers: boolean;
  readonly suspend: boolean;
  readonly cleanPodPolicy: CleanPodPolicy;
  readonly backoffLimit: number | undefined;
  readonly activeDeadlineSeconds: number | undefined;
  readonly ttlSecondsAfterFinished: number | undefined;
  readonly schedulingPolicy: SchedulingPolicy | undefined;
  /** The policies that apply from directly under `spec`. */
  readonly legacyPolicies: readonly string[];
}

export function readSpec(spec: TFJobSpec, problems: string[]): Spec {
  const runPolicy = spec.runPolicy ?? {};
  const legacyPolicies = POLICY_NAMES.filter((name) => runPolicy[name] == null && spec[name] != null);
  const policy = <Name extends keyof Policies>(name: Name): Policies[Name] => runPolicy[name] ?? spec[name];
  const path = (name: keyof Policies): string => `spec.${legacyPolicies.includes(name) ? '' : 'runPolicy.'}${name}`;
  const limit = (name: 'backoffLimit' | 'activeDeadlineSeconds' | 'ttlSecondsAfterFinished'): number | undefined =>
    readCount(policy(name), path(name), problems);
  return {
    groups: readGroups(spec.tfReplicaSpecs ?? {}, problems),
    allWorkersMustSucceed: !!readChoice(spec.successPolicy, SUCCESS_POLICIES, 'spec.successPolicy', problems),
    dynamicWorkers: spec.enableDynamicWorker === true,
    suspend: runPolicy.suspend === true,
    cleanPodPolicy:
      readChoice(policy('cleanPodPolicy'), CLEAN_POD_POLICIES, path('cleanPodPolicy'), problems) ?? 'None',
    backoffLimit: limit('backoffLimit'),
    activeDeadlineSeconds: limit('activeDeadlineSeconds'),
    ttlSecondsAfterFinished: limit('ttlSecondsAfterFinished'),
    schedulingPolicy: policy('schedulingPolicy'),
    legacyPolicies,
  };
}

function readGroups(specs: Record<string, ReplicaSpec | null>, problems: string[]): ReplicaGroup[] {
  const byLabel = new Map<string, ReplicaGroup>();
  for (const [key, spec] of Object.entries(specs)) {
    const group = readGroup(key, spec ?? {}, problems);
    if (byLabel.has(group.label)) {
      problems.push(`spec.tfReplicaSpecs: ${quote(group.type)} is given twice, in different letter case`);
      // Upstream lets the odd spelling win, and a job that it started must keep its pods.
      if (key === group.type) continue;
    }
    byLabel.set(group.label, group);
  }
  const groups = [...byLabel.values()].sort((a, b) => (a.label < b.label ? -1 : 1));
  const chiefs = groups.reduce((sum, group) => sum + (isChief(group.type) ? (group.size ?? 0) : 0), 0);
  if (chiefs > 1) {
    problems.push(`spec.tfReplicaSpecs: must not have more than 1 Chief or Master replica, but has ${chiefs}`);
  }
  if (!leadOf(groups)) {
    problems.push('spec.tfReplicaSpecs: nobody leads the job, it needs a Chief, Master or Worker with replicas');
  }
  return groups;
}

function readGroup(key: string, spec: ReplicaSpec, problems: string[]): ReplicaGroup {
  const path = `spec.tfReplicaSpecs[${clip(key, 64)}]`;
  const type = canonicalType(key);
  if (!type) problems.push(`${path}: unknown replica type, the known ones are ${REPLICA_TYPES.join(', ')}`);
  let size = readCount(spec.replicas ?? 1, `${path}.replicas`, problems);
  if (size !== undefined && size > MAX_REPLICAS) {
    problems.push(`${path}.replicas: ${size} is over the limit of ${MAX_REPLICAS} replicas a job`);
    size = undefined;
  }
  const template = spec.template ?? {};
  const nameable = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/i.test(key);
  return {
    type: type ?? key,
    label: key.toLowerCase(),
    known: type !== undefined,
    size,
    restartPolicy: readChoice(spec.restartPolicy, RESTART_POLICIES, `${path}.restartPolicy`, problems) ?? 'Never',
    template: canMakePods(template, `${path}.template.spec.containers`, problems) && nameable ? template : undefined,
    port: trainingPort(template),
  };
}

function canMakePods(template: PodTemplate, path: string, problems: string[]): boolean {
  if (!trainingContainer(template)) {
    problems.push(`${path}: must have at least one container with name ${TRAINING_CONTAINER}`);
    return false;
  }
  const imageless = template.spec?.containers?.findIndex((container) => !container.image) ?? -1;
  if (imageless >= 0) problems.push(`${path}[${imageless}].image: must be given`);
  return imageless < 0;
}

function readChoice<Choice extends string>(
  value: string | undefined,
  choices: readonly Choice[],
  path: string,
  problems: string[],
): Choice | undefined {
  if (!value) return undefined;
  const choice = choices.find((candidate) => candidate === value);
  if (!choice) problems.push(`${path}: ${quote(value)} is not supported, use ${choices.join(', ')} or leave it out`);
  return choice;
}

function readCount(value: number | undefined, path: string, problems: string[]): number | undefined {
  if (value == null) return undefined;
  if (Number.isInteger(value) && value >= 0) return value;
  problems.push(`${path}: must be a whole number and not negative, but is ${value}`);
  return undefined;
}
