// Keeps a handler in step with a collection: list, then watch from the list's version, resuming wherever a watch ends.
// The handler sees changes in order, and never one that is older than the last list committed.
import { backoffMs, type Backoff } from '../../machines/backoff.js';
import { onAbort, pause } from '../abort.js';
import { systemClock, type CancelTimer } from '../clock.js';
import type { Logger } from '../telemetry/logger.js';
import type { KubeClient } from './client.js';
import { ApiError, type Status } from './errors.js';
import { listAll, selectorsOf, type ListOptions } from './list.js';

/** The server ends each watch after one to two times this. One that outlives its time by the grace is dead. */
const WATCH_SECONDS = 10;
const GRACE_FRACTION = 0.5;
/** Short, since every job waits for this when the API server comes back. */
const RETRY: Backoff = { firstMs: 50, longestMs: 1000 };
/** A handler that keeps throwing asks for a list each time, and lists are dear. */
const RELIST_AFTER_HANDLER_ERROR_MS = 5000;
const WARN_EVERY_MS = 30_000;

export type ChangeType = 'ADDED' | 'MODIFIED' | 'DELETED';

export interface WatchHandler<T> {
  /** A list that fails half-way is never committed. No change is delivered between its start and its commit. */
  beginList(): { add(item: T): void; commit(resourceVersion: string): void };
  change(type: ChangeType, object: T): void;
  bookmark?(resourceVersion: string): void;
}

export interface ListWatchOptions<T> extends ListOptions {
  client: KubeClient;
  handler: WatchHandler<T>;
  logger: Logger;
  /** Lists again after one to one and a half times this, to catch what a watch missed. */
  relistEveryMs?: number;
  watchSeconds?: number;
  signal: AbortSignal;
}

type WatchEvent<T> =
  | { type: ChangeType | 'BOOKMARK'; object: T & { metadata: { resourceVersion: string } } }
  | { type: 'ERROR'; object: Status };

export class ListWatch<T> {
  readonly #options: ListWatchOptions<T>;
  #waiters: { resolve(): void; reject(reason: unknown): void }[] = [];
  /** Aborts the list, watch or pause under way. Undefined until started. */
  #step: AbortController | undefined;
  /** Where the next watch starts. Undefined when a list must come first. */
  #version: string | undefined;
  #relistAt = Infinity;
  #failures = 0;
  #lastError: Error | undefined;
  #listed = false;
  #warnedAt: number | undefined;

  constructor(options: ListWatchOptions<T>) {
    this.#options = options;
  }

  /** Has listed, and is not failing now. One cut watch does not count: that is routine. */
  get healthy(): boolean {
    return this.#listed && this.#failures < 2 && !this.#options.signal.aborted;
  }

  /** Why it is failing, if it is. */
  get lastError(): Error | undefined {
    return this.#lastError;
  }

  /**
   * Starts on the first call. Resolves once a list begun after this call is committed; the watch restarts from its
   * version. Retries for ever, and rejects only on abort.
   */
  sync(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#options.signal.throwIfAborted();
      this.#waiters.push({ resolve, reject });
      this.#version = undefined;
      if (this.#step) this.#step.abort();
      else void this.#run();
    });
  }

  async #run(): Promise<void> {
    const { signal } = this.#options;
    onAbort(signal, () => this.#step?.abort());
    while (!signal.aborted) {
      const step = (this.#step = new AbortController()).signal;
      try {
        if (this.#version === undefined || systemClock.now() >= this.#relistAt) await this.#list(step);
        else await this.#watch(this.#version, step);
      } catch (error) {
        if (!step.aborted) await pause(this.#noteFailure(error), step);
      }
    }
    for (const waiter of this.#waiters.splice(0)) waiter.reject(signal.reason);
  }

  async #list(step: AbortSignal): Promise<void> {
    const { client, handler, relistEveryMs } = this.#options;
    this.#version = undefined;
    const list = handler.beginList();
    const version = await listAll<T>(client, { ...this.#options, signal: step }, (item) => {
      try {
        list.add(item);
      } catch (err) {
        // One object that the handler cannot take must not keep all the others from it.
        this.#logHandlerError(err);
      }
    });
    step.throwIfAborted();
    // The handler may call sync() as it commits, and that caller is owed a later list.
    const served = this.#waiters.length;
    this.#version = version;
    this.#relistAt = systemClock.now() + (relistEveryMs || Infinity) * (1 + Math.random() / 2);
    try {
      list.commit(version);
    } catch (error) {
      this.#version = undefined;
      throw error;
    }
    // Later lists prove nothing about the watch that failed, so they do not reset its backoff.
    if (!this.#listed || served > 0) this.#noteSuccess();
    this.#listed = true;
    for (const waiter of this.#waiters.splice(0, served)) waiter.resolve();
  }

  async #watch(resourceVersion: string, step: AbortSignal): Promise<void> {
    const { client, path, metadataOnly, watchSeconds = WATCH_SECONDS } = this.#options;
    const untilRelist = Math.max(1, (this.#relistAt - systemClock.now()) / 1000);
    const seconds = Math.round(Math.min(untilRelist, watchSeconds * (1 + Math.random())));
    const startedAt = systemClock.now();
    let cancelSuccess: CancelTimer | undefined;
    await client
      .streamLines(
        {
          path,
          query: {
            ...selectorsOf(this.#options),
            watch: 'true',
            allowWatchBookmarks: 'true',
            resourceVersion,
            timeoutSeconds: String(seconds),
          },
          metadataOnly,
          signal: step,
          lifetimeMs: (seconds + watchSeconds * GRACE_FRACTION) * 1000,
          // A refusal can come as the first event of a watch that opened well.
          onOpen: () => (cancelSuccess = systemClock.after(250, () => this.#noteSuccess())),
        },
        (line) => {
          if (!step.aborted) this.#deliver(JSON.parse(line) as WatchEvent<T>);
        },
      )
      .finally(() => cancelSuccess?.());
    if (this.#version === resourceVersion && systemClock.now() - startedAt < 250) {
      throw new Error('the watch was closed as soon as it opened');
    }
  }

  #deliver(event: WatchEvent<T>): void {
    if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, event.object);
    const { handler } = this.#options;
    const version = (this.#version = event.object.metadata.resourceVersion);
    if (this.#failures > 0) this.#noteSuccess();
    try {
      if (event.type === 'BOOKMARK') handler.bookmark?.(version);
      else handler.change(event.type, event.object);
    } catch (err) {
      this.#logHandlerError(err);
      this.#relistAt = Math.min(this.#relistAt, systemClock.now() + RELIST_AFTER_HANDLER_ERROR_MS);
    }
  }

  #noteSuccess(): void {
    if (this.#warnedAt !== undefined) this.#options.logger.info(this.#subject(), 'watch restored');
    this.#warnedAt = undefined;
    this.#failures = 0;
    this.#lastError = undefined;
  }

  /** Returns how long to wait. */
  #noteFailure(err: unknown): number {
    const { logger } = this.#options;
    if (isVersionUnusable(err)) this.#version = undefined;
    this.#lastError = err instanceof Error ? err : new Error(String(err));
    this.#failures++;
    if (this.#failures > 2 && systemClock.now() - (this.#warnedAt ?? -Infinity) > WARN_EVERY_MS) {
      this.#warnedAt = systemClock.now();
      logger.warn({ ...this.#subject(), err }, 'cannot list or watch; retrying');
    } else {
      logger.debug({ ...this.#subject(), err }, 'watch interrupted');
    }
    const waitMs = backoffMs(RETRY, this.#failures) * (0.5 + Math.random() / 2);
    return Math.max(waitMs, (err instanceof ApiError && err.retryAfterMs) || 0);
  }

  #logHandlerError(err: unknown): void {
    this.#options.logger.error({ ...this.#subject(), err }, 'watch handler failed');
  }

  #subject(): object {
    return { path: this.#options.path, selector: this.#options.labelSelector };
  }
}

/** Compacted away, or ahead of the server, as after etcd was restored from a backup. */
function isVersionUnusable(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return (
    error.status === 410 ||
    error.causes.some((cause) => cause.reason === 'ResourceVersionTooLarge') ||
    /too large resource version/i.test(error.message)
  );
}
