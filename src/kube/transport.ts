// One HTTP exchange at a time on each of a pool of connections, with its timeout, and what a timeout says of the others.
import type { SecureContext } from 'node:tls';
import { onAbort } from '../abort.js';
import { LinkedList } from '../linked-list.js';
import { dial, type TlsState } from './dial.js';
import { ConnectionError } from './errors.js';
import { formatRequest, MalformedReply, ReplyReader } from './http1.js';
import type { ClusterAccess } from './kubeconfig.js';
import { Pool, type Connection } from './pool.js';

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

export class Transport {
  readonly #access: ClusterAccess;
  readonly #closed: AbortSignal;
  readonly #underWay = new LinkedList<UnderWay>();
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
      const { method, path, body, signal, stream } = exchange;
      signal?.throwIfAborted();
      this.#closed.throwIfAborted();
      const request = formatRequest(method, path, ['host', this.#access.server.host, ...exchange.headers], body);
      const pool = this.#poolFor(exchange.secureContext);
      const startedAt = performance.now();
      const chunks: Buffer[] = [];
      let status = 0;
      let retryAfterSeconds: number | undefined;
      let settled = false;
      let connection: Connection | undefined;

      const settle = (): void => {
        settled = true;
        clearTimeout(timer);
        leaveSignal();
        this.#underWay.remove(place);
      };
      const succeed = (): void => {
        settle();
        if (connection && reader.reusable) pool.release(connection, reader.idleSeconds);
        else connection?.close();
        resolve({ status, retryAfterSeconds, body: (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks) });
      };
      const fail = (error: unknown): void => {
        if (settled) return;
        settle();
        connection?.close();
        reject(error);
      };
      const disconnected = ({ message, code = 'ECONNRESET' }: NodeJS.ErrnoException): void =>
        fail(this.#connectionError(message || code, code));
      const timeOut = (): void => {
        fail(this.#connectionError(`no reply within ${Math.round(performance.now() - startedAt)} ms`, 'ETIMEDOUT'));
        this.#noteTimeout(startedAt);
      };
      const liveness: UnderWay = { heardAt: startedAt, streaming: false, fail };
      const place = this.#underWay.push(liveness);
      let timer = setTimeout(timeOut, exchange.timeoutMs);
      const leaveSignal = onAbort(signal, () => fail(signal?.reason));

      const reader = new ReplyReader({
        onHead: (code, retryAfter) => {
          status = code;
          if (retryAfter !== undefined) retryAfterSeconds = secondsOf(retryAfter);
          this.#noteAnswer(startedAt);
          if (!stream || status !== 200) return;
          clearTimeout(timer);
          timer = setTimeout(timeOut, stream.lifetimeMs);
          liveness.streaming = true;
          stream.onOpen();
        },
        onBody: (bytes) => {
          if (!liveness.streaming) chunks.push(bytes);
          else if (!settled) stream?.onChunk(bytes);
        },
      });
      const onData = (bytes: Buffer): void => {
        liveness.heardAt = performance.now();
        try {
          reader.push(bytes);
          if (reader.complete && !settled) succeed();
        } catch (error) {
          if (error instanceof MalformedReply) disconnected(error);
          else fail(error);
        }
      };
      const onClose = (error: Error | undefined): void => {
        if (!error && reader.endsWithConnection) succeed();
        else disconnected(error ?? new Error(status === 0 ? 'the connection was closed' : 'the reply was cut'));
      };
      // Only on a socket that is connected, so that the fence runs with nothing left to wait for.
      const write = (ready: Connection): void => {
        try {
          if (!settled) exchange.beforeSend?.();
        } catch (error) {
          fail(error);
        }
        if (settled) return pool.putBack(ready);
        connection = ready;
        ready.user = { onData, onClose };
        ready.socket.write(request);
      };
      const idle = pool.takeIdle();
      if (idle) write(idle);
      else pool.connect().then(write, disconnected);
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

function secondsOf(retryAfter: string): number | undefined {
  const seconds = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
