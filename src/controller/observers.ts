// How the dashboard follows the controller, which knows nothing of it.
import type { JobObject } from '../../machines/job/model/api.js';
import type { Kind } from '../../machines/job/model/kind.js';
import type { ChangeType } from '../kube/list-watch.js';

/** Sees the jobs of every shard, whichever instance runs it. */
export interface JobObserver {
  beginList(kind: Kind): { add(job: JobObject): void; drop(job: JobObject): void; commit(): void };
  change(kind: Kind, type: ChangeType, job: JobObject): void;
}

export interface Step {
  /** Such as `Running.training`. Undefined for a new job, and the state alone just after a handover. */
  readonly from: string | undefined;
  readonly to: string;
  /** The guard that took the transition, or the reason for the new substate. */
  readonly cause: string;
  /** What woke the job. */
  readonly event: string;
  readonly message: string;
  readonly at: number;
}

/** Told of each step of a job of this instance, once it is stored. */
export interface TransitionObserver {
  transition(job: { kind: Kind; namespace: string; name: string; uid: string }, step: Step): void;
}
