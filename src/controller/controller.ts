// Runs the shards that this instance holds: the watches of jobs for them all, watches of their children, and a queue each.
import type { Settings } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import { JOB_STATES, isFinished } from '../../machines/job/model/state.js';
import { pause } from '../concurrency/abort.js';
import { nextTurn, systemClock } from '../concurrency/clock.js';
import type { KubeClient } from '../kube/client.js';
import type { EventRecorder } from '../kube/events.js';
import { presentVersion } from '../kube/list.js';
import type { Queues, ShardQueue } from '../queue/queues.js';
import type { Fence, ShardHost } from '../sharding/fence.js';
import { SharedLimiter } from '../concurrency/shared-limiter.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { ChildWatches } from './cache/child-watches.js';
import { JobWatches } from './cache/job-watches.js';
import { watchPriorities } from './cache/priorities.js';
import { CrdCheck } from './crd-check.js';
import type { JobObserver, TransitionObserver } from './observers.js';
import { childrenPath } from './paths.js';
import type { Environment } from './shard-context.js';
import { Shard } from './shard.js';
import { WatchPace } from './execute/watch-pace.js';
import { findStrays } from './takeover/strays.js';

export type { JobObserver, TransitionObserver };

const TAKEOVER_RETRY_MS = 500;
/** Long enough for a write under way on a healthy API server. After it, a handover goes ahead without the reply. */
const DRAIN_MS = 5000;

export interface ControllerOptions {
  readonly client: KubeClient;
  readonly queues: Queues;
  readonly events: EventRecorder;
  /** Undefined for all namespaces. */
  readonly namespace: string | undefined;
  readonly kinds: readonly Kind[];
  readonly settings: Settings;
  readonly fieldManager?: string;
  readonly observers?: { readonly jobs: JobObserver; readonly transitions: TransitionObserver };
  readonly metrics: Metrics;
  readonly logger: Logger;
}

interface RunningShard {
  readonly shard: Shard;
  readonly watches: ChildWatches;
  readonly endRequests: AbortController;
  queue?: ShardQueue;
  /** The latest error of the reads that the shard needs before it can start. */
  startError?: string;
}

export class Controller implements ShardHost {
  /** No shard starts before this. It takes as long as a list of all jobs, and rejects only once closed. */
  readonly prepared: Promise<unknown>;
  readonly #options: ControllerOptions;
  readonly #environment: Environment;
  readonly #shards = new Map<number, RunningShard>();
  readonly #closing = new AbortController();
  readonly #jobWatches: JobWatches;
  readonly #headStartChecks = new SharedLimiter(2);

  constructor(options: ControllerOptions) {
    const { client, events, kinds, namespace, settings, observers, metrics, logger } = options;
    const { signal } = this.#closing;
    const priorities = new Map<string, number>();
    this.#options = options;
    const prioritiesKnown = settings.gangScheduler
      ? watchPriorities(client, priorities, logger, signal)
      : Promise.resolve();
    this.#environment = {
      client,
      events,
      kinds,
      settings,
      fieldManager: options.fieldManager,
      priorities,
      metrics,
      logger,
      clock: systemClock,
      crds: new CrdCheck(logger, metrics, systemClock),
      pace: new WatchPace(),
      transitions: observers?.transitions,
    };
    const observer = observers?.jobs;
    this.#jobWatches = new JobWatches({
      client,
      kinds,
      namespace,
      settings,
      shards: this.#shards,
      crds: this.#environment.crds,
      observer,
      logger,
      signal,
    });
    this.prepared = Promise.all([prioritiesKnown, this.#jobWatches.listed]);
    for (const result of ['ok', 'error']) metrics.passDuration.zero({ result });
    metrics.beforeScrape(() => this.#measure());
  }

  start(numbers: readonly number[], fence: Fence): void {
    if (numbers.length === 0) return;
    const opened = numbers.map((number) => this.#open(number, fence));
    const watches = new ChildWatches(
      opened.map(({ shard }) => shard.context),
      this.#options,
    );
    const gained = opened.map((each): RunningShard => ({ ...each, watches }));
    for (const running of gained) this.#shards.set(running.shard.context.shard, running);
    this.#bringUp(gained, watches).catch((err: unknown) => {
      if (gained.every(isStopped) || this.#closing.signal.aborted) return;
      this.#options.logger.error({ shards: numbers, err }, 'shards did not start');
    });
  }

  async stop(number: number): Promise<void> {
    const running = this.#shards.get(number);
    if (!running) return;
    this.#shards.delete(number);
    running.shard.stop();
    running.watches.remove(number);
    const cancelGivingUp = systemClock.after(DRAIN_MS, () => running.endRequests.abort());
    await running.queue?.close();
    cancelGivingUp();
    running.endRequests.abort();
  }

  /**
   * Empty once this instance has lost the right to watch any one kind, as when a rollout turns that kind off. The other
   * instances must then take its shards.
   */
  get runnableKinds(): readonly Kind[] {
    return this.#jobWatches.forbidden ? [] : this.#options.kinds;
  }

  notReady(): string | undefined {
    const { fault } = this.#jobWatches;
    if (fault) return fault;
    for (const [number, { shard, watches, startError }] of this.#shards) {
      if (watches.error) return `shard ${number} cannot watch its children: ${watches.error.message}`;
      if (!shard.started) return `shard ${number} is still listing${startError ? `, after: ${startError}` : ''}`;
    }
    return undefined;
  }

  close(): void {
    this.#closing.abort();
  }

  #open(number: number, lease: Fence): Pick<RunningShard, 'shard' | 'endRequests'> {
    const endRequests = new AbortController();
    lease.signal.addEventListener('abort', () => endRequests.abort(lease.signal.reason), {
      signal: endRequests.signal,
    });
    const shard = new Shard(
      number,
      { signal: endRequests.signal, assertHeld: () => lease.assertHeld() },
      this.#environment,
      this.#jobWatches.jobs[number],
    );
    return { shard, endRequests };
  }

  async #bringUp(gained: readonly RunningShard[], watches: ChildWatches): Promise<void> {
    const { client, kinds, namespace, settings, queues } = this.#options;
    const { signal } = this.#closing;
    const [jobVersions, podsVersion] = await Promise.all([
      this.#persist(gained, () => this.#jobWatches.presentVersions()),
      this.#persist(gained, () =>
        presentVersion(client, childrenPath('Pod', namespace ?? 'default', settings), signal),
      ),
      this.prepared,
    ]);
    if (!jobVersions || podsVersion === undefined) return;
    for (const running of gained.filter((each) => !isStopped(each))) {
      const { shard } = running;
      for (const [kind, version] of jobVersions) shard.context.jobs.of(kind).takeOver(version);
      running.queue = queues.open(shard.context.shard, shard);
      shard.startEarly((key, cause) => running.queue?.enqueue(key, cause), {
        podsVersion,
        checks: this.#headStartChecks,
      });
    }
    const [strays] = await Promise.all([
      this.#persist(gained, () => findStrays(client, kinds, namespace, settings, signal)),
      watches.sync(),
    ]);
    for (const running of gained) {
      if (strays && !isStopped(running))
        running.shard.start((key, cause) => running.queue?.enqueue(key, cause), strays);
      // A shard may hold thousands of jobs, each of which it now looks at.
      await nextTurn(systemClock);
    }
  }

  /** Resolves to undefined if all these shards are stopped first. */
  async #persist<T>(shards: readonly RunningShard[], read: () => Promise<T>): Promise<T | undefined> {
    const { signal } = this.#closing;
    while (!signal.aborted && !shards.every(isStopped)) {
      try {
        return await read();
      } catch (err) {
        const level = signal.aborted || shards.some(({ startError }) => startError) ? 'debug' : 'warn';
        this.#options.logger[level]({ err }, 'cannot read what a shard starts from; retrying');
        for (const running of shards) running.startError = err instanceof Error ? err.message : String(err);
        await pause(TAKEOVER_RETRY_MS, signal);
      }
    }
    return undefined;
  }

  #measure(): void {
    const { metrics } = this.#options;
    const sizes = { jobs: 0, pods: 0, services: 0, podgroups: 0 };
    const states = new Map(JOB_STATES.map((state) => [state, 0]));
    metrics.jobsHeldUp.reset();
    for (const { shard } of this.#shards.values()) {
      const { jobs, children } = shard.context;
      shard.meterGpus();
      sizes.pods += children.Pod.size;
      sizes.services += children.Service.size;
      sizes.podgroups += children.PodGroup.size;
      for (const [, { job }] of jobs) {
        sizes.jobs++;
        const { reason } = job.status;
        if (reason && !isFinished(job.state)) metrics.jobsHeldUp.inc({ job_namespace: job.namespace, reason });
        states.set(job.state, (states.get(job.state) ?? 0) + 1);
      }
    }
    for (const [kind, size] of Object.entries(sizes)) metrics.cacheSize.set({ kind }, size);
    for (const [state, count] of states) metrics.jobs.set({ state }, count);
  }
}

function isStopped({ shard }: RunningShard): boolean {
  return shard.context.stopping.aborted;
}
