// The operator's defaults that a job got when it started, less those that it sets itself.
import type { JobObject, Policies } from '../../machines/job/model/api.js';
import type { Job } from '../../machines/job/model/job.js';
import { OWN_PREFIX } from '../../machines/job/model/names.js';
import { checkMeaning } from '../../machines/job/model/options.js';
import { optionEffect } from './option-effects.js';

export interface AppliedDefault {
  /** What the job would set to override it: a field under `spec`, or an annotation. */
  readonly name: string;
  readonly value: string;
  /** What an option does. */
  readonly text?: string;
}

export function appliedDefaults({ metadata, spec = {} }: JobObject, job: Job): AppliedDefault[] {
  const { schedulingPolicy, ...policies } = job.defaults?.runPolicy ?? {};
  const own = <Name extends keyof Policies>(name: Name): Policies[Name] => spec.runPolicy?.[name] ?? spec[name];
  const ownScheduling = Object.keys(own('schedulingPolicy') ?? {});
  return [
    ...Object.entries(policies)
      .filter(([name]) => own(name as keyof Policies) == null)
      .map(([name, value]) => ({ name: `runPolicy.${name}`, value: String(value) })),
    ...Object.entries(schedulingPolicy ?? {})
      .filter(([name]) => !ownScheduling.includes(name))
      .map(([name, value]) => ({ name: `runPolicy.schedulingPolicy.${name}`, value: String(value) })),
    ...Object.entries(job.defaults?.options ?? {})
      .filter(([name]) => metadata.annotations?.[OWN_PREFIX + name] === undefined && !checkMeaning(name, job.kind))
      .map(([name, value]) => ({ name: OWN_PREFIX + name, value, text: optionEffect(name, value, job).text })),
  ];
}
