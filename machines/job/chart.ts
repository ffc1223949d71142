// The life of one job, of any kind. Whatever wakes it, a pass takes the same steps:
//   observe  sorts the pods
//   record   notes how far the run has come, and what enquiries have found
//   collect  takes failures and losses into the job's episode
//   judge    takes at most one transition between the six states; the first guard that holds wins
//   confirm  ends the pass if the API server must be asked first, and otherwise completes the record
//   wait     picks the substate, which says what the job waits for
//   act      lets that substate say what to write
// The guards and actions are named in setup.ts, and each is a rule in episode/ or policy/.
import { and, raise } from 'xstate';
import type { Creations } from './plan/children.js';
import { jobSetup } from './setup.js';
import type { Wait } from './status/reasons.js';
import type { VerdictCause } from './status/verdict-messages.js';

/** A substate of a job that has no verdict. `create` says which missing replicas may get a pod in it. */
const waits = (wait: Wait, description: string, create: Creations = 'all') =>
  ({ description, on: { act: { actions: { type: 'plan', params: { wait, create } } } } }) as const;

const failFor = (cause: VerdictCause) =>
  ({ target: '#Failed', actions: [{ type: 'fail', params: cause }, 'requireLivePods'] }) as const;

/** A loss is a step in the job's history, though its state stays. */
const collectIn = <State extends string>(state: State) =>
  [{ guard: 'podDisrupted', target: state, actions: 'collect' }, { actions: 'collect' }] as const;

/**
 * The order is the policy. The lead's success wins over any failure. What pods did by themselves comes before a
 * suspension, which has touched none of them yet, and a suspension stops the clocks.
 */
const judgeActive = [
  { guard: and(['successWaits', 'successIsCertain']), actions: 'noteLeadSuccess' },
  { guard: 'successWaits', target: '#Running', actions: 'noteLeadSuccess' },
  { guard: 'leadSucceeded', target: '#Succeeded', actions: 'succeed' },
  { guard: 'scaledOntoFailures', actions: ['rerunFailed', 'lookAgain'] },
  { guard: 'episodeCollects' },
  { guard: 'ruledFailed', ...failFor('ruling') },
  {
    guard: 'suspendRequested',
    target: '#Suspended',
    actions: ['carryOutRuling', 'endRun', 'requireLivePods', 'lookAgain'],
  },
  { guard: 'deadlinePassed', ...failFor('deadline') },
  { guard: 'startDeadlinePassed', ...failFor('startDeadline') },
  { guard: 'ruledToRestart', target: '#Restarting', actions: ['carryOutRuling', 'requireLivePods', 'lookAgain'] },
  { guard: 'ruledToGoOn', actions: ['carryOutRuling', 'requireLivePods', 'lookAgain'] },
  { guard: 'waitInVain', actions: ['releaseWaiters', 'lookAgain'] },
  { guard: 'resized', target: '#Restarting', actions: ['restartResized', 'lookAgain'] },
] as const;

const judgeStall = [
  { guard: 'stallRetryable', target: '#Restarting', actions: ['restartStalled', 'requireLivePods', 'lookAgain'] },
  { guard: 'stalled', ...failFor('stall') },
] as const;

const failIfInvalid = {
  guard: 'specInvalid',
  target: '#Failed',
  actions: { type: 'fail', params: 'invalidSpec' },
} as const;

const waitIfHeldUp = [
  { guard: 'gangNotAdmitted', target: '.waitingForGang' },
  { guard: 'episodeCollects', target: '.judging' },
  { guard: 'heldUp', target: '.blocked' },
  { guard: 'retryNotDue', target: '.retryDelay' },
  { guard: 'oldPodsRemain', target: '.waitingForOldPods' },
] as const;

const heldUp = {
  waitingForGang: waits('waitingForGang', 'The scheduler has not admitted the PodGroup.', 'none'),
  judging: waits('judging', 'A pod has ended unplanned, and the episode waits to hear of the others.'),
  blocked: waits('blocked', 'A quota, a policy, a taken name, a lost node, a stuck pod or a sidecar holds the job up.'),
  retryDelay: waits('retryDelay', 'A replacement waits out its delay.'),
  waitingForOldPods: waits('waitingForOldPods', 'Old pods still hold the names.'),
} as const;

const starting = waits('starting', 'Some replicas have yet to start.');

/** No transition leaves a verdict. These are not final states, which would stop the actor. */
const afterVerdict = {
  initial: 'retained',
  on: {
    wait: [
      { guard: 'ttlPassed', target: '.expired' },
      { guard: 'childrenToClear', target: '.cleaningUp' },
      { target: '.retained' },
    ],
  },
  states: {
    cleaningUp: {
      description: 'Children are being deleted by cleanPodPolicy, or idle pods stopped.',
      on: { act: { actions: 'deleteChildren' } },
    },
    retained: {
      description: 'The job is kept, until its TTL if it has one.',
      on: { act: { actions: 'keepJob' } },
    },
    expired: {
      description: 'The TTL has passed, and the job is being deleted.',
      on: { act: { actions: 'deleteJob' } },
    },
  },
} as const;

export const jobChart = jobSetup.createMachine({
  id: 'job',
  initial: 'Creating',
  context: { state: 'Creating' },
  on: {
    wake: {
      actions: [
        'observe',
        raise({ type: 'record' }),
        raise({ type: 'collect' }),
        raise({ type: 'judge' }),
        raise({ type: 'confirm' }),
      ],
    },
    // A step that cannot be taken back is decided again on pods read live, as the cache might lack a success or a loss.
    confirm: [
      { guard: 'livePodsMissing', actions: 'endPass' },
      { guard: 'finished', actions: [raise({ type: 'wait' }), raise({ type: 'act' })] },
      { guard: 'fieldsUnchecked', actions: ['askForFieldCheck', 'endPass'] },
      { actions: ['meterGpus', raise({ type: 'wait' }), raise({ type: 'act' })] },
    ],
  },
  states: {
    Creating: {
      id: 'Creating',
      description: 'The pods are being made, and no lead pod runs yet.',
      entry: { type: 'enter', params: 'Creating' },
      initial: 'starting',
      on: {
        record: { actions: 'recordProgress' },
        collect: collectIn('Creating'),
        judge: [failIfInvalid, ...judgeActive, { guard: 'leadRunning', target: 'Running' }],
        wait: [...waitIfHeldUp, { target: '.starting' }],
      },
      states: { ...heldUp, starting },
    },

    Running: {
      id: 'Running',
      description: 'A lead pod has started.',
      entry: { type: 'enter', params: 'Running' },
      initial: 'starting',
      on: {
        record: { actions: 'recordProgress' },
        collect: collectIn('Running'),
        judge: [failIfInvalid, ...judgeActive, ...judgeStall],
        wait: [
          { guard: and(['successIsCertain', 'evaluatorAtWork']), target: '.awaitingEvaluator' },
          { guard: 'successIsCertain', target: '.awaitingSidecar' },
          ...waitIfHeldUp,
          { guard: 'crashLoops', target: '.crashLooping' },
          { guard: 'hasFallenSilent', target: '.silent' },
          { guard: 'allReplicasStarted', target: '.training' },
          { target: '.starting' },
        ],
      },
      states: {
        awaitingEvaluator: waits(
          'awaitingEvaluator',
          'Training has succeeded, and the evaluator is given time to finish.',
          'evaluators',
        ),
        awaitingSidecar: waits(
          'awaitingSidecar',
          'Training has succeeded, and an injected sidecar is given time to finish.',
          'none',
        ),
        ...heldUp,
        crashLooping: waits('crashLooping', 'It has failed several times in a row, and has not run for long since.'),
        silent: waits('silent', 'No replica has logged for far longer than usual.'),
        training: waits('training', 'Every replica has started.'),
        starting,
      },
    },

    Restarting: {
      id: 'Restarting',
      description: 'A failed replica, or the whole job, is being replaced.',
      entry: { type: 'enter', params: 'Restarting' },
      initial: 'starting',
      on: {
        record: { actions: 'recordProgress' },
        collect: collectIn('Restarting'),
        judge: [...judgeActive, { guard: 'replacementsRunning', target: 'Running' }],
        wait: [...waitIfHeldUp, { target: '.starting' }],
      },
      states: { ...heldUp, starting },
    },

    Suspended: {
      id: 'Suspended',
      description: 'The active pods are deleted; finished ones stay.',
      entry: { type: 'enter', params: 'Suspended' },
      initial: 'paused',
      on: {
        record: { actions: 'recordSettings' },
        judge: [
          failIfInvalid,
          { guard: 'resumeRequested', target: 'Creating', actions: ['restartClocks', 'lookAgain'] },
        ],
        wait: [{ guard: 'activePodsRemain', target: '.stoppingPods' }, { target: '.paused' }],
      },
      states: {
        stoppingPods: waits('stoppingPods', 'Pods of the run that ended are still going.', 'none'),
        paused: waits('paused', 'Nothing runs until the job is resumed.', 'none'),
      },
    },

    Succeeded: { id: 'Succeeded', description: 'The lead has succeeded. This never changes.', ...afterVerdict },

    Failed: { id: 'Failed', description: 'The job cannot succeed. This never changes.', ...afterVerdict },
  },
});
