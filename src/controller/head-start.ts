// Listing a shard's children takes as long as they are many and large. A new job need not wait for that: if it had no
// pod before the list began, the list has nothing to tell of its pods.
import type { Job } from '../../machines/job/model/job.js';
import { keyOf } from '../../machines/job/model/kind.js';
import { LABELS } from '../../machines/job/model/names.js';
import { childrenPath } from './paths.js';
import { send, type ShardContext } from './shard-context.js';

/** All of a namespace's places: on an old etcd the check reads every pod there, and would slow the list itself. */
const CHECK_PLACES = 32;

/** Gives each new job one pass before its shard has started. */
export class HeadStart {
  readonly #context: ShardContext;
  readonly #podsVersion: string;
  readonly #tried = new Set<string>();
  readonly #ended = new AbortController();

  /** `podsVersion` was read after the shard was claimed, and before its list of pods began. */
  constructor(context: ShardContext, podsVersion: string) {
    this.#context = context;
    this.#podsVersion = podsVersion;
  }

  wants(job: Job): boolean {
    const isNew = !job.status.conditions && this.#context.jobs.namesakesOf(job).length === 0;
    return isNew && !this.#tried.has(keyOf(job.kind, job));
  }

  async admits(job: Job): Promise<boolean> {
    if (!this.wants(job)) return false;
    this.#tried.add(keyOf(job.kind, job));
    // Whatever the error, the job's turn comes when the shard starts.
    const hadNoPods = await this.#hadNoPods(job).catch(() => false);
    const { jobs } = this.#context;
    return hadNoPods && jobs.of(job.kind).has(job) && jobs.namesakesOf(job).length === 0;
  }

  /** Returns the keys of the jobs whose wake-ups it has kept back. */
  end(): Iterable<string> {
    this.#ended.abort();
    return this.#tried;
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
          resourceVersion: this.#podsVersion,
          resourceVersionMatch: 'Exact',
          limit: '1',
        },
        metadataOnly: true,
        places: CHECK_PLACES,
        beforeSend: () => this.#ended.signal.throwIfAborted(),
      },
    );
    return !items?.length && !metadata.continue;
  }
}
