// A round ends every unfinished pod, and starts the replicas again together once those have gone. A job begins one when
// a replica dies of a peer's disruption. With `restart: job` it does for any failure or loss, and successes go too.
import { changeOf, hasFallen, type Replica } from './census.js';
import { isOwnedBy } from './child.js';
import { describeDisruption, withDisruptions } from './disruption.js';
import { describeFailure, fateOf } from './fate.js';
import { allRecords, recordOf, settled, withRecords, type Disruption, type Ledger } from './ledger.js';
import { clusterCause, lossOf, type Loss } from './losses.js';
import { replicaName } from './names.js';
import { announceRestart, withLedger, type Pass } from './pass.js';
import type { Pod } from './pod.js';
import { nextStart } from './retry-delay.js';
import { retryableFailures } from './retry.js';
import { WORKER } from './tensorflow.js';

const PEER_DISRUPTED = 'PeerDisrupted';

export function needsNewRound(pass: Pass): boolean {
  if (!pass.job.options.restartWholeJob) return false;
  return owesFreeRound(pass) || pass.census.replicas.some(hasFallen);
}

export function hasFallenWithPeer({ census }: Pass): boolean {
  return census.replicas.some(({ fellWithPeer }) => fellWithPeer);
}

/** Under `restart: job`, the round cannot go on, and no replica is to blame. */
export function owesFreeRound(pass: Pass): boolean {
  if (!pass.job.options.restartWholeJob) return false;
  return wasResized(pass) || lostReplica(pass) !== undefined || hasFallenWithPeer(pass);
}

function lostReplica({ lost, census, ledger }: Pass): Replica | undefined {
  return (
    lost.find(({ loss }) => loss?.how !== 'silent') ??
    census.replicas.find(({ fate }) => fate === 'leaving' || (fate === 'missing' && ledger.assembled !== undefined))
  );
}

/** Every pod's TF_CONFIG lists the others, so a job that restarts whole also does so when its size changes. */
function wasResized({ census, ledger }: Pass): boolean {
  const differs = (size: number | undefined): boolean => size !== undefined && size !== census.replicas.length;
  // The pods tell of a round that was never complete, as when a job that its quota holds up is scaled down to fit.
  const hasStalePod = census.replicas.some(({ pod, record }) => !record.outcome && differs(pod?.jobSize));
  return census.lead !== undefined && (differs(ledger.assembled) || hasStalePod);
}

/** The failures that would each cost a retry. */
export function chargeableFailures(pass: Pass): (Replica & { pod: Pod })[] {
  const failures = retryableFailures(pass);
  if (!pass.job.options.restartWholeJob) return failures;
  // When a peer is lost the survivors fail too, and they are not to blame. Otherwise the first to fall pays for all.
  if (owesFreeRound(pass)) return [];
  return failures.sort((a, b) => (a.pod.exit?.at ?? 0) - (b.pod.exit?.at ?? 0)).slice(0, 1);
}

export function restartWholeJob(pass: Pass): Pass {
  const { job, now } = pass;
  const [payer] = chargeableFailures(pass);
  const culprit = lostReplica(pass) ?? payer ?? pass.census.replicas.find(({ fellWithPeer }) => fellWithPeer);
  const resized = wasResized(pass) || !culprit;
  const deleted = resized || culprit.fate === 'leaving' || culprit.fate === 'missing';
  const { streak, notBefore = now } = nextStart(
    pass.ledger.roundStreak,
    culprit?.pod,
    deleted ? 'deleted' : 'ended',
    now,
  );
  const noted = notePeerFailures(pass);
  const next = withLedger(noted, {
    ...withoutOutcomes(nextRun(noted), ['Succeeded', 'Failed']),
    rounds: pass.ledger.rounds + 1,
    roundNotBefore: notBefore,
    roundStreak: streak,
    roundChargedTo: payer && { label: payer.group.label, index: payer.index },
    startingSince: job.options.startDeadlineSeconds === undefined ? undefined : notBefore,
    lastRestart: resized ? 'The number of replicas changed' : describeCause(pass, culprit),
  });
  // The cache may have a failure from a reply, and still lack the loss of a peer that caused it.
  return announceRestart({ ...next, needsLivePods: payer !== undefined }, culprit?.group.type ?? WORKER);
}

export function restartUnfinished(pass: Pass): Pass {
  const survivor = pass.census.replicas.find(({ fellWithPeer }) => fellWithPeer);
  if (!survivor) return pass;
  const { streak, notBefore } = nextStart(pass.ledger.roundStreak, survivor.pod, 'ended', pass.now);
  const noted = notePeerFailures(pass);
  const next = withLedger(noted, {
    ...withoutOutcomes(nextRun(noted), ['Failed']),
    roundNotBefore: notBefore,
    roundStreak: streak,
    // The job did not ask for this round, so its start deadline does not begin again.
    startingSince: pass.ledger.startingSince,
    allStarted: pass.ledger.allStarted,
    lastRestart: describeCause(pass, survivor),
  });
  // The cache may lack the success of a replica that would otherwise run again.
  return announceRestart({ ...next, needsLivePods: true }, survivor.group.type);
}

/** The ledger for a new run, in which no existing pod counts but by an outcome. Failures up to now are still charged. */
export function nextRun(pass: Pass): Ledger {
  const charged = withRecords(
    pass.ledger,
    chargeableFailures(pass).map((replica) =>
      changeOf(replica, { ...replica.record, retries: replica.record.retries + 1 }),
    ),
  );
  const { rounds, perJobService, disruptions, replicas } = withRecords(
    charged,
    allRecords(charged).map((change) => ({ ...change, record: settled(change.record) })),
  );
  const latestRun = pass.census.replicas.reduce((run, { pod }) => Math.max(run, pod?.run ?? 0), pass.ledger.run);
  return { run: latestRun + 1, rounds, perJobService, disruptions, replicas };
}

function withoutOutcomes(ledger: Ledger, outcomes: readonly ('Succeeded' | 'Failed')[]): Ledger {
  const done = allRecords(ledger).filter(({ record }) => record.outcome && outcomes.includes(record.outcome));
  return withRecords(
    ledger,
    done.map((change) => ({ ...change, record: { ...change.record, outcome: undefined } })),
  );
}

/** One entry stands for all the survivors, who would otherwise push the cause itself out of the record. */
function notePeerFailures(pass: Pass): Pass {
  const pod = pass.census.replicas.find(({ fellWithPeer }) => fellWithPeer)?.pod;
  if (!pod) return pass;
  const exit = pod.crash ? `container ${pod.crash.container} exited with code ${pod.crash.code}` : 'it failed';
  const cause = latestLoss(pass);
  const message = `${exit} after ${cause ? `pod ${cause.pod}` : 'a peer'} was lost`;
  return withDisruptions(pass, [{ at: pass.now, pod: pod.name, node: pod.node, reason: PEER_DISRUPTED, message }]);
}

function latestLoss({ ledger }: Pass): Disruption | undefined {
  return ledger.disruptions?.findLast(({ reason }) => reason !== PEER_DISRUPTED);
}

function describeCause(pass: Pass, { pod, loss, fate, fellWithPeer, group, index }: Replica): string {
  if (loss && loss.how !== 'silent') return describeDisruption(loss);
  const peerLoss = fellWithPeer ? latestLoss(pass) : undefined;
  if (pod && peerLoss) return `${describeDisruption(peerLoss)}. ${describeFailure(pod)}, which costs no retry`;
  if (pod && (fate === 'failed' || fellWithPeer)) return describeFailure(pod);
  return `Pod ${replicaName(pass.job.name, group.label, index)} was deleted`;
}

/** The loss of a pod of the last round, which shows only now that its peers' failure has been charged. */
export function lateLoss({ job, pods, census, ledger, now }: Pass): Loss | undefined {
  const payer = ledger.roundChargedTo;
  if (!payer) return undefined;
  for (const pod of pods) {
    const group = census.groups.find(({ label }) => label === pod.label);
    const cause = clusterCause(pod);
    const isPayer = pod.label === payer.label && pod.index === payer.index;
    if (!cause || !group || isPayer || !isOwnedBy(pod, job) || (pod.run ?? 0) !== ledger.run - 1) continue;
    const fate = fateOf(pod, job, group);
    if (fate !== 'succeeded' && fate !== 'failed') return lossOf('ended', pod, cause, now);
  }
  return undefined;
}

export function refundRound(pass: Pass): Pass {
  const loss = lateLoss(pass);
  const payer = pass.ledger.roundChargedTo;
  if (!loss || !payer) return pass;
  const record = recordOf(pass.ledger, payer.label, payer.index);
  const noted = withDisruptions(pass, [loss]);
  return withLedger(noted, {
    ...withRecords(noted.ledger, [{ ...payer, record: { ...record, retries: Math.max(0, record.retries - 1) } }]),
    roundChargedTo: undefined,
    lastRestart: describeDisruption(loss),
  });
}
