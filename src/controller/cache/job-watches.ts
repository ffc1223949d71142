// One watch of each kind's jobs, which fills the caches of all shards, so that a shard starts with no list of jobs.
import type { JobObject } from '../../../machines/job/model/api.js';
import type { Settings } from '../../../machines/job/model/job.js';
import type { Kind } from '../../../machines/job/model/kind.js';
import { jobKey } from '../../../machines/job/model/names.js';
import { shardOf } from '../../../machines/sharding/shard-of.js';
import { ALL_SHARDS } from '../../../machines/sharding/shards.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { ListWatch, type WatchHandler } from '../../kube/list-watch.js';
import { presentVersion } from '../../kube/list.js';
import type { Logger } from '../../telemetry/logger.js';
import type { CrdCheck } from '../crd-check.js';
import type { JobObserver } from '../observers.js';
import { jobsPath } from '../paths.js';
import { describeMissingCrd } from '../preflight.js';
import type { Shard } from '../shard.js';
import { RELIST_EVERY_MS } from './child-watches.js';
import { ShardJobs } from './shard-jobs.js';

export interface JobWatchOptions {
  readonly client: KubeClient;
  readonly kinds: readonly Kind[];
  readonly namespace: string | undefined;
  readonly settings: Settings;
  /** Those that this instance runs. */
  readonly shards: ReadonlyMap<number, { readonly shard: Shard }>;
  readonly crds: CrdCheck;
  readonly observer: JobObserver | undefined;
  readonly logger: Logger;
  readonly signal: AbortSignal;
}

export class JobWatches {
  /** By shard. */
  readonly jobs: readonly ShardJobs[];
  /** Resolves once every kind has had its first list. Rejects only on abort. */
  readonly listed: Promise<unknown>;
  readonly #options: JobWatchOptions;
  readonly #watches: ReadonlyMap<Kind, ListWatch<JobObject>>;

  constructor(options: JobWatchOptions) {
    const { kinds, settings } = options;
    this.#options = options;
    this.jobs = ALL_SHARDS.map(() => new ShardJobs(kinds, settings));
    this.#watches = new Map(kinds.map((kind) => [kind, watchOf(kind, this.jobs, options)]));
    this.listed = Promise.all([...this.#watches.values()].map((watch) => watch.sync()));
  }

  /** Why one of them is failing, if one is. */
  get fault(): string | undefined {
    const [kind, watch] = [...this.#watches].find(([, { healthy }]) => !healthy) ?? [];
    return kind && `cannot watch ${kind.name}s: ${watch?.lastError?.message ?? 'still listing'}`;
  }

  get forbidden(): boolean {
    return [...this.#watches.values()].some(({ lastError }) => hasStatus(lastError, 403));
  }

  /** The version that each kind's jobs are at on the API server, where the watch may not have come yet. */
  async presentVersions(): Promise<Map<Kind, string>> {
    const { client, kinds, namespace, signal } = this.#options;
    const versionOf = async (kind: Kind): Promise<[Kind, string]> => {
      try {
        return [kind, await presentVersion(client, jobsPath(kind, namespace ?? 'default'), signal)];
      } catch (error) {
        if (hasStatus(error, 404)) return [kind, ''];
        throw error;
      }
    };
    return new Map(await Promise.all(kinds.map(versionOf)));
  }
}

function watchOf(kind: Kind, jobs: readonly ShardJobs[], options: JobWatchOptions): ListWatch<JobObject> {
  const { client, kinds, namespace, observer, logger, signal } = options;
  // The other kinds go on, and this one joins them when its CRD comes.
  const onMissing = (): void => {
    logger.warn(describeMissingCrd(kind));
    observer?.beginList(kind).commit();
  };
  return new ListWatch({
    client,
    path: jobsPath(kind, namespace),
    handler: routerOf(kind, jobs, options),
    onMissing: kinds.length > 1 ? onMissing : undefined,
    logger,
    relistEveryMs: RELIST_EVERY_MS,
    signal,
  });
}

function routerOf(
  kind: Kind,
  jobs: readonly ShardJobs[],
  { shards, crds, observer }: JobWatchOptions,
): WatchHandler<JobObject> {
  return {
    beginList() {
      const lists = jobs.map((shard) => shard.of(kind).beginList());
      const observed = observer?.beginList(kind);
      return {
        add(job) {
          lists[shardOf(jobKey(job.metadata))]?.add(job);
          observed?.add(job);
          // A list is pruned like a reply, so this spares the first new job a dry run.
          if (job.status?.ledger) crds.noteListed(kind);
        },
        drop(job) {
          lists[shardOf(jobKey(job.metadata))]?.drop?.(job);
          observed?.drop(job);
        },
        commit(version) {
          for (const list of lists) list.commit(version);
          observed?.commit();
        },
      };
    },
    change(type, job) {
      const number = shardOf(jobKey(job.metadata));
      const running = shards.get(number);
      if (running) running.shard.jobChanged(kind, type, job);
      else jobs[number]?.of(kind).change(type, job);
      observer?.change(kind, type, job);
    },
  };
}
