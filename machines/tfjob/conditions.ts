// Conditions follow from the chart's state, in upstream's order: clients read the last one as the job's state.
import type { CommonStatus, Condition } from './api.js';
import { jobKey, type JobName } from './names.js';
import { formatTime, parseTime } from './time.js';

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

export const conditionMessages = {
  created: (job: JobName): string => `TFJob ${job.name} is created.`,
  running: (job: JobName): string => `TFJob ${jobKey(job)} is running.`,
  restarting: (job: JobName, type: string): string =>
    `job ${job.name} is restarting because ${type} replica(s) failed.`,
  suspended: (job: JobName): string => `TFJob ${job.name} is suspended.`,
  resumed: (job: JobName): string => `TFJob ${job.name} is resumed.`,
};

/** `message` is the one for Restarting or a verdict, when this pass enters that state. */
export function conditionsFor(
  state: JobState,
  job: JobName,
  stored: readonly Condition[],
  message: string | undefined,
  now: number,
): Condition[] {
  const time = formatTime(now);
  let conditions = [...stored];
  const find = (type: string): Condition | undefined => conditions.find((condition) => condition.type === type);
  const remove = (type: string): void => {
    conditions = conditions.filter((condition) => condition.type !== type);
  };
  const set = (type: string, status: string, reason: string, text: string | undefined, at = time): void => {
    const old = find(type);
    if (old?.status === status && old.reason === reason) return;
    const lastTransitionTime = old?.status === status ? old.lastTransitionTime : at;
    remove(type);
    conditions.push({ type, status, reason, message: text, lastUpdateTime: at, lastTransitionTime });
  };

  if (!find('Created')) {
    set('Created', 'True', 'TFJobCreated', conditionMessages.created(job));
    conditions.unshift(...conditions.splice(-1));
  }
  if (state !== 'Restarting') remove('Restarting');
  if (state !== 'Suspended' && find('Suspended')?.status === 'True') {
    set('Suspended', 'False', 'TFJobResumed', conditionMessages.resumed(job));
  }
  const running = find('Running')?.status === 'True';
  switch (state) {
    case 'Creating':
      break;
    case 'Running':
      set('Running', 'True', 'TFJobRunning', conditionMessages.running(job));
      break;
    case 'Restarting':
      remove('Running');
      set('Restarting', 'True', 'TFJobRestarting', message);
      break;
    case 'Suspended':
      if (running) set('Running', 'False', 'TFJobSuspended', conditionMessages.suspended(job));
      set('Suspended', 'True', 'TFJobSuspended', conditionMessages.suspended(job));
      break;
    case 'Succeeded':
    case 'Failed': {
      conditions = conditions.map((condition) =>
        running && condition.type === 'Running'
          ? { ...condition, status: 'False', lastUpdateTime: time, lastTransitionTime: time }
          : condition,
      );
      // Flyte takes the True condition with the newest time, and times are whole seconds: a verdict must not tie with Created.
      const createdAt = parseTime(find('Created')?.lastTransitionTime) ?? 0;
      set(state, 'True', `TFJob${state}`, message, formatTime(Math.max(now, createdAt + 1000)));
    }
  }
  return conditions;
}
