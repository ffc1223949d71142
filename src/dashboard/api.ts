// The JSON that the dashboard serves. The page imports this file too, so it holds nothing that needs Node.

export type { PassFailure } from '../queue/report-format.js';

export interface Session {
  /** Absent when authentication is off. */
  username: string | undefined;
  clusterWide: boolean;
  watchedNamespace: string | undefined;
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
