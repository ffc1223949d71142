// `--job-defaults`: the run policies and options that a job gets unless it sets its own.
import type { Policies, SchedulingPolicy, StringMap } from './api.js';
import { NONE, checkOption } from './options.js';
import type { Problem } from './problem.js';
import { CLEAN_POD_POLICIES } from './spec.js';
import { anyOf, clip } from './text.js';

export interface Defaults {
  readonly runPolicy?: Policies;
  /** By their names without our prefix. */
  readonly options?: StringMap;
}

export interface JobDefaults {
  readonly cluster: Defaults | undefined;
  /** Each is laid over the cluster's already. */
  readonly namespaces: ReadonlyMap<string, Defaults | undefined>;
}

export const NO_DEFAULTS: JobDefaults = { cluster: undefined, namespaces: new Map() };

/** Returns what it can read of the value, and adds the rest to `problems`. */
type Reader<T> = (value: unknown, path: string, problems: Problem[]) => T | undefined;

function single<T>(expected: string, isValid: (value: unknown) => value is T): Reader<T> {
  return (value, path, problems) => {
    if (value !== NONE && isValid(value)) return value;
    if (value !== NONE) problems.push({ path, text: `must be ${expected}, or ${NONE}` });
    return undefined;
  };
}

function entriesOf(value: unknown, path: string, problems: Problem[]): [key: string, value: unknown, path: string][] {
  if (value != null && (typeof value !== 'object' || Array.isArray(value))) {
    problems.push({ path: path || 'the file', text: 'must be a map' });
    return [];
  }
  return Object.entries(value ?? {}).map(([key, each]) => [key, each, `${path && `${path}.`}${clip(key, 64)}`]);
}

function fields<T extends object>(readers: { readonly [Key in keyof T]?: Reader<T[Key]> }): Reader<T> {
  return (value, path, problems) => {
    const read: Partial<T> = {};
    for (const [key, each, at] of entriesOf(value, path, problems)) {
      const reader = Object.hasOwn(readers, key) ? readers[key as keyof T] : undefined;
      if (!reader)
        problems.push({ path: at, text: `unknown field, the known ones are ${Object.keys(readers).join(', ')}` });
      // A field that is there, and undefined, takes away the cluster's when it is laid over that.
      else read[key as keyof T] = reader(each, at, problems);
    }
    return Object.keys(read).length > 0 ? (read as T) : undefined;
  };
}

const count = single(
  'a whole number from 0',
  (value): value is number => Number.isSafeInteger(value) && Number(value) >= 0,
);
const name = single(
  'a name',
  (value): value is string => typeof value === 'string' && /^[-a-z\d.]{1,253}$/.test(value),
);

const runPolicy = fields<Policies>({
  cleanPodPolicy: single(anyOf(CLEAN_POD_POLICIES), (value): value is string =>
    CLEAN_POD_POLICIES.some((policy) => policy === value),
  ),
  backoffLimit: count,
  activeDeadlineSeconds: count,
  ttlSecondsAfterFinished: count,
  schedulingPolicy: fields<SchedulingPolicy>({ queue: name, priorityClass: name, scheduleTimeoutSeconds: count }),
});

const MAX_OPTION_LENGTH = 256;

const options: Reader<StringMap> = (value, path, problems) => {
  const read: StringMap = {};
  for (const [option, each, at] of entriesOf(value, path, problems)) {
    const text = typeof each === 'string' ? each : JSON.stringify(each);
    const problem =
      text.length > MAX_OPTION_LENGTH ? `is over ${MAX_OPTION_LENGTH} characters` : checkOption(option, text);
    if (problem) problems.push({ path: at, text: problem });
    else read[option] = text;
  }
  return Object.keys(read).length > 0 ? read : undefined;
};

export const readDefaults = fields<Defaults>({ runPolicy, options });

const namespaces: Reader<[string, Defaults | undefined][]> = (value, path, problems) =>
  entriesOf(value, path, problems).map(([namespace, each, at]) => {
    if (!/^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/.test(namespace))
      problems.push({ path: at, text: 'is not the name of a namespace' });
    return [namespace, readDefaults(each, at, problems)];
  });

const readFile = fields<Defaults & { namespaces?: [string, Defaults | undefined][] }>({
  runPolicy,
  options,
  namespaces,
});

export function readJobDefaults(file: unknown, problems: Problem[]): JobDefaults {
  const { namespaces: byNamespace = [], ...top } = readFile(file, '', problems) ?? {};
  return {
    cluster: over(top, undefined),
    namespaces: new Map(byNamespace.map(([namespace, own]) => [namespace, over(top, own)])),
  };
}

function over(base: Defaults, own: Defaults | undefined): Defaults | undefined {
  const schedulingPolicy = merged(base.runPolicy?.schedulingPolicy, own?.runPolicy?.schedulingPolicy);
  const policies = merged(base.runPolicy, own?.runPolicy);
  const all = { runPolicy: policies && { ...policies, schedulingPolicy }, options: merged(base.options, own?.options) };
  return (all.runPolicy ?? all.options) ? all : undefined;
}

export function merged<T extends object>(base: T | undefined, own: T | undefined): T | undefined {
  return base && own ? { ...base, ...own } : (own ?? base);
}
