// Waits for what must happen, and for what must not.
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../../src/sandbox/wait-for.js';

export const eventually = (assert: () => unknown) => waitFor('an expectation', async () => (await assert(), true));

/** For what must not happen, which no condition can announce. */
export async function consistently(assert: () => unknown, forMs = 1500): Promise<void> {
  for (const end = Date.now() + forMs; Date.now() < end; await sleep(300)) await assert();
  await assert();
}

/** Kubernetes' times are whole seconds. */
export const nextSecond = () => sleep(1010 - (Date.now() % 1000));
