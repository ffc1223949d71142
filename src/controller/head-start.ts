// Listing a shard's children takes as long as they are many and large. A new job need not wait for that: if it had no
// pod before the list began, the list has nothing to tell of its pods.
import type { Job } from '../../machines/job/model/job.js';
import { keyOf } from '../../machines/job/model/kind.js';
import { LABELS } from '../../machines/job/model/names.js';
import { onAbort } from '../abort.js';
import type { Limiter } from '../limiter.js';
import { childrenPath } from './paths.js';
import { send, type ShardContext } from './shard-context.js';

export interface HeadStartOptions {
  /** Read after the shard was claimed, and before its list of pods began. */
  readonly podsVersion: string;
  /** Bounds the checks of all shards: on an old etcd each reads every pod of its namespace, and slows the list itself. */
  readonly checks: Pick<Limiter, 'run'>;
}

/** Gives each new job one pass before its shard has started. */
export class HeadStart {
  readonly #context: ShardContext;
  readonly #options: HeadStartOptions;
  readonly #tried = new Set<string>();
  readonly #ended = new AbortController();

  constructor(context: ShardContext, options: HeadStartOptions) {
    this.#context = context;
    this.#options = options;
  }

  wants(job: Job): boolean {
    const isNew = !job.status.conditions && this.#context.jobs.namesakesOf(job).length === 0;
    return isNew && !this.#tried.has(keyOf(job.kind, job));
  }

  async admits(job: Job): Promise<boolean> {
    if (!this.wants(job)) return false;
    this.#tried.add(keyOf(job.kind, job));
    const hadNoPods = await this.#check(job);
    const { jobs } = this.#context;
    return hadNoPods && jobs.of(job.kind).has(job) && jobs.namesakesOf(job).length === 0;
  }

  /** Returns the keys of the jobs whose wake-ups it has kept back. */
  end(): Iterable<string> {
    this.#ended.abort();
    return this.#tried;
  }

  /** False on any error, and at once when the shard starts: the job then has its turn like any other. */
  #check(job: Job): Promise<boolean> {
    const { signal } = this.#ended;
    return new Promise((resolve) => {
      const unsubscribe = onAbort(signal, () => resolve(false));
      void this.#options.checks
        .run(() => this.#hadNoPods(job), { group: job.namespace, signal })
        .catch((err: unknown) => {
          if (!signal.aborted) this.#context.logger.debug({ job: keyOf(job.kind, job), err }, 'no head start');
          return false;
        })
        .then(resolve)
        .finally(unsubscribe);
    });
  }

  async #hadNoPods(job: Job): Promise<boolean> {
    const { items, metadata } = await send<{ items: unknown[] | null; metadata: { continue?: string } }>(
      this.#context,
      job,
      {
        method: 'GET',
        path: childrenPath('Pod', job.namespace, this.#context.settings),
        query: {
          labelSelector: `${LABELS.job}=${job.name}`,
          resourceVersion: this.#options.podsVersion,
          resourceVersionMatch: 'Exact',
          limit: '1',
        },
        metadataOnly: true,
      },
    );
    return !items?.length && !metadata.continue;
  }
}
