// A TFJob as the rules see it: parsed once, when it arrives.
import type { JobStatus, StringMap, TFJob } from './api.js';
import { stateOf, type JobState } from './conditions.js';
import { readLedger, type Ledger } from './ledger.js';
import { applyLimits } from './limits.js';
import { MANAGED_BY_US, domainSuffix, type JobName } from './names.js';
import { readOptions, type Options } from './options.js';
import { readSpec, type Spec } from './spec.js';
import { parseTime } from './time.js';

/** The operator-wide settings that change what a job gets. */
export interface Settings {
  /** `volcano`, or the name of a scheduler that runs scheduler-plugins. */
  readonly gangScheduler?: string;
  readonly clusterDomain?: string;
}

export interface Job extends JobName {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number;
  readonly createdAt: number | undefined;
  readonly annotations: StringMap | undefined;
  readonly spec: Spec;
  readonly options: Options;
  /** What is wrong with the spec or the options, each with its field's path. */
  readonly problems: readonly string[];
  readonly status: JobStatus;
  readonly state: JobState;
  readonly ledger: Ledger | undefined;
}

/** False for a job that another controller manages, or that is being deleted: we do nothing at all for it. */
export function isOurs({ metadata, spec }: TFJob): boolean {
  return metadata.deletionTimestamp === undefined && (spec?.runPolicy?.managedBy ?? MANAGED_BY_US) === MANAGED_BY_US;
}

export function readJob({ metadata, spec, status }: TFJob, settings: Settings): Job {
  const problems: string[] = [];
  const options = readOptions(metadata.annotations, problems);
  const perJobService = status?.startTime && status.ledger ? status.ledger.perJobService : options.perJobService;
  const suffix = domainSuffix(metadata, perJobService === true, settings.clusterDomain);
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    generation: metadata.generation ?? 1,
    createdAt: parseTime(metadata.creationTimestamp),
    // Only a PodGroup needs them, and kubectl keeps a copy of the whole manifest in one.
    annotations: settings.gangScheduler ? metadata.annotations : undefined,
    spec: applyLimits(metadata, readSpec(spec ?? {}, problems), suffix, problems),
    options,
    problems,
    ...readStatus(status ?? {}),
  };
}

export function readStatus(status: JobStatus): Pick<Job, 'status' | 'state' | 'ledger'> {
  return { status, state: stateOf(status), ledger: status.ledger && readLedger(status.ledger) };
}
