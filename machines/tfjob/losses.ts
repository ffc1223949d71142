// What the cluster has done to a replica that the ledger does not know of yet.
import type { Replica } from './census.js';
import { earliestTime } from './fate.js';
import type { Job } from './job.js';
import { DELETED, type Disruption } from './ledger.js';
import { describeLost, type Mark } from './marks.js';
import { replicaName } from './names.js';
import type { Pod } from './pod.js';
import { freeRestartsIn, mergeFreeRestarts } from './restarts.js';
import { TRAINING_CONTAINER } from './tensorflow.js';

export interface Loss extends Disruption {
  /**
   * `ended`, `deleted`: the pod is over. `vanished`: it went unseen, or only left our sight. `overtaken`: it went, and
   * already has a successor. `restarted`: the kubelet runs its container again. `silent`: its node does not report.
   */
  readonly how: 'ended' | 'deleted' | 'vanished' | 'overtaken' | 'restarted' | 'silent';
  /** Its peers can have felt it from this time on. */
  readonly feltFrom: number;
}

type Cause = Pick<Mark, 'timing' | 'reason' | 'message'> & Partial<Pick<Mark, 'at'>>;

/** `assembled`: every replica has had a pod in this run. */
export function findLoss(replica: Replica, job: Job, assembled: boolean, now: number): Loss | undefined {
  const { pod, fate, record, predecessor } = replica;
  if (record.outcome) return undefined;
  if (pod && fate === 'disrupted') return lossOf('ended', pod, causeOf(pod), now);
  if (pod?.deletion && fate === 'leaving') return lossOf('deleted', pod, causeOf(pod), now);
  if (fate === 'leaving' || (fate === 'missing' && !replica.occupant && hadPod(replica, assembled))) {
    const name = replicaName(job.name, replica.group.label, replica.index);
    return record.replacing ? undefined : lossOf('vanished', pod ?? { name, node: undefined }, causeOf(pod), now);
  }
  if (predecessor) return lossOf('overtaken', predecessor, causeOf(predecessor), now);
  if (!pod || (fate !== 'running' && fate !== 'pending')) return undefined;
  if (pod.lostRun && hasNewFreeRestart(pod, replica)) {
    return lossOf('restarted', pod, { ...describeLost(pod.lostRun), timing: 'finds' }, now);
  }
  return pod.silence && !record.silent ? lossOf('silent', pod, silenceOf(pod), now) : undefined;
}

export function lastingSilence({ pod, fate }: Replica, now: number): Loss | undefined {
  return pod?.silence && fate === 'running' ? lossOf('silent', pod, silenceOf(pod), now) : undefined;
}

/** The cluster's own word on a pod that is going, if it has left one. */
export function clusterCause(pod: Pod): Cause | undefined {
  return pod.mark ?? (pod.silence && silenceOf(pod));
}

export function lossOf(how: Loss['how'], { name, node }: Pick<Pod, 'name' | 'node'>, cause: Cause, now: number): Loss {
  const { reason, message, timing } = cause;
  const at = Math.min(cause.at ?? now, now);
  // With no time to it, it may have happened at any time since we last looked.
  const feltFrom = cause.at === undefined ? -Infinity : earliestTime(timing, at);
  return { how, at, feltFrom, pod: name, node, reason, message: message || undefined };
}

function causeOf(pod: Pod | undefined): Cause {
  const deleted: Cause = { timing: 'announces', reason: DELETED, message: '', at: pod?.deletion?.requestedAt };
  return (pod && clusterCause(pod)) ?? deleted;
}

function silenceOf({ silence }: Pod): Cause {
  return { timing: 'finds', reason: 'NodeLost', message: 'the node has stopped reporting', at: silence?.since };
}

function hadPod({ record }: Replica, assembled: boolean): boolean {
  return assembled || record.peerLostAt !== undefined || record.freeRestarts !== undefined;
}

function hasNewFreeRestart({ restarts }: Pod, { record }: Replica): boolean {
  const known = freeRestartsIn(record.freeRestarts ?? [], TRAINING_CONTAINER);
  const free = mergeFreeRestarts(record.freeRestarts, restarts?.free ?? []);
  return freeRestartsIn(free, TRAINING_CONTAINER).length > known.length;
}
