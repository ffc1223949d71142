// One watch of each kind's jobs, which serves all shards and the dashboard.
import type { JobObject } from '../../../machines/job/model/api.js';
import type { Kind } from '../../../machines/job/model/kind.js';
import { jobKey } from '../../../machines/job/model/names.js';
import { shardOf } from '../../../machines/sharding/shard-of.js';
import type { KubeClient } from '../../kube/client.js';
import { ListWatch, type WatchHandler } from '../../kube/list-watch.js';
import type { Logger } from '../../telemetry/logger.js';
import type { JobObserver } from '../observers.js';
import { jobsPath } from '../paths.js';
import { describeMissingCrd } from '../preflight.js';
import type { Shard } from '../shard.js';
import { RELIST_EVERY_MS } from './child-watches.js';

export interface JobWatchOptions {
  readonly client: KubeClient;
  readonly kinds: readonly Kind[];
  readonly namespace: string | undefined;
  readonly shards: ReadonlyMap<number, { readonly shard: Shard }>;
  readonly observer: JobObserver | undefined;
  readonly logger: Logger;
  readonly signal: AbortSignal;
}

export class JobWatches {
  readonly #watches: ReadonlyMap<Kind, ListWatch<JobObject>>;

  constructor(options: JobWatchOptions) {
    this.#watches = new Map(options.kinds.map((kind) => [kind, watchOf(kind, options)]));
  }

  /** Why one of them is failing, if one is. */
  get fault(): string | undefined {
    const [kind, watch] = [...this.#watches].find(([, { healthy }]) => !healthy) ?? [];
    return kind && `cannot watch ${kind.name}s: ${watch?.lastError?.message ?? 'still listing'}`;
  }

  /** Resolves once every shard that is open now has had a list of each kind. */
  async sync(): Promise<void> {
    await Promise.all([...this.#watches.values()].map((watch) => watch.sync()));
  }
}

function watchOf(kind: Kind, options: JobWatchOptions): ListWatch<JobObject> {
  const { client, kinds, namespace, observer, logger, signal } = options;
  // The other kinds go on, and this one joins them when its CRD comes.
  const onMissing = (): void => {
    logger.warn(describeMissingCrd(kind));
    observer?.beginList(kind).commit();
  };
  return new ListWatch({
    client,
    path: jobsPath(kind, namespace),
    handler: routerOf(kind, options),
    onMissing: kinds.length > 1 ? onMissing : undefined,
    logger,
    relistEveryMs: RELIST_EVERY_MS,
    signal,
  });
}

function routerOf(kind: Kind, { shards, observer }: JobWatchOptions): WatchHandler<JobObject> {
  return {
    beginList() {
      const lists = new Map(
        [...shards].map(([number, { shard }]) => [number, shard.context.jobs.of(kind).beginList()]),
      );
      const observed = observer?.beginList(kind);
      return {
        add(job) {
          lists.get(shardOf(jobKey(job.metadata)))?.add(job);
          observed?.add(job);
        },
        drop(job) {
          lists.get(shardOf(jobKey(job.metadata)))?.drop?.(job);
          observed?.drop(job);
        },
        commit(version) {
          for (const list of lists.values()) list.commit(version);
          observed?.commit();
        },
      };
    },
    change(type, job) {
      shards.get(shardOf(jobKey(job.metadata)))?.shard.jobChanged(kind, type, job);
      observer?.change(kind, type, job);
    },
  };
}
