// `status.reason` and `status.message`: what the job waits for, in the words for the chart's substate.
import { hasStarted } from './census.js';
import { evaluatorDeadline } from './deadlines.js';
import { VOLCANO, ownPodGroup } from './gang.js';
import { totalRetries } from './ledger.js';
import type { Pass } from './pass.js';
import type { Pod } from './pod.js';
import { childName, nextRetryAt, podsInTheWay } from './replicas.js';
import { backoffLimitOf } from './backoff-limit.js';
import { counted, listSome } from './text.js';
import { formatTime } from './time.js';
import { describeTrouble, lostNode, refusedChange, refusedChild, takenName, type Explanation } from './trouble.js';

/** The substates of a job that has no verdict. */
export type Wait =
  | 'awaitingEvaluator'
  | 'waitingForGang'
  | 'blocked'
  | 'retryDelay'
  | 'waitingForOldPods'
  | 'starting'
  | 'training'
  | 'stoppingPods'
  | 'paused';

export function explain(pass: Pass, wait: Wait): Explanation | undefined {
  const explanation = explainWait(pass, wait);
  const warning = describeProblems(pass);
  if (!warning) return explanation;
  return !explanation || explanation.reason === 'PodsPending'
    ? { reason: 'InvalidSpec', message: warning }
    : { ...explanation, message: `${explanation.message} ${warning}` };
}

export function describeProblems({ job }: Pass): string | undefined {
  if (job.problems.length === 0) return undefined;
  return `The job goes on with what can be read, but its spec is invalid: ${listSome(job.problems, '; ')}.`;
}

function explainWait(pass: Pass, wait: Wait): Explanation | undefined {
  const { census, ledger, now } = pass;
  switch (wait) {
    case 'training':
      return failedLead(pass);
    case 'blocked':
      return describeTrouble(pass);
    case 'awaitingEvaluator':
      return {
        reason: 'WaitingForEvaluator',
        message: `Training has succeeded. Waiting for the evaluator until ${formatTime(evaluatorDeadline(pass) ?? now)}.`,
      };
    case 'waitingForGang':
      return (
        refusedChild(pass) ??
        refusedChange(pass) ??
        takenName(pass) ?? { reason: 'WaitingForGang', message: describeGang(pass) }
      );
    case 'retryDelay': {
      const what = ledger.roundNotBefore === undefined ? 'It is replaced' : 'All replicas start again';
      const at = formatTime(nextRetryAt(pass) ?? now);
      return { reason: 'RetryDelay', message: `${lastRestart(pass)}${what} at ${at}${describeRetries(pass)}.` };
    }
    case 'waitingForOldPods':
      return { reason: 'WaitingForOldPods', message: lastRestart(pass) + describeOldPods(podsInTheWay(pass)) };
    case 'starting': {
      const waiting = census.replicas.filter((replica) => !hasStarted(replica));
      const names = listSome(waiting.map((replica) => childName(pass.job.name, replica)));
      const message = `${lastRestart(pass)}Waiting for ${waiting.length} of ${counted(census.replicas.length, 'replica')} to start: ${names}.`;
      return waiting.length > 0 ? { reason: 'PodsPending', message } : undefined;
    }
    case 'stoppingPods':
      return (
        refusedChange(pass) ?? {
          reason: 'Suspended',
          message: `The job is suspended. ${lostNode(pass, census.discarded)?.message ?? describeOldPods(census.discarded)}`,
        }
      );
    case 'paused':
      return { reason: 'Suspended', message: 'The job waits for spec.runPolicy.suspend to be set to false.' };
  }
}

/** A dynamic job tolerates a worker's failure, even that of the one whose success it needs. */
function failedLead({ job, census: { lead } }: Pass): Explanation | undefined {
  const needed = job.spec.allWorkersMustSucceed ? lead?.replicas : lead?.replicas.slice(0, 1);
  const failed = needed?.find(({ fate }) => fate === 'failed');
  const message = `Pod ${childName(job.name, failed)} failed, so the job cannot succeed. It fails when its other workers have ended.`;
  return failed && { reason: 'LeadFailed', message };
}

function describeOldPods(pods: readonly Pod[]): string {
  return `Waiting for ${counted(pods.length, 'old pod')} to go: ${listSome(pods.map(({ name }) => name))}.`;
}

function describeGang(pass: Pass): string {
  const queue = pass.settings.gangScheduler === VOLCANO ? ownPodGroup(pass)?.spec.queue : undefined;
  return `Waiting for ${pass.settings.gangScheduler} to admit PodGroup ${pass.job.name}${queue ? ` in queue ${queue}` : ''}.`;
}

function lastRestart({ census, ledger }: Pass): string {
  const underWay = ledger.roundNotBefore !== undefined || census.replicas.some(({ record }) => record.replacing);
  return underWay && ledger.lastRestart ? `${ledger.lastRestart}. ` : '';
}

function describeRetries({ job, ledger }: Pass): string {
  const retries = totalRetries(ledger);
  const limit = backoffLimitOf(job);
  return retries === 0 ? '' : ` (retry ${retries}${limit === undefined ? '' : ` of ${limit}`})`;
}
