// A job in one row, from its stored status alone. Cheap enough to compute for every change of every job.
import type { JobObject } from '../../machines/job/model/api.js';
import { replicaSpecsOf, type Kind } from '../../machines/job/model/kind.js';
import { MANAGED_BY_US } from '../../machines/job/model/names.js';
import { isFinished, stateOf, trueCondition, type JobState } from '../../machines/job/model/state.js';
import { parseTime } from '../../machines/job/model/time.js';

export interface JobSummary {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly state: JobState;
  readonly reason: string | undefined;
  readonly message: string | undefined;
  readonly replicas: { wanted: number; active: number; succeeded: number; failed: number };
  readonly retries: number;
  readonly createdAt: number | undefined;
  readonly startedAt: number | undefined;
  readonly completedAt: number | undefined;
  /** The controller that manages it, if that is not us. */
  readonly managedBy: string | undefined;
}

export function summarize({ metadata, spec, status = {} }: JobObject, kind: Kind): JobSummary {
  const state = stateOf(status);
  const replicas = { wanted: 0, active: 0, succeeded: 0, failed: 0 };
  for (const group of Object.values(replicaSpecsOf(kind, spec))) replicas.wanted += Math.max(0, group?.replicas ?? 1);
  for (const counts of Object.values(status.replicaStatuses ?? {})) {
    replicas.active += counts.active ?? 0;
    replicas.succeeded += counts.succeeded ?? 0;
    replicas.failed += counts.failed ?? 0;
  }
  const managedBy = spec?.runPolicy?.managedBy;
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    state,
    reason: status.reason,
    message: status.message ?? (isFinished(state) ? trueCondition(status, state)?.message : undefined),
    replicas,
    retries: Number(status.ledger?.retries) || 0,
    createdAt: parseTime(metadata.creationTimestamp),
    startedAt: parseTime(status.startTime),
    completedAt: parseTime(status.completionTime),
    managedBy: managedBy === MANAGED_BY_US ? undefined : managedBy,
  };
}
