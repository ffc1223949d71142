// The job's state, which its conditions record.
import type { CommonStatus, Condition } from './api.js';

export const JOB_STATES = ['Creating', 'Running', 'Restarting', 'Suspended', 'Succeeded', 'Failed'] as const;

export type JobState = (typeof JOB_STATES)[number];

const BY_PRECEDENCE: readonly JobState[] = ['Succeeded', 'Failed', 'Suspended', 'Restarting', 'Running'];

export function trueCondition(status: CommonStatus, type: string): Condition | undefined {
  return status.conditions?.find((condition) => condition.type === type && condition.status === 'True');
}

/** The state that a stored status records, whichever operator wrote it. */
export function stateOf(status: CommonStatus): JobState {
  return BY_PRECEDENCE.find((state) => trueCondition(status, state)) ?? 'Creating';
}

export function isFinished(state: JobState): boolean {
  return state === 'Succeeded' || state === 'Failed';
}
