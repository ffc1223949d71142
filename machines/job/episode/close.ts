// When an episode has heard enough. A pod that fails of a peer's loss says so before Kubernetes has noticed the loss, so
// a failure is held against the job only once the other pods are known to be alive.
import type { Enquiry, NodesFinding } from '../observe/findings.js';
import type { Pass } from '../observe/pass.js';
import { isActive, type Replica } from '../observe/replica.js';
import { isPastDeadline } from '../policy/deadlines.js';
import { isLeadFinishing } from '../policy/success.js';
import { suspendRequested } from '../policy/suspension.js';
import { fallenReplicas, followsLoss, missesPeer, type Fallen } from './blame.js';
import { victimOfSpares } from './complaints.js';
import { answerers, helperCharges, isRankCutOff } from './decide.js';

/** Above the 50 s in which Kubernetes notices a dead node, and the 5 s between its checks. */
export const LONGEST_WAIT_MS = 75_000;
/** A kubelet that evicts a pod stops it first, and its peers may show their failure before it shows anything. */
const SHORTEST_WAIT_MS = 5000;
/** Containers that their kubelet would restart have most likely just crashed, and no terminal phase will follow. */
const RESTART_WAIT_MS = 15_000;
/** A kubelet renews its Lease every 10 s. */
const LEASE_POLL_MS = 2000;

/** Something has yet to be judged. A stopped pod may be a lead that has succeeded, which no suspension or deadline may undo. */
export function hasQuestion(pass: Pass): boolean {
  const { replicas } = pass.inventory;
  if (replicas.some(({ record }) => record.fall) || helperCharges(pass).length > 0) return true;
  return isInterrupted(pass)
    ? replicas.some((replica) => isActive(replica) && replica.pod?.outcome)
    : isRankCutOff(pass);
}

function isInterrupted(pass: Pass): boolean {
  return suspendRequested(pass) || isPastDeadline(pass);
}

export function awaitsRuling({ ledger }: Pass): boolean {
  return ledger.episode?.collectingSince !== undefined;
}

export function isCollecting(pass: Pass): boolean {
  return nextWaitEndsAt(pass) !== undefined || awaitedReplicas(pass).length > 0 || awaitsLead(pass);
}

/** Its success would decide the job, and a restart would cut its sidecar's work short. */
export function awaitsLead(pass: Pass): boolean {
  return awaitsRuling(pass) && !isInterrupted(pass) && isLeadFinishing(pass) && helperCharges(pass).length === 0;
}

/** The first of the waits that end by time alone. */
export function nextWaitEndsAt(pass: Pass): number | undefined {
  const since = pass.ledger.episode?.collectingSince;
  if (since === undefined) return undefined;
  const isUnexplained = (replica: Fallen): boolean => replica.record.fall.how !== 'lost' && !followsLoss(replica);
  const isAtStake = answerers(pass).length > 0 || fallenReplicas(pass).some(isUnexplained) || isInterrupted(pass);
  const waitsForAll = needsProof(pass);
  const waitFor = ({ pod }: Replica): number => {
    // Only with the terminal phase does the kubelet say whether it stopped the containers itself.
    if (pod?.outcome) return pod.outcome.succeeded || isAtStake ? LONGEST_WAIT_MS : 0;
    return !waitsForAll ? 0 : pod?.stopped ? RESTART_WAIT_MS : pod?.node ? SHORTEST_WAIT_MS : 0;
  };
  const ends = pass.inventory.replicas
    .filter((replica) => (replica.pod?.outcome ? isActive(replica) : isStanding(replica)))
    .map((replica) => since + waitFor(replica))
    .filter((at) => at > pass.now);
  return ends.length > 0 ? ends.reduce((first, at) => Math.min(first, at)) : undefined;
}

/** A loss or a failure that has yet to show could change the judgement. */
function needsProof(pass: Pass): boolean {
  return !pass.job.options.restartReplicasAlone && (answerers(pass).length > 0 || victimOfSpares(pass) !== undefined);
}

function isStanding({ podState, pod, record }: Replica): boolean {
  return podState === 'running' && !record.fall && !pod?.unreachable;
}

/** Those whose nodes have yet to show that they are alive. */
function awaitedReplicas(pass: Pass): Replica[] {
  const unproven = unprovenReplicas(pass);
  if (unproven.length === 0 || !hasWaitedOut(pass)) return unproven;
  // If all its nodes are cut off from the control plane, the job may well be training, and is left alone.
  return needsProof(pass) || unproven.some((replica) => stateOfNode(replica, pass) === 'unknown') ? [] : unproven;
}

/** Their nodes' Leases have stood still for the whole wait. A pod that is not Ready gets no other sign of that. */
export function unheardReplicas(pass: Pass): Replica[] {
  if (!hasWaitedOut(pass) || !needsProof(pass)) return [];
  return unprovenReplicas(pass).filter((replica) => stateOfNode(replica, pass) === 'unchanged');
}

function unprovenReplicas(pass: Pass): Replica[] {
  const { inventory } = pass;
  if (!awaitsRuling(pass)) return [];
  // If even the first to be blamed only misses a peer, that may be one whose container had restarted before its node died.
  const [first] = answerers(pass);
  const suspectsPeer = first !== undefined && missesPeer(first.record.fall);
  const runsAgain = ({ record, pod }: Replica): boolean =>
    suspectsPeer && record !== first.record && record.fall?.how === 'restarted' && !pod?.unreachable;
  const standing = inventory.replicas.filter((replica) => isStanding(replica) || runsAgain(replica));
  const unproven = standing.filter((replica) => replica.pod?.node && stateOfNode(replica, pass) !== 'alive');
  if (needsProof(pass)) return unproven;
  // With nobody fallen, one rank that is known to be alive shows that the job is split, and so cannot be training.
  const isOnlyCutOff = !inventory.replicas.some(({ record }) => record.fall) && isRankCutOff(pass);
  return isOnlyCutOff && !isInterrupted(pass) && unproven.length === standing.length ? unproven : [];
}

function findingOf({ findings, ledger }: Pass): NodesFinding | undefined {
  return findings?.nodes?.since === ledger.episode?.collectingSince ? findings?.nodes : undefined;
}

function stateOfNode({ pod }: Replica, pass: Pass): string | undefined {
  return findingOf(pass)?.nodes.get(pod?.node ?? '');
}

/** From the first look, since an instance that has just taken the job over has seen no Lease yet. */
function hasWaitedOut(pass: Pass): boolean {
  const finding = findingOf(pass);
  return finding !== undefined && finding.askedAt >= finding.firstAskedAt + LONGEST_WAIT_MS;
}

export function nextLookAtNodes(pass: Pass): { enquiry: Enquiry; at: number } | undefined {
  const since = pass.ledger.episode?.collectingSince;
  const nodes = [...new Set(awaitedReplicas(pass).flatMap(({ pod }) => pod?.node ?? []))];
  if (since === undefined || nodes.length === 0) return undefined;
  const finding = findingOf(pass);
  return { enquiry: { type: 'nodes', since, nodes }, at: finding ? finding.answeredAt + LEASE_POLL_MS : pass.now };
}
