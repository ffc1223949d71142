// The one way in which replicas start again. The old pods are not touched here: once the ledger's numbers have moved
// on, they count for nothing, and the plan deletes them.
import {
  allRecords,
  isFinal,
  recordOf,
  withRecords,
  withoutPod,
  type Ledger,
  type RecordChange,
} from '../model/ledger.js';
import { withLedger, type Pass } from '../observe/pass.js';
import { changeOf, type Replica } from '../observe/replica.js';
import { loopWithTimeRun } from './crash-loop.js';
import { nextRoundStart, nextStart } from './retry-delay.js';

/** These replicas, each as soon as it can. Or together, in a round: those that have not finished, or the whole job. */
export type Scope = readonly Replica[] | 'unfinished' | 'job';

export interface Charge {
  readonly replica: Replica;
  readonly retries: number;
}

/** The rest of the ledger is about one run. */
const LIFELONG = [
  'perJobService',
  'disruptions',
  'failures',
  'unknownFields',
  'notes',
  'defaults',
  'edition',
  'templates',
  'longestGapSeconds',
  'gpu',
] as const;

/** It is free if the bill is empty. `cause` is for the user. */
export function restart(pass: Pass, scope: Scope, bill: readonly Charge[], cause: string): Pass {
  const isCharged = bill.length > 0;
  const crashLoop = loopWithTimeRun(pass, isCharged ? [] : typeof scope === 'string' ? pass.inventory.replicas : scope);
  const paid = { ...pass, ledger: { ...charge(pass.ledger, bill), crashLoop } };
  if (scope.length === 0) return withLedger(pass, paid.ledger);
  const ledger =
    typeof scope === 'string'
      ? round(paid, scope, isCharged)
      : withRecords(
          paid.ledger,
          scope.map((replica) => replacement(paid, replica, isCharged)),
        );
  return withLedger(pass, { ...ledger, lastRestart: cause });
}

export function charge(ledger: Ledger, bill: readonly Charge[]): Ledger {
  return bill.reduce((charged, { replica, retries }) => {
    const record = recordOf(charged, replica.group.label, replica.index);
    return withRecords(charged, [changeOf(replica, { ...record, retries: record.retries + retries })]);
  }, ledger);
}

function replacement({ ledger, now }: Pass, replica: Replica, isCharged: boolean): RecordChange {
  const { pod, loss, podState, group, index } = replica;
  const { attempt, retries, streak, strikes, fall, exposedFrom, restarts, freeRestarts } = recordOf(
    ledger,
    group.label,
    index,
  );
  const wasDeleted = podState === 'leaving' || podState === 'missing';
  return changeOf(replica, {
    // A pod that only lost its shard label comes back, and one that the watch lags behind may have ended first.
    ...(loss?.how === 'vanished'
      ? { attempt, restarts, freeRestarts }
      : { attempt: Math.max(attempt, pod?.attempt ?? 0) + 1 }),
    retries,
    strikes,
    fall: isFinal(fall) ? undefined : fall,
    exposedFrom,
    replacing: isCharged ? 'Failure' : 'Disruption',
    ...nextStart(streak, pod, wasDeleted ? 'deleted' : 'ended', now),
  });
}

function round(pass: Pass, scope: 'unfinished' | 'job', isCharged: boolean): Ledger {
  const { job, ledger, inventory, now } = pass;
  const hasFailure = isCharged || inventory.replicas.some(({ record: { fall } }) => fall && fall.how !== 'lost');
  const { streak, notBefore = now } = nextRoundStart(pass, hasFailure ? 'ended' : 'deleted');
  // Only a job that asks for rounds has its start deadline begin again with each.
  const { startingSince, allStarted } = job.options.restartWholeJob
    ? { startingSince: ledger.startingSince && notBefore, allStarted: false }
    : ledger;
  const next = nextRun(pass);
  return {
    ...(scope === 'job' ? withoutOutcomes(next) : next),
    rounds: ledger.rounds + Number(scope === 'job'),
    roundNotBefore: notBefore,
    roundStreak: streak,
    roundCharged: isCharged,
    crashLoop: ledger.crashLoop,
    startingSince,
    allStarted,
  };
}

/** A round and a suspension each end a run. Its pods then count for nothing but by a stored outcome. */
export function nextRun({ ledger, inventory }: Pass): Ledger {
  const { replicas } = withRecords(
    ledger,
    allRecords(ledger).map((change) => ({ ...change, record: withoutPod(change.record) })),
  );
  const run = inventory.replicas.reduce((latest, { pod }) => Math.max(latest, pod?.run ?? 0), ledger.run) + 1;
  return {
    ...Object.fromEntries(LIFELONG.map((field) => [field, ledger[field]])),
    rounds: ledger.rounds,
    run,
    replicas,
  };
}

export function withoutOutcomes(ledger: Ledger): Ledger {
  return withRecords(
    ledger,
    allRecords(ledger).map((change) => ({
      ...change,
      record: { ...change.record, outcome: undefined, exitCode: undefined },
    })),
  );
}

/** The job is `Restarting` for this long. */
export function isReplacingFailure({ inventory, ledger }: Pass): boolean {
  return ledger.roundNotBefore !== undefined || inventory.replicas.some(({ record }) => record.replacing === 'Failure');
}
