// A job without the bulk of its templates, for a cache. Only building a pod takes a whole template.
import type { Container, PodTemplate } from './api.js';
import type { Job } from './job.js';
import { digestOf } from './spec.js';

/** Below this, reading the job again for each pod costs more than keeping its templates. */
const LARGE_TEMPLATE_LENGTH = 32 * 1024;

/** The same job, unless a template is large. */
export function outlineIfLarge(job: Job): Job {
  const { spec, withoutDefaults } = job;
  const lengths = spec.groups.map(({ template = {} }) => JSON.stringify(template).length);
  if (lengths.every((length) => length < LARGE_TEMPLATE_LENGTH)) return job;
  const groups = spec.groups.map((group) => ({ ...group, template: group.template && outlineOf(group.template) }));
  return {
    ...job,
    spec: { ...spec, groups, wholeDigest: digestOf(spec), wholeLength: lengths.reduce((a, b) => a + b) },
    withoutDefaults: withoutDefaults && outlineIfLarge(withoutDefaults),
  };
}

export function isOutline({ spec }: Job): boolean {
  return spec.wholeDigest !== undefined;
}

/** What the rules read of a template: Services' ports, gangs' resources, and the names of the fields outside `spec`. */
function outlineOf(template: PodTemplate): PodTemplate {
  const namesOf = (fields: object = {}): object =>
    Object.fromEntries(Object.keys(fields).map((name) => [name, undefined]));
  const outlined = (containers: Container[] | undefined): Container[] | undefined =>
    containers?.map(({ name, ports, resources, restartPolicy }) => ({ name, ports, resources, restartPolicy }));
  const { containers, initContainers, resources, restartPolicy, schedulerName, priorityClassName, nodeName } =
    template.spec ?? {};
  return {
    ...namesOf(template),
    metadata: namesOf(template.metadata ?? {}),
    spec: {
      containers: outlined(containers),
      initContainers: outlined(initContainers),
      resources,
      restartPolicy,
      schedulerName,
      priorityClassName,
      nodeName,
    },
  };
}
