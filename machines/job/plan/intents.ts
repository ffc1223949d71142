// What a pass asks the controller to do, in order. Each step is done only if those before it succeeded, so whatever
// follows a status write may rely on that status being stored.
import type { JobStatus, PodGroupSpec } from '../model/api.js';
import type { Child, ChildKind, JobWide, PodGroup } from '../model/child.js';
import type { Explanation, JobEvent } from '../model/explanation.js';
import type { Contents, JobWideChild } from '../model/kind.js';
import type { Ledger } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import type { Enquiry } from '../observe/findings.js';
import type { Group, Replica } from '../observe/replica.js';

export interface Deletion {
  readonly kind: ChildKind;
  readonly child: Child;
  /** It is deleted for being active, so the delete must fail if it has changed since: it may have just ended. */
  readonly ifUnchanged?: boolean;
  /** Why it is deleted with no grace period, if it is. */
  readonly force?: string;
}

/** What the children of one run are built from. */
export interface Blueprint {
  readonly groups: readonly Group[];
  readonly lead: Group | undefined;
  readonly ledger: Ledger;
}

export type TimerPurpose =
  | 'deadline'
  | 'startDeadline'
  | 'evaluatorWait'
  | 'retry'
  | 'episode'
  | 'exposure'
  | 'nodes'
  | 'nodeLost'
  | 'createRetry'
  | 'forceDelete'
  | 'logs'
  | 'silence'
  | 'idle'
  | 'crashLoop'
  | 'stopPods'
  | 'events'
  | 'sidecar'
  | 'gpusHeld'
  | 'ttl';

export interface Timer {
  readonly at: number;
  readonly purpose: TimerPurpose;
}

/** A dry run of one pod of each of these replicas' types. */
export interface FieldCheck {
  readonly blueprint: Blueprint;
  readonly replicas: readonly Replica[];
}

export interface JobWideSync {
  readonly type: 'syncJobWide';
  readonly record: JobWideChild;
  readonly wanted: Contents;
  readonly existing: JobWide | undefined;
}

export type Intent =
  /** The Events are recorded, and `restarted` is counted, once the status is stored. */
  | {
      readonly type: 'writeStatus';
      readonly status: JobStatus;
      readonly events: readonly JobEvent[];
      readonly restarted?: boolean;
    }
  /** Go on only if the job is, on the API server, still as it was observed. */
  | { readonly type: 'confirmJob' }
  | { readonly type: 'syncPodGroup'; readonly spec: PodGroupSpec; readonly existing: PodGroup | undefined }
  | JobWideSync
  | { readonly type: 'delete'; readonly deletions: readonly Deletion[] }
  | {
      readonly type: 'create';
      readonly blueprint: Blueprint;
      readonly pods: readonly Replica[];
      /** `undefined` stands for the job's single Service. */
      readonly services: readonly (Replica | undefined)[];
    }
  /** Has their kubelets end them, so that their logs stay. */
  | { readonly type: 'stop'; readonly pods: readonly Pod[] }
  /** Adds our finalizer, or lifts it. */
  | { readonly type: 'hold' | 'release'; readonly pods: readonly Pod[] }
  | { readonly type: 'deleteJob' };

export interface Plan {
  readonly intents: readonly Intent[];
  /** When to look again, if nothing else happens first. */
  readonly timer: Timer | undefined;
  /** When a status that this plan leaves unwritten must be written. */
  readonly statusDueAt?: number;
  /** What the job waits for, whether it is written or not. */
  readonly explanation?: Explanation;
  /** They are made beside the pass, which does not wait for them. */
  readonly enquiries?: readonly Enquiry[];
}

/** Children of each kind written in one pass. A wider job takes several, so that it starves no other. */
export const MAX_WRITES_PER_PASS = 256;

export function earliest(candidates: readonly (readonly [TimerPurpose, number | undefined])[]): Timer | undefined {
  let timer: Timer | undefined;
  for (const [purpose, at] of candidates) if (at !== undefined && at < (timer?.at ?? Infinity)) timer = { at, purpose };
  return timer;
}

export function finalizerIntents(type: 'hold' | 'release', pods: readonly Pod[]): Intent[] {
  return pods.length > 0 ? [{ type, pods }] : [];
}

export function deleteIntents(deletions: readonly Deletion[]): Intent[] {
  return deletions.length > 0 ? [{ type: 'delete', deletions: deletions.slice(0, 2 * MAX_WRITES_PER_PASS) }] : [];
}

/** When the job must be looked at again, for its timer or for a status that waits. */
export function wakeTime({ timer, statusDueAt }: Plan): number | undefined {
  return timer && statusDueAt !== undefined ? Math.min(timer.at, statusDueAt) : (timer?.at ?? statusDueAt);
}
