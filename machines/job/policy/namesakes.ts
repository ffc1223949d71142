// Jobs of different kinds and one name want the same names for their children. One of them gets them all, or each would
// take whichever the other had left free for a moment.
import type { Job, Settings } from '../model/job.js';
import { isFinished } from '../model/state.js';

export interface Claimant {
  readonly job: Job;
  readonly hasChildren: boolean;
  /** Orders jobs that were created within one second. */
  readonly arrival: number;
}

/** A finished job makes nothing more, and holds only the names of what it has kept. */
export function hasFirstClaim(other: Claimant, own: Claimant, settings: Settings): boolean {
  if (isFinished(other.job.state) || !shareNames(other.job, own.job, settings)) return false;
  if (other.hasChildren !== own.hasChildren) return other.hasChildren;
  return ((other.job.createdAt ?? 0) - (own.job.createdAt ?? 0) || other.arrival - own.arrival) < 0;
}

function shareNames(a: Job, b: Job, { gangScheduler }: Settings): boolean {
  if (gangScheduler || (a.options.perJobService && b.options.perJobService)) return true;
  const labels = ({ spec }: Job): string[] => spec.groups.filter(({ size }) => size !== 0).map(({ label }) => label);
  return labels(a).some((label) => labels(b).includes(label));
}
