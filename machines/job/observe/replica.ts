// One replica as a pass sees it: its record in the ledger, and the pod that stands for it.
import type { Job } from '../model/job.js';
import type { Disruption, RecordChange, ReplicaRecord, RestartCounts } from '../model/ledger.js';
import { replicaName } from '../model/names.js';
import type { Crash, Pod } from '../model/pod.js';
import type { ReplicaGroup } from '../model/spec.js';

export interface Group extends ReplicaGroup {
  readonly size: number;
  readonly replicas: readonly Replica[];
}

export interface Replica {
  readonly group: Group;
  readonly index: number;
  readonly record: ReplicaRecord;
  /** The pod that counts for it. It may be gone. */
  readonly pod: Pod | undefined;
  /** What became of its pod, or its stored outcome. */
  readonly podState: PodState | 'missing';
  /** A pod that holds its name and does not count: a discarded one, or somebody else's. */
  readonly occupant: Pod | undefined;
  /** An earlier pod of this run that was lost, which was learnt only after its place had been filled. */
  readonly predecessor: Pod | undefined;
  /** What the cluster has done to it that the ledger does not know of yet. */
  readonly loss: Loss | undefined;
  /** The program's own container restarts, if they are more than the ledger has taken in. */
  readonly restarts: NewRestarts | undefined;
}

export interface NewRestarts {
  readonly known: RestartCounts;
  readonly shown: RestartCounts;
  /** The crashes that led to the training container's, as far as they were seen. */
  readonly crashes: readonly Crash[];
}

export type PodState =
  | 'pending'
  | 'running'
  | 'succeeded'
  | 'failed'
  /** It was ended from outside and is still there, so we must delete it. */
  | 'disrupted'
  /** It was deleted before it ended. */
  | 'leaving';

export interface Loss extends Disruption {
  /**
   * `ended`, `deleted`: the pod is over. `vanished`: it went unseen, or only left our sight. `overtaken`: it went, and
   * already has a successor. `restarted`: the kubelet runs its container again. `unreachable`: its node does not report.
   */
  readonly how: 'ended' | 'deleted' | 'vanished' | 'overtaken' | 'restarted' | 'unreachable';
  /** Its peers can have felt it from this time on: never, if it had not begun to train. */
  readonly feltFrom: number;
}

export type Draft<T> = { -readonly [Key in keyof T]: T[Key] };

export function hasStarted({ podState }: Replica): boolean {
  return podState === 'running' || podState === 'succeeded' || podState === 'failed';
}

export function isActive({ podState }: Replica): boolean {
  return podState === 'running' || podState === 'pending';
}

/** It takes no part in the training, so no other replica waits for it. */
export function isEvaluator({ kind }: Job, { group }: Pick<Replica, 'group'>): boolean {
  return group.type === kind.evaluatorType;
}

export function changeOf({ group, index }: Replica, record: ReplicaRecord): RecordChange {
  return { label: group.label, index, record };
}

export function childName(jobName: string, replica: Replica | undefined): string {
  return replica ? replicaName(jobName, replica.group.label, replica.index) : jobName;
}
