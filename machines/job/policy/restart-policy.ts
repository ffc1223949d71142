// What a replica's restart policy makes of its pod's failure.
import type { Job } from '../model/job.js';
import type { Pod } from '../model/pod.js';
import type { ReplicaGroup, RestartPolicy } from '../model/spec.js';

/** What a failed pod means for its job. */
export type Consequence = 'retry' | 'tolerate' | 'failJob' | 'failJobByExitCode' | 'failJobByFatalCode';

export function podRestartPolicy(job: Job, group: ReplicaGroup): Exclude<RestartPolicy, 'ExitCode'> {
  return job.options.restartWholeJob || group.restartPolicy === 'ExitCode' ? 'Never' : group.restartPolicy;
}

export function consequenceOf(pod: Pod, job: Job, group: ReplicaGroup): Consequence {
  if (hasFatalCode(pod, job)) return 'failJobByFatalCode';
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

/** `fatal-exit-codes` comes before every policy. */
export function hasFatalCode({ crash }: Pod, { options, kind }: Job): boolean {
  return crash?.container === kind.container && options.fatalExitCodes?.has(crash.code) === true;
}

export function toleratesFailure(job: Job, group: ReplicaGroup): boolean {
  return !group.known || job.kind.toleratesFailure?.(group, job.spec.own) === true;
}

/** The job cannot succeed without this replica of its lead group. */
export function isNeededLead({ kind, spec }: Job, lead: ReplicaGroup, index: number): boolean {
  const decidedBy = kind.decidedBy(lead, spec.own);
  return decidedBy === 'all' || (decidedBy === 'first' && index === 0);
}

/** Under any other policy, a native sidecar's restarts are not held against the job. */
export function countsAllRestarts(job: Job, group: ReplicaGroup): boolean {
  return (
    podRestartPolicy(job, group) !== 'Never' || (group.restartPolicy === 'ExitCode' && !job.options.restartWholeJob)
  );
}
