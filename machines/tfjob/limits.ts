// Limits that a job meets only as a whole: its size, its children's names, and the length of its TF_CONFIG.
import { replicaName, type JobName } from './names.js';
import { MAX_REPLICAS, type Spec } from './spec.js';
import { PARAMETER_SERVER } from './tensorflow.js';
import { quote } from './text.js';

const MAX_NAME_LENGTH = 63;
/** Linux refuses to start a process with a longer variable. */
const MAX_TF_CONFIG_BYTES = 128 * 1024;
/** The variable's name, the keys and the task: all of it but the addresses. */
const TF_CONFIG_FRAME_BYTES = 192;

/** Returns the spec with its sizes withdrawn if they are too large, so that nothing is ever built from them. */
export function applyLimits(job: JobName, spec: Spec, suffix: string, problems: string[]): Spec {
  const nameProblem = checkName(job, spec);
  if (nameProblem) problems.push(`metadata.name: ${nameProblem}`);
  const sizeProblem = checkSize(job, spec, suffix);
  if (!sizeProblem) return spec;
  problems.push(`spec.tfReplicaSpecs: ${sizeProblem}`);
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

function checkSize(job: JobName, spec: Spec, suffix: string): string | undefined {
  const total = spec.groups.reduce((sum, group) => sum + (group.size ?? 0), 0);
  if (total > MAX_REPLICAS) return `${total} replicas in all are over the limit of ${MAX_REPLICAS} a job`;
  let bytes = TF_CONFIG_FRAME_BYTES;
  for (const { type, label, size = 0, port } of spec.groups) {
    // A dynamic job's TF_CONFIG lists the parameter servers, and the task itself.
    const listed = spec.dynamicWorkers && type !== PARAMETER_SERVER ? Math.min(size, 1) : size;
    bytes += listed * `"${job.name}-${label}-${suffix}:${port}",`.length + digitsBelow(listed);
  }
  return bytes > MAX_TF_CONFIG_BYTES
    ? `TF_CONFIG for ${total} replicas would take ${Math.ceil(bytes / 1024)} KiB, over Linux's limit of 128 KiB for ` +
        'one variable: use fewer replicas, a shorter name or enableDynamicWorker'
    : undefined;
}

/** The digits needed to write 0, 1, … `count` - 1. */
function digitsBelow(count: number): number {
  let digits = count;
  for (let power = 10; power < count; power *= 10) digits += count - power;
  return digits;
}
