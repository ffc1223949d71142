// Pods whose containers have stopped, and whose kubelet has yet to say whether it stopped them itself.
import type { Job } from '../model/job.js';
import type { Ledger } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import { consequenceOf, isNeededLead } from '../policy/restart-policy.js';
import type { Group, Replica } from './replica.js';
import type { OpenReplica } from './survivors.js';

/** Enough for native sidecars to stop. A node that dies in this moment never reports the phase. */
const LONGEST_WAIT_MS = 2 * 60_000;
/** Containers that their kubelet would restart have most likely just crashed, and no phase will follow. */
const SHORT_WAIT_MS = 15_000;

export function stoppedPods(replicas: readonly Replica[]): Pod[] {
  return replicas.flatMap((replica) => (replica.pod?.stopped && isActive(replica) ? replica.pod : []));
}

export function longestWaitMs(stopped: readonly Pod[]): number {
  return stopped.some(({ outcome }) => outcome) ? LONGEST_WAIT_MS : SHORT_WAIT_MS;
}

/**
 * A container's restart and a tolerated failure enter the ledger with no decision, which could wait. Beside a stopped
 * pod they are kept out, as that pod's eviction may be their cause.
 */
export function holdFailures(
  open: readonly OpenReplica[],
  lead: Group | undefined,
  job: Job,
  { lastPhaseAwaitedSince, leadSucceededAt }: Ledger,
  now: number,
): void {
  if (job.options.restartReplicasAlone || job.options.restartWholeJob) return;
  const failed = open.filter((replica) => hasNewRestart(replica, job) || hasToleratedFailure(replica, job));
  if (failed.length === 0) return;
  // A success waits for nothing, and no pass would follow it to count them.
  if (leadSucceededAt !== undefined || (lead && mayHaveSucceeded(lead, job))) return;
  const mayBeLost = stoppedPods(open.filter((replica) => !replica.failedWithPeer && !hasNewRestart(replica, job)));
  if (mayBeLost.length === 0 || (lastPhaseAwaitedSince ?? now) + longestWaitMs(stoppedPods(open)) <= now) return;
  for (const replica of failed) {
    replica.failureHeld = true;
    // To replace the pod would be to forget its restart.
    if (isLost(replica)) replica.loss = undefined;
    replica.chargedRestarts = Math.max(0, replica.record.retries - replica.pod.earlierRetries);
  }
}

/** Whether an elastic job is below its minimum if the failures that could be held are taken as final. */
export function failuresLeaveTooFew(replicas: readonly Replica[], job: Job): boolean {
  const left = replicas.filter((replica) => replica.record.outcome !== 'Failed' && !hasToleratedFailure(replica, job));
  return left.length < (job.kind.elasticMinimum?.(job.spec.own) ?? 0);
}

function mayHaveSucceeded(lead: Group, job: Job): boolean {
  const isDone = ({ podState }: Replica): boolean => podState === 'succeeded';
  return (
    lead.replicas.some(isDone) && lead.replicas.every((each) => isDone(each) || !isNeededLead(job, lead, each.index))
  );
}

function hasNewRestart(replica: OpenReplica, job: Job): boolean {
  const { pod, chargedRestarts, record } = replica;
  const isNew = chargedRestarts > 0 && pod.earlierRetries + chargedRestarts > record.retries;
  const ofHelper = pod.crash !== undefined && pod.crash.container !== job.kind.container;
  return isNew && !ofHelper && (isActive(replica) || isLost(replica));
}

function hasToleratedFailure({ pod, podState, group, failedWithPeer }: Replica, job: Job): boolean {
  return pod !== undefined && podState === 'failed' && !failedWithPeer && consequenceOf(pod, job, group) === 'tolerate';
}

function isActive({ podState }: Replica): boolean {
  return podState === 'running' || podState === 'pending';
}

function isLost({ podState }: Replica): boolean {
  return podState === 'disrupted' || podState === 'leaving';
}
