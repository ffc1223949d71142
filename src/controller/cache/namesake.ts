import { isOwnedBy } from '../../../machines/job/model/child.js';
import type { Job } from '../../../machines/job/model/job.js';
import { keyOf } from '../../../machines/job/model/kind.js';
import { hasFirstClaim, type Claimant } from '../../../machines/job/policy/namesakes.js';
import type { ShardContext } from '../shard-context.js';
import type { JobEntry } from './job-cache.js';

/** The job of another kind that has the first claim to this one's names, if any has. */
export function namesakeAhead({ jobs, children, settings }: ShardContext, entry: JobEntry): Job | undefined {
  const claimant = ({ job, arrival }: JobEntry): Claimant => {
    const key = keyOf(job.kind, job);
    const named = [...children.Pod.of(key), ...children.Service.of(key), ...children.PodGroup.of(key)];
    const own = named.filter((child) => isOwnedBy(child, job));
    return { job, arrival, children: own };
  };
  return jobs.namesakesOf(entry.job).find((other) => hasFirstClaim(claimant(other), claimant(entry), settings))?.job;
}
