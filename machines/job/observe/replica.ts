// One replica as a pass sees it: its record in the ledger, and the pod that stands for it.
import type { Disruption, RecordChange, ReplicaRecord } from '../model/ledger.js';
import { replicaName } from '../model/names.js';
import type { Pod } from '../model/pod.js';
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
  readonly loss: Loss | undefined;
  /** It has failed, or its container has, and a peer's disruption is taken to be the cause. */
  readonly failedWithPeer: boolean;
  /** It has failed, or its training has restarted, and the ledger waits for the last phase of a peer that has stopped. */
  readonly failureHeld: boolean;
  /** The restarts of its pod's containers that cost a retry. */
  readonly chargedRestarts: number;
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
   * already has a successor. `restarted`: the kubelet runs its container again. `silent`: its node does not report.
   */
  readonly how: 'ended' | 'deleted' | 'vanished' | 'overtaken' | 'restarted' | 'silent';
  /** Its peers can have felt it from this time on: never, if it had not begun to train. */
  readonly feltFrom: number;
}

export type ReplicaWithPod = Replica & { readonly pod: Pod };

export type Draft<T> = { -readonly [Key in keyof T]: T[Key] };

export function hasStarted({ podState }: Replica): boolean {
  return podState === 'running' || podState === 'succeeded' || podState === 'failed';
}

/** Its pod failed by its own fault, and the ledger has yet to say what comes of that. */
export function hasOpenFailure(replica: Replica): replica is ReplicaWithPod {
  const { podState, record, failedWithPeer, failureHeld, pod } = replica;
  return podState === 'failed' && !record.outcome && !failedWithPeer && !failureHeld && pod !== undefined;
}

export function changeOf({ group, index }: Replica, record: ReplicaRecord): RecordChange {
  return { label: group.label, index, record };
}

export function childName(jobName: string, replica: Replica | undefined): string {
  return replica ? replicaName(jobName, replica.group.label, replica.index) : jobName;
}
