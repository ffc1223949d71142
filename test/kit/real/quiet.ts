// The check that writes have stopped. test/cluster/quiet.test.ts proves that it catches a write every 5 s.
import { setTimeout as sleep } from 'node:timers/promises';
import type { OperatorProcess } from '../../../src/sandbox/operator-process.js';
import type { AdminApi } from '../../../src/sandbox/admin-api.js';
import type { TFJobObject } from './tfjob.js';

/** No spell this long fits between two writes that are 5 s apart, even if a busy machine delays the second. */
export const QUIET_MS = 7500;
const POLL_MS = 500;
/** Lists are dear, and a version shows a write however long ago it was. */
const LIST_POLL_MS = QUIET_MS / 3;

/** Resolves once `read` has given the same for QUIET_MS. Rejects if it still changes after `settleMs`. */
async function untilQuiet(read: () => Promise<string[]>, settleMs: number, pollMs = POLL_MS): Promise<string[]> {
  const deadline = Date.now() + settleMs;
  let before = await read();
  for (let quietSince = Date.now(); ;) {
    await sleep(pollMs);
    const askedAt = Date.now();
    const now = await read();
    const changed = [...without(now, before), ...without(before, now)];
    before = now;
    if (changed.length === 0 && askedAt - quietSince >= QUIET_MS) return now;
    if (changed.length === 0) continue;
    if (askedAt > deadline) throw new Error(`not quiet after ${settleMs} ms: ${changed.slice(0, 10).join(', ')}`);
    quietSince = Date.now();
  }
}

function without(lines: string[], others: string[]): string[] {
  const known = new Set(others);
  return lines.filter((line) => !known.has(line));
}

/** The series that count passes, and writes other than to Leases. */
async function workDone(operator: OperatorProcess): Promise<string[]> {
  const text = await (await fetch(new URL('/metrics', operator.url('metrics')))).text();
  const work = /^tfjob_operator_(pass_duration_seconds_count|api_requests_total.*"(POST|PUT|PATCH|DELETE)")/;
  return text.split('\n').filter((line) => work.test(line) && !line.includes('leases'));
}

/** Our operator comes to rest: no write and no pass. Give it a short resync period, so that several go by. */
export async function expectQuiet(operator: OperatorProcess, settleMs = 30_000): Promise<void> {
  const series = (await untilQuiet(() => workDone(operator), settleMs)).join();
  // Series that were renamed would look quiet too.
  if (!series.includes('"PATCH"') || !series.includes('pass_duration')) throw new Error(`no work shows in ${series}`);
}

/** These objects stop changing, whoever writes them. */
export async function expectUnchanging(
  api: AdminApi,
  namespace: string | undefined,
  resources: string[],
  settleMs = 180_000,
): Promise<void> {
  await untilQuiet(
    async () => {
      const lists = await Promise.all(resources.map((resource) => api.list<TFJobObject>(resource, namespace)));
      return lists.flat().map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`);
    },
    settleMs,
    LIST_POLL_MS,
  );
}
