// Stands between one instance and the API server, and misbehaves on request. It listens in plain HTTP on loopback and
// holds no credentials: each request passes with the token that it came with.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { Agent, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { ApiAccess } from '../kit/real/harness.js';

export interface Misbehaviour {
  /** What is cut vanishes without a reset, and a connection that lost anything stays silent for good. */
  cut?: 'requests' | 'replies' | 'both';
  /** Refuses this share of the requests, or of those with `only` in their path. */
  refuse?: { status: 429 | 500; share: number; only?: string };
  /** Passes every write on, and resets the connection in place of this share of the replies. */
  loseWriteReplies?: number;
}

interface Watch {
  response: ServerResponse;
  silent: boolean;
}

function status(code: number, reason: string): object {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason, message: `injected ${code}` };
}

export class FaultProxy {
  misbehaviour: Misbehaviour = {};
  /** How many requests, replies and watches it has harmed, so that a fault can show that it bit. */
  harmed = 0;
  readonly #server: Server = createServer((incoming, response) => this.#handle(incoming, response));
  readonly #watches = new Set<Watch>();
  readonly #agent: Agent;

  constructor(
    private readonly upstream: ApiAccess,
    /** Ends the User-Agent of each request, so that the audit log tells the instances apart. */
    private readonly tag: string,
    private readonly random: () => number,
  ) {
    this.#agent = new Agent({ ca: upstream.ca, keepAlive: true });
    this.#server.keepAliveTimeout = 0;
  }

  /** Resolves with its URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  resetWatches(): void {
    this.harmed += this.#watches.size;
    for (const { response } of this.#watches) response.destroy();
  }

  /** The watches that are open now stay open, and never say anything again. */
  silenceWatches(): void {
    this.harmed += this.#watches.size;
    for (const watch of this.#watches) watch.silent = true;
  }

  /** Tells each watch that its version is too old, so that only a list can bring what it has missed. */
  expireWatches(): void {
    this.silenceWatches();
    const line = `${JSON.stringify({ type: 'ERROR', object: status(410, 'Expired') })}\n`;
    for (const { response } of this.#watches) if (!response.writableEnded) response.end(line);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#agent.destroy();
  }

  #handle(incoming: IncomingMessage, response: ServerResponse): void {
    const { cut, refuse } = this.misbehaviour;
    if (cut === 'requests' || cut === 'both') {
      this.harmed++;
      incoming.resume();
    } else if (refuse && incoming.url?.includes(refuse.only ?? '') && this.random() < refuse.share) {
      this.harmed++;
      incoming.resume();
      const throttled = refuse.status === 429;
      response.writeHead(refuse.status, {
        'content-type': 'application/json',
        ...(throttled && { 'retry-after': '1' }),
      });
      response.end(JSON.stringify(status(refuse.status, throttled ? 'TooManyRequests' : 'InternalError')));
    } else {
      this.#forward(incoming, response);
    }
  }

  #forward(incoming: IncomingMessage, response: ServerResponse): void {
    const { method, url: path } = incoming;
    const { host: _, ...headers } = incoming.headers;
    headers['user-agent'] += ` ${this.tag}`;
    const outgoing = request(this.upstream.server, { method, path, headers, agent: this.#agent }, (reply) => {
      reply.on('error', () => {});
      if (this.#repliesAreCut) {
        this.harmed++;
        reply.destroy();
      } else if (method !== 'GET' && this.random() < (this.misbehaviour.loseWriteReplies ?? 0)) {
        this.harmed++;
        reply.resume();
        response.destroy();
      } else if (path?.includes('watch=true') && reply.statusCode === 200) {
        this.#relayWatch(reply, response);
      } else {
        reply.on('error', () => response.destroy()).pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
      }
    });
    outgoing.on('error', () => this.#repliesAreCut || response.headersSent || response.destroy());
    // A write that has left goes through even if its sender gives up, as on a real network.
    response.on(
      'close',
      () => (method !== 'GET' && incoming.complete) || response.writableFinished || outgoing.destroy(),
    );
    incoming.pipe(outgoing);
  }

  /** Relays whole lines, so that one of our own can follow at any moment. */
  #relayWatch(reply: IncomingMessage, response: ServerResponse): void {
    const watch = { response, silent: false };
    let partial = '';
    const passes = (): boolean => !(watch.silent ||= this.#repliesAreCut);
    this.#watches.add(watch);
    response.writeHead(200, reply.headers).flushHeaders();
    response.on('close', () => {
      this.#watches.delete(watch);
      reply.destroy();
    });
    reply.setEncoding('utf8').on('data', (chunk: string) => {
      const end = chunk.lastIndexOf('\n') + 1;
      if (end > 0 && passes()) response.write(partial + chunk.slice(0, end));
      partial = end > 0 ? chunk.slice(end) : partial + chunk;
    });
    reply.on('close', () => passes() && (reply.complete ? response.end() : response.destroy()));
  }

  get #repliesAreCut(): boolean {
    return this.misbehaviour.cut === 'replies' || this.misbehaviour.cut === 'both';
  }
}
