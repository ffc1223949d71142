// The moments at which a job's state changes by time alone. Each is undefined when it does not apply.
import { trueCondition } from './conditions.js';
import type { Job } from './job.js';
import type { Pass } from './pass.js';
import type { Pod } from './pod.js';
import { parseTime } from './time.js';

/** People write the largest int64 to mean never, and no date can hold that. */
const END_OF_TIME = Date.UTC(10_000, 0);

function after(start: number | undefined, seconds: number | undefined): number | undefined {
  if (start === undefined || seconds === undefined) return undefined;
  const time = start + seconds * 1000;
  return time < END_OF_TIME ? time : undefined;
}

export function isDue(time: number | undefined, now: number): boolean {
  return time !== undefined && time <= now;
}

export function activeDeadline(job: Job, startTime = job.status.startTime): number | undefined {
  return after(parseTime(startTime), job.spec.activeDeadlineSeconds);
}

export function startDeadline({ job, ledger }: Pass): number | undefined {
  return ledger.allStarted ? undefined : after(ledger.startingSince, job.options.startDeadlineSeconds);
}

export function evaluatorDeadline({ job, ledger, now }: Pass): number | undefined {
  return after(ledger.leadSucceededAt ?? now, job.options.evaluatorWaitSeconds);
}

/** Upstream leaves `completionTime` out of some verdicts. */
export function completedAt(job: Job): number | undefined {
  return (
    parseTime(job.status.completionTime) ??
    parseTime(trueCondition(job.status, job.state)?.lastTransitionTime) ??
    job.createdAt
  );
}

export function expiry(job: Job): number | undefined {
  return after(completedAt(job), job.spec.ttlSecondsAfterFinished);
}

/** A pod with no grace period left is held by a finalizer, which forcing does not lift. */
export function forceDeleteTime(job: Job, { deletion, gone }: Pod): number | undefined {
  return gone ? undefined : after(deletion?.graceEndsAt, job.options.forceDeleteAfterSeconds);
}
