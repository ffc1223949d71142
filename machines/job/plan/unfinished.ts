// The plan for a job that has no verdict: first the record, then what follows from it.
import { nextLookAtNodes, nextWaitEndsAt } from '../episode/close.js';
import type { JobStatus } from '../model/api.js';
import { isOwnedBy } from '../model/child.js';
import { sameJson } from '../model/json.js';
import type { JobState } from '../model/state.js';
import type { Refusal } from '../observe/observation.js';
import { nextRetryAt, standingRefusals } from '../observe/vacancies.js';
import type { Pass } from '../observe/pass.js';
import { crashLoopChangesAt } from '../policy/crash-loop.js';
import { activeDeadline, evaluatorDeadline, startDeadline } from '../policy/deadlines.js';
import { unconfirmedAt } from '../policy/force-delete.js';
import { nextLookForSilence } from '../policy/silence.js';
import { nextLookAtLogs } from '../policy/stall-watch.js';
import { nextLookAtEvents } from '../policy/stuck-pod.js';
import { podsToHold, spentPods } from '../policy/tracking.js';
import { nextSidecarNoticeAt } from '../status/blockers.js';
import { eventsFor } from '../status/events.js';
import { explain, type Wait } from '../status/reasons.js';
import { nextStatus } from '../status/status.js';
import { activeWrites, suspendedWrites, type Creations } from './children.js';
import { forceDeleteTimers } from './deletions.js';
import { earliest, finalizerIntents, type Intent, type Plan, type TimerPurpose } from './intents.js';

/** How long a change of counts or of wording may wait, to share a write with the next one. */
const STATUS_PATIENCE_MS = 900;

export function planUnfinished(
  pass: Pass,
  state: JobState,
  wait: Wait,
  creations: Creations,
  statusDueAt: number | undefined,
): Plan {
  const { job, now } = pass;
  const refusals = standingRefusals(pass).filter(({ retryAt }) => retryAt > now);
  const writes = state === 'Suspended' ? suspendedWrites(pass) : activeWrites(pass, creations, refusals);
  const explanation = explain(pass, wait);
  // A new job has nothing to record or to repeat, so its children need not wait for a status write. The next pass makes it.
  if (writes.length > 0 && state !== 'Suspended' && isUntouched(pass))
    return { intents: writes, timer: undefined, explanation };

  const status = nextStatus(pass, state, explanation);
  const looks = [nextLookAtNodes(pass), nextLookAtLogs(pass), nextLookForSilence(pass), nextLookAtEvents(pass)].filter(
    (look) => look !== undefined,
  );
  const enquiries = looks.filter(({ at }) => at <= now).map(({ enquiry }) => enquiry);
  const timers = [
    ...looks.map(({ enquiry, at }): [TimerPurpose, number | undefined] => [enquiry.type, ahead(at, now)]),
    ...forceDeleteTimers(pass),
    ...pass.pods.map((pod): [TimerPurpose, number | undefined] => ['nodeLost', ahead(unconfirmedAt(pod, pass), now)]),
    ...(state === 'Suspended' ? [] : activeTimers(pass, status, refusals)),
  ];
  const changed = !sameJson(status, job.status);
  // After the deletes, some of which name the version that a release would change.
  const releases = finalizerIntents('release', spentPods(pass));
  const holds = finalizerIntents('hold', podsToHold(pass));
  const dueAt = Math.min(statusDueAt ?? Infinity, now + STATUS_PATIENCE_MS);
  if (changed && (dueAt <= now || isUrgent(pass, status))) {
    const events = eventsFor(pass, state, explanation);
    const write: Intent = { type: 'writeStatus', status, events, restarted: pass.restart !== undefined };
    return { intents: [write, ...writes, ...releases, ...holds], timer: earliest(timers), explanation, enquiries };
  }
  const intents = [...writes, ...(changed ? [] : releases), ...holds];
  return {
    intents: intents.length > 0 ? [{ type: 'confirmJob' }, ...intents] : [],
    timer: earliest(timers),
    explanation,
    enquiries,
    statusDueAt: changed ? dueAt : undefined,
  };
}

function isUntouched({ job, started, services, podGroup, refusals }: Pass): boolean {
  return (
    !job.status.conditions &&
    !job.defaults &&
    !started &&
    !refusals?.length &&
    !services.some((service) => isOwnedBy(service, job)) &&
    !(podGroup && isOwnedBy(podGroup, job))
  );
}

function isUrgent(pass: Pass, status: JobStatus): boolean {
  const stored = pass.job.status;
  return (
    pass.mustStoreFirst === true ||
    status.observedGeneration !== stored.observedGeneration ||
    status.startTime !== stored.startTime ||
    !sameJson(status.conditions, stored.conditions) ||
    // What was learnt from a pod that is going cannot be learnt again.
    (!sameJson(status.ledger, stored.ledger) && pass.pods.some(({ deleting, gone }) => deleting || gone))
  );
}

function activeTimers(
  pass: Pass,
  status: JobStatus,
  refusals: readonly Refusal[],
): [TimerPurpose, number | undefined][] {
  const { ledger, now } = pass;
  // No deadline ends a job while its episode collects.
  const unlessHeld = (at: number | undefined): number | undefined =>
    ledger.episode?.collectingSince === undefined ? at : ahead(at, now);
  return [
    ['deadline', unlessHeld(activeDeadline(pass.job, status.startTime))],
    ledger.leadSucceededAt === undefined
      ? ['startDeadline', unlessHeld(startDeadline(pass))]
      : ['evaluatorWait', ahead(evaluatorDeadline(pass), now)],
    ['episode', nextWaitEndsAt(pass)],
    ['exposure', ahead(ledger.episode?.lapsesAt, now)],
    ['crashLoop', crashLoopChangesAt(pass)],
    ['retry', nextRetryAt(pass)],
    ['sidecar', nextSidecarNoticeAt(pass)],
    ...refusals.map(({ retryAt }): [TimerPurpose, number] => ['createRetry', retryAt]),
  ];
}

function ahead(at: number | undefined, now: number): number | undefined {
  return at !== undefined && at > now ? at : undefined;
}
