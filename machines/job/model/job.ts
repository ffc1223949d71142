// A job as the rules see it: parsed once, when it arrives.
import type { JobObject, JobStatus, PodTemplate, StringMap } from './api.js';
import { NO_DEFAULTS, type Defaults, type JobDefaults } from './defaults.js';
import { clusterOf, sizeOf, type ChiefWaitSettings, type Kind } from './kind.js';
import { readLedger } from './read-ledger.js';
import type { Ledger } from './ledger.js';
import { applyLimits } from './limits.js';
import { digest } from './json.js';
import { MANAGED_BY_US, type JobName } from './names.js';
import { EDITION, misplacedOptions, readOptions, type Options } from './options.js';
import type { Problem } from './problem.js';
import { readSpec } from './read-spec.js';
import { describeAwaitedRestore } from './restore.js';
import { digestOf, type ReplicaGroup, type RestartPolicy, type Spec } from './spec.js';
import { isFinished, stateOf, type JobState } from './state.js';
import { parseTime } from './time.js';

/** The operator-wide settings that change what a job gets. */
export interface Settings {
  /** `volcano`, or the name of a scheduler that runs scheduler-plugins. */
  readonly gangScheduler?: string;
  readonly clusterDomain?: string;
  /** Undefined where the operator's file is not known, as in `explain`. A job's stored defaults then stand. */
  readonly jobDefaults?: JobDefaults;
  /** Nothing that a program writes may reach its job's status. */
  readonly noLogExcerpts?: boolean;
  readonly chiefWait?: ChiefWaitSettings;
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
  readonly misplacedOptions: readonly string[];
  /** Of the built-in defaults. Undefined for a job that started under upstream, or before version 0.3. */
  readonly edition: number | undefined;
  /** It has no `cleanPodPolicy`, so after the verdict the pods that can do no more useful work are stopped. */
  readonly stopsIdlePods: boolean;
  /** The names in its templates, by lower-case type. Any other container of a pod was injected. */
  readonly ownContainers: Readonly<Record<string, readonly (string | undefined)[]>>;
  /** Of its templates, by lower-case type. */
  readonly templateDigests: StringMap | undefined;
  /** `spec` and `options` have them already. */
  readonly defaults: Defaults | undefined;
  /** The same job without them, while they are not fixed. It stands if the job turns out to have pods already. */
  readonly withoutDefaults: Job | undefined;
  /** Of the spec, if it has changed since the verdict. */
  readonly editedDigest: string | undefined;
  /** Set while a restored job waits for its status: what its owner can do. */
  readonly awaitedRestore: string | undefined;
  readonly problems: readonly Problem[];
  readonly status: JobStatus;
  readonly state: JobState;
  readonly ledger: Ledger | undefined;
}

/** False for a job that another controller manages, or that is being deleted: we do nothing at all for it. */
export function isOurs({ metadata, spec }: JobObject): boolean {
  return metadata.deletionTimestamp === undefined && (spec?.runPolicy?.managedBy ?? MANAGED_BY_US) === MANAGED_BY_US;
}

export function readJob(object: JobObject, kind: Kind, settings: Settings): Job {
  const { metadata } = object;
  const status = object.status ?? {};
  const { state, ledger } = readStatus(status);
  const { jobDefaults } = settings;
  const hasBegun = status.startTime !== undefined || isFinished(state);
  const edition = hasBegun ? ledger?.edition : EDITION;
  const isFixed = !jobDefaults || hasBegun;
  const defaults = isFixed ? ledger?.defaults : (jobDefaults.namespaces.get(metadata.namespace) ?? jobDefaults.cluster);
  const problems: Problem[] = [];
  const options = readOptions(metadata.annotations, kind, problems, defaults?.options, edition);
  const perJobService = status.startTime && ledger ? ledger.perJobService : options.perJobService;
  const asked = readSpec(object.spec ?? {}, kind, problems, defaults?.runPolicy);
  const cluster = clusterOf(metadata, asked.groups, perJobService === true, settings.clusterDomain);
  const spec = applyLimits(metadata, asked, kind, cluster, problems);
  const generation = metadata.generation ?? 1;
  const isEdited = generation !== (status.observedGeneration ?? generation);
  const byType = <T>(of: (template: PodTemplate) => T): Record<string, T> =>
    Object.fromEntries(spec.groups.map(({ label, template = {} }) => [label, of(template)]));
  const cleanPodPolicy =
    object.spec?.runPolicy?.cleanPodPolicy ?? object.spec?.cleanPodPolicy ?? defaults?.runPolicy?.cleanPodPolicy;
  return {
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    generation,
    createdAt: parseTime(metadata.creationTimestamp),
    // Only a PodGroup needs them, and kubectl keeps a copy of the whole manifest in one.
    annotations: settings.gangScheduler ? metadata.annotations : undefined,
    spec,
    options,
    misplacedOptions: isFinished(state) ? [] : misplacedOptions(metadata, spec.groups),
    edition,
    stopsIdlePods: edition !== undefined && cleanPodPolicy == null,
    ownContainers: byType((template) => template.spec?.containers?.map(({ name }) => name) ?? []),
    // A job is read at each write of its status, and its templates seldom change.
    templateDigests:
      edition && !isFinished(state) && (isEdited || !ledger?.templates) ? byType(digest) : ledger?.templates,
    defaults,
    withoutDefaults:
      defaults && !isFixed ? readJob(object, kind, { ...settings, jobDefaults: NO_DEFAULTS }) : undefined,
    editedDigest: isEdited && isFinished(state) ? digestOf(spec) : undefined,
    awaitedRestore: describeAwaitedRestore(object, kind),
    problems,
    status,
    state,
    ledger,
  };
}

export function readStatus(status: JobStatus): Pick<Job, 'status' | 'state' | 'ledger'> {
  return { status, state: stateOf(status), ledger: status.ledger && readLedger(status.ledger) };
}

/** Its replicas regroup by themselves when one comes or goes. */
export function isElastic({ kind, spec }: Job): boolean {
  return kind.elasticMinimum?.(spec.own) !== undefined;
}

/** When one replica must start again, all do, those that had finished too. */
export function restartsWhole({ kind, spec: { groups, own }, options }: Job): boolean {
  if (options.restartWholeJob || options.restartReplicasAlone) return options.restartWholeJob === true;
  return sizeOf(groups) > 1 && kind.coupling(groups, own) === 'collective';
}

export function podRestartPolicy({ options }: Job, group: ReplicaGroup): Exclude<RestartPolicy, 'ExitCode'> {
  return options.restartWholeJob || group.restartPolicy === 'ExitCode' ? 'Never' : group.restartPolicy;
}

/** How long a survivor may take to notice that its peer has gone, and to give up. */
export function peerTimeoutMs({ kind }: Job): number {
  return kind.peerTimeoutMs ?? 10 * 60_000;
}
