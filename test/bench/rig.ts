// One run's control plane and side, with the means to load them and to measure them from outside.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import type { Kind } from '../../machines/job/model/kind.js';
import { connect, type KubeClient } from '../../src/kube/client.js';
import { ListWatch } from '../../src/kube/list-watch.js';
import { createLogger } from '../../src/telemetry/logger.js';
import {
  assumedPod,
  ends,
  Kubelet,
  pathOf,
  runs,
  startCluster,
  stateOf,
  TFJOB,
  tfjob,
  type PrivateCluster,
  type TFJobObject,
  type TFJobOptions,
} from '../kit/real/harness.js';
import type { Outcomes } from './measures.js';
import { NAMESPACE, type Running, type Side } from './sides.js';
import { cpuSeconds, peakMebibytes } from './usage.js';

export const WORKERS = 8;
const START_CAP_SECONDS = 120;
const WARM_UP_JOBS = 5;
const STEPS = { Running: () => runs(), Succeeded: () => ends(0), Failed: () => ends(1), Killed: () => ends(137) };

export interface Settings {
  /** Multiplies every size. */
  scale: number;
  /** The longest wait for one phase. */
  capSeconds: number;
  /** The rest between two jobs that are timed alone. */
  gapMs: number;
  /** How long to look for writes that should not happen. */
  idleSeconds: number;
  fsync: boolean;
}

/** What a scenario asks of its cluster. */
export interface Needs {
  jobKinds: readonly Kind[];
  /** Without these there is no controller manager. */
  controllerManagerArgs?: readonly string[];
}

export interface Batch {
  names: string[];
  workers: number;
  startedAt: number;
  /** How many were made, and when the last of them appeared. */
  pods: { count: number; at: number };
  services: { count: number; at: number };
  wantedServices: number;
}

export interface Creation {
  complete: boolean;
  seconds: number;
  /** Of replicas that have both their pod and their Service. */
  podsPerSecond: number;
}

/** The side's requests, leaving out watches, Leases and the benchmark's own. */
export interface RequestCounts {
  writes: number;
  events: number;
  conflicts: number;
  reads: number;
}

export class Rig {
  readonly cluster: PrivateCluster;
  readonly side: Side;
  readonly settings: Settings;
  readonly needs: Needs;
  readonly outcomes: Outcomes = {};
  running: Running | undefined;
  /** A phase ran out of time, so some figures are missing or are rates so far. */
  capped = false;
  readonly #client: KubeClient;
  readonly #batches = new Map<string, Batch>();
  #childWatches = new AbortController();
  #jobWatches = new AbortController();
  readonly #stopping = new AbortController();
  readonly #waiters = new Set<() => void>();
  #failure: unknown;

  private constructor(cluster: PrivateCluster, client: KubeClient, side: Side, settings: Settings, needs: Needs) {
    this.cluster = cluster;
    this.#client = client;
    this.side = side;
    this.settings = settings;
    this.needs = needs;
  }

  static async start(side: Side, settings: Settings, needs: Needs = { jobKinds: [TFJOB] }): Promise<Rig> {
    const { jobKinds, controllerManagerArgs } = needs;
    const cluster = await startCluster({
      controllers: controllerManagerArgs !== undefined,
      controllerManagerArgs,
      crd: false,
      prepare: (api) => side.installCrds(api, jobKinds),
      fsync: settings.fsync,
    });
    const rig = new Rig(cluster, await connect({ kubeconfig: cluster.kubeconfig }), side, settings, needs);
    await rig.watchChildren();
    return rig;
  }

  /** Needed again after `runToSuccess`. */
  async watchChildren(): Promise<void> {
    this.#jobWatches.abort();
    this.#childWatches = new AbortController();
    this.#jobWatches = new AbortController();
    await Promise.all([this.#countChildren('pods'), this.#countChildren('services')]);
  }

  /** Tells of every change to a namespace's objects, until the rig stops. */
  watch<T>(resource: string, namespace: string, onObject: (object: T, gone: boolean) => void): Promise<void> {
    return this.#follow(pathOf(resource, namespace), false, this.#stopping.signal, onObject);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#childWatches.abort();
    this.#jobWatches.abort();
    await this.running?.stop();
    await this.#client.close();
    await this.cluster.stop();
  }

  size(full: number): number {
    return Math.max(2, Math.round(full * this.settings.scale));
  }

  /** Resolves to the seconds from launching the side until a job has its pods. */
  async startSide(instances: number = 1): Promise<number> {
    const startedAt = performance.now();
    this.running = await this.side.start(this.cluster, instances, this.needs.jobKinds);
    const first = this.submit(1, 1);
    if (!(await this.until(() => first.pods.count === 1, START_CAP_SECONDS))) {
      throw new Error(`${this.side.name} made no pod within ${START_CAP_SECONDS} s of its start`);
    }
    await this.timeJobsAlone(WARM_UP_JOBS);
    await this.quiet();
    return (first.pods.at - startedAt) / 1000;
  }

  async stopSide(): Promise<void> {
    await this.running?.stop();
    this.running = undefined;
  }

  submit(jobs: number, workers: number, options: TFJobOptions = {}): Batch {
    const prefix = `b${this.#batches.size}`;
    const names = Array.from({ length: jobs }, (_, index) => `${prefix}-${index}`);
    const job = { replicas: { Worker: workers }, runPolicy: { cleanPodPolicy: 'None' }, ...options };
    const startedAt = performance.now();
    const batch: Batch = {
      names,
      workers,
      startedAt,
      pods: { count: 0, at: NaN },
      services: { count: 0, at: NaN },
      wantedServices: options.annotations?.['tfjob-operator/service'] === 'per-job' ? jobs : jobs * workers,
    };
    const path = pathOf('tfjobs', NAMESPACE);
    void this.#orFail(Promise.all(names.map((name) => this.write('POST', path, tfjob(NAMESPACE, name, job)))));
    this.#batches.set(prefix, batch);
    return batch;
  }

  /** Waits until all of a batch's pods and Services exist, or for the cap. */
  async created({ names, workers, pods, services, wantedServices, startedAt }: Batch): Promise<Creation> {
    const wantedPods = names.length * workers;
    const complete = await this.until(() => pods.count >= wantedPods && services.count >= wantedServices);
    const seconds = ((complete ? Math.max(pods.at, services.at) : performance.now()) - startedAt) / 1000;
    const done = Math.min(pods.count, (services.count / wantedServices) * wantedPods);
    return { complete, seconds, podsPerSecond: done / seconds };
  }

  /** Milliseconds from submitting each job until its pods exist. */
  async timeJobsAlone(jobs: number): Promise<number[]> {
    const times: number[] = [];
    while (times.length < jobs) {
      const batch = this.submit(1, WORKERS);
      if (!(await this.created(batch)).complete) throw new Error(`${this.side.name} did not finish one small job`);
      times.push(batch.pods.at - batch.startedAt);
      await sleep(this.settings.gapMs);
    }
    return times;
  }

  /** Plays the kubelets: all pods run, and a job's pods succeed once it is Running. Tells whether all jobs Succeeded. */
  async runToSuccess(batch: Batch): Promise<boolean> {
    // These have told all they can, and would only load the API server.
    this.#childWatches.abort();
    const started = new Map<string, Promise<unknown>>();
    const succeeded = new Set<string>();
    const ended: Promise<unknown>[] = [];
    const setAll = (job: string, phase: 'Running' | 'Succeeded'): Promise<unknown> =>
      this.#orFail(
        Promise.all(Array.from({ length: batch.workers }, (_, i) => this.setPhase(`${job}-worker-${i}`, phase))),
      );
    await this.#follow<TFJobObject>(pathOf('tfjobs', NAMESPACE), false, this.#jobWatches.signal, (job) => {
      const { name } = job.metadata;
      if (stateOf(job) === 'Succeeded' && batch.names.includes(name)) succeeded.add(name);
      const running = stateOf(job) === 'Running' && started.get(name);
      if (running && started.delete(name)) ended.push(running.then(() => setAll(name, 'Succeeded')));
    });
    for (const name of batch.names) started.set(name, setAll(name, 'Running'));
    const complete = await this.until(() => succeeded.size === batch.names.length);
    await Promise.all(ended);
    return complete;
  }

  /** One request, with no read before it and no reply to parse. */
  async setPhase(pod: string, phase: keyof typeof STEPS, namespace: string = NAMESPACE): Promise<void> {
    const kubelet = new Kubelet(this.cluster.api, namespace, (path, patch) => this.write('PATCH', path, patch));
    await kubelet.report(assumedPod(pod), STEPS[phase]());
  }

  /** Checks at every watch event, so that no polling interval blurs a time. False if the cap came first. */
  async until(done: () => boolean, capSeconds: number = this.settings.capSeconds): Promise<boolean> {
    const deadline = performance.now() + capSeconds * 1000;
    while (!done()) {
      if (this.#failure) throw this.#failure;
      this.running?.assertAlive();
      if (performance.now() > deadline) {
        this.capped = true;
        return false;
      }
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          this.#waiters.delete(waiter);
          resolve();
        };
        const waiter = (): void => (done() ? wake() : undefined);
        const timer = setTimeout(wake, 250);
        this.#waiters.add(waiter);
      });
    }
    return true;
  }

  /** Waits, for 10 s at most, until the API server and the side have all but stopped using the CPU. */
  async quiet(): Promise<void> {
    const total = (): number => this.apiServerCpu() + this.cpu();
    for (let round = 0, before = total(); round < 40; round++) {
      await sleep(250);
      const now = total();
      if (now - before < 0.04) return;
      before = now;
    }
  }

  /** Waits until a second passes with no write, so that deferred Events are counted. */
  async settledRequests(): Promise<RequestCounts> {
    const deadline = performance.now() + this.settings.capSeconds * 1000;
    for (let before = await this.requests(); ;) {
      await sleep(1100);
      const now = await this.requests();
      if (now.writes === before.writes) return now;
      if (performance.now() > deadline) throw new Error(`${this.side.name} does not stop writing`);
      before = now;
    }
  }

  async requests(): Promise<RequestCounts> {
    const counts = { writes: 0, events: 0, conflicts: 0, reads: 0 };
    const page = await this.cluster.api.request<string>('GET', '/metrics');
    for (const [, labels = '', value] of page.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
      const label = (name: string): string => new RegExp(`(?:^|,)${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
      const [verb, resource] = [label('verb'), label('resource')];
      const own =
        (resource === 'pods' && label('subresource') === 'status') || (resource === 'tfjobs' && verb === 'POST');
      if (own || !['pods', 'services', 'events', 'tfjobs'].includes(resource) || verb === 'WATCH') continue;
      counts[verb === 'GET' || verb === 'LIST' ? 'reads' : 'writes'] += Number(value);
      if (resource === 'events' && verb !== 'LIST') counts.events += Number(value);
      if (label('code') === '409') counts.conflicts += Number(value);
    }
    return counts;
  }

  /** Our passes so far, and Redis's reads. Commands that are sent together take one read, so these are round trips. */
  async queueWork(): Promise<{ passes: number; redisReads: number }> {
    const redis = new Redis(this.cluster.redisUrl);
    const stats = await redis.info('stats').finally(() => redis.disconnect());
    const passes = (await this.running?.operators[0]?.metric('tfjob_operator_queue_deliveries_total')) ?? 0;
    return { passes, redisReads: Number(/total_reads_processed:(\d+)/.exec(stats)?.[1]) };
  }

  /** How many times the objects of a namespace were written after a version. */
  async changesSince(resource: string, namespace: string, resourceVersion: string): Promise<number> {
    let changes = 0;
    const query = { watch: 'true', resourceVersion, timeoutSeconds: '1' };
    await this.#client.streamLines({ path: pathOf(resource, namespace), query, lifetimeMs: 30_000 }, (line) => {
      if (line.startsWith('{"type":"ERROR"')) throw new Error(`cannot count the changes to ${resource}: ${line}`);
      changes++;
    });
    return changes;
  }

  /** The side's CPU seconds so far. Ours include Redis's. */
  cpu(): number {
    return this.instanceCpu().reduce((a, b) => a + b, this.redisCpu());
  }

  instanceCpu(): number[] {
    return this.running?.groups.map(cpuSeconds) ?? [];
  }

  redisCpu(): number {
    return this.side.kind === 'ours' ? cpuSeconds(this.cluster.valkey.process?.child.pid ?? NaN) : 0;
  }

  apiServerCpu(): number {
    return cpuSeconds(this.cluster.controlPlane.processes.apiServer?.child.pid ?? NaN);
  }

  peakMemory(): number {
    return Math.max(...(this.running?.groups.map(peakMebibytes) ?? []));
  }

  redisPeakMemory(): number {
    return peakMebibytes(this.cluster.valkey.process?.child.pid ?? NaN);
  }

  write(method: 'POST' | 'PATCH' | 'DELETE', path: string, body: object): Promise<void> {
    return this.#client.request({
      method,
      path,
      body,
      lane: 'bulk',
      metadataOnly: true,
      ignoreReply: true,
      timeoutMs: 90_000,
    });
  }

  /** A failed write of ours ends the run at the next wait. */
  #orFail(writes: Promise<unknown>): Promise<unknown> {
    return writes.catch((error: unknown) => (this.#failure ??= error));
  }

  #countChildren(resource: 'pods' | 'services'): Promise<void> {
    const seen = new Set<string>();
    return this.#follow<{ metadata: { name: string; uid: string } }>(
      pathOf(resource, NAMESPACE),
      true,
      this.#childWatches.signal,
      ({ metadata }) => {
        const tally = this.#batches.get(metadata.name.split('-')[0] ?? '')?.[resource];
        if (!tally || seen.has(metadata.uid)) return;
        seen.add(metadata.uid);
        tally.count++;
        tally.at = performance.now();
      },
    );
  }

  #follow<T>(
    path: string,
    metadataOnly: boolean,
    signal: AbortSignal,
    onObject: (object: T, gone: boolean) => void,
  ): Promise<void> {
    const add = (object: T, gone: boolean = false): void => {
      onObject(object, gone);
      for (const waiter of this.#waiters) waiter();
    };
    return new ListWatch<T>({
      client: this.#client,
      logger: createLogger({ level: 'warn' }),
      path,
      metadataOnly,
      signal,
      watchSeconds: 600,
      handler: {
        beginList: () => ({ add, commit: () => {} }),
        change: (type, object) => add(object, type === 'DELETED'),
      },
    }).sync();
  }
}
