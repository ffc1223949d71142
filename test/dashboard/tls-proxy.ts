// An ingress: ends TLS, and gives each request to the next instance in turn.
import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import { selfSigned } from '../kit/real/certificates.js';
import { scratchDirectory } from '../kit/real/harness.js';

/** Call inside a test. `served` lists, for each instance, the requests that it answered with success. */
export async function tlsProxy(instances: string[]) {
  const scratch = scratchDirectory('tfjob-proxy');
  const { cert, key } = await selfSigned(scratch.path, 'proxy', '/CN=proxy').finally(() => scratch.remove());
  const served = instances.map((): string[] => []);
  const turns = new Map<string | undefined, number>();
  const proxy = { url: '', served, down: false };
  const server = createServer({ cert, key }, (incoming, response) => {
    if (proxy.down) return void response.writeHead(502).end('<h1>Bad Gateway</h1>');
    // By address, or two polls in step would each keep to one instance.
    const turn = ((turns.get(incoming.url) ?? 0) + 1) % instances.length;
    turns.set(incoming.url, turn);
    const headers = { ...incoming.headers, 'x-forwarded-proto': 'https' };
    const outgoing = request(instances[turn]! + incoming.url, { method: incoming.method, headers }, (reply) => {
      if (reply.statusCode === 200) served[turn]!.push(`${incoming.method} ${incoming.url}`);
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  proxy.url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}
