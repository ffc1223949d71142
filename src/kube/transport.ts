// One HTTP exchange at a time on each of a pool of kept-alive HTTP/1.1 connections. The pool has no limit and nothing is
// multiplexed, so a watch or a Lease renewal never waits behind a bulk write.
import { createRequire } from 'node:module';
import type { SecureContext } from 'node:tls';
import type { Dispatcher, Pool } from 'undici';
import { onAbort } from './abort.js';
import { dial } from './dial.js';
import { ConnectionError } from './errors.js';
import type { ClusterAccess } from './kubeconfig.js';

// The package's index also loads fetch, WebSocket, caches and mocks, at twice the memory.
const ConnectionPool = createRequire(import.meta.url)('undici/lib/dispatcher/pool.js') as typeof Pool;

/** Under the minute after which cloud load balancers drop an idle connection without a word. */
const KEEP_IDLE_MS = 50_000;

export interface Exchange {
  method: Dispatcher.HttpMethod;
  path: string;
  headers: string[];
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

export class Transport {
  readonly #access: ClusterAccess;
  readonly #closed: AbortSignal;
  readonly #streams = new Set<{ heardAt: number; cut(error: Error): void }>();
  #pool: Pool | undefined;
  #secureContext: SecureContext | undefined;
  #heardAt = 0;

  constructor(access: ClusterAccess, closed: AbortSignal) {
    this.#access = access;
    this.#closed = closed;
    onAbort(closed, () => void this.#pool?.destroy());
  }

  send(exchange: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const { signal, stream } = exchange;
      signal?.throwIfAborted();
      this.#closed.throwIfAborted();
      const startedAt = performance.now();
      const chunks: Buffer[] = [];
      let status = 0;
      let retryAfterSeconds: number | undefined;
      let streaming = false;
      let settled = false;
      let abortRequest: ((error: Error) => void) | undefined;

      const settle = (): void => {
        settled = true;
        clearTimeout(timer);
        leaveSignal();
        leaveClosed();
        this.#streams.delete(liveness);
      };
      const fail = (error: unknown): void => {
        if (settled) return;
        settle();
        reject(error);
        abortRequest?.(new Error('abandoned'));
      };
      const timeOut = (): void => {
        fail(this.#connectionError(`no reply within ${Math.round(performance.now() - startedAt)} ms`, 'ETIMEDOUT'));
        this.#distrustConnections(startedAt);
      };
      const liveness = { heardAt: startedAt, cut: fail };
      let timer = setTimeout(timeOut, exchange.timeoutMs);
      const leaveSignal = onAbort(signal, () => fail(signal?.reason));
      const leaveClosed = onAbort(this.#closed, () => fail(this.#closed.reason));

      const { method, path, headers, body } = exchange;
      this.#poolFor(exchange.secureContext).dispatch(
        { method, path, headers, body, idempotent: false },
        {
          onConnect: (abort) => {
            abortRequest = abort;
            if (settled) return abort(new Error('abandoned'));
            try {
              exchange.beforeSend?.();
            } catch (error) {
              fail(error);
            }
          },
          onHeaders: (statusCode, rawHeaders) => {
            status = statusCode;
            this.#heardAt = liveness.heardAt = performance.now();
            if (status >= 400) retryAfterSeconds = retryAfterOf(rawHeaders);
            if (stream && status === 200) {
              streaming = true;
              clearTimeout(timer);
              timer = setTimeout(timeOut, stream.lifetimeMs);
              this.#streams.add(liveness);
              stream.onOpen();
            }
            return true;
          },
          onData: (chunk) => {
            if (!streaming) return chunks.push(chunk) > 0;
            liveness.heardAt = performance.now();
            try {
              if (!settled) stream?.onChunk(chunk);
            } catch (error) {
              fail(error);
            }
            return true;
          },
          onComplete: () => {
            settle();
            resolve({ status, retryAfterSeconds, body: (chunks.length === 1 && chunks[0]) || Buffer.concat(chunks) });
          },
          onError: (error: NodeJS.ErrnoException) => {
            if (!settled) fail(this.#connectionError(error.message || String(error.code), error.code ?? 'ECONNRESET'));
          },
        },
      );
    });
  }

  #poolFor(secureContext: SecureContext): Pool {
    if (secureContext !== this.#secureContext) this.#retirePool();
    this.#secureContext = secureContext;
    this.#pool ??= new ConnectionPool(this.#access.server.origin, {
      connect: (_, done) => {
        dial(this.#access, secureContext, this.#closed).then(
          (socket) => done(null, socket),
          (error: Error) => done(error, null),
        );
      },
      keepAliveTimeout: KEEP_IDLE_MS,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    return this.#pool;
  }

  /** Exchanges under way finish on the old pool. */
  #retirePool(): void {
    this.#pool?.close(() => {});
    this.#pool = undefined;
  }

  /**
   * What killed one connection silently has likely killed the idle ones, and each would cost a timeout to find out.
   * If the server answered nothing at all meanwhile, the same goes for the watches.
   */
  #distrustConnections(silentSince: number): void {
    this.#retirePool();
    if (this.#heardAt > silentSince) return;
    for (const stream of this.#streams) {
      if (stream.heardAt < silentSince) stream.cut(this.#connectionError('it has fallen silent', 'ETIMEDOUT'));
    }
  }

  #connectionError(cause: string, code: string): ConnectionError {
    return new ConnectionError(`cannot reach the API server at ${this.#access.server.origin}: ${cause}`, code);
  }
}

function retryAfterOf(rawHeaders: Buffer[]): number | undefined {
  const at = rawHeaders.findIndex((name, index) => index % 2 === 0 && name.toString().toLowerCase() === 'retry-after');
  const value = at < 0 ? '' : String(rawHeaders[at + 1]);
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
