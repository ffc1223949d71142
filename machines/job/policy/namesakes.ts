// Jobs of different kinds and one name want the same names for their children. One of them gets them all, or each would
// take whichever the other had left free for a moment.
import type { Child } from '../model/child.js';
import type { Job, Settings } from '../model/job.js';
import { isFinished } from '../model/state.js';

export interface Claimant {
  readonly job: Job;
  /** Its own pods, Services and PodGroup. */
  readonly children: readonly Child[];
  /** Orders jobs that were created within one second. */
  readonly arrival: number;
}

export function hasFirstClaim(other: Claimant, own: Claimant, settings: Settings): boolean {
  const [otherHasBegun, hasBegun] = [other.children.length > 0, own.children.length > 0];
  // It makes nothing more. But beside what it has kept, only a part of this job could start, and would idle.
  if (isFinished(other.job.state)) return !hasBegun && other.children.some((child) => needsNameOf(own.job, child));
  if (!shareNames(other.job, own.job, settings)) return false;
  if (otherHasBegun !== hasBegun) return otherHasBegun;
  return ((other.job.createdAt ?? 0) - (own.job.createdAt ?? 0) || other.arrival - own.arrival) < 0;
}

function shareNames(a: Job, b: Job, { gangScheduler }: Settings): boolean {
  if (gangScheduler || (a.options.perJobService && b.options.perJobService)) return true;
  const labels = ({ spec }: Job): string[] => spec.groups.filter(({ size }) => size !== 0).map(({ label }) => label);
  return labels(a).some((label) => labels(b).includes(label));
}

function needsNameOf({ spec }: Job, child: Child): boolean {
  return spec.groups.some(({ label, size = 0 }) => label === child.label && child.index < size);
}
