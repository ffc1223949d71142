// Reads a job's spec, with defaults, into what the rules need. It never throws and never writes back: whatever is
// wrong is added to `problems`, and the rest is read as well as it can be.
import type { JobSpec, PodTemplate, Policies, ReplicaSpec } from './api.js';
import { merged } from './defaults.js';
import { leadOf, leadTypes, replicaSpecsOf, trainingContainer, type Kind } from './kind.js';
import type { Problem } from './problem.js';
import { readChoice, readCount } from './read-field.js';
import { CLEAN_POD_POLICIES, MAX_REPLICAS, RESTART_POLICIES, type ReplicaGroup, type Spec } from './spec.js';
import { anyOf, clip, quote } from './text.js';

const POLICY_NAMES: readonly (keyof Policies)[] = [
  'cleanPodPolicy',
  'backoffLimit',
  'activeDeadlineSeconds',
  'ttlSecondsAfterFinished',
  'schedulingPolicy',
];

export function readSpec(spec: JobSpec, kind: Kind, problems: Problem[], defaults: Policies = {}): Spec {
  const runPolicy = spec.runPolicy ?? {};
  const legacyPolicies = POLICY_NAMES.filter((name) => runPolicy[name] == null && spec[name] != null);
  const policy = <Name extends keyof Policies>(name: Name): Policies[Name] =>
    runPolicy[name] ?? spec[name] ?? defaults[name];
  const path = (name: keyof Policies): string => `spec.${legacyPolicies.includes(name) ? '' : 'runPolicy.'}${name}`;
  const limit = (name: 'backoffLimit' | 'activeDeadlineSeconds' | 'ttlSecondsAfterFinished'): number | undefined =>
    readCount(policy(name), path(name), problems);
  const groups = readGroups(replicaSpecsOf(kind, spec), kind, problems);
  return {
    groups,
    own: kind.readOwnFields(spec, problems, groups),
    suspend: runPolicy.suspend === true,
    cleanPodPolicy:
      readChoice(policy('cleanPodPolicy'), CLEAN_POD_POLICIES, path('cleanPodPolicy'), problems) ??
      kind.defaults.cleanPodPolicy,
    backoffLimit: limit('backoffLimit'),
    activeDeadlineSeconds: limit('activeDeadlineSeconds'),
    ttlSecondsAfterFinished: limit('ttlSecondsAfterFinished'),
    schedulingPolicy: merged(defaults.schedulingPolicy, policy('schedulingPolicy')),
    legacyPolicies,
  };
}

function readGroups(specs: Record<string, ReplicaSpec | null>, kind: Kind, problems: Problem[]): ReplicaGroup[] {
  const path = `spec.${kind.replicaSpecsField}`;
  const byLabel = new Map<string, ReplicaGroup>();
  for (const [key, spec] of Object.entries(specs)) {
    const group = readGroup(key, spec ?? {}, kind, problems);
    if (byLabel.has(group.label)) {
      problems.push({ path, text: `${quote(group.type)} is given twice, in different letter case` });
      // Upstream lets the odd spelling win, and a job that it started must keep its pods.
      if (key === group.type) continue;
    }
    byLabel.set(group.label, group);
  }
  const groups = [...byLabel.values()].sort((a, b) => (a.label < b.label ? -1 : 1));
  const chiefs = groups.reduce((sum, { type, size = 0 }) => sum + (kind.chiefTypes.includes(type) ? size : 0), 0);
  if (chiefs > 1 && kind.chiefs !== 'any') {
    problems.push({ path, text: `must not have more than 1 ${anyOf(kind.chiefTypes)} replica, but has ${chiefs}` });
  }
  if (!leadOf(kind, groups)) {
    problems.push({ path, text: `nobody leads the job, it needs a ${anyOf(leadTypes(kind))} with replicas` });
  }
  return groups;
}

function readGroup(key: string, spec: ReplicaSpec, kind: Kind, problems: Problem[]): ReplicaGroup {
  const path = `spec.${kind.replicaSpecsField}[${clip(key, 64)}]`;
  const label = key.toLowerCase();
  const type = kind.replicaTypes.find((known) => known.toLowerCase() === label);
  if (!type) {
    problems.push({
      path,
      text: `unknown replica type, the known ones are ${kind.replicaTypes.toSorted().join(', ')}`,
    });
  }
  let size = readCount(spec.replicas ?? 1, `${path}.replicas`, problems);
  if (size !== undefined && size > MAX_REPLICAS) {
    problems.push({ path: `${path}.replicas`, text: `${size} is over the limit of ${MAX_REPLICAS} replicas a job` });
    size = undefined;
  }
  const restartPolicy = readChoice(spec.restartPolicy, RESTART_POLICIES, `${path}.restartPolicy`, problems);
  const template = spec.template ?? {};
  const nameable = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/i.test(key);
  const ports = trainingContainer(kind, template)?.ports;
  return {
    type: type ?? key,
    label,
    known: type !== undefined,
    size,
    restartPolicy: restartPolicy ?? kind.defaults.restartPolicy,
    template:
      canMakePods(template, kind, `${path}.template.spec.containers`, problems) && nameable ? template : undefined,
    port: ports?.find(({ name }) => name === kind.port.name)?.containerPort ?? kind.port.number,
  };
}

function canMakePods(template: PodTemplate, kind: Kind, path: string, problems: Problem[]): boolean {
  if (!trainingContainer(kind, template)) {
    problems.push({ path, text: `must have at least one container with name ${kind.container}` });
    return false;
  }
  const imageless = template.spec?.containers?.findIndex((container) => !container.image) ?? -1;
  if (imageless >= 0) problems.push({ path: `${path}[${imageless}].image`, text: 'must be given' });
  return imageless < 0;
}
