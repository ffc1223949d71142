// Each job's transitions, in a capped and expiring Redis list under its UID. Recording never waits and never throws.
import type { Redis } from 'ioredis';
import { clip } from '../../machines/job/model/text.js';
import { systemClock, type CancelTimer } from '../clock.js';
import { withoutCommand } from '../report/redact.js';
import type { Step } from '../report/timeline.js';
import type { Logger } from '../telemetry/logger.js';

export const MAX_STEPS = 200;
const KEEP_SECONDS = 7 * 24 * 3600;
const MAX_MESSAGE_LENGTH = 500;
const FLUSH_AFTER_MS = 250;
const RETRY_AFTER_MS = 2000;
/** What is held while Redis is away; later steps are dropped. */
const MAX_PENDING_STEPS = 10_000;
/** Small enough that a batch holds up neither the event loop nor the queue's own commands. */
const JOBS_PER_BATCH = 200;

export class History {
  readonly #redis: Redis;
  readonly #prefix: string;
  readonly #logger: Logger;
  readonly #pending = new Map<string, Step[]>();
  readonly #deleted: string[] = [];
  #pendingSteps = 0;
  #cancelTimer: CancelTimer | undefined;
  #closed = false;

  constructor(redis: Redis, prefix: string, logger: Logger) {
    this.#redis = redis;
    this.#prefix = prefix;
    this.#logger = logger;
  }

  transition(job: { uid: string }, step: Step): void {
    if (this.#closed || this.#pendingSteps >= MAX_PENDING_STEPS) return;
    const steps = this.#pending.get(job.uid) ?? [];
    this.#pending.set(job.uid, steps);
    steps.push({ ...step, message: clip(withoutCommand(step.message), MAX_MESSAGE_LENGTH) });
    this.#pendingSteps++;
    this.#flushAfter(FLUSH_AFTER_MS);
  }

  /** No page shows a deleted job, and short jobs with a TTL would otherwise fill Redis for a week. */
  forget(uid: string): void {
    if (this.#closed || this.#deleted.length >= MAX_PENDING_STEPS) return;
    this.#deleted.push(uid);
    this.#flushAfter(FLUSH_AFTER_MS);
  }

  /** Oldest first. Rejects when Redis does not answer. */
  async read(uid: string): Promise<Step[]> {
    const stored = await this.#redis.lrange(this.#keyOf(uid), 0, -1);
    // Across a handover two instances write to one list, each after its own delay.
    return stored.map((text) => JSON.parse(text) as Step).sort((a, b) => a.at - b.at);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelTimer?.();
    await this.#flush();
  }

  #hasWork(): boolean {
    return this.#pendingSteps > 0 || this.#deleted.length > 0;
  }

  #keyOf(uid: string): string {
    return `${this.#prefix}:history:${uid}`;
  }

  #flushAfter(delayMs: number): void {
    const flush = async (): Promise<void> => {
      await this.#flush();
      this.#cancelTimer = undefined;
      if (this.#hasWork() && !this.#closed) this.#flushAfter(RETRY_AFTER_MS);
    };
    this.#cancelTimer ??= systemClock.after(delayMs, () => void flush(), { unref: true });
  }

  async #flush(): Promise<void> {
    while (this.#hasWork() && this.#redis.status === 'ready') {
      const batch = this.#redis.pipeline();
      let jobs = 0;
      for (const [uid, steps] of this.#pending) {
        const key = this.#keyOf(uid);
        batch.rpush(key, ...steps.map((step) => JSON.stringify(step)));
        batch.ltrim(key, -MAX_STEPS, -1).expire(key, KEEP_SECONDS);
        this.#pending.delete(uid);
        this.#pendingSteps -= steps.length;
        if (++jobs === JOBS_PER_BATCH) break;
      }
      // Only after every pending step, which would bring a key back.
      if (this.#pendingSteps === 0 && this.#deleted.length > 0) {
        batch.unlink(this.#deleted.splice(0, JOBS_PER_BATCH).map((uid) => this.#keyOf(uid)));
      }
      // A batch that fails is not sent again: Redis may have taken it, and a gap misleads less than a repeat.
      const error = await batch.exec().then(
        (replies) => replies?.find(([failure]) => failure)?.[0],
        (failure: unknown) => failure,
      );
      if (error) return this.#logger.debug({ err: error, jobs }, 'history was not stored');
    }
  }
}
