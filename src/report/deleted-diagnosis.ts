import type { JobObject } from '../../machines/job/model/api.js';
import { NO_GPUS, holding } from '../../machines/job/model/gpu-time.js';
import { readJob } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import { isFinished } from '../../machines/job/model/state.js';
import { withoutNotices } from '../../machines/job/status/notices.js';
import { diagnose, type Diagnosis } from './diagnosis.js';
import { summarize } from './summary.js';

/** A job as it was when it was deleted. It needs no pod templates, and nothing in it looks ahead. */
export function diagnoseDeleted(object: JobObject, kind: Kind, deletedAt: number): Diagnosis {
  const message = withoutNotices(readJob(object, kind, {})) || undefined;
  const metadata = { ...object.metadata, deletionTimestamp: undefined };
  const last = diagnose({ ...object, metadata, status: { ...object.status, message } }, kind, [], [], deletedAt);
  const { gpu, deletingSince } = summarize(object, kind);
  const sentence = `The job was deleted before it finished.${message ? ` Its status then said: ${message}` : ''}`;
  return {
    ...last,
    ...(isFinished(last.state) ? {} : { reason: 'Deleted', message: sentence, sentence }),
    substate: 'deleted',
    behind: false,
    nextTimer: undefined,
    problems: [],
    gpu: holding(gpu, NO_GPUS, deletedAt),
    deletingSince,
  };
}
