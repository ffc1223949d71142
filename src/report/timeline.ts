import type { Condition } from '../../machines/job/model/api.js';
import { JOB_STATES } from '../../machines/job/model/state.js';
import { parseTime } from '../../machines/job/model/time.js';

/** The recorded history if there is any, brought up to date from the conditions; else the conditions alone. */
export function timelineOf(history: readonly Step[], conditions: readonly Condition[]): Timeline {
  const inferred = stepsOf(conditions);
  const [recorded, latest] = [history.at(-1), inferred.at(-1)];
  if (!recorded) return { source: 'conditions', steps: inferred };
  // A condition's time is cut to the second.
  const missed = latest?.at !== undefined && latest.at > recorded.at - 1000 && !recorded.to.startsWith(latest.to);
  return { source: 'history', steps: missed ? [...history, { ...latest, from: recorded.to }] : [...history] };
}

/** Conditions are kept in the order in which they were set. A false one says that its state was left, not when it began. */
export function stepsOf(conditions: readonly Condition[]): TimelineStep[] {
  const steps: TimelineStep[] = [];
  const add = (to: string, at?: number, cause = '', message = ''): void => {
    steps.push({ from: steps.at(-1)?.to, to, cause, event: '', message, at });
  };
  for (const { type, status, reason, message, lastTransitionTime } of conditions) {
    const state = type === 'Created' ? 'Creating' : JOB_STATES.find((candidate) => candidate === type);
    if (!state) continue;
    const at = parseTime(lastTransitionTime);
    if (status === 'True') add(state, at, reason, message);
    else add(state);
    if (state === 'Suspended' && status !== 'True') add('Creating', at, reason, message);
  }
  return steps;
}

/** One transition of a job's chart. */
export interface Step {
  /** Dotted paths such as `Running.training`. A job's first step has no `from`. */
  from: string | undefined;
  to: string;
  /** The guard that took it. */
  cause: string;
  /** What woke the job. */
  event: string;
  message: string;
  at: number;
}

/** Conditions show that some steps happened without keeping their time. */
export type TimelineStep = Omit<Step, 'at'> & { at: number | undefined };

export interface Timeline {
  source: 'history' | 'conditions';
  /** Oldest first. */
  steps: TimelineStep[];
}
