// Limits that a job meets only as a whole: its size, and its children's names.
import type { Cluster, Kind } from './kind.js';
import { replicaName, type JobName } from './names.js';
import type { Problem } from './problem.js';
import { MAX_REPLICAS, type Spec } from './spec.js';
import { quote } from './text.js';

export const MAX_NAME_LENGTH = 63;

/** Returns the spec with its sizes withdrawn if they are too large, so that nothing is ever built from them. */
export function applyLimits(job: JobName, spec: Spec, kind: Kind, cluster: Cluster, problems: Problem[]): Spec {
  const nameProblem = checkName(job, spec);
  if (nameProblem) problems.push({ path: 'metadata.name', text: nameProblem });
  const sizeProblem =
    cluster.size > MAX_REPLICAS
      ? `${cluster.size} replicas in all are over the limit of ${MAX_REPLICAS} a job`
      : kind.checkSize?.(cluster, spec.own);
  if (!sizeProblem) return spec;
  problems.push({ path: `spec.${kind.replicaSpecsField}`, text: sizeProblem });
  return { ...spec, groups: spec.groups.map((group) => ({ ...group, size: undefined })) };
}

function checkName({ name }: JobName, spec: Spec): string | undefined {
  if (!/^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(name)) {
    return `${quote(name)} cannot name a Service: it must start with a letter and hold only a-z, 0-9 and "-"`;
  }
  for (const { label, size } of spec.groups) {
    const longest = size ? replicaName(name, label, size - 1) : '';
    if (longest.length > MAX_NAME_LENGTH) {
      const excess = longest.length - MAX_NAME_LENGTH;
      return `too long by ${excess}: the Service ${quote(longest)} would pass the limit of ${MAX_NAME_LENGTH} characters`;
    }
  }
  return undefined;
}
