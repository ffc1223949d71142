// One HTTP exchange at a time on each of a pool of kept-alive HTTP/1.1 connections. The pool has no limit and nothing is
// multiplexed, so a watch or a Lease renewal never waits behind a bulk write.
// It is node:http because undici's WebAssembly parser adds 35 MB to the peak, and saves no CPU over a burst.
import { Agent, request, type ClientRequest, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { SecureContext } from 'node:tls';
import { Line } from '../line.js';
import { onAbort } from './abort.js';
import { dial, type TlsState } from './dial.js';
import { ConnectionError } from './errors.js';
import type { ClusterAccess } from './kubeconfig.js';

/** Under the minute after which cloud load balancers drop an idle connection without a word. */
const KEEP_IDLE_MS = 50_000;

export interface Exchange {
  method: string;
  path: string;
  /** Names and values, alternating. */
  headers: readonly string[];
  body: string | undefined;
  secureContext: SecureContext;
  /** For the whole reply or, with `stream`, for its headers. */
  timeoutMs: number;
  signal: AbortSignal | undefined;
  /** Runs once there is a connection, in the same tick as the write. If it throws, nothing is sent. */
  beforeSend: (() => void) | undefined;
  /** Takes the body of a successful reply as it comes. */
  stream?: { lifetimeMs: number; onOpen(): void; onChunk(chunk: Buffer): void };
}

export interface Reply {
  status: number;
  body: Buffer;
  retryAfterSeconds: number | undefined;
}

interface UnderWay {
  /** When it began, or last received anything. */
  heardAt: number;
  streaming: boolean;
  fail(error: unknown): void;
}

/** Hands a request its socket only once that is connected, so that the fence can run with nothing left to wait for. */
class Pool extends Agent {
  readonly #dial: () => Promise<Duplex>;
  readonly #idleSince = new WeakMap<Duplex, number>();

  constructor(connect: () => Promise<Duplex>) {
    super({ keepAlive: true, timeout: KEEP_IDLE_MS });
    this.#dial = connect;
    this.on('free', (socket: Duplex) => this.#idleSince.set(socket, performance.now()));
  }

  override createConnection(_: unknown, done: (error: Error | null, socket?: Duplex) => void): undefined {
    this.#dial().then((socket) => done(null, socket), done);
  }

  closeIdleBefore(time: number): void {
    for (const socket of Object.values(this.freeSockets).flat()) {
      if (socket && (this.#idleSince.get(socket) ?? 0) < time) socket.destroy();
    }
  }

  /** Closes idle connections now, and the others when their exchanges end. */
  retire(): void {
    this.maxFreeSockets = 0;
    this.closeIdleBefore(Infinity);
  }
}

export class Transport {
  readonly #access: ClusterAccess;
  readonly #closed: AbortSignal;
  readonly #underWay = new Line<UnderWay>();
  #pool: Pool | undefined;
  #secureContext: SecureContext | undefined;
  #answeredAt = 0;
  /** The first timeout since the last answer. */
  #timedOutAt = 0;
  /** Two exchanges in a row timed out, with no answer to any other. One alone is as likely a busy server. */
  #silent = false;

  constructor(access: ClusterAccess, closed: AbortSignal) {
    this.#access = access;
    this.#closed = closed;
    onAbort(closed, () => {
      this.#retirePool();
      for (const exchange of this.#underWay.toArray()) exchange.fail(closed.reason);
    });
  }

  send(exchange: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const { signal, stream } = exchange;
      signal?.throwIfAborted();
      this.#closed.throwIfAborted();
      const startedAt = performance.now();
      let settled = false;
      let outgoing: ClientRequest | undefined;

      const settle = (): void => {
        settled = true;
        clearTimeout(timer);
        leaveSignal();
        this.#underWay.remove(place);
      };
      const fail = (error: unknown): void => {
        if (settled) return;
        settle();
        reject(error);
        outgoing?.destroy();
      };
      const disconnected = ({ message, code = 'ECONNRESET' }: NodeJS.ErrnoException): void => {
        if (!settled) fail(this.#connectionError(message === 'aborted' ? 'the reply was cut' : message || code, code));
      };
      const timeOut = (): void => {
        fail(this.#connectionError(`no reply within ${Math.round(performance.now() - startedAt)} ms`, 'ETIMEDOUT'));
        this.#noteTimeout(startedAt);
      };
      const liveness: UnderWay = { heardAt: startedAt, streaming: false, fail };
      const place = this.#underWay.push(liveness);
      let timer = setTimeout(timeOut, exchange.timeoutMs);
      const leaveSignal = onAbort(signal, () => fail(signal?.reason));

      const receive = (incoming: IncomingMessage): void => {
        const { statusCode: status = 0 } = incoming;
        const chunks: Buffer[] = [];
        liveness.heardAt = performance.now();
        this.#noteAnswer(startedAt);
        incoming.on('error', disconnected).on('end', () => {
          settle();
          const retryAfterSeconds = status >= 400 ? secondsOf(incoming.headers['retry-after']) : undefined;
          resolve({ status, retryAfterSeconds, body: (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks) });
        });
        if (!stream || status !== 200) {
          incoming.on('data', (chunk: Buffer) => chunks.push(chunk));
          return;
        }
        clearTimeout(timer);
        timer = setTimeout(timeOut, stream.lifetimeMs);
        liveness.streaming = true;
        stream.onOpen();
        incoming.on('data', (chunk: Buffer) => {
          liveness.heardAt = performance.now();
          attempt(() => stream.onChunk(chunk));
        });
      };
      const attempt = (step: () => void): void => {
        try {
          if (!settled) step();
        } catch (error) {
          fail(error);
        }
      };

      attempt(() => {
        const { method, path } = exchange;
        const body = exchange.body === undefined ? undefined : Buffer.from(exchange.body);
        const headers = ['host', this.#access.server.host, ...exchange.headers];
        if (body || method !== 'GET') headers.push('content-length', String(body?.length ?? 0));
        outgoing = request({ agent: this.#poolFor(exchange.secureContext), method, path, headers }, receive);
        outgoing.on('error', disconnected).on('socket', () =>
          attempt(() => {
            exchange.beforeSend?.();
            outgoing?.end(body);
          }),
        );
      });
    });
  }

  #poolFor(secureContext: SecureContext): Pool {
    if (secureContext !== this.#secureContext) this.#retirePool();
    this.#secureContext = secureContext;
    if (!this.#pool) {
      const tls: TlsState = { secureContext, session: undefined };
      this.#pool = new Pool(() => dial(this.#access, tls, this.#closed));
    }
    return this.#pool;
  }

  #retirePool(): void {
    this.#pool?.retire();
    this.#pool = undefined;
  }

  /**
   * What killed one connection silently has likely killed the long idle ones, and each would cost a timeout to find out.
   * If the server has gone silent, the same goes for the watches. The others are spared: handshakes slow a slow server.
   */
  #noteTimeout(startedAt: number): void {
    this.#pool?.closeIdleBefore(startedAt);
    if (this.#answeredAt > startedAt) return;
    if (this.#answeredAt >= this.#timedOutAt) this.#timedOutAt = performance.now();
    if (startedAt < this.#timedOutAt) return;
    this.#silent = true;
    this.#cut(({ streaming, heardAt }) => streaming && heardAt < startedAt);
  }

  /** The server is back, so what was sent into the silence need not sit out its timeout. */
  #noteAnswer(startedAt: number): void {
    this.#answeredAt = performance.now();
    if (!this.#silent) return;
    this.#silent = false;
    this.#cut(({ streaming, heardAt }) => !streaming && heardAt < startedAt);
  }

  #cut(isDead: (exchange: UnderWay) => boolean): void {
    for (const exchange of this.#underWay.toArray().filter(isDead)) {
      exchange.fail(this.#connectionError('the connection has fallen silent', 'ETIMEDOUT'));
    }
  }

  #connectionError(cause: string, code: string): ConnectionError {
    return new ConnectionError(`cannot reach the API server at ${this.#access.server.origin}: ${cause}`, code);
  }
}

function secondsOf(retryAfter: string = ''): number | undefined {
  const seconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
