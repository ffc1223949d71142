// One shard's jobs of one kind, parsed, whether or not this instance runs the shard.
// As in the child cache, replies are laid over the watch and ordered by resourceVersion.
import type { JobObject } from '../../../machines/job/model/api.js';
import { isOurs, readJob, type Job, type Settings } from '../../../machines/job/model/job.js';
import { keyOf, type Kind } from '../../../machines/job/model/kind.js';
import type { JobName } from '../../../machines/job/model/names.js';
import { outlineIfLarge } from '../../../machines/job/model/outline.js';
import { isFinished } from '../../../machines/job/model/state.js';
import type { ChangeType, WatchHandler } from '../../kube/list-watch.js';
import { isNewer } from '../../kube/versions.js';

export interface JobEntry {
  job: Job;
  /** `suspend` was seen true, and the job has not been seen Suspended since. */
  suspendSeen: boolean;
  /** It came from a reply, and no list has been checked against it yet. */
  ahead?: boolean;
  /** Rises with each job that this process comes to know, of any kind. */
  readonly arrival: number;
}

export interface JobCacheOptions {
  readonly kind: Kind;
  readonly settings: Settings;
  onChange(key: string): void;
  /** The job was deleted, is being deleted, or has given its name to another. */
  onGone(key: string, job: Job): void;
}

let arrivals = 0;

export class JobCache implements WatchHandler<JobObject> {
  readonly #options: JobCacheOptions;
  readonly #entries = new Map<string, JobEntry>();
  /** Undefined until the first list: a change from before it could undo what that list says. */
  #watchedUpTo: string | undefined;
  #takenOverAt = '';
  readonly #awaited = new Set<{ version: string; callback(): void }>();

  constructor(options: JobCacheOptions) {
    this.#options = options;
  }

  get entries(): ReadonlyMap<string, Readonly<JobEntry>> {
    return this.#entries;
  }

  /** What this process has seen before is void: other instances have had the shard since, up to `version`. */
  takeOver(version: string): void {
    this.#takenOverAt = version;
    for (const entry of this.#entries.values())
      entry.suspendSeen = entry.job.state !== 'Suspended' && entry.job.spec.suspend;
  }

  /** Whether the job looks new only because the watch may have yet to show what the shard's last owner did with it. */
  mayHaveRun(job: Job): boolean {
    const isWatchBehind = isNewer(this.#takenOverAt, this.#watchedUpTo ?? '');
    return isWatchBehind && !job.status.conditions && !this.#isSinceTakeover(job);
  }

  beginList(): ReturnType<WatchHandler<JobObject>['beginList']> {
    const listed = new Map<string, Job>();
    return {
      add: (object) => {
        if (isOurs(object)) listed.set(this.#keyOf(object.metadata), this.#read(object));
      },
      drop: ({ metadata }) => void listed.delete(this.#keyOf(metadata)),
      commit: (version) => {
        this.#advanceTo(version);
        for (const [key, entry] of this.#entries) {
          const job = listed.get(key);
          const spared = entry.ahead && isNewer(entry.job.resourceVersion, version);
          entry.ahead = false;
          if (spared || job?.resourceVersion === entry.job.resourceVersion) listed.delete(key);
          else if (!job) this.#remove(key);
        }
        for (const [key, job] of listed) {
          this.#put(key, job, false);
          this.#options.onChange(key);
        }
      },
    };
  }

  change(type: ChangeType, object: JobObject): void {
    if (this.#watchedUpTo === undefined) return;
    const version = object.metadata.resourceVersion;
    this.#advanceTo(version);
    const key = this.#keyOf(object.metadata);
    const known = this.#entries.get(key);
    if (known && isNewer(known.job.resourceVersion, version)) return;
    if (type === 'DELETED' || !isOurs(object)) return this.#remove(key);
    if (known?.job.resourceVersion === version) {
      known.ahead = false;
      return;
    }
    this.#put(key, this.#read(object), false);
    this.#options.onChange(key);
  }

  /** Calls back once the watch, or a list, has come as far as this version. */
  whenWatched(version: string, callback: () => void): void {
    if (isNewer(version, this.#watchedUpTo ?? '')) this.#awaited.add({ version, callback });
    else callback();
  }

  /** Takes in a job that the API server has just returned. */
  overlay(object: JobObject): void {
    const key = this.#keyOf(object.metadata);
    const version = object.metadata.resourceVersion;
    const known = this.#entries.get(key);
    // For some seconds after a CRD is mended, a watch from before still drops the ledger, and may tell of our write first.
    const wasPruned =
      known?.job.resourceVersion === version && !known.job.ledger && object.status?.ledger !== undefined;
    if (!known || !(isNewer(version, known.job.resourceVersion) || wasPruned)) return;
    if (!isOurs(object)) return this.#remove(key);
    const isAnother = known.job.uid !== object.metadata.uid;
    this.#put(key, this.#read(object), true);
    // A new job has taken the name. The pass that asked belongs to the old job, and the watch's event for the new one
    // will be ignored as already known, so the new job is woken here.
    if (isAnother) this.#options.onChange(key);
  }

  has(job: Job): boolean {
    return this.#entries.get(this.#keyOf(job))?.job.uid === job.uid;
  }

  /** The API server has said that the job is gone. */
  forget(job: Job): void {
    if (this.has(job)) this.#remove(this.#keyOf(job));
  }

  #advanceTo(version: string): void {
    this.#watchedUpTo = version;
    for (const awaited of this.#awaited) {
      if (isNewer(awaited.version, version)) continue;
      this.#awaited.delete(awaited);
      awaited.callback();
    }
  }

  #isSinceTakeover({ resourceVersion }: Job): boolean {
    return this.#takenOverAt === '' || isNewer(resourceVersion, this.#takenOverAt);
  }

  #keyOf(job: JobName): string {
    return keyOf(this.#options.kind, job);
  }

  #read(object: JobObject): Job {
    const job = readJob(object, this.#options.kind, this.#options.settings);
    const outline = outlineIfLarge(job);
    if (!isFinished(job.state)) return outline;
    // A finished job may be kept for months, and never needs its templates again.
    const groups = job.spec.groups.map((group) => ({ ...group, template: undefined }));
    return { ...job, spec: { ...outline.spec, groups } };
  }

  #put(key: string, job: Job, ahead: boolean): void {
    if (this.#entries.get(key)?.job.uid !== job.uid) this.#remove(key);
    const entry: JobEntry = this.#entries.get(key) ?? {
      job,
      suspendSeen: false,
      arrival: ++arrivals,
    };
    // A suspension that was seen before the handover is no longer owed. The shard's last owner may have carried it out,
    // in a version of the job that a reply now skips.
    const isOwed = entry.suspendSeen && this.#isSinceTakeover(entry.job);
    this.#entries.set(key, Object.assign(entry, { job, ahead }));
    entry.suspendSeen = job.state !== 'Suspended' && (job.spec.suspend || isOwed);
  }

  #remove(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    this.#options.onGone(key, entry.job);
  }
}
