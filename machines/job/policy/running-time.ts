// How long a replica has run. An hour of it puts the failures before it out of account.
import type { Pod } from '../model/pod.js';
import type { Replica } from '../observe/replica.js';

export const LOOP_BREAKS_AFTER_MS = 60 * 60_000;

export function steadySince({ pod, podState }: Replica): number | undefined {
  const runs = podState === 'running' && pod?.startedAt && !pod.exit && !pod.blocker;
  return runs ? Math.max(pod.startedAt, pod.createdAt ?? 0) : undefined;
}

/** It has been running for so long that no earlier crash of its own matters any more. */
export function hasRecovered(replica: Replica, now: number): boolean {
  return (steadySince(replica) ?? Infinity) + LOOP_BREAKS_AFTER_MS <= now;
}

export function ranBeforeCrashMs({ crash, createdAt = 0 }: Pod): number {
  // A container that could not start is said to have started in 1970.
  return crash?.startedAt ? (crash.at ?? 0) - Math.max(crash.startedAt, createdAt) : 0;
}
