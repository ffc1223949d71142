// The one part of the kubelet's API that the node serves: the API server fetches `kubectl logs` from here.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { type ContainerLog, type LogEntry, NEWLINE } from './container-log.js';

/** The log, or the reason why there is none. Undefined while the pod's node is dead. */
export type FindLog = (
  namespace: string,
  pod: string,
  container: string,
  previous: boolean,
) => ContainerLog | string | undefined;

export interface LogServer {
  port: number;
  close(): Promise<void>;
}

/** `identity` is the API server's certificate and key. We serve with it, and answer only a client that holds it. */
export async function serveLogs(identity: { cert: string; key: string }, findLog: FindLog): Promise<LogServer> {
  const { fingerprint256 } = new X509Certificate(identity.cert);
  const server = createServer({ ...identity, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    if ((request.socket as TLSSocket).getPeerCertificate().fingerprint256 === fingerprint256) {
      answer(request, response, findLog);
    } else {
      refuse(response, 401, 'only the API server may ask the node');
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close: async () => {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'text/plain' }).end(message);
}

const inNanoseconds = (epochMs: number): string => new Date(epochMs).toISOString().replace('Z', '000000Z');

function answer(request: IncomingMessage, response: ServerResponse, findLog: FindLog): void {
  const { pathname, searchParams: query } = new URL(request.url ?? '/', 'https://node');
  const [, route, namespace = '', pod = '', container = ''] = pathname.split('/');
  if (route !== 'containerLogs') {
    return refuse(response, 400, 'the sandbox node serves logs only: no exec, attach or port-forward');
  }
  const log = findLog(namespace, pod, container, query.get('previous') === 'true');
  if (log === undefined) return void response.destroy();
  if (typeof log === 'string') return refuse(response, 400, log);

  const since = query.has('sinceSeconds')
    ? log.now() - Number(query.get('sinceSeconds')) * 1000
    : Date.parse(query.get('sinceTime') ?? '') || 0;
  let bytesLeft = Number(query.get('limitBytes') ?? Infinity);
  let atLineStart = true;
  const send = ({ at, bytes }: LogEntry): void => {
    const stamped = atLineStart && query.get('timestamps') === 'true';
    atLineStart = bytes.at(-1) === NEWLINE;
    if (at < since || response.writableEnded) return;
    const line = stamped ? Buffer.concat([Buffer.from(`${inNanoseconds(at)} `), bytes]) : bytes;
    response.write(line.subarray(0, bytesLeft));
    bytesLeft -= line.length;
    if (bytesLeft <= 0) response.end();
  };
  const end = (): void => void response.end();

  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  log.tail(Number(query.get('tailLines') ?? Infinity)).forEach(send);
  if (query.get('follow') !== 'true' || log.ended) return end();
  log.on('entry', send).on('end', end);
  response.on('close', () => log.off('entry', send).off('end', end));
}
