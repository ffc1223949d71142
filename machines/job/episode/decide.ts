// The judgement of an episode that has closed. The lead's success comes before it. Then, by the first row that matches:
//   a pod passed its own limits     its failure, by its policy
//   a loss explains the falls       a free restart
//   otherwise                       the first failure, by its policy; whoever fell after it starts again for free
import { restartsWhole, type Job } from '../model/job.js';
import { isFinal, type CrashLoop } from '../model/ledger.js';
import type { Pass } from '../observe/pass.js';
import { hasStarted, isEvaluator, type Replica } from '../observe/replica.js';
import { headOfJob } from '../observe/vacancies.js';
import { retriesLeft } from '../policy/backoff-limit.js';
import { crashLimitOf } from '../policy/crash-loop.js';
import { belowMinimum, oneTooMany } from '../policy/failure.js';
import { wasResized } from '../policy/resize.js';
import { consequenceOf, rejoinsAlone, type Consequence } from '../policy/restart-policy.js';
import type { Charge, Scope } from '../policy/restart.js';
import { HEALTHY_RUN_MS } from '../policy/retry-delay.js';
import { hasRecovered, steadySince } from '../policy/running-time.js';
import { fallenReplicas, missesPeer, needsNoCause, ownFailures, replicasAtFault, type Fallen } from './blame.js';
import { chargeInLoop, crashLoopAfter } from './crashes.js';

export interface Ruling {
  /** Set if the job has failed: by whose failure, and by which rule. */
  readonly fatal?: {
    readonly replica: Replica;
    readonly rule: Exclude<Consequence, 'retry'> | 'backoffLimit' | 'crashLoop';
  };
  readonly scope: Scope;
  readonly bill: readonly Charge[];
  /** The job goes on without them. */
  readonly givenUp: readonly Fallen[];
  /** They failed, and a loss is to blame. */
  readonly excused: readonly Fallen[];
  /** Set if this episode adds to it. */
  readonly crashLoop: CrashLoop | undefined;
}

export function rulingOf(pass: Pass): Ruling {
  const { job } = pass;
  const fallen = fallenReplicas(pass);
  const answering = answerers(pass);
  const givenUp = answering.filter((replica) => ruleFor(replica, job) === 'tolerate');
  // A job that starts again for its new size does so for free: a replica that it dropped may have been lost unseen.
  const payers =
    answering.length > 0 && wasResized(pass) ? [] : answering.filter((replica) => ruleFor(replica, job) === 'retry');
  const excused = fallen.filter((replica) => replica.record.fall.times > 0 && ownFailures(replica, job) === 0);
  const scope = scopeOf(pass, fallen, new Set(excused), new Set(givenUp));
  // One crash is one retry, however many ranks fall and however often their kubelets have restarted them.
  const isOneCrash = scope === 'job' || hasEndedRegrouping(pass, payers);
  const charges = isOneCrash
    ? payers.slice(0, 1).map((replica) => ({ replica, retries: 1 }))
    : payers.map((replica) => ({ replica, retries: ownFailures(replica, job) }));
  const helpers = helperCharges(pass);
  // Once training has ended, a helper that keeps failing is all that holds the pod's GPUs.
  const looping = chargeInLoop(pass, [...charges, ...helpers.filter(({ replica }) => replica.pod?.exit?.final)]);
  const crashLoop = looping && crashLoopAfter(pass, looping);
  const ruling = { scope, bill: [...charges, ...helpers], givenUp, excused, crashLoop };

  for (const replica of answering) {
    const rule = ruleFor(replica, job);
    if (rule !== 'retry' && rule !== 'tolerate') return { ...ruling, bill: [], fatal: { replica, rule } };
  }
  const last = oneTooMany(pass, givenUp);
  if (last) return { ...ruling, bill: [], fatal: { replica: last, rule: 'tolerate' } };
  if (looping && (crashLoop?.count ?? 0) >= (crashLimitOf(pass) ?? Infinity))
    return { ...ruling, bill: [], fatal: { replica: looping.replica, rule: 'crashLoop' } };
  const makesPods = payers.some(({ record }) => isOneCrash || isFinal(record.fall));
  return withinLimit(ruling, retriesLeft(pass), makesPods);
}

function ruleFor({ record, group }: Fallen, job: Job): Consequence {
  return consequenceOf(record.fall, job, group);
}

/** The fallen replicas that answer for their own failure, the first to be blamed first. The others only followed. */
export function answerers(pass: Pass): Fallen[] {
  const { job } = pass;
  const own = replicasAtFault(pass);
  const untolerated = own.filter((replica) => ruleFor(replica, job) !== 'tolerate');
  // An evaluator that shares the program's bug may meet it sooner, which excuses nobody's own error.
  const firsts = [
    untolerated[0],
    untolerated.find((replica) => !isEvaluator(job, replica) && !missesPeer(replica.record.fall)),
  ];
  const hasCause = own.some(({ record }) => !missesPeer(record.fall));
  const follows = ({ record }: Fallen): boolean => hasCause && missesPeer(record.fall);
  return own.filter(
    (replica) =>
      firsts.includes(replica) ||
      job.options.restartReplicasAlone ||
      needsNoCause(replica.record.fall) ||
      (ruleFor(replica, job) === 'tolerate' && !follows(replica)) ||
      ruleFor(replica, job) === 'fatalCode',
  );
}

/** The restarts that are no fall. A helper container has no peers to blame, and its restart ends no training. */
export function helperCharges({ inventory }: Pass): Charge[] {
  return inventory.replicas.flatMap((replica) => {
    const { shown, known } = replica.restarts ?? {};
    const retries = shown && known ? shown.helpers - known.helpers + Math.max(0, shown.training - known.training) : 0;
    return retries > 0 ? { replica, retries } : [];
  });
}

function scopeOf(pass: Pass, fallen: readonly Fallen[], excused: Set<Fallen>, givenUp: Set<Fallen>): Scope {
  const { job, inventory } = pass;
  const down = fallen.filter((replica) => !replica.record.outcome && !givenUp.has(replica));
  // Until all ranks have started there is no training to repeat, and those that have should keep their nodes.
  const breaksAll = (replica: Fallen): boolean =>
    (!replica.record.fall.early && replica.podState !== 'pending' && !hasRejoined(replica, fallen, pass.now)) ||
    excused.has(replica) ||
    job.options.restartWholeJob === true;
  if (restartsWhole(job) && (down.some(breaksAll) || isRankCutOff(pass))) return 'job';
  if (hasEndedRegrouping(pass, down)) return 'unfinished';
  // Too few are left to regroup, and a pod that is cut off is replaced only once the others have stopped.
  const cutOff = inventory.replicas.filter(({ pod, occupant }) => (pod ?? occupant)?.unreachable);
  const failed = inventory.replicas.filter(({ record }) => record.outcome === 'Failed');
  const isShort = cutOff.length > 0 && belowMinimum(pass, [...cutOff, ...failed]);
  const needsRound = (replica: Fallen): boolean =>
    excused.has(replica) && !isEvaluator(job, replica) && (isShort || !rejoinsAlone(job, replica.group));
  if (down.some(needsRound)) return 'unfinished';
  return down.filter(({ record }) => isFinal(record.fall));
}

/** The kubelets have restarted the ranks, which found each other again: it has run for long, or beside one that has finished. */
function hasRejoined(replica: Fallen, fallen: readonly Fallen[], now: number): boolean {
  const since = steadySince(replica) ?? Infinity;
  const finishedBeside = ({ record, pod }: Fallen): boolean =>
    record.outcome === 'Succeeded' && (pod?.exit?.at ?? 0) - Math.max(since, pod?.startedAt ?? 0) >= HEALTHY_RUN_MS;
  return hasRecovered(replica, now) || fallen.some(finishedBeside);
}

/** One of these has left an elastic job's other replicas nowhere to meet. Until the head has started, there is no such place. */
function hasEndedRegrouping(pass: Pass, fallen: readonly Fallen[]): boolean {
  const { kind, spec, options } = pass.job;
  const head = headOfJob(pass);
  // A lone head opens a new one when it restarts. On an outside store only a new run does.
  if (options.restartReplicasAlone || (head && (pass.inventory.replicas.length < 2 || !hasStarted(head)))) return false;
  return fallen.some(
    ({ record: { fall, outcome } }) =>
      !outcome && fall.code !== undefined && kind.endsRegrouping?.(fall.code, spec.own),
  );
}

/** In a job that restarts whole, some rank is out of reach while another is not. */
export function isRankCutOff({ job, inventory: { replicas } }: Pass): boolean {
  const isWithinReach = ({ podState, record }: Replica): boolean => podState === 'running' && !record.unreachable;
  return replicas.some(({ record }) => record.unreachable) && restartsWhole(job) && replicas.some(isWithinReach);
}

/** A new pod may bring the count to the limit. A container restart that does so ends the job, as upstream's does. */
function withinLimit(ruling: Ruling, left: number, makesPods: boolean): Ruling {
  const [first] = ruling.bill;
  const cost = ruling.bill.reduce((sum, { retries }) => sum + retries, 0);
  if (!first || cost < left || (cost === left && makesPods)) return ruling;
  const { replica } = first;
  return { ...ruling, bill: makesPods ? [] : [{ replica, retries: left }], fatal: { replica, rule: 'backoffLimit' } };
}
