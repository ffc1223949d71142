import { getEventListeners } from 'node:events';
import { createServer as createHttpServer, type ServerResponse } from 'node:http';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findClusterAccess } from '../../src/kube/kubeconfig.js';
import { CONNECT_TIMEOUT_MS } from '../../src/kube/proxy-tunnel.js';
import { Transport, type Exchange } from '../../src/kube/transport.js';
import { waitFor } from '../kit/real/harness.js';
import { clientOf, kubeconfigOf, listen, scratch, scriptedServer } from './rig.js';

const secureContext = createSecureContext();

async function transportTo(port: number) {
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const access = await findClusterAccess(
    scratch().write('config', kubeconfigOf({ server: `http://127.0.0.1:${port}` })),
    {},
  );
  const transport = new Transport(access, closing.signal);
  const request = { method: 'POST', path: '/', headers: [], body: undefined, signal: undefined, beforeSend: undefined };
  const send = (more?: Partial<Exchange>) => transport.send({ ...request, secureContext, timeoutMs: 30_000, ...more });
  return { send, closed: closing.signal };
}

/** A server that answers with the given bytes, cut where it is told, and then hangs up if it is told. */
async function wireServer() {
  let script = { pieces: [] as Buffer[], hangUp: false };
  const { port, sockets } = await listen(
    createServer({ noDelay: true }, (socket) =>
      socket.on('data', async () => {
        const { pieces, hangUp } = script;
        for (const piece of pieces) await nextTurn(socket.write(piece));
        if (hangUp) socket.end();
      }),
    ),
  );
  const { send } = await transportTo(port);
  const read = async (wire: string, cuts: number[] = [], hangUp = false) => {
    const bytes = Buffer.from(wire);
    const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
    script = { pieces: ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end)), hangUp };
    const reply = await send();
    return { ...reply, body: reply.body.toString() };
  };
  return { read, sockets };
}

const OK = 'HTTP/1.1 200 OK\r\n';
const EMPTY = 'Content-Length: 0\r\n\r\n';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;
const everyByte = (wire: string) => [...Array(wire.length).keys()];

test.for<[string, string, object]>([
  ['a length', `${OK}Content-Length: 2\r\n\r\nhi`, { status: 200, retryAfterSeconds: undefined, body: 'hi' }],
  ['an empty body', `${OK}content-length:0 \r\n\r\n`, { body: '' }],
  ['no reason and no headers', 'HTTP/1.1 204\r\n\r\n', { status: 204 }],
  ['extensions and trailers', `${CHUNKED}2;a=b\r\nhi\r\n0\r\nX: y\r\n\r\n`, { body: 'hi' }],
  ['a 103 first', `HTTP/1.1 103 Early Hints\r\n\r\n${OK}${EMPTY}`, { status: 200 }],
  ['Retry-After', `HTTP/1.1 429 No\r\nRETRY-AFTER: 3\r\n${EMPTY}`, { status: 429, retryAfterSeconds: 3 }],
])('reads a reply with %s, whole or byte by byte, and keeps the connection', async ([, wire, expected]) => {
  const { read, sockets } = await wireServer();
  expect(await read(wire)).toMatchObject(expected);
  expect(await read(wire, everyByte(wire))).toMatchObject(expected);
  expect(sockets.size).toBe(1);
});

test.for<[string, string, string]>([
  ['Connection: close', `${OK}Connection: Close\r\n${EMPTY}`, ''],
  ['HTTP/1.0', `HTTP/1.0 200 OK\r\n${EMPTY}`, ''],
  ['bytes past its end', `${OK}Content-Length: 1\r\n\r\nhi`, 'h'],
])('reads a reply with %s, and does not use its connection again', async ([, wire, body]) => {
  const { read, sockets } = await wireServer();
  expect(await read(wire)).toMatchObject({ status: 200, body });
  expect(await read(wire, everyByte(wire))).toMatchObject({ status: 200, body });
  expect(sockets.size).toBe(2);
});

test.for([
  ['no length', `${OK}\r\nhi`],
  ['a header that only ends like a length', `${OK}X-Content-Length: 1\r\n\r\nhi`],
] as const)('a reply with %s ends with its connection', async ([, wire]) => {
  const { read } = await wireServer();
  for (const cuts of [[], everyByte(wire)]) expect(await read(wire, cuts, true)).toMatchObject({ body: 'hi' });
});

test.for([
  ['a body cut short', `${OK}Content-Length: 3\r\n\r\nhi`],
  ['no last chunk', `${CHUNKED}2\r\nhi\r\n`],
] as const)('a reply with %s is no reply', async ([, wire]) => {
  const { read } = await wireServer();
  for (const cuts of [[], everyByte(wire)]) {
    await expect(read(wire, cuts, true)).rejects.toMatchObject({ name: 'ConnectionError', code: 'ECONNRESET' });
  }
});

test.for<[string, string, string?]>([
  ["SSH's greeting", 'SSH-2.0-OpenSSH\r\n'],
  ["Redis's error", '-ERR unknown command\r\n'],
  ['a negative length', `${OK}Content-Length: -1\r\n\r\n`],
  ['two lengths', `${OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`, 'ECONNRESET'],
  ['an encoding that was not asked for', `${OK}Transfer-Encoding: gzip, chunked\r\n\r\n`],
  ['both chunks and a length', `${OK}Transfer-Encoding: chunked\r\nContent-Length: 2\r\n\r\n`],
  ['an unusable chunk size', `${CHUNKED}0x2\r\nhi\r\n`],
  ['a chunk longer than its size', `${CHUNKED}1\r\nhi\r\n`],
  ['a head with no end', OK + 'x'.repeat(70_000)],
])('refuses a reply with %s', async ([, wire, code = 'EPROTO']) => {
  const { read } = await wireServer();
  await expect(read(wire)).rejects.toMatchObject({ name: 'ConnectionError', code });
});

test('any body comes out whole, however it is chunked and however the bytes arrive', async () => {
  const { read, sockets } = await wireServer();
  const unit = fc.constantFrom('\r', '\n', '\r\n\r\n', '0', 'a', 'é', '日', OK);
  const chunks = fc.array(fc.string({ unit, minLength: 1 }));
  await fc.assert(
    fc.asyncProperty(chunks, fc.array(fc.nat()), async (parts, cuts) => {
      const body = parts.join('');
      const framed = parts.map((part) => `${Buffer.byteLength(part).toString(16)}\r\n${part}\r\n`).join('');
      const sized = `${OK}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
      for (const wire of [`${CHUNKED}${framed}0\r\n\r\n`, sized]) {
        expect(await read(wire, cuts)).toMatchObject({ status: 200, body });
      }
    }),
    { seed: 1, numRuns: 300 },
  );
  expect(sockets.size).toBe(1);
});

test("a request's length is in bytes, its headers are UTF-8, and no path or header can add a line", async () => {
  const seen: unknown[] = [];
  const { port } = await listen(
    createHttpServer(async (request, response) => {
      const user = Buffer.from(String(request.headers['impersonate-user']), 'latin1').toString();
      seen.push([request.url, request.headers['content-length'], user, await text(request)]);
      response.end();
    }),
  );
  const post = async (as: string, path: string) =>
    (await clientOf({ server: `http://127.0.0.1:${port}` }, { as })).request({ method: 'POST', path, body: 'é' });
  await post('田中', '/a?b');
  await expect(post('ada', '/a HTTP/1.1\r\nx: y')).rejects.toThrow('invalid request path');
  await expect(post('a\r\nx: y', '/')).rejects.toThrow('impersonate-user');
  expect(seen).toEqual([['/a?b', '2', '田中', 'é']]);
});

test('requests in turn share one connection, and one that the server has closed is not used again', async () => {
  const { client, sockets } = await scriptedServer((_, response) => response.end('1'));
  const post = () => client.request({ method: 'POST', path: '/', body: {} });
  await post();
  await client.request({ method: 'DELETE', path: '/', body: {} });
  await post();
  expect(sockets.size).toBe(1);
  const [first] = sockets;
  first!.end();
  await waitFor('both ends to close', () => first!.destroyed);
  expect(await post()).toBe(1);
  expect(sockets.size).toBe(2);
});

test.for([
  ['as long as the server keeps it', 10, 6],
  ['as long as a load balancer may', 600, 30],
] as const)('a connection idle for %s is replaced, whatever was fenced meanwhile', async ([, timeout, step]) => {
  const { client, sockets } = await scriptedServer((_, response) =>
    response.setHeader('Connection', 'keep-alive').setHeader('Keep-Alive', `timeout=${timeout}`).end('1'),
  );
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const post = (beforeSend?: () => void) => client.request({ method: 'POST', path: '/', beforeSend });
  await post();
  vi.advanceTimersByTime(step * 1000);
  await post();
  vi.advanceTimersByTime(step * 1000);
  await expect(post(() => expect.fail('fenced'))).rejects.toThrow('fenced');
  expect(sockets.size).toBe(1);
  vi.advanceTimersByTime(step * 1000);
  await post();
  expect(sockets.size).toBe(2);
});

test('a timeout closes the connections that were idle all along, and no other', async () => {
  const { client, sockets } = await scriptedServer((request, response) => request.url === '/' && response.end());
  const post = (path: string, timeoutMs?: number) => client.request({ method: 'POST', path, timeoutMs });
  await Promise.all([post('/'), post('/'), post('/')]);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const lost = post('/never', 1000);
  await post('/');
  vi.advanceTimersByTime(1000);
  vi.useRealTimers();
  await expect(lost).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  await waitFor('two to close', () => [...sockets].filter((socket) => socket.destroyed).length >= 2);
  expect([...sockets].map((socket) => socket.destroyed)).toEqual([true, false, true]);
});

test('a write that is given up is not sent later, whether it had left or not, and leaves nothing behind', async () => {
  const held = new Map<unknown, ServerResponse>();
  const arrivals: unknown[] = [];
  const { port } = await listen(
    createHttpServer((request, response) => {
      arrivals.push(request.url);
      if (request.url === '/last') response.setHeader('Connection', 'close').end();
      else held.set(request.url, response);
    }),
  );
  const { send, closed } = await transportTo(port);
  const listeners = getEventListeners(closed, 'abort').length;
  for (const path of ['/connecting', '/sent']) {
    const giveUp = new AbortController();
    const write = send({ path, signal: giveUp.signal });
    if (path === '/sent') await waitFor('the write', () => held.has(path));
    giveUp.abort(new Error('given up by the caller'));
    await expect(write).rejects.toThrow('given up by the caller');
  }
  await waitFor('its connection to close', () => held.get('/sent')!.closed);
  await Promise.all([1, 2, 3].map(() => send({ path: '/last' })));
  expect(arrivals).toEqual(['/sent', '/last', '/last', '/last']);
  await waitFor('closed sockets to be let go', () => getEventListeners(closed, 'abort').length === listeners);
});

test('closing ends a connection whose handshake is still unanswered', async () => {
  const { port, sockets } = await listen(createServer((socket) => socket.resume()));
  const client = await clientOf({ server: `https://127.0.0.1:${port}` });
  const read = client.request({ method: 'GET', path: '/' }).catch((error) => error);
  const socket = await waitFor('the connection', () => [...sockets][0]);
  const closedAt = performance.now();
  await client.close();
  expect(await read).toMatchObject({ code: 'ECLOSED' });
  await waitFor('it to close', () => socket.destroyed);
  expect(performance.now() - closedAt).toBeLessThan(CONNECT_TIMEOUT_MS / 2);
});
