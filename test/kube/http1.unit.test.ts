import { createServer } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { formatRequest, ReplyReader } from '../../src/kube/http1.js';
import { waitFor } from '../support/harness.js';
import { clientOf, listen, scriptedServer } from './rig.js';

function read(wire: string | Buffer, cuts: number[] = []) {
  const bytes = Buffer.from(wire);
  const heads: unknown[] = [];
  const body: Buffer[] = [];
  const reader = new ReplyReader({ onHead: (...head) => heads.push(head), onBody: (piece) => body.push(piece) });
  const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
  ends.forEach((end, index) => reader.push(bytes.subarray(ends[index - 1] ?? 0, end)));
  const { complete, reusable, endsWithConnection } = reader;
  return { heads, body: Buffer.concat(body).toString(), complete, reusable, endsWithConnection };
}

const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;

test.for<[string, string, object]>([
  ['a length', `${OK}Content-Length: 2\r\n\r\nhi`, { heads: [[200, undefined]], body: 'hi', reusable: true }],
  ['an empty body', `${OK}content-length:0 \r\n\r\n`, { body: '', reusable: true }],
  ['no reason and no headers', 'HTTP/1.1 204\r\n\r\n', { heads: [[204, undefined]], reusable: true }],
  ['extensions and trailers', `${CHUNKED}2;a=b\r\nhi\r\n0\r\nX: y\r\n\r\n`, { body: 'hi', reusable: true }],
  ['a 100 first', `HTTP/1.1 100 Continue\r\n\r\n${OK}Content-Length: 0\r\n\r\n`, { heads: [[200, undefined]] }],
  ['Retry-After', 'HTTP/1.1 429 No\r\nRETRY-AFTER: 3\r\nContent-Length: 0\r\n\r\n', { heads: [[429, '3']] }],
  ['a header that only ends like one', `${OK}X-Content-Length: 1\r\n\r\nhi`, { body: 'hi', endsWithConnection: true }],
  ['Connection: close', `${OK}Connection: Close\r\nContent-Length: 0\r\n\r\n`, { complete: true, reusable: false }],
  ['HTTP/1.0', 'HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n', { complete: true, reusable: false }],
  ['bytes past its end', `${OK}Content-Length: 1\r\n\r\nhi`, { body: 'h', complete: true, reusable: false }],
  ['a body cut short', `${OK}Content-Length: 3\r\n\r\nhi`, { complete: false, endsWithConnection: false }],
  ['no last chunk', `${CHUNKED}2\r\nhi\r\n`, { complete: false, endsWithConnection: false }],
])('reads a reply with %s, whole or byte by byte', ([, wire, expected]) => {
  expect(read(wire)).toMatchObject(expected);
  expect(read(wire, [...Array(wire.length).keys()])).toMatchObject(expected);
});

test.for([
  ['no status line', 'SSH-2.0-OpenSSH\r\n\r\n'],
  ['no status line', '-ERR unknown command\r\n'],
  ['an unusable content-length', `${OK}Content-Length: -1\r\n\r\n`],
  ['an unusable content-length', `${OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`],
  ['an unusable transfer-encoding', `${OK}Transfer-Encoding: gzip, chunked\r\n\r\n`],
  ['an unusable transfer-encoding', `${OK}Transfer-Encoding: chunked\r\nContent-Length: 2\r\n\r\n`],
  ['an unusable chunk size', `${CHUNKED}0x2\r\nhi\r\n`],
  ['a chunk longer than its size', `${CHUNKED}1\r\nhi\r\n`],
  ['a head or line with no end', OK + 'x'.repeat(70_000)],
])('refuses a reply with %s', ([fault, wire]) => {
  expect(() => read(wire)).toThrow(`the reply is not valid HTTP: it has ${fault}`);
});

test('any body comes out whole, however it is chunked and however the bytes arrive', () => {
  const unit = fc.constantFrom('\r', '\n', '\r\n\r\n', '0', 'a', 'é', '日', OK);
  const chunks = fc.array(fc.string({ unit, minLength: 1 }));
  fc.assert(
    fc.property(chunks, fc.array(fc.nat()), (parts, cuts) => {
      const body = parts.join('');
      const framed = parts.map((part) => `${Buffer.byteLength(part).toString(16)}\r\n${part}\r\n`).join('');
      const sized = `${OK}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
      for (const wire of [`${CHUNKED}${framed}0\r\n\r\n`, sized]) {
        expect(read(wire, cuts)).toMatchObject({ heads: [[200, undefined]], body, reusable: true });
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a request's length is in bytes, and no path or header can add a line", () => {
  expect(formatRequest('POST', '/a?b', ['x', 'y'], 'é').toString()).toBe(
    'POST /a?b HTTP/1.1\r\nx: y\r\ncontent-length: 2\r\n\r\né',
  );
  expect(formatRequest('GET', '/', ['impersonate-user', '田中']).toString()).toContain(': 田中\r\n');
  expect(() => formatRequest('GET', '/a HTTP/1.1\r\nx: y', [])).toThrow('unescaped characters');
  expect(() => formatRequest('GET', '/', ['impersonate-user', 'a\r\nx: y'])).toThrow('impersonate-user');
});

test('requests in turn share one connection, and one that the server has closed is not used again', async () => {
  const { client, sockets } = await scriptedServer((_, response) => response.end('1'));
  const post = () => client.request({ method: 'POST', path: '/', body: {} });
  await post();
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
  let now = performance.now();
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const post = (beforeSend?: () => void) => client.request({ method: 'POST', path: '/', beforeSend });
  await post();
  now += step * 1000;
  await post();
  now += step * 1000;
  await expect(post(() => expect.fail('fenced'))).rejects.toThrow('fenced');
  expect(sockets.size).toBe(1);
  now += step * 1000;
  await post();
  expect(sockets.size).toBe(2);
});

test.for<[string, string, object]>([
  ['a reply with no length ends with its connection', `${OK}\r\n12`, { value: 12 }],
  ['a reply that is cut is no reply', `${OK}Content-Length: 3\r\n\r\n12`, { reason: { code: 'ECONNRESET' } }],
  ['another kind of server is named as such', 'SSH-2.0-OpenSSH\r\n', { reason: { code: 'EPROTO' } }],
])('%s', async ([, wire, expected]) => {
  const { port } = await listen(createServer((socket) => socket.once('data', () => socket.end(wire))));
  const client = await clientOf({ server: `http://127.0.0.1:${port}` });
  expect(await Promise.allSettled([client.request({ method: 'POST', path: '/' })])).toMatchObject([expected]);
});
