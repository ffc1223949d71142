// Replacing one replica, restarting the whole job, and the limit on both.
import { changeOf, countsRestarts, hasFallen, type Replica } from './census.js';
import { conditionMessages } from './conditions.js';
import { consequenceOf, describeFall } from './fate.js';
import type { Job } from './job.js';
import { allRecords, settled, totalRetries, withRecords, type Ledger } from './ledger.js';
import { replicaName } from './names.js';
import { withLedger, type Pass } from './pass.js';
import type { Pod } from './pod.js';
import { WORKER } from './tensorflow.js';

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 5 * 60_000;
/** As for a batch/v1 Job. Without a limit, a job that cannot work would restart whole for ever. */
const DEFAULT_ROUND_LIMIT = 6;

/** The wait before a replica's, or a job's, `attempt`-th new start, counted from 1. */
export function retryDelayMs(attempt: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), LONGEST_DELAY_MS);
}

export function backoffLimitOf(job: Job): number | undefined {
  return job.spec.backoffLimit ?? (job.options.restartWholeJob ? DEFAULT_ROUND_LIMIT : undefined);
}

export function retryableFailures({ job, census }: Pass): (Replica & { pod: Pod })[] {
  return census.replicas.filter(hasFallen).filter(({ pod, group }) => consequenceOf(pod, job, group) === 'retry');
}

export function hasDisruptedPod({ census }: Pass): boolean {
  return census.replicas.some(({ fate }) => fate === 'disrupted');
}

function lostReplica({ census, ledger }: Pass): Replica | undefined {
  return census.replicas.find(
    ({ fate, lostEarlier }) =>
      lostEarlier ||
      fate === 'leaving' ||
      fate === 'disrupted' ||
      (fate === 'missing' && ledger.assembled !== undefined),
  );
}

/** Every pod's TF_CONFIG lists the others, so a job that restarts whole also does so when its size changes. */
function wasResized({ census, ledger }: Pass): boolean {
  const differs = (size: number | undefined): boolean => size !== undefined && size !== census.replicas.length;
  // The pods tell of a round that was never complete, as when a job that its quota holds up is scaled down to fit.
  const hasStalePod = census.replicas.some(({ pod, record }) => !record.outcome && differs(pod?.jobSize));
  return census.lead !== undefined && (differs(ledger.assembled) || hasStalePod);
}

export function needsNewRound(pass: Pass): boolean {
  if (!pass.job.options.restartWholeJob) return false;
  return wasResized(pass) || lostReplica(pass) !== undefined || pass.census.replicas.some(hasFallen);
}

/** The failures that would each cost a retry. */
function chargeableFailures(pass: Pass): (Replica & { pod: Pod })[] {
  const failures = retryableFailures(pass);
  if (!pass.job.options.restartWholeJob) return failures;
  // When a peer is lost the survivors fail too, and they are not to blame. Otherwise the first to fall pays for all.
  if (lostReplica(pass) || wasResized(pass)) return [];
  return failures.sort((a, b) => (a.pod.exit?.at ?? 0) - (b.pod.exit?.at ?? 0)).slice(0, 1);
}

/** The pod whose failure or restart is one more than `backoffLimit` allows. */
export function podOverBackoffLimit(pass: Pass): Pod | undefined {
  const { job, census, ledger } = pass;
  const limit = backoffLimitOf(job);
  if (limit === undefined) return undefined;
  const retries = totalRetries(ledger);
  const failures = chargeableFailures(pass);
  if (failures.length > 0 && retries + failures.length > limit) return failures[0]?.pod;
  // A replacement may bring the count to the limit, but a container restart that does so ends the job, as upstream's does.
  if (census.newlyRestarted && retries >= limit) return census.newlyRestarted;
  const restarted = census.replicas.flatMap(({ pod, group, fate }) =>
    pod?.restarts && (fate === 'running' || fate === 'pending') && countsRestarts(job, group) ? [pod] : [],
  );
  return restarted.reduce((sum, pod) => sum + pod.restarts, 0) >= limit ? restarted[0] : undefined;
}

/** Moves each failed or disrupted replica on to its next attempt, which leaves its pod counting for nothing. */
export function scheduleReplacements(pass: Pass): Pass {
  const failures = retryableFailures(pass);
  const fallen = [...failures, ...pass.census.replicas.filter(({ fate }) => fate === 'disrupted')];
  const changes = fallen.map((replica) => {
    const failed = replica.fate === 'failed';
    const attempt = Math.max(replica.record.attempt, replica.pod?.attempt ?? 0) + 1;
    return changeOf(replica, {
      attempt,
      retries: replica.record.retries + (failed ? 1 : 0),
      replacing: failed ? 'Failure' : 'Disruption',
      notBefore: pass.now + retryDelayMs(attempt),
    });
  });
  const lastRestart = fallen[0] && describeLoss(pass.job, fallen[0]);
  const next = withLedger(pass, { ...withRecords(pass.ledger, changes), lastRestart });
  return failures[0] ? announceRestart(next, failures[0].group.type) : next;
}

export function beginRound(pass: Pass): Pass {
  const { job, now } = pass;
  const culprit = lostReplica(pass) ?? chargeableFailures(pass)[0];
  const rounds = pass.ledger.rounds + 1;
  const backsOff = culprit?.fate === 'failed' || culprit?.fate === 'disrupted';
  const roundNotBefore = now + (backsOff ? retryDelayMs(rounds) : 0);
  const ledger = nextRun(pass);
  const withoutOutcomes = allRecords(ledger).map((change) => ({
    ...change,
    record: { ...change.record, outcome: undefined },
  }));
  const next = withLedger(pass, {
    ...withRecords(ledger, withoutOutcomes),
    rounds,
    roundNotBefore,
    startingSince: job.options.startDeadlineSeconds === undefined ? undefined : roundNotBefore,
    lastRestart: culprit && !wasResized(pass) ? describeLoss(job, culprit) : 'The number of replicas changed',
  });
  // The cache may have a failure from a reply, and still lack the loss of a peer that caused it.
  const needsLivePods = chargeableFailures(pass).length > 0;
  return announceRestart({ ...next, needsLivePods }, culprit?.group.type ?? WORKER);
}

/** The ledger for a new run, in which no existing pod counts but by an outcome. Failures up to now are still charged. */
export function nextRun(pass: Pass): Ledger {
  const charged = withRecords(
    pass.ledger,
    chargeableFailures(pass).map((replica) =>
      changeOf(replica, { ...replica.record, retries: replica.record.retries + 1 }),
    ),
  );
  const { rounds, perJobService, replicas } = withRecords(
    charged,
    allRecords(charged).map((change) => ({ ...change, record: settled(change.record) })),
  );
  const latestRun = pass.census.replicas.reduce((run, { pod }) => Math.max(run, pod?.run ?? 0), pass.ledger.run);
  return { run: latestRun + 1, rounds, perJobService, replicas };
}

export function isReplacingFailure({ census, ledger }: Pass): boolean {
  return ledger.roundNotBefore !== undefined || census.replicas.some(({ record }) => record.replacing === 'Failure');
}

function announceRestart(pass: Pass, type: string): Pass {
  return { ...pass, restart: { message: conditionMessages.restarting(pass.job, type), warning: true } };
}

function describeLoss(job: Job, { pod, fate, lostEarlier, group, index }: Replica): string {
  return pod && fate !== 'missing' && !lostEarlier
    ? describeFall(pod, fate)
    : `Pod ${replicaName(job.name, group.label, index)} was deleted`;
}
