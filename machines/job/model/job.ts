// A job as the rules see it: parsed once, when it arrives.
import type { JobObject, JobStatus, StringMap } from './api.js';
import type { Kind } from './kind.js';
import { readLedger } from './ledger-format.js';
import type { Ledger } from './ledger.js';
import { applyLimits } from './limits.js';
import { MANAGED_BY_US, domainSuffix, type JobName } from './names.js';
import { readOptions, type Options } from './options.js';
import type { Problem } from './problem.js';
import { readSpec } from './read-spec.js';
import type { Spec } from './spec.js';
import { stateOf, type JobState } from './state.js';
import { parseTime } from './time.js';

/** The operator-wide settings that change what a job gets. */
export interface Settings {
  /** `volcano`, or the name of a scheduler that runs scheduler-plugins. */
  readonly gangScheduler?: string;
  readonly clusterDomain?: string;
}

export interface Job extends JobName {
  readonly kind: Kind;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly generation: number;
  readonly createdAt: number | undefined;
  readonly annotations: StringMap | undefined;
  readonly spec: Spec;
  readonly options: Options;
  readonly problems: readonly Problem[];
  readonly status: JobStatus;
  readonly state: JobState;
  readonly ledger: Ledger | undefined;
}

/** False for a job that another controller manages, or that is being deleted: we do nothing at all for it. */
export function isOurs({ metadata, spec }: JobObject): boolean {
  return metadata.deletionTimestamp === undefined && (spec?.runPolicy?.managedBy ?? MANAGED_BY_US) === MANAGED_BY_US;
}

export function readJob({ metadata, spec, status }: JobObject, kind: Kind, settings: Settings): Job {
  const problems: Problem[] = [];
  const options = readOptions(metadata.annotations, problems);
  const perJobService = status?.startTime && status.ledger ? status.ledger.perJobService : options.perJobService;
  const suffix = domainSuffix(metadata, perJobService === true, settings.clusterDomain);
  return {
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    generation: metadata.generation ?? 1,
    createdAt: parseTime(metadata.creationTimestamp),
    // Only a PodGroup needs them, and kubectl keeps a copy of the whole manifest in one.
    annotations: settings.gangScheduler ? metadata.annotations : undefined,
    spec: applyLimits(metadata, readSpec(spec ?? {}, kind, problems), kind, suffix, problems),
    options,
    problems,
    ...readStatus(status ?? {}),
  };
}

export function readStatus(status: JobStatus): Pick<Job, 'status' | 'state' | 'ledger'> {
  return { status, state: stateOf(status), ledger: status.ledger && readLedger(status.ledger) };
}
