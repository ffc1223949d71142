// Plays the kubelet for one namespace by writing pod status. Each method first waits for the pod to exist.
import type { V1Pod } from '@kubernetes/client-node';
import { type AdminApi, ignoreStatus, pathOf } from '../../../src/sandbox/admin-api.js';
import { waitFor } from '../../../src/sandbox/wait-for.js';

export interface Ending {
  /** Of the container. Default: Completed or Error. */
  reason?: string;
  restartCount?: number;
  finishedAt?: Date;
  /** Laid over the pod's status, for `conditions`, `reason` and the like. */
  status?: object;
}

const timestamp = (date = new Date()) => date.toISOString().replace(/\.\d+Z$/, 'Z');

export class Kubelet {
  constructor(
    private readonly api: AdminApi,
    private readonly namespace: string,
  ) {}

  /** Gives the pod a node. Deleting it then leaves it terminating, until it ends or `remove` is called. */
  async bind(name: string, node = 'test-node'): Promise<void> {
    await this.#pod(name);
    const binding = { metadata: { name }, target: { kind: 'Node', name: node } };
    await this.api.request('POST', pathOf('pods', this.namespace, `${name}/binding`), binding).catch(ignoreStatus(409));
  }

  run(name: string, { restartCount = 0, status }: Pick<Ending, 'restartCount' | 'status'> = {}): Promise<V1Pod> {
    const container = { ready: true, started: true, restartCount, state: { running: { startedAt: timestamp() } } };
    return this.#report(name, 'Running', container, status);
  }

  /** A pending pod whose containers wait, for a reason such as ImagePullBackOff. */
  wait(name: string, reason: string, message?: string): Promise<V1Pod> {
    return this.#report(name, 'Pending', { state: { waiting: { reason, message } } });
  }

  succeed(name: string, ending: Ending = {}): Promise<V1Pod> {
    return this.#end(name, 0, ending);
  }

  fail(name: string, exitCode = 1, ending: Ending = {}): Promise<V1Pod> {
    return this.#end(name, exitCode, ending);
  }

  /** Completes a graceful deletion. */
  remove(name: string): Promise<void> {
    return this.api.delete('pods', this.namespace, name, { gracePeriodSeconds: 0 });
  }

  /** A merge patch of the status. */
  async setStatus(name: string, status: object): Promise<V1Pod> {
    await this.#pod(name);
    return this.api.patch('pods', this.namespace, `${name}/status`, { status });
  }

  #end(name: string, exitCode: number, { reason, restartCount, finishedAt, status }: Ending): Promise<V1Pod> {
    const at = timestamp(finishedAt);
    const terminated = {
      exitCode,
      reason: reason ?? (exitCode ? 'Error' : 'Completed'),
      startedAt: at,
      finishedAt: at,
    };
    const container = { state: { terminated }, ...(restartCount !== undefined && { restartCount }) };
    return this.#report(name, exitCode ? 'Failed' : 'Succeeded', container, status);
  }

  async #report(name: string, phase: string, container: object, extra?: object): Promise<V1Pod> {
    const pod = await this.#pod(name);
    const containerStatuses = pod.spec!.containers.map(({ name, image }, index) => ({
      name,
      image,
      imageID: '',
      ready: false,
      restartCount: pod.status?.containerStatuses?.[index]?.restartCount ?? 0,
      ...container,
    }));
    const conditions = [{ type: 'Ready', status: phase === 'Running' ? 'True' : 'False' }];
    const status = { phase, startTime: pod.status?.startTime ?? timestamp(), conditions, containerStatuses, ...extra };
    return this.api.patch('pods', this.namespace, `${name}/status`, { metadata: { uid: pod.metadata!.uid }, status });
  }

  #pod(name: string): Promise<V1Pod> {
    return waitFor(`pod ${name} to exist`, () => this.api.find<V1Pod>('pods', this.namespace, name));
  }
}
