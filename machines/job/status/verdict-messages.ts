// The words for a verdict. The condition's are upstream's, and the reason and the detail are ours.
import { totalRetries } from '../model/ledger.js';
import { jobKey, replicaName } from '../model/names.js';
import { describeProblem } from '../model/problem.js';
import { counted, listSome } from '../model/text.js';
import { hasStarted } from '../observe/replica.js';
import type { Announcement, Pass } from '../pass.js';
import { backoffLimitOf, podOverBackoffLimit } from '../policy/backoff-limit.js';
import { fatalReplica } from '../policy/failure.js';
import { consequenceOf } from '../policy/restart-policy.js';
import { describeBlocker } from './blockers.js';
import { describeFailure } from './messages.js';

export type VerdictCause = 'success' | 'invalidSpec' | 'replicaFailure' | 'backoffLimit' | 'deadline' | 'startDeadline';

export function announceVerdict(pass: Pass, cause: VerdictCause): Announcement {
  const { job } = pass;
  switch (cause) {
    case 'success':
      return { message: `${job.kind.name} ${jobKey(job)} successfully completed.` };
    case 'invalidSpec': {
      const detail = `${listSome(job.problems.map(describeProblem), '; ')}.`;
      const message = `${job.kind.name} ${jobKey(job)} has failed because its spec is invalid: ${detail}`;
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
  const failed = group.replicas.filter(({ podState }) => podState === 'failed').length;
  return {
    message: `${job.kind.name} ${jobKey(job)} has failed because ${failed} ${group.type} replica(s) failed.`,
    reason,
    detail,
  };
}

function describeStragglers(pass: Pass): string {
  const names = pass.inventory.replicas
    .filter((replica) => !hasStarted(replica))
    .map(({ group, index }) => replicaName(pass.job.name, group.label, index));
  if (names.length === 0) return '';
  const blocker = describeBlocker(pass);
  return ` Not started: ${listSome(names)}.${blocker ? ` ${blocker.message}` : ''}`;
}
