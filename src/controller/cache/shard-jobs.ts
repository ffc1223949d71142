// One shard's jobs of every kind. Each kind has its own watch, and so its own cache.
import type { Job, Settings } from '../../../machines/job/model/job.js';
import { keyOf, type Kind } from '../../../machines/job/model/kind.js';
import { JobCache, type JobCacheOptions, type JobEntry } from './job-cache.js';

export type JobListener = Pick<JobCacheOptions, 'onChange' | 'onGone'>;

export class ShardJobs {
  /** Set while this instance runs the shard. */
  listener: JobListener | undefined;
  readonly #caches: ReadonlyMap<Kind, JobCache>;

  constructor(kinds: readonly Kind[], settings: Settings) {
    const forward: JobListener = {
      onChange: (key) => this.listener?.onChange(key),
      onGone: (key, job) => this.listener?.onGone(key, job),
    };
    this.#caches = new Map(kinds.map((kind) => [kind, new JobCache({ ...forward, kind, settings })]));
  }

  of(kind: Kind): JobCache {
    const cache = this.#caches.get(kind);
    if (!cache) throw new Error(`this instance runs no ${kind.name}s`);
    return cache;
  }

  get(key: string): Readonly<JobEntry> | undefined {
    for (const { entries } of this.#caches.values()) {
      const entry = entries.get(key);
      if (entry) return entry;
    }
    return undefined;
  }

  *[Symbol.iterator](): Generator<[key: string, entry: Readonly<JobEntry>]> {
    for (const { entries } of this.#caches.values()) yield* entries;
  }

  /** The jobs of other kinds that have its name, and so its shard. */
  namesakesOf(job: Job): Readonly<JobEntry>[] {
    if (this.#caches.size === 1) return [];
    return [...this.#caches].flatMap(
      ([kind, { entries }]) => (kind !== job.kind && entries.get(keyOf(kind, job))) || [],
    );
  }
}
