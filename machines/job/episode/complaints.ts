// A program that dies of a peer's going says so in its last words. Such a complaint is the last thing to be blamed, and
// costs nothing if something else explains it.
import { isElastic, peerTimeoutMs } from '../model/job.js';
import type { Failure } from '../model/ledger.js';
import type { Exit, Pod } from '../model/pod.js';
import { lineThatMatters } from '../model/program-text.js';
import { CLOCK_MARGIN_MS } from '../model/time.js';
import { failureOf, wasKilled } from '../observe/failure.js';
import type { Pass } from '../observe/pass.js';
import { childName, isEvaluator, type Replica } from '../observe/replica.js';
import { replicasDueAPod } from '../observe/vacancies.js';
import { spareReplicas } from '../policy/spares.js';

const SIGABRT = 134;
/** In the words of sockets, Gloo, NCCL and gRPC. A GPU or a bucket may be "unavailable" too, but not in gRPC's spelling. */
const LOST_A_PEER =
  /[Cc]onnection (reset|refused|closed)|[Ss]ocket closed|[Bb]roken pipe|UnavailableError|UNAVAILABLE:|remote process exited|ncclRemoteError|DistNetworkError/;
/** `hidden`: it complains of a lost peer, but had crashed before, in words that its pod no longer shows. */
export const RANKS = { killed: 0, signalled: 1, exited: 2, lostAPeer: 3, hidden: 4 } as const;

/** Those that another replica can have died of, which an evaluator's are not. */
export function judgedFailures({ job, ledger, inventory }: Pass): Failure[] {
  // The ledger has only the first of the crashes that were judged together.
  const latest = inventory.replicas.flatMap(({ pod, record, restarts }) =>
    pod?.crash && record.restarts?.training && !record.fall && !restarts && rankOf(pod.crash) !== RANKS.lostAPeer
      ? failureOf(pod, Infinity)
      : [],
  );
  const evaluators = inventory.replicas.filter((replica) => isEvaluator(job, replica));
  const names = new Set(evaluators.map((replica) => childName(job.name, replica)));
  return [...(ledger.failures ?? []), ...latest].filter(({ pod }) => !names.has(pod));
}

/** It came after `since`, and shortly before the pod crashed. */
export function precedes({ at }: Failure, { crash }: Pod, since: number | undefined, withinMs: number): boolean {
  const crashedAt = crash?.at ?? Infinity;
  return at >= Math.max(since ?? Infinity, crashedAt - withinMs) && at <= crashedAt + CLOCK_MARGIN_MS;
}

function isComplaint({ line = '', message = '' }: Failure): boolean {
  return LOST_A_PEER.test([line, ...message.split('\n').slice(-2)].join('\n'));
}

export function rankOf(crash: Exit | undefined): number {
  if (!crash || wasKilled(crash)) return RANKS.killed;
  // A program aborts itself, as many do when a peer goes.
  if (crash.code > 128 && crash.code !== SIGABRT) return RANKS.signalled;
  // Only its last words count: a log may well have a harmless warning that something is unavailable.
  const lastWords = crash.text && [lineThatMatters(crash.text), ...crash.text.split('\n').slice(-2)].join('\n');
  return LOST_A_PEER.test(lastWords ?? '') ? RANKS.lostAPeer : RANKS.exited;
}

/** Whether a peer's going, of which the episode holds nothing, explains a complaint of a lost peer. */
export function complaintExplainer(pass: Pass): (replica: Replica, pod: Pod, inPlace: boolean) => boolean {
  const { job, inventory } = pass;
  const judged = judgedFailures(pass);
  const mayHaveMissedOne = mayHaveGoneUnseen(pass).length > 0;
  // A container that kept missing a spare which keeps failing would never be counted. An elastic job restarts them all.
  const spares = spareReplicas(pass);
  const needed = inventory.replicas.filter((replica) => isElastic(job) || !spares.has(replica));
  const neededPods = new Set(needed.map((replica) => childName(job.name, replica)));
  const replaced = needed.filter(({ record }) => record.replacing === 'Failure');
  return (replica, pod, inPlace) => {
    if (replica.record.exposedFrom !== undefined) return false;
    // Its kubelet starts it again whether its peers are ready or not. New pods get no such excuse, or two could miss each other for ever.
    const since = inPlace ? pod.createdAt : pod.crash?.startedAt;
    if (mayHaveMissedOne || (inPlace && replaced.some((other) => other !== replica))) return true;
    // The peers that it misses may have followed a crash of its own.
    const mayBeCause = (failure: Failure): boolean =>
      failure.pod === pod.name
        ? inPlace && needed.length > 1 && !isComplaint(failure)
        : !inPlace || neededPods.has(failure.pod);
    return judged.some((failure) => precedes(failure, pod, since, peerTimeoutMs(job)) && mayBeCause(failure));
  };
}

/** A needed replica whose pod has died of nothing but spares' failures. That is free, but the job did not train on. */
export function victimOfSpares(pass: Pass): Replica | undefined {
  const { job, ledger, inventory } = pass;
  const followers = inventory.replicas.filter(({ record: { fall } }) => fall?.how === 'failed' && fall.times === 0);
  if (followers.length === 0 || ledger.episode?.loss) return undefined;
  const spares = new Set([...spareReplicas(pass)].map((spare) => childName(job.name, spare)));
  const judged = judgedFailures(pass);
  // Several may die of one failure, each in its own episode. One that may have died of a counted failure adds nothing.
  const isUncounted = ({ at }: Failure): boolean => at > (ledger.crashLoop?.countedAt ?? 0);
  return followers.find(({ pod }) => {
    if (!pod || spares.has(pod.name)) return false;
    const causes = judged.filter((each) => precedes(each, pod, pod.crash?.startedAt, peerTimeoutMs(job)));
    return causes.length > 0 && causes.every((cause) => spares.has(cause.pod) && isUncounted(cause));
  });
}

/** The last instance may have made their pods, and stopped before it had stored that. */
export function mayHaveGoneUnseen(pass: Pass): Replica[] {
  return pass.isFirstLook ? replicasDueAPod(pass) : [];
}
