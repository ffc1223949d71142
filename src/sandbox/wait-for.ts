import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  /** Default: 60 s. */
  timeoutMs?: number;
  /** Default: 25 ms at first, growing to 250 ms. */
  intervalMs?: number;
  signal?: AbortSignal;
}

/**
 * Polls until `check` gives anything but undefined, null or false, and returns that. An error thrown by `check` means
 * "not yet", and is reported if time runs out.
 */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  { timeoutMs = 60_000, intervalMs, signal }: WaitOptions = {},
): Promise<Exclude<T, undefined | null | false>> {
  const deadline = Date.now() + timeoutMs;
  for (let attempt = 1; ; attempt++) {
    let cause: unknown;
    try {
      const value = await check();
      if (value !== undefined && value !== null && value !== false)
        return value as Exclude<T, undefined | null | false>;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) {
      const detail = cause instanceof Error ? `: ${cause.message}` : '';
      throw new Error(`timed out after ${timeoutMs} ms waiting for ${what}${detail}`, { cause });
    }
    await sleep(intervalMs ?? Math.min(25 * attempt, 250), undefined, { signal });
  }
}
