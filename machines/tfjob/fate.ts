// What became of a pod. The hard part is telling a result from an interruption: a drained pod may exit with any code.
import type { Job } from './job.js';
import { hasEnded, type Pod } from './pod.js';
import type { ReplicaGroup, RestartPolicy } from './spec.js';
import { WORKER } from './tensorflow.js';

export type Fate =
  | 'pending'
  | 'running'
  | 'succeeded'
  | 'failed'
  /** It was ended from outside and is still there, so we must delete it. */
  | 'disrupted'
  /** It was deleted before it ended. */
  | 'leaving';

/** What a failed pod means for its job. */
export type Consequence = 'retry' | 'tolerate' | 'failJob' | 'failJobByExitCode';

export function podRestartPolicy(job: Job, group: ReplicaGroup): Exclude<RestartPolicy, 'ExitCode'> {
  return job.options.restartWholeJob || group.restartPolicy === 'ExitCode' ? 'Never' : group.restartPolicy;
}

/** Under a policy that restarts it in place, an exited training container is no end. */
export function hasExitedForGood({ exit }: Pod, job: Job, group: ReplicaGroup): boolean {
  const policy = podRestartPolicy(job, group);
  return exit !== undefined && (policy === 'Never' || (policy === 'OnFailure' && exit.code === 0));
}

export function fateOf(pod: Pod, job: Job, group: ReplicaGroup): Fate {
  const { exit } = pod;
  if (exit && job.options.completeByContainer) {
    const isFinal = hasEnded(pod) || hasExitedForGood(pod, job, group);
    if (isFinal && (pod.seenExited || endedFirst(pod, exit.at))) return exit.code === 0 ? 'succeeded' : 'failed';
  }
  if (hasEnded(pod) && (pod.seenEnded || endedFirst(pod, pod.finishedAt))) {
    return pod.phase === 'Succeeded' ? 'succeeded' : 'failed';
  }
  if (pod.deleting || pod.gone) return 'leaving';
  if (hasEnded(pod)) return 'disrupted';
  return pod.phase === 'Running' ? 'running' : 'pending';
}

/** For a pod first seen ended with its deletion already under way. A tie in whole seconds counts as an interruption. */
function endedFirst({ deletion, disruption }: Pod, endedAt: number | undefined): boolean {
  if (!deletion || endedAt === undefined || endedAt >= deletion.requestedAt) return false;
  // A drain marks finished pods too. The kubelet, though, may stamp its mark after the kill that it announces.
  return !disruption || (disruption.reason !== 'TerminationByKubelet' && endedAt < (disruption.at ?? 0));
}

export function consequenceOf(pod: Pod, job: Job, group: ReplicaGroup): Consequence {
  if (job.options.restartWholeJob) return 'retry';
  switch (group.restartPolicy) {
    case 'Always':
    case 'OnFailure':
      return 'retry';
    case 'ExitCode':
      // With no exit code, training never ran to a result: the pod was evicted, or an init container failed.
      if (!pod.exit) return 'retry';
      return (job.options.retryExitCodes?.has(pod.exit.code) ?? pod.exit.code >= 128) ? 'retry' : 'failJobByExitCode';
    case 'Never':
      return toleratesFailure(job, group) ? 'tolerate' : 'failJob';
  }
}

export function toleratesFailure(job: Job, group: ReplicaGroup): boolean {
  return !group.known || (job.spec.dynamicWorkers && group.type === WORKER);
}

/** One clause on how a pod failed or was lost, with no full stop. */
export function describeFall(pod: Pod, fate: Fate): string {
  const { name, crash, trouble, disruption } = pod;
  if (fate === 'leaving' || fate === 'disrupted') {
    return `Pod ${name} was ${disruption ? `disrupted (${disruption.reason})` : 'deleted'}`;
  }
  const podCause = trouble && !trouble.container ? `${trouble.reason}: ${trouble.message.replace(/[.\s]+$/, '')}` : '';
  if (!crash) return `Pod ${name} failed${podCause && ` (${podCause})`}`;
  const cause = crash.reason === 'OOMKilled' ? 'OOMKilled: it ran out of memory' : podCause;
  return `Pod ${name} failed: container ${crash.container} exited with code ${crash.code}${cause && ` (${cause})`}`;
}
