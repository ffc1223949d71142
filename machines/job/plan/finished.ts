// The plans for a job that has its verdict. Each stores what is left to store, and only then deletes.
import type { JobStatus } from '../model/api.js';
import { readStatus } from '../model/job.js';
import type { JobState } from '../model/state.js';
import type { Observation } from '../observe/observation.js';
import type { Pass } from '../observe/pass.js';
import { hasExpired } from '../policy/clean-up.js';
import { expiry } from '../policy/deadlines.js';
import { nextLookAtIdlePods, nextStopAt } from '../policy/idle-pods.js';
import { heldPods } from '../policy/tracking.js';
import { eventsFor } from '../status/events.js';
import { gpuNoticeAt, withNotices } from '../status/notices.js';
import { countsToShow, nextStatus } from '../status/status.js';
import { cleanUpDeletions, forceDeleteTimers, podsToStop } from './deletions.js';
import { MAX_WRITES_PER_PASS, deleteIntents, earliest, finalizerIntents, type Intent, type Plan } from './intents.js';

/** A finished job, as it is once `write` is stored. */
export interface Ending {
  readonly observation: Observation;
  readonly write: Intent | undefined;
}

/** For the pass that reaches the verdict. */
export function endingOf(pass: Pass, state: JobState): Ending {
  const stored = (status: JobStatus): Observation => ({ ...pass, job: { ...pass.job, ...readStatus(status) } });
  const verdict = nextStatus(pass, state, undefined);
  const { status = verdict, events = [] } = withNotices(stored(verdict)) ?? {};
  return {
    observation: stored(status),
    write: { type: 'writeStatus', status, events: [...eventsFor(pass, state, undefined), ...events] },
  };
}

/** For every later pass. The status is frozen, but for its notices, and replicas that another operator left counted as active. */
export function storedEnding(observation: Observation): Ending {
  const { status, state } = observation.job;
  const counts = Object.entries(status.replicaStatuses ?? {});
  const noticed = withNotices(observation);
  if (!counts.some(([, { active }]) => active))
    return { observation, write: noticed && { type: 'writeStatus', ...noticed } };
  const replicaStatuses = Object.fromEntries(counts.map(([type, count]) => [type, countsToShow(count, state)]));
  const { status: said = status, events = [] } = noticed ?? {};
  return { observation, write: { type: 'writeStatus', status: { ...said, replicaStatuses }, events } };
}

export function planRetention({ observation, write }: Ending): Plan {
  const look = nextLookAtIdlePods(observation);
  const enquiries = look && look.at <= observation.now ? [look.enquiry] : [];
  const timer = earliest([
    ['stopPods', nextStopAt(observation)],
    ['idle', enquiries.length > 0 ? undefined : look?.at],
    ['ttl', expiry(observation.job)],
    ['gpusHeld', gpuNoticeAt(observation)],
    ...forceDeleteTimers(observation),
  ]);
  return {
    intents: [...(write ? [write] : []), ...finalizerIntents('release', heldPods(observation))],
    timer,
    enquiries,
  };
}

export function needsCleanUp(observation: Observation): boolean {
  return cleanUpDeletions(observation).length > 0 || podsToStop(observation).length > 0;
}

export function planCleanUp(ending: Ending): Plan {
  const deletes = deleteIntents(cleanUpDeletions(ending.observation));
  const pods = podsToStop(ending.observation).slice(0, MAX_WRITES_PER_PASS);
  const stops: Intent[] = pods.length > 0 ? [{ type: 'stop', pods }] : [];
  const releases = finalizerIntents('release', heldPods(ending.observation));
  return {
    ...planRetention(ending),
    intents: [ending.write ?? { type: 'confirmJob' }, ...deletes, ...stops, ...releases],
  };
}

/** Its children go with it, by garbage collection. */
export function planExpiry(ending: Ending): Plan {
  return { intents: [...planRetention(ending).intents, { type: 'deleteJob' }], timer: undefined };
}

/** The plan of a job that the chart would keep as it is. It spares the many finished jobs an actor each. */
export function planIfRetained(observation: Observation): Plan | undefined {
  const isRetained = !hasExpired(observation) && !needsCleanUp(observation);
  return isRetained ? planRetention(storedEnding(observation)) : undefined;
}
