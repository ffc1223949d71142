// The life of one TFJob. Whatever wakes the job, a pass takes the same four steps:
//   record  puts what the cluster has done to the pods into the ledger
//   judge   takes at most one transition between the six states; the first guard that holds wins
//   settle  picks the substate, which says what the job waits for
//   act     lets that substate say what to write
// A restored actor runs no entry actions, so there are none: everything follows from the event.
import { assign, raise, setup } from 'xstate';
import { podOverBackoffLimit } from './backoff-limit.js';
import { hasStarted } from './census.js';
import { cleanUpDeletions, hasExpired } from './cleanup.js';
import { isFinished, type JobState } from './conditions.js';
import { hasUnrecordedLoss, recordLosses } from './disruption.js';
import type { Wait } from './explanation.js';
import { waitsForGang } from './gang.js';
import { lastPhaseDueAt } from './last-phase.js';
import type { Observation, WakeCause } from './observation.js';
import { beginPass, type Pass } from './pass.js';
import { planFinished, planUnfinished, planVerdict, type Creations, type UnfinishedPlan } from './plan.js';
import { nextRetryAt, podsInTheWay } from './replicas.js';
import * as retry from './retry.js';
import * as rounds from './rounds.js';
import { canResume, resume, suspend, suspendRequested } from './suspension.js';
import { describeTrouble } from './trouble.js';
import * as verdict from './verdict.js';

export interface JobContext {
  /** Set only during a pass. A job that was finished before the pass has an observation and nothing more. */
  readonly observation?: Observation;
  readonly pass?: Pass;
  /** The guard that took this pass's transition. */
  readonly cause?: string;
  readonly plan?: UnfinishedPlan;
}

export type JobChartEvent =
  | { type: WakeCause; observation: Observation }
  | { type: 'record' }
  | { type: 'judge' }
  | { type: 'settle' }
  | { type: 'act' };

interface Step {
  readonly context: JobContext;
}

function required<T>(value: T | undefined): T {
  if (value === undefined) throw new Error('the job chart took a step outside a pass');
  return value;
}

const when =
  (rule: (pass: Pass) => unknown) =>
  ({ context }: Step): boolean =>
    Boolean(rule(required(context.pass)));

const jobSetup = setup({
  types: { context: {} as JobContext, events: {} as JobChartEvent },
  guards: {
    specInvalid: when(verdict.isInvalid),
    evaluatorAtWork: when(verdict.awaitsEvaluator),
    leadSucceeded: when(verdict.hasLeadSucceeded),
    replicaFailed: when(verdict.fatalReplica),
    backoffLimitReached: when(podOverBackoffLimit),
    suspendRequested: when(suspendRequested),
    deadlinePassed: when(verdict.isPastDeadline),
    startDeadlinePassed: when(verdict.isPastStartDeadline),
    wholeJobMustRestart: when(rounds.needsNewRound),
    fellWithPeer: when(rounds.hasFallenWithPeer),
    lastPhaseAwaited: when(lastPhaseDueAt),
    lossShowsLate: when(rounds.lateLoss),
    failureRetryable: when((pass) => retry.retryableFailures(pass).length),
    podDisrupted: when(hasUnrecordedLoss),
    leadRunning: when(verdict.isLeadRunning),
    replacementsRunning: when((pass) => verdict.isLeadRunning(pass) && !retry.isReplacingFailure(pass)),
    resumeRequested: when(canResume),

    onlyEvaluatorMatters: when((pass) => pass.ledger.leadSucceededAt !== undefined),
    gangNotAdmitted: when(waitsForGang),
    heldUp: when(describeTrouble),
    retryNotDue: when(nextRetryAt),
    oldPodsRemain: when((pass) => podsInTheWay(pass).length),
    allReplicasStarted: when((pass) => pass.census.replicas.every(hasStarted)),
    activePodsRemain: when((pass) => pass.census.discarded.length),
    ttlPassed: ({ context }) => !context.pass && hasExpired(required(context.observation)),
    childrenToDelete: ({ context }) => cleanUpDeletions(required(context.observation)).length > 0,
  },
  actions: {
    observe: assign(({ event }) => {
      const observation = required('observation' in event ? event.observation : undefined);
      const pass = isFinished(observation.job.state) ? undefined : beginPass(observation);
      return { observation, pass, cause: undefined };
    }),
    record: raise({ type: 'record' }),
    judge: raise({ type: 'judge' }),
    settle: raise({ type: 'settle' }),
    act: raise({ type: 'act' }),

    noteCause: assign((_, cause: string) => ({ cause })),
    reachVerdict: assign(({ context }, cause: verdict.VerdictCause) => ({
      pass: verdict.reachVerdict(required(context.pass), cause),
    })),
    noteLeadSuccess: assign(({ context }) => ({ pass: verdict.noteLeadSuccess(required(context.pass)) })),
    scheduleReplacements: assign(({ context }) => ({ pass: retry.scheduleReplacements(required(context.pass)) })),
    beginRound: assign(({ context }) => ({ pass: rounds.restartWholeJob(required(context.pass)) })),
    restartUnfinished: assign(({ context }) => ({ pass: rounds.restartUnfinished(required(context.pass)) })),
    recordLosses: assign(({ context }) => ({ pass: recordLosses(required(context.pass)) })),
    refundRound: assign(({ context }) => ({ pass: rounds.refundRound(required(context.pass)) })),
    endRun: assign(({ context }) => ({ pass: suspend(required(context.pass)) })),
    restartClocks: assign(({ context }) => ({ pass: resume(required(context.pass)) })),

    planUnfinished: assign(({ context }, step: { state: JobState; wait: Wait; create: Creations }) => ({
      plan: planUnfinished(required(context.pass), step.state, step.wait, step.create, context.plan?.statusDueAt),
    })),
    planFinished: assign(({ context: { pass, observation } }, state: JobState) => ({
      plan: pass ? planVerdict(pass, state) : planFinished(required(observation)),
    })),
    endPass: assign({ observation: undefined, pass: undefined }),
  },
});

type StateConfig = Parameters<typeof jobSetup.createStateConfig>[0];
type Transition = Extract<NonNullable<NonNullable<StateConfig['on']>['judge']>, { target?: unknown }>;
type Guard = Extract<Transition['guard'], string>;
type Action = Exclude<Transition['actions'], readonly unknown[] | undefined>;

/** With no target, the job stays in its state. */
function on(guard: Guard, target: JobState | undefined, ...actions: Action[]): Transition {
  return { guard, target, actions: [{ type: 'noteCause', params: guard }, ...actions] };
}

function ends(guard: Guard, cause: verdict.VerdictCause): Transition {
  return on(guard, cause === 'success' ? 'Succeeded' : 'Failed', { type: 'reachVerdict', params: cause });
}

/**
 * The order is the policy. The lead's success wins over any failure. What pods did by themselves comes before a
 * suspension, which has touched none of them yet, and a suspension stops the clocks.
 */
function whileActive(state: JobState): Transition[] {
  const to = (target: JobState): JobState | undefined => (target === state ? undefined : target);
  return [
    on('evaluatorAtWork', to('Running'), 'noteLeadSuccess'),
    ends('leadSucceeded', 'success'),
    { guard: 'lastPhaseAwaited' },
    ends('replicaFailed', 'replicaFailure'),
    ends('backoffLimitReached', 'backoffLimit'),
    on('suspendRequested', 'Suspended', 'endRun'),
    ends('deadlinePassed', 'deadline'),
    ends('startDeadlinePassed', 'startDeadline'),
    on('wholeJobMustRestart', to('Restarting'), 'beginRound'),
    on('fellWithPeer', to('Restarting'), 'restartUnfinished'),
    on('failureRetryable', to('Restarting'), 'scheduleReplacements'),
  ];
}

const record = [
  { guard: 'podDisrupted', actions: [{ type: 'noteCause', params: 'podDisrupted' }, 'recordLosses'] },
  { guard: 'lossShowsLate', actions: [{ type: 'noteCause', params: 'lossShowsLate' }, 'refundRound'] },
] as const;

interface Substate {
  readonly wait: Wait;
  /** The last substate has none, and is also the initial one. */
  readonly guard?: Guard;
  readonly create: Creations;
}

const HOLD_UPS: readonly Substate[] = [
  { wait: 'waitingForGang', guard: 'gangNotAdmitted', create: 'none' },
  { wait: 'blocked', guard: 'heldUp', create: 'all' },
  { wait: 'retryDelay', guard: 'retryNotDue', create: 'all' },
  { wait: 'waitingForOldPods', guard: 'oldPodsRemain', create: 'all' },
];
const STARTING: Substate = { wait: 'starting', create: 'all' };

/** Shown on the dashboard and in the docs. */
const DESCRIPTIONS: Record<JobState | Wait | 'cleaningUp' | 'retained' | 'expired', string> = {
  Creating: 'The pods are being made, and no lead pod runs yet.',
  Running: 'A lead pod has started.',
  Restarting: 'A failed replica, or the whole job, is being replaced.',
  Suspended: 'The active pods are deleted; finished ones stay.',
  Succeeded: 'The lead has succeeded. This never changes.',
  Failed: 'The job cannot succeed. This never changes.',
  waitingForGang: 'The scheduler has not admitted the PodGroup.',
  blocked: 'A quota, a policy, a taken name, a stuck pod or a sidecar holds the job up.',
  retryDelay: 'A replacement waits out its delay.',
  waitingForOldPods: 'Old pods still hold the names.',
  starting: 'Some replicas have yet to start.',
  training: 'Every replica has started.',
  awaitingEvaluator: 'Training has succeeded, and the evaluator is given time to finish.',
  stoppingPods: 'Pods of the run that ended are still going.',
  paused: 'Nothing runs until the job is resumed.',
  cleaningUp: 'Children are being deleted, by cleanPodPolicy.',
  retained: 'The job is kept, until its TTL if it has one.',
  expired: 'The TTL has passed, and the job is being deleted.',
};

function unfinished(state: JobState, judge: Transition[], substates: readonly Substate[]): StateConfig {
  const acting = ({ wait, create }: Substate): StateConfig => ({
    description: DESCRIPTIONS[wait],
    on: { act: { actions: [{ type: 'planUnfinished', params: { state, wait, create } }, 'endPass'] } },
  });
  return {
    description: DESCRIPTIONS[state],
    initial: substates.at(-1)?.wait,
    on: {
      ...(state !== 'Suspended' && { record }),
      judge,
      settle: substates.map(({ wait, guard }) => ({ guard, target: `.${wait}` })),
    },
    states: Object.fromEntries(substates.map((substate) => [substate.wait, acting(substate)])),
  };
}

/** No transition leaves these: a verdict never changes. They are not final states, which would stop the actor. */
function finished(state: JobState): StateConfig {
  return {
    description: DESCRIPTIONS[state],
    initial: 'retained',
    on: {
      settle: [
        { guard: 'ttlPassed', target: '.expired' },
        { guard: 'childrenToDelete', target: '.cleaningUp' },
        { target: '.retained' },
      ],
      act: { actions: [{ type: 'planFinished', params: state }, 'endPass'] },
    },
    states: {
      cleaningUp: { description: DESCRIPTIONS.cleaningUp },
      retained: { description: DESCRIPTIONS.retained },
      expired: { description: DESCRIPTIONS.expired },
    },
  };
}

const wake = { actions: ['observe', 'record', 'judge', 'settle', 'act'] } as const;

export const tfjobChart = jobSetup.createMachine({
  id: 'tfjob',
  initial: 'Creating',
  context: {},
  on: {
    'job.changed': wake,
    'pod.changed': wake,
    'service.changed': wake,
    'podgroup.changed': wake,
    timer: wake,
    resync: wake,
  },
  states: {
    Creating: unfinished(
      'Creating',
      [ends('specInvalid', 'invalidSpec'), ...whileActive('Creating'), on('leadRunning', 'Running')],
      [...HOLD_UPS, STARTING],
    ),
    Running: unfinished('Running', whileActive('Running'), [
      { wait: 'awaitingEvaluator', guard: 'onlyEvaluatorMatters', create: 'evaluators' },
      ...HOLD_UPS,
      { wait: 'training', guard: 'allReplicasStarted', create: 'all' },
      STARTING,
    ]),
    Restarting: unfinished(
      'Restarting',
      [...whileActive('Restarting'), on('replacementsRunning', 'Running')],
      [...HOLD_UPS, STARTING],
    ),
    Suspended: unfinished(
      'Suspended',
      [ends('specInvalid', 'invalidSpec'), on('resumeRequested', 'Creating', 'restartClocks')],
      [
        { wait: 'stoppingPods', guard: 'activePodsRemain', create: 'none' },
        { wait: 'paused', create: 'none' },
      ],
    ),
    Succeeded: finished('Succeeded'),
    Failed: finished('Failed'),
  },
});
