// Turns the state that the chart has reached into intents: first the record, then what follows from it.
import type { JobStatus } from './api.js';
import type { Replica } from './census.js';
import { isOwnedBy, type ChildKind } from './child.js';
import {
  deletionsOf,
  forceDeleteTimers,
  forcedDeletions,
  planCleanUp,
  podDeletions,
  podGroupDeletions,
} from './cleanup.js';
import type { JobState } from './conditions.js';
import { activeDeadline, evaluatorDeadline, startDeadline } from './deadlines.js';
import { eventsFor } from './events.js';
import { explain, type Wait } from './explanation.js';
import { ownPodGroup, samePodGroup, wantedPodGroup } from './gang.js';
import { MAX_WRITES_PER_PASS, deleteIntents, earliest, type Intent, type Plan, type TimerPurpose } from './intents.js';
import { readStatus } from './job.js';
import { lastPhaseDueAt, undecidedPods } from './last-phase.js';
import type { Observation, Refusal } from './observation.js';
import type { Pass } from './pass.js';
import { childName, nextRetryAt, replicasDueAPod, serviceNeeds, standingRefusals } from './replicas.js';
import { nextStatus, sameJson, settleCounts } from './status.js';
import { EVALUATOR } from './tensorflow.js';

/** How long a change of counts or of wording may wait, to share a write with the next one. */
const STATUS_PATIENCE_MS = 900;

/** Which missing replicas a substate lets the job create. */
export type Creations = 'all' | 'evaluators' | 'none';

export interface UnfinishedPlan extends Plan {
  /** When the status that this plan leaves unwritten must be written. */
  readonly statusDueAt?: number;
}

const CONFIRM_PODS: Plan = { intents: [{ type: 'confirmPods' }], timer: undefined };

export function planUnfinished(
  pass: Pass,
  state: JobState,
  wait: Wait,
  creations: Creations,
  statusDueAt: number | undefined,
): UnfinishedPlan {
  if (pass.needsLivePods && !pass.podsConfirmed) return CONFIRM_PODS;
  const { job, now } = pass;
  const refusals = standingRefusals(pass).filter(({ retryAt }) => retryAt > now);
  const writes = state === 'Suspended' ? suspendedWrites(pass) : activeWrites(pass, creations, refusals);
  // A new job has nothing to record or to repeat, so its children need not wait for a status write. The next pass makes it.
  if (writes.length > 0 && isUntouched(pass)) return { intents: writes, timer: undefined };

  const explanation = explain(pass, wait);
  const status = nextStatus(pass, state, explanation);
  const timers = [...forceDeleteTimers(pass), ...(state === 'Suspended' ? [] : activeTimers(pass, status, refusals))];
  const changed = pass.statusUnsaved === true || !sameJson(status, job.status);
  const undecided = undecidedPods(pass);
  const dueAt = Math.min(statusDueAt ?? Infinity, now + STATUS_PATIENCE_MS);
  if (changed && (dueAt <= now || isUrgent(pass, status))) {
    const events = eventsFor(pass, state, explanation);
    const write: Intent = { type: 'writeStatus', status, events, restarted: pass.restart !== undefined };
    return { intents: [write, ...writes], timer: earliest(timers), undecided };
  }
  return {
    intents: writes.length > 0 ? [{ type: 'confirmJob' }, ...writes] : [],
    timer: earliest([...timers, ['statusWrite', changed ? dueAt : undefined]]),
    undecided,
    statusDueAt: changed ? dueAt : undefined,
  };
}

/** For the pass that reaches the verdict. */
export function planVerdict(pass: Pass, state: JobState): Plan {
  if (pass.needsLivePods && !pass.podsConfirmed) return CONFIRM_PODS;
  const status = nextStatus(pass, state, undefined);
  const write: Intent = { type: 'writeStatus', status, events: eventsFor(pass, state, undefined) };
  const cleanUp = planCleanUp({ ...pass, job: { ...pass.job, ...readStatus(status) } });
  return { intents: [write, ...cleanUp.intents], timer: cleanUp.timer };
}

/** For every later pass. The status is frozen, but for replicas that another operator's verdict left counted as active. */
export function planFinished(observation: Observation): Plan {
  const { status, state } = observation.job;
  const { intents, timer } = planCleanUp(observation);
  const counts = Object.entries(status.replicaStatuses ?? {});
  if (counts.some(([, { active }]) => active)) {
    const replicaStatuses = Object.fromEntries(counts.map(([type, count]) => [type, settleCounts(count, state)]));
    return {
      intents: [{ type: 'writeStatus', status: { ...status, replicaStatuses }, events: [] }, ...intents],
      timer,
    };
  }
  return { intents: intents[0]?.type === 'delete' ? [{ type: 'confirmJob' }, ...intents] : intents, timer };
}

function isUntouched({ job, started, services, podGroup, refusals }: Pass): boolean {
  return (
    !job.status.conditions &&
    !started &&
    !refusals?.length &&
    !services.some((service) => isOwnedBy(service, job)) &&
    !(podGroup && isOwnedBy(podGroup, job))
  );
}

function isUrgent(pass: Pass, status: JobStatus): boolean {
  const stored = pass.job.status;
  return (
    pass.decided === true ||
    status.observedGeneration !== stored.observedGeneration ||
    status.startTime !== stored.startTime ||
    !sameJson(status.conditions, stored.conditions) ||
    // What was learnt from a pod that is going cannot be learnt again.
    (!sameJson(status.ledger, stored.ledger) && pass.pods.some(({ deleting, gone }) => deleting || gone))
  );
}

function suspendedWrites(pass: Pass): Intent[] {
  const { job, census, services } = pass;
  return deleteIntents([
    ...podDeletions(census.discarded, job),
    ...forcedDeletions(pass),
    ...deletionsOf('Service', services, job),
    ...podGroupDeletions(pass),
  ]);
}

function activeWrites(pass: Pass, creations: Creations, refusals: readonly Refusal[]): Intent[] {
  const { job, census, ledger } = pass;
  const services = serviceNeeds(pass);
  const isRefused = (kind: ChildKind, replica: Replica | undefined): boolean =>
    refusals.some(
      (refusal) =>
        refusal.kind === kind &&
        (refusal.label === undefined
          ? refusal.name === childName(job.name, replica)
          : refusal.label === replica?.group.label),
    );
  const allowed = <Wanted extends Replica | undefined>(kind: ChildKind, replicas: readonly Wanted[]): Wanted[] =>
    creations === 'none' ? [] : replicas.filter((replica) => !isRefused(kind, replica)).slice(0, MAX_WRITES_PER_PASS);
  const due = replicasDueAPod(pass).filter(({ group }) => creations !== 'evaluators' || group.type === EVALUATOR);
  const create = { pods: allowed('Pod', due), services: allowed('Service', services.missing) };
  const blueprint = { groups: census.groups, lead: census.lead, ledger };
  return [
    ...(isRefused('PodGroup', undefined) ? [] : podGroupWrites(pass)),
    ...deleteIntents([
      ...podDeletions(census.discarded, job),
      ...forcedDeletions(pass),
      ...deletionsOf('Service', services.surplus, job),
    ]),
    ...(create.pods.length + create.services.length > 0 ? [{ type: 'create', blueprint, ...create } as const] : []),
  ];
}

function podGroupWrites(pass: Pass): Intent[] {
  const existing = ownPodGroup(pass);
  if (!pass.settings.gangScheduler || (pass.podGroup && !existing)) return [];
  const spec = wantedPodGroup(pass);
  return existing && samePodGroup(spec, existing.spec) ? [] : [{ type: 'syncPodGroup', spec, existing }];
}

function activeTimers(
  pass: Pass,
  status: JobStatus,
  refusals: readonly Refusal[],
): [TimerPurpose, number | undefined][] {
  const awaitingEvaluator = pass.ledger.leadSucceededAt !== undefined;
  const waitEndsAt = awaitingEvaluator ? undefined : lastPhaseDueAt(pass);
  // While it waits for a pod's last phase, no deadline ends the job.
  const clocks: [TimerPurpose, number | undefined][] = waitEndsAt
    ? [['lastPhase', waitEndsAt]]
    : [
        ['deadline', activeDeadline(pass.job, status.startTime)],
        awaitingEvaluator ? ['evaluatorWait', evaluatorDeadline(pass)] : ['startDeadline', startDeadline(pass)],
      ];
  return [
    ...clocks,
    ['retry', nextRetryAt(pass)],
    ...refusals.map(({ retryAt }): [TimerPurpose, number] => ['createRetry', retryAt]),
  ];
}
