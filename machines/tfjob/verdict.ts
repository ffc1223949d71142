// Whether a job has succeeded or failed, and the words for it.
import { changeOf, hasFallen, hasStarted, type Replica } from './census.js';
import { activeDeadline, evaluatorDeadline, isDue, startDeadline } from './deadlines.js';
import { consequenceOf, describeFailure, toleratesFailure } from './fate.js';
import { settled, totalRetries, withRecords, type RecordChange } from './ledger.js';
import { jobKey, replicaName } from './names.js';
import { withLedger, type Announcement, type Pass } from './pass.js';
import { backoffLimitOf, podOverBackoffLimit } from './backoff-limit.js';
import { suspendRequested } from './suspension.js';
import { EVALUATOR, WORKER } from './tensorflow.js';
import { counted, listSome } from './text.js';
import { CLOCK_MARGIN_MS } from './time.js';
import { describeTrouble } from './trouble.js';

export type VerdictCause = 'success' | 'invalidSpec' | 'replicaFailure' | 'backoffLimit' | 'deadline' | 'startDeadline';

/** A job that has started is never killed for its spec. */
export function isInvalid({ job, started }: Pass): boolean {
  return !started && job.problems.length > 0;
}

export function isLeadRunning({ census }: Pass): boolean {
  return census.lead?.replicas.some(({ fate }) => fate === 'running') ?? false;
}

/** Work that ended by the deadline stands, however late we look; work that ended after it does not. */
export function hasLeadSucceeded(pass: Pass): boolean {
  if (pass.ledger.leadSucceededAt !== undefined) return true;
  const deadline = (activeDeadline(pass.job) ?? Infinity) + CLOCK_MARGIN_MS;
  const endOf = ({ pod }: Replica): number =>
    (pass.job.options.completeByContainer ? pod?.exit : pod?.outcome)?.at ?? 0;
  return decidingReplicas(pass)?.every((replica) => Math.min(endOf(replica), pass.now) <= deadline) ?? false;
}

function decidingReplicas({ job, census: { lead } }: Pass): readonly Replica[] | undefined {
  const first = lead?.replicas[0];
  if (!lead || first?.fate !== 'succeeded') return undefined;
  const firstDecides = lead.type === WORKER && !job.spec.allWorkersMustSucceed;
  if (firstDecides && (!first.pod || first.pod.exit?.code === 0)) return [first];
  return lead.replicas.every(({ fate }) => fate === 'succeeded') ? lead.replicas : undefined;
}

export function awaitsEvaluator(pass: Pass): boolean {
  const { job, census, now } = pass;
  if (job.options.evaluatorWaitSeconds === undefined || suspendRequested(pass)) return false;
  if (isDue(evaluatorDeadline(pass), now) || isDue(activeDeadline(job), now)) return false;
  const atWork = ({ group, fate }: Replica): boolean =>
    group.type === EVALUATOR && fate !== 'succeeded' && fate !== 'failed';
  return census.replicas.some(atWork) && hasLeadSucceeded(pass);
}

/** From here on the verdict is certain, so no other replica's failure is retried or held against the job. */
export function noteLeadSuccess(pass: Pass): Pass {
  const failures = failureOutcomes(pass);
  if (pass.ledger.leadSucceededAt !== undefined && failures.length === 0) return pass;
  const leadSucceededAt = pass.ledger.leadSucceededAt ?? pass.now;
  return withLedger(pass, { ...withRecords(pass.ledger, failures), leadSucceededAt });
}

/** The replica whose failure ends the job. */
export function fatalReplica({ job, census }: Pass): Replica | undefined {
  const fatal = census.replicas.find((replica) =>
    hasFallen(replica)
      ? consequenceOf(replica.pod, job, replica.group) !== 'retry'
      : replica.record.outcome === 'Failed' && !toleratesFailure(job, replica.group),
  );
  if (fatal) return fatal;
  // Tolerated failures end the job once no lead replica is left that could make it succeed.
  const leads = census.lead?.replicas ?? [];
  return leads.every(({ record }) => record.outcome) ? leads.find(({ fate }) => fate === 'failed') : undefined;
}

export function isPastDeadline({ job, now }: Pass): boolean {
  return isDue(activeDeadline(job), now);
}

export function isPastStartDeadline(pass: Pass): boolean {
  return isDue(startDeadline(pass), pass.now);
}

export function reachVerdict(pass: Pass, cause: VerdictCause): Pass {
  // A create that was already sent may still land. Raising the attempt of each podless replica disowns that pod.
  const closed = pass.census.replicas.flatMap((replica) => {
    const { record, fate } = replica;
    if (!pass.started || (fate !== 'missing' && fate !== 'leaving')) return [];
    return [changeOf(replica, { ...settled(record), attempt: record.attempt + 1 })];
  });
  return {
    ...withLedger(pass, withRecords(pass.ledger, [...closed, ...failureOutcomes(pass)])),
    verdict: announce(pass, cause),
    // One pod's failure can reach the cache by a reply, ahead of the lead's success before it.
    needsLivePods: cause !== 'success' && cause !== 'invalidSpec',
  };
}

function failureOutcomes({ census }: Pass): RecordChange[] {
  return census.replicas
    .filter(({ fate, record }) => fate === 'failed' && !record.outcome)
    .map((replica) => changeOf(replica, { ...settled(replica.record), outcome: 'Failed' }));
}

function announce(pass: Pass, cause: VerdictCause): Announcement {
  const { job } = pass;
  switch (cause) {
    case 'success':
      return { message: `TFJob ${jobKey(job)} successfully completed.` };
    case 'invalidSpec': {
      const detail = `${listSome(job.problems, '; ')}.`;
      const message = `TFJob ${jobKey(job)} has failed because its spec is invalid: ${detail}`;
      return { message, warning: true, reason: 'InvalidSpec', detail };
    }
    case 'replicaFailure':
      return announceFailure(pass);
    case 'backoffLimit': {
      const pod = podOverBackoffLimit(pass);
      const retries = counted(totalRetries(pass.ledger), 'retry', 'retries');
      return {
        message: `Job ${job.name} has failed because it has reached the specified backoff limit`,
        reason: 'BackoffLimitExceeded',
        detail: `${pod ? `${describeFailure(pod)}. ` : ''}The job has had ${retries}, and backoffLimit is ${backoffLimitOf(job)}.`,
      };
    }
    case 'deadline':
      return {
        message: `Job ${job.name} has failed because it was active longer than specified deadline`,
        reason: 'DeadlineExceeded',
        detail: `The job was active for longer than its activeDeadlineSeconds of ${job.spec.activeDeadlineSeconds}.${describeStragglers(pass)}`,
      };
    case 'startDeadline': {
      const late = `did not start within ${job.options.startDeadlineSeconds} s.${describeStragglers(pass)}`;
      return {
        message: `Job ${job.name} has failed because some replicas ${late}`,
        reason: 'StartDeadlineExceeded',
        detail: `Some replicas ${late}`,
      };
    }
  }
}

function announceFailure(pass: Pass): Announcement {
  const { job } = pass;
  const replica = fatalReplica(pass);
  if (!replica) throw new Error('no replica has failed');
  const { pod, group, index } = replica;
  const reason = pod?.crash?.reason === 'OOMKilled' ? 'OOMKilled' : 'ReplicaFailed';
  const detail = `${pod ? describeFailure(pod) : `Pod ${replicaName(job.name, group.label, index)} failed`}.`;
  if (pod && consequenceOf(pod, job, group) === 'failJobByExitCode') {
    const message = `job "${job.name}" is failing because "${group.type}" replica(s) failed.`;
    return { message, warning: true, reason, detail: `${detail} ExitCode does not retry code ${pod.exit?.code}.` };
  }
  const failed = group.replicas.filter(({ fate }) => fate === 'failed').length;
  return {
    message: `TFJob ${jobKey(job)} has failed because ${failed} ${group.type} replica(s) failed.`,
    reason,
    detail,
  };
}

function describeStragglers(pass: Pass): string {
  const names = pass.census.replicas
    .filter((replica) => !hasStarted(replica))
    .map(({ group, index }) => replicaName(pass.job.name, group.label, index));
  if (names.length === 0) return '';
  const trouble = describeTrouble(pass);
  return ` Not started: ${listSome(names)}.${trouble ? ` ${trouble.message}` : ''}`;
}
