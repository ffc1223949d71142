// The JSON that the dashboard serves about jobs. The page imports this file too, so it holds nothing that needs Node.
import type { JobState } from '../../machines/job/model/state.js';
import type { Diagnosis } from '../report/diagnosis.js';
import type { JobSummary } from '../report/summary.js';
import type { Timeline } from '../report/timeline.js';

export const JOB_SORTS = ['newest', 'oldest', 'name', 'retries'] as const;
export type JobSort = (typeof JOB_SORTS)[number];

export interface JobRow extends JobSummary {
  readonly shard: number;
}

export interface JobList {
  /** One page of those that match. */
  jobs: JobRow[];
  total: number;
  /** Counted before the filter by state. */
  states: Record<JobState, number>;
  /** Those that hold jobs and that the viewer may read. */
  namespaces: string[];
}

export interface JobPage extends Diagnosis {
  readonly shard: number;
  readonly timeline: Timeline;
}
