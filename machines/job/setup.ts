// The chart's vocabulary: each guard and action, by the rule that it stands for.
import { assign, setup } from 'xstate';
import { carryOut, conclude, rulingRestartsJob } from './episode/carry-out.js';
import { awaitsRuling, isCollecting } from './episode/close.js';
import { collect, hasNewLoss } from './episode/collect.js';
import { rulingOf } from './episode/decide.js';
import { isFinished, type JobState } from './model/state.js';
import type { Observation } from './observe/observation.js';
import { beginPass, type Pass } from './observe/pass.js';
import { nextRetryAt, podsInTheWay } from './observe/vacancies.js';
import type { Creations } from './plan/children.js';
import {
  endingOf,
  needsCleanUp,
  planCleanUp,
  planExpiry,
  planRetention,
  storedEnding,
  type Ending,
} from './plan/finished.js';
import type { FieldCheck, Plan } from './plan/intents.js';
import { planUnfinished } from './plan/unfinished.js';
import { hasExpired } from './policy/clean-up.js';
import { crashLoopingReplica } from './policy/crash-loop.js';
import { isPastDeadline, isPastStartDeadline } from './policy/deadlines.js';
import { awaitsEvaluator, noteLeadSuccess, successWaits } from './policy/verdict-wait.js';
import { fatalProblems } from './policy/failure.js';
import { waitsForGang } from './policy/gang.js';
import { meterGpus } from './policy/gpu-use.js';
import { releaseWaiters, waitersInVain } from './policy/head-wait.js';
import { haveAllStarted } from './policy/progress.js';
import { recordProgress, recordSettings } from './policy/record.js';
import { rerunFailed, restartResized, scaledOntoFailures, wasResized } from './policy/resize.js';
import { isReplacingFailure } from './policy/restart.js';
import { provenStall } from './policy/stall-watch.js';
import { isStallRetryable, restartStalled } from './policy/stall.js';
import { hasElasticQuorum, hasLeadSucceeded, isLeadRunning } from './policy/success.js';
import { resume, suspend, suspendRequested } from './policy/suspension.js';
import { replicasToCheck } from './policy/unknown-fields.js';
import { reachVerdict } from './policy/verdict.js';
import { describeBlocker } from './status/blockers.js';
import type { Wait } from './status/reasons.js';
import { announceVerdict, type VerdictCause } from './status/verdict-messages.js';

export interface JobContext {
  /** A restored actor runs no entry action, so each pass begins by taking this from the stored status. */
  readonly state: JobState;
  /** Set only during a pass: the first while the job has no verdict, the second once it has. */
  readonly pass?: Pass;
  readonly ending?: Ending;
  readonly needsLivePods?: boolean;
  readonly fieldCheck?: FieldCheck;
  readonly lookAgain?: boolean;
  readonly plan?: Plan;
}

export type JobChartEvent =
  | { type: 'wake'; observation: Observation }
  | { type: 'record' | 'collect' | 'judge' | 'confirm' | 'wait' | 'act' };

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

const change =
  (rule: (pass: Pass) => Pass) =>
  ({ context }: Step): Partial<JobContext> => ({ pass: rule(required(context.pass)) });

/** An actor outlives its pass, and must not keep the pods alive that the pass saw. */
const PASS_OVER = { pass: undefined, ending: undefined } as const;

const finish =
  (plan: (ending: Ending) => Plan) =>
  ({ context }: Step): Partial<JobContext> => ({ ...PASS_OVER, plan: plan(required(context.ending)) });

function end({ context }: Step, state: JobState, cause: VerdictCause): Partial<JobContext> {
  const pass = required(context.pass);
  const concluded = conclude(pass, cause === 'ruling' ? rulingOf(pass) : undefined);
  return { state, ending: endingOf(reachVerdict(concluded, announceVerdict(pass, cause)), state) };
}

export const jobSetup = setup({
  types: { context: {} as JobContext, events: {} as JobChartEvent },
  guards: {
    podDisrupted: when(hasNewLoss),

    specInvalid: when((pass) => fatalProblems(pass).length),
    successWaits: when(successWaits),
    leadSucceeded: when(hasLeadSucceeded),
    scaledOntoFailures: when(scaledOntoFailures),
    episodeCollects: when(isCollecting),
    ruledFailed: when((pass) => rulingOf(pass).fatal),
    suspendRequested: when(suspendRequested),
    deadlinePassed: when(isPastDeadline),
    startDeadlinePassed: when(isPastStartDeadline),
    ruledToRestart: when(rulingRestartsJob),
    ruledToGoOn: when(awaitsRuling),
    waitInVain: when((pass) => waitersInVain(pass).length),
    resized: when(wasResized),
    stallRetryable: when(isStallRetryable),
    stalled: when(provenStall),
    leadRunning: when(isLeadRunning),
    replacementsRunning: when((pass) => isLeadRunning(pass) && (!isReplacingFailure(pass) || hasElasticQuorum(pass))),
    resumeRequested: when(({ job }) => !job.spec.suspend),
    livePodsMissing: ({ context }) => context.needsLivePods === true,
    finished: ({ context }) => context.ending !== undefined,
    fieldsUnchecked: when((pass) => replicasToCheck(pass).length),

    successIsCertain: when((pass) => pass.ledger.leadSucceededAt !== undefined),
    evaluatorAtWork: when(awaitsEvaluator),
    gangNotAdmitted: when(waitsForGang),
    heldUp: when(describeBlocker),
    retryNotDue: when(nextRetryAt),
    oldPodsRemain: when((pass) => podsInTheWay(pass).length),
    crashLoops: when(crashLoopingReplica),
    hasFallenSilent: when((pass) => pass.ledger.silentSince !== undefined),
    allReplicasStarted: when(haveAllStarted),
    activePodsRemain: when((pass) => pass.inventory.discarded.length),
    ttlPassed: ({ context }) => hasExpired(required(context.ending).observation),
    childrenToClear: ({ context }) => needsCleanUp(required(context.ending).observation),
  },
  actions: {
    observe: assign(({ event }) => {
      const observation = required(event.type === 'wake' ? event.observation : undefined);
      const { state } = observation.job;
      const seen = isFinished(state) ? { ending: storedEnding(observation) } : { pass: beginPass(observation) };
      return { ...PASS_OVER, ...seen, state, needsLivePods: false, fieldCheck: undefined, lookAgain: false };
    }),
    enter: assign((_, state: JobState) => ({ state })),

    recordProgress: assign(change(recordProgress)),
    recordSettings: assign(change(recordSettings)),
    collect: assign(change(collect)),

    succeed: assign((step) => end(step, 'Succeeded', 'success')),
    fail: assign((step, cause: VerdictCause) => end(step, 'Failed', cause)),
    noteLeadSuccess: assign(change((pass) => noteLeadSuccess(conclude(pass)))),
    carryOutRuling: assign(change(carryOut)),
    rerunFailed: assign(change(rerunFailed)),
    releaseWaiters: assign(change(releaseWaiters)),
    restartResized: assign(change(restartResized)),
    restartStalled: assign(change(restartStalled)),
    endRun: assign(change(suspend)),
    restartClocks: assign(change(resume)),
    requireLivePods: assign({ needsLivePods: when((pass) => pass.started && !pass.podsConfirmed) }),
    /** Another transition may be due, and our own status write comes back through the watch as old news. */
    lookAgain: assign({ lookAgain: true }),

    askForFieldCheck: assign({
      fieldCheck: ({ context }) => {
        const pass = required(context.pass);
        return { blueprint: { ...pass.inventory, ledger: pass.ledger }, replicas: replicasToCheck(pass) };
      },
    }),
    meterGpus: assign(change(meterGpus)),

    plan: assign(({ context: { pass, state, plan } }, step: { wait: Wait; create: Creations }) => ({
      ...PASS_OVER,
      plan: planUnfinished(required(pass), state, step.wait, step.create, plan?.statusDueAt),
    })),
    deleteChildren: assign(finish(planCleanUp)),
    keepJob: assign(finish(planRetention)),
    deleteJob: assign(finish(planExpiry)),
    endPass: assign({ ...PASS_OVER, plan: { intents: [], timer: undefined } }),
  },
});
