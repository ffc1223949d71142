// One pod on the node, from its first container to its last status, in the order that a kubelet keeps.
import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { AdminApiError, ignoreStatus, pathOf } from '../admin-api.js';
import { Container, timestamp } from './container.js';
import { NODE_ADDRESS } from './environment.js';
import { type LaunchContext, podDirectory, prepareLaunch } from './launch.js';

export interface PodContext extends LaunchContext {
  output(pod: V1Pod, container: string, text: string): void;
}

const RETRY_MS = 500;
const MAX_TIMER_MS = 2 ** 31 - 1;

const isSidecar = (container: Container): boolean => container.spec.restartPolicy === 'Always';

export class PodRun {
  readonly #pod: V1Pod;
  readonly #context: PodContext;
  readonly #init: Container[];
  readonly #main: Container[];
  readonly #startTime = timestamp();
  /** Aborts once no container may start any more. */
  readonly #ending = new AbortController();
  readonly #lived: Promise<void>;
  readonly #conditions = new Map<string, { type: string; status: string; lastTransitionTime: string }>();
  #initialized = false;
  #finished = false;
  #discarded = false;
  #deadlineExceeded = false;
  #killAt = Infinity;
  #stopped = Promise.resolve();
  #deletionGraceSeconds = Infinity;
  #statusIsStale = false;
  #reporting = Promise.resolve();

  constructor(pod: V1Pod, context: PodContext) {
    this.#pod = pod;
    this.#context = context;
    const { initContainers = [], containers = [] } = pod.spec ?? {};
    const build = (spec: V1Container): Container =>
      new Container(spec, initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating', {
        prepare: () => prepareLaunch(context, pod, spec, this.#ending.signal),
        changed: () => this.#report(),
        output: ({ text }) => context.output(pod, spec.name, text),
      });
    this.#init = initContainers.map(build);
    this.#main = containers.map(build);
    this.#lived = this.#live();
  }

  container(name: string): Container | undefined {
    return [...this.#init, ...this.#main].find(({ spec }) => spec.name === name);
  }

  /** Graceful deletion: ends the containers, reports how they ended, and only then lets the pod go. */
  async delete(graceSeconds: number): Promise<void> {
    if (graceSeconds >= this.#deletionGraceSeconds) return;
    this.#deletionGraceSeconds = graceSeconds;
    await this.#stopContainers(graceSeconds);
    await this.#lived;
    await this.#reporting;
    const { namespace, name = '', uid } = this.#pod.metadata ?? {};
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    await this.#persist(() => this.#context.api.delete('pods', namespace, name, options));
  }

  /** The pod is gone, or the node is stopping: kills what runs and reports nothing more. */
  async discard(): Promise<void> {
    this.#discarded = true;
    await this.#stopContainers(0);
    await this.#lived;
    await rm(podDirectory(this.#context, this.#pod), { recursive: true, force: true }).catch(() => {});
  }

  async #live(): Promise<void> {
    const {
      restartPolicy = 'Always',
      activeDeadlineSeconds,
      terminationGracePeriodSeconds: grace = 30,
    } = this.#pod.spec ?? {};
    const expire = (): void => {
      this.#deadlineExceeded = true;
      void this.#stopContainers(grace);
    };
    const deadlineMs = (activeDeadlineSeconds ?? Infinity) * 1000;
    const deadline = deadlineMs <= MAX_TIMER_MS ? setTimeout(expire, deadlineMs) : undefined;

    this.#report();
    this.#initialized = await this.#initialize(restartPolicy);
    if (this.#initialized) await Promise.all(this.#main.map((container) => container.run(restartPolicy)));
    clearTimeout(deadline);
    await this.#stopContainers(grace);
    for (const container of [...this.#init, ...this.#main]) {
      // After a failed init container the others are left waiting, as on a real node.
      if (container.hasRun || this.#deletionGraceSeconds < Infinity) container.abandon();
    }
    this.#finished = true;
    this.#report();
  }

  async #initialize(restartPolicy: string): Promise<boolean> {
    for (const container of this.#init) {
      if (this.#ending.signal.aborted) return false;
      if (isSidecar(container)) {
        await Promise.race([container.started, container.run('Always')]);
      } else {
        await container.run(restartPolicy === 'Never' ? 'Never' : 'OnFailure');
        if (!container.succeeded) return false;
      }
    }
    return !this.#ending.signal.aborted;
  }

  /** Sidecars go last, in reverse order, within what is left of the grace period. */
  async #stopContainers(graceSeconds: number): Promise<void> {
    const killAt = Date.now() + Math.min(graceSeconds * 1000, MAX_TIMER_MS);
    this.#ending.abort();
    if (killAt < this.#killAt) {
      this.#killAt = killAt;
      this.#stopped = this.#stopInOrder();
    }
    await this.#stopped;
  }

  async #stopInOrder(): Promise<void> {
    const stop = (container: Container): Promise<void> => container.stop(Math.max(0, this.#killAt - Date.now()));
    await Promise.all([...this.#init.filter((container) => !isSidecar(container)), ...this.#main].map(stop));
    for (const sidecar of this.#init.filter(isSidecar).reverse()) await stop(sidecar);
  }

  #phase(): string {
    if (this.#finished) {
      return !this.#deadlineExceeded && this.#main.every(({ succeeded }) => succeeded) ? 'Succeeded' : 'Failed';
    }
    return this.#main.every(({ hasRun }) => hasRun) ? 'Running' : 'Pending';
  }

  #condition(type: string, holds: boolean): object {
    const status = holds ? 'True' : 'False';
    const known = this.#conditions.get(type);
    const condition = known?.status === status ? known : { type, status, lastTransitionTime: timestamp() };
    this.#conditions.set(type, condition);
    return condition;
  }

  #status(): object {
    const isRunning = ({ state }: Container): boolean => state.running !== undefined;
    const ready = [...this.#init.filter(isSidecar), ...this.#main].every(isRunning);
    return {
      phase: this.#phase(),
      startTime: this.#startTime,
      hostIP: NODE_ADDRESS,
      podIP: NODE_ADDRESS,
      conditions: [
        this.#condition('Initialized', this.#initialized || this.#init.length === 0),
        this.#condition('ContainersReady', ready),
        this.#condition('Ready', ready),
      ],
      initContainerStatuses: this.#init.map((each) => each.status(isSidecar(each) ? isRunning(each) : each.succeeded)),
      containerStatuses: this.#main.map((each) => each.status(isRunning(each))),
      ...(this.#finished &&
        this.#deadlineExceeded && {
          reason: 'DeadlineExceeded',
          message: 'Pod was active on the node longer than the specified deadline',
        }),
    };
  }

  /** Writes go one at a time, and each carries the latest status. */
  #report(): void {
    if (this.#statusIsStale) return;
    this.#statusIsStale = true;
    const { namespace, name, uid } = this.#pod.metadata ?? {};
    const path = pathOf('pods', namespace, `${name}/status`);
    // A strategic merge keeps the conditions that others set, such as DisruptionTarget.
    const type = 'application/strategic-merge-patch+json';
    this.#reporting = this.#reporting.then(() => {
      this.#statusIsStale = false;
      return this.#persist(() =>
        this.#context.api.request('PATCH', path, { metadata: { uid }, status: this.#status() }, type),
      );
    });
  }

  /** Retries until the server has taken the write, or has refused it for good. */
  async #persist(write: () => Promise<unknown>): Promise<void> {
    while (!this.#discarded) {
      try {
        // Both mean that the pod is gone, perhaps with another in its place.
        await write().catch(ignoreStatus(404, 409));
        return;
      } catch (error) {
        if (error instanceof AdminApiError && error.status < 500 && error.status !== 429) {
          if (!error.message.includes('metadata.uid')) this.#context.warn(this.#pod, 'FailedStatus', error.message);
          return;
        }
        await sleep(RETRY_MS);
      }
    }
  }
}
