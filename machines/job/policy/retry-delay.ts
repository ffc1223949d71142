// How long a replacement or a round waits, so that nothing is ever replaced in a tight loop.
import { backoffMs, type Backoff } from '../../backoff.js';
import type { Pod } from '../model/pod.js';

const BACKOFF: Backoff = { firstMs: 1000, longestMs: 5 * 60_000 };
/** As for the kubelet's own backoff. */
const HEALTHY_RUN_MS = 10 * 60_000;

/** The wait before the `streak`-th new start in a row, counted from 1. */
export function retryDelayMs(streak: number): number {
  return backoffMs(BACKOFF, streak);
}

/** Somebody who deletes a pod expects another at once, so only a second deletion in a row is waited on. */
export function nextStart(
  earlierStreak: number | undefined,
  pod: Pod | undefined,
  how: 'ended' | 'deleted',
  now: number,
): { streak: number; notBefore: number | undefined } {
  const streak = (pod && ranLong(pod, now) ? 0 : (earlierStreak ?? 0)) + 1;
  const step = how === 'deleted' ? streak - 1 : streak;
  return { streak, notBefore: step > 0 ? now + retryDelayMs(step) : undefined };
}

function ranLong({ startedAt, createdAt = 0, exit }: Pod, now: number): boolean {
  // A container that could not start is said to have started in 1970.
  if (!startedAt) return false;
  return (exit?.at ?? now) - Math.max(startedAt, createdAt) >= HEALTHY_RUN_MS;
}
