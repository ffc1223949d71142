// What a scenario can do to its job. Replicas are named without the job's prefix: `worker-0`.
import { type Namespace, waitFor } from '../../kit/real/harness.js';
import { type GangScheduler, setGangPhase } from '../gang-schedulers.js';

export class Stage {
  constructor(
    private readonly namespace: Namespace,
    readonly job: string,
    private readonly gang?: GangScheduler,
  ) {}

  async runAll() {
    const pods = await this.namespace.pods(this.job);
    const pending = pods.filter((pod) => pod.status?.phase === 'Pending');
    await Promise.all(pending.map((pod) => this.namespace.kubelet.run(pod.metadata!.name!)));
  }

  run(replica: string, restartCount = 0) {
    return this.namespace.kubelet.run(this.#child(replica), { restartCount });
  }

  exit(replica: string, code: number) {
    const { kubelet } = this.namespace;
    return code === 0 ? kubelet.succeed(this.#child(replica)) : kubelet.fail(this.#child(replica), code);
  }

  /** Reports a phase and nothing about the containers. */
  setPhase(replica: string, phase: string) {
    return this.namespace.kubelet.setStatus(this.#child(replica), { phase, containerStatuses: null });
  }

  /** Leaves the pod terminating, as it is while its node is drained. */
  async drain(replica: string) {
    const [{ api, kubelet }, name] = [this.namespace, this.#child(replica)];
    await waitFor(`${name} to have a node`, async () => {
      await kubelet.bind(name);
      return (await this.namespace.pod(name))?.spec?.nodeName;
    });
    await api.delete('pods', this.namespace.name, name);
    if (!(await this.namespace.pod(name))?.metadata?.deletionTimestamp) throw new Error(`${name} went at once`);
  }

  removePod(replica: string) {
    return this.namespace.kubelet.remove(this.#child(replica));
  }

  removeService(replica: string) {
    return this.namespace.api.delete('services', this.namespace.name, this.#child(replica));
  }

  removeReplica(replica: string) {
    return Promise.all([this.removePod(replica), this.removeService(replica)]);
  }

  patchSpec(spec: object) {
    return this.namespace.patchJob(this.job, { spec });
  }

  admitGang() {
    return setGangPhase(this.namespace, this.gang!, this.job, this.gang!.name === 'volcano' ? 'Inqueue' : 'Scheduling');
  }

  #child(replica: string) {
    return `${this.job}-${replica}`;
  }
}
