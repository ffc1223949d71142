import type { ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Metrics } from '../../src/telemetry/metrics.js';
import { waitFor } from '../kit/real/harness.js';
import { scriptedServer } from './rig.js';

const post = { method: 'POST', path: '/api/v1/namespaces/ns/pods', body: {} } as const;

test('waits as long as a 429 asks, and runs the fence again before the second attempt', async () => {
  const arrivals: number[] = [];
  const metrics = new Metrics();
  const { client } = await scriptedServer(
    (_, response) => {
      if (arrivals.push(performance.now()) === 1) response.writeHead(429, { 'Retry-After': '1' });
      response.end('{"ok":true}');
    },
    { metrics },
  );
  let fenced = 0;
  expect(await client.request({ ...post, lane: 'bulk', beforeSend: () => fenced++ })).toEqual({ ok: true });
  expect(arrivals[1]! - arrivals[0]!).toBeGreaterThan(990);
  expect(fenced).toBe(2);
  expect(await metrics.scrape()).toContain('api_requests_total{method="POST",resource="pods",code="429"} 1');
});

test('gives the 429 to a caller whose deadline comes before the retry', async () => {
  const { client } = await scriptedServer((_, response) => response.writeHead(429, { 'Retry-After': '600' }).end());
  await expect(client.request(post)).rejects.toMatchObject({ status: 429, retryAfterMs: 600_000 });
});

test('sends a read again when its connection is cut, but never a write', async () => {
  const seen: unknown[] = [];
  const { client } = await scriptedServer((request, response) =>
    seen.push(request.method) < 3 ? request.socket.destroy() : response.end('1'),
  );
  await expect(client.request(post)).rejects.toMatchObject({ name: 'ConnectionError' });
  expect(await client.request({ method: 'GET', path: '/version' })).toBe(1);
  expect(seen).toEqual(['POST', 'GET', 'GET']);
});

test('a reply that never ends times out', async () => {
  const { client } = await scriptedServer((_, response) => response.write('{'));
  await expect(client.request({ ...post, timeoutMs: 100 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
});

test("a proxy's HTML error becomes one short line", async () => {
  const { client } = await scriptedServer((_, response) => response.writeHead(502).end('<h1>Bad\nGateway</h1>'));
  await expect(client.request(post)).rejects.toThrow('the API server answered 502: <h1>Bad Gateway</h1>');
});

/** Holds every write until the test answers it. */
async function slowServer() {
  const held: ServerResponse[] = [];
  const order: string[] = [];
  const { client } = await scriptedServer(async (request, response) => {
    order.push(await text(request));
    if (request.method === 'POST') held.push(response);
    else response.end();
  });
  const write = (body: string, more: object = {}) =>
    client.request({ ...post, body, lane: 'bulk', fairnessKey: body, ...more });
  const wide = Promise.allSettled(Array.from({ length: 100 }, () => write('wide')));
  await waitFor('the lane to fill', () => held.length === 32);
  const answerUntil = async (done: Promise<unknown>, atOnce: number) => {
    let finished = false;
    void done.finally(() => (finished = true));
    await waitFor('the writes', () => (held.splice(0, atOnce).forEach((response) => response.end()), finished));
  };
  return { client, order, write, wide, answerUntil };
}

test('bulk writes are bounded and take turns by job, and a Lease waits for none of them', async () => {
  const { client, order, write, wide, answerUntil } = await slowServer();
  let widerBefore = -1;
  const small = write('small', { beforeSend: () => (widerBefore = order.length) });
  await client.request({ method: 'PUT', path: '/lease', body: 'lease' });
  expect(order).toHaveLength(33);
  await answerUntil(Promise.all([small, wide]), 8);
  expect(widerBefore).toBeLessThan(50);
});

test("slow requests make way for another namespace's, within a bound for all", async () => {
  const { order, write } = await slowServer();
  const within = (namespace: string) => ({ path: `/api/v1/namespaces/${namespace}/pods` });
  await write('small', { ...within('other'), method: 'PUT' });
  expect(order).toEqual([...Array(32).fill('wide'), 'small']);
  for (const namespace of 'abcde') for (let i = 0; i < 40; i++) write('more', within(namespace)).catch(() => {});
  await waitFor('the bound', () => order.length >= 129);
  await expect(write('late', { ...within('other'), signal: AbortSignal.timeout(1000) })).rejects.toThrow(/timeout/);
  expect(order).toHaveLength(129);
});

test('a write that waits for a slot is stopped by its fence or its signal, and frees the slot', async () => {
  const { order, write, wide, answerUntil } = await slowServer();
  let held = true;
  const lost = new AbortController();
  const fence = () => {
    if (!held) throw new Error('the Lease is lost');
  };
  const outcomes = Promise.allSettled([
    ...Array.from({ length: 40 }, () => write('fenced', { beforeSend: fence })),
    write('aborted', { signal: lost.signal }),
  ]);
  held = false;
  lost.abort(new Error('the Lease is lost'));
  await answerUntil(Promise.all([wide, outcomes]), 32);
  for (const outcome of await outcomes) expect(outcome).toMatchObject({ reason: { message: 'the Lease is lost' } });
  expect(order).toEqual(Array(100).fill('wide'));
});

test('closing fails what is in flight and what waits', async () => {
  const { client, wide } = await slowServer();
  await client.close();
  for (const outcome of await wide) expect(outcome).toMatchObject({ reason: { code: 'ECLOSED' } });
});

test('a rate limit spaces the writes beyond the burst', async () => {
  const { client } = await scriptedServer((_, response) => response.end(), { qps: 20, burst: 2 });
  const start = performance.now();
  await Promise.all(Array.from({ length: 8 }, () => client.request({ ...post, lane: 'bulk' })));
  expect(performance.now() - start).toBeGreaterThan(290);
});

test('a stream gives whole lines, however its bytes are split, and drops a last line that was cut', async () => {
  const bytes = Buffer.from('añb\n\n日本\ncut');
  const { client } = await scriptedServer((_, response) => {
    for (const byte of bytes) response.write(Buffer.of(byte));
    response.end();
  });
  const lines: string[] = [];
  await client.streamLines({ path: '/watch', lifetimeMs: 60_000 }, (line) => lines.push(line));
  expect(lines).toEqual(['añb', '日本']);
});

test('when a silent server answers again, what was sent into the silence fails without waiting for its timeout', async () => {
  const { client } = await scriptedServer((request, response) => request.url === '/back' && response.end());
  for (let i = 0; i < 2; i++) {
    await expect(client.request({ ...post, timeoutMs: 50 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  }
  const lost = client.request({ ...post, timeoutMs: 3_600_000 }).catch((error) => error);
  await client.request({ method: 'GET', path: '/back' });
  expect(await lost).toMatchObject({ code: 'ETIMEDOUT', message: expect.stringContaining('fallen silent') });
});

test('one timeout on a busy server costs no other exchange its connection', async () => {
  let watch: ServerResponse | undefined;
  const { client } = await scriptedServer((request, response) => {
    if (request.url === '/watch') (watch = response).write('first\n');
  });
  const lines: string[] = [];
  const watching = client.streamLines({ path: '/watch', lifetimeMs: 60_000 }, (line) => lines.push(line));
  await waitFor('the watch', () => lines.length > 0);
  await Promise.allSettled([1, 2, 3].map(() => client.request({ ...post, timeoutMs: 50 })));
  watch!.end('second\n');
  await watching;
  expect(lines).toEqual(['first', 'second']);
});
