// Which falls are a replica's own, and which of those came first. It reads only the ledger, so the order in which the
// endings were seen plays no part.
import type { Job } from '../model/job.js';
import type { Failure, Fall, ReplicaRecord } from '../model/ledger.js';
import { failureOf } from '../observe/failure.js';
import type { Pass } from '../observe/pass.js';
import { childName, isEvaluator, type Replica } from '../observe/replica.js';
import { rejoinsAlone } from '../policy/restart-policy.js';
import { RANKS, judgedFailures, precedes } from './complaints.js';

/** Of one episode. More would push the earlier causes out of the record, with peers that only followed. */
export const MAX_BLAMED = 3;
/** How soon after a retried failure a peer's is taken to follow from it. */
const FOLLOWS_WITHIN_MS = 2 * 60_000;

export type Fallen = Replica & { readonly record: ReplicaRecord & { readonly fall: Fall } };

/** All that is known of its cause is that it lost a peer. */
export function missesPeer({ rank }: Fall): boolean {
  return rank >= RANKS.lostAPeer;
}

/** The first to be blamed comes first. One that only misses a peer comes last, since that peer may be slow to exit. */
export function fallenReplicas({ inventory }: Pass): Fallen[] {
  const tier = (fall: Fall): number =>
    needsNoCause(fall) ? 0 : !missesPeer(fall) ? 1 : fall.rank === RANKS.hidden ? 2 : 3;
  return inventory.replicas
    .filter((replica): replica is Fallen => replica.record.fall !== undefined)
    .sort(({ record: { fall: a } }, { record: { fall: b } }) => tier(a) - tier(b) || a.at - b.at || a.rank - b.rank);
}

/** No peer can have caused it. */
export function needsNoCause({ how }: Fall): boolean {
  return how === 'overLimit' || how === 'unfit';
}

export function followsLoss({ record: { fall, exposedFrom = Infinity } }: Fallen): boolean {
  return !needsNoCause(fall) && fall.at >= exposedFrom;
}

/** How many of its failures no loss explains. A replica that can rejoin its peers has a loss as its excuse only once. */
export function ownFailures(replica: Fallen, job: Job): number {
  const { times } = replica.record.fall;
  if (!followsLoss(replica)) return times;
  return rejoinsAlone(job, replica.group) ? times - 1 : 0;
}

/** Those with a failure that no loss explains, the first to be blamed first. */
export function replicasAtFault(pass: Pass): Fallen[] {
  return fallenReplicas(pass).filter((replica) => ownFailures(replica, pass.job) > 0);
}

/** In the program's words, if the episode or the pod still has them. */
export function failureOfReplica({ job, ledger, now }: Pass, replica: Replica): Failure {
  const { pod, record } = replica;
  const name = childName(job.name, replica);
  const kept = ledger.episode?.failures?.find((failure) => failure.pod === name);
  if (kept) return kept;
  if (pod) return failureOf(pod, now);
  const exitCode = record.fall?.code ?? record.exitCode;
  const container = exitCode === undefined ? undefined : job.kind.container;
  return { at: record.fall?.at ?? now, pod: name, container, exitCode, reason: 'Error' };
}

/** The failure that began what ended in this replica's. It may be that one. */
export function culpritBehind(pass: Pass, last: Replica): Failure {
  const first = replicasAtFault(pass).find((replica) => replica === last || !isEvaluator(pass.job, replica)) ?? last;
  const pod = first.record.fall?.rank ? first.pod : undefined;
  const cause = judgedFailures(pass).find(
    (failure) => pod && failure.pod !== pod.name && precedes(failure, pod, pod.crash?.startedAt, FOLLOWS_WITHIN_MS),
  );
  return cause ?? failureOfReplica(pass, first);
}
