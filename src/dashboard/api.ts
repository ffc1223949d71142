// The JSON that the dashboard serves. The page imports this file too, so it holds nothing that needs Node.
import type { JobState } from '../../machines/job/model/state.js';
import type { Diagnosis } from '../report/diagnosis.js';
import type { JobSummary } from '../report/summary.js';
import type { Timeline } from '../report/timeline.js';

export type { PassFailure } from '../queue/report-format.js';

export interface Session {
  /** Absent when authentication is off. */
  username: string | undefined;
  clusterWide: boolean;
  watchedNamespace: string | undefined;
}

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

export interface QueueRow {
  shard: number;
  name: string;
  waiting: number;
  active: number;
  failed: number;
  oldestWaitMs: number | undefined;
  /** A running tally of passes. It starts again when the shard changes hands. */
  finished: number;
}

export interface FailedPass {
  shard: number;
  /** `namespace/name`. A resync has none. */
  key: string | undefined;
  cause: string;
  error: string;
  at: number;
}

export type QueueOverview =
  | { redis: 'up'; degraded: boolean; readAt: number; queues: QueueRow[]; failedPasses: FailedPass[] }
  | { redis: 'down'; error: string };
