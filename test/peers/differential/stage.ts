// What a scenario can do to its job beyond the kit's handle. None of it waits for what only our operator would write.
import { Job, type Namespace, waitFor } from '../../kit/real/harness.js';
import { type GangScheduler, setGangPhase } from '../gang-schedulers.js';

export class Stage extends Job {
  constructor(
    ns: Namespace,
    name: string,
    private readonly gang?: GangScheduler,
  ) {
    super(ns, name);
  }

  async runPending() {
    const pending = (await this.pods()).filter((pod) => pod.status?.phase === 'Pending');
    await Promise.all(this.replicasOf(pending).map((replica) => this.run(replica)));
  }

  /** Reports a phase and nothing about the containers. */
  setPhase(replica: string, phase: string) {
    return this.setPodStatus(replica, { phase, containerStatuses: null });
  }

  /** Reports that the pod's wait for its master has begun. */
  awaitMaster(replica: string) {
    const running = { startedAt: new Date().toISOString() };
    const status = { name: 'init-pytorch', image: 'alpine', imageID: '', ready: false, restartCount: 0 };
    return this.setPodStatus(replica, { initContainerStatuses: [{ ...status, state: { running } }] });
  }

  /** Leaves the pod terminating, as it is while its node is drained. */
  async drain(replica: string) {
    const name = this.child(replica);
    await waitFor(`${name} to have a node`, async () => {
      await this.bind(replica);
      return (await this.ns.pod(name))?.spec?.nodeName;
    });
    await this.deletePod(replica);
    if (!(await this.ns.pod(name))?.metadata?.deletionTimestamp) throw new Error(`${name} went at once`);
  }

  removeReplica(replica: string) {
    return Promise.all([this.removePod(replica), this.deleteService(replica)]);
  }

  admitGang() {
    return setGangPhase(this.ns, this.gang!, this.name, this.gang!.name === 'volcano' ? 'Inqueue' : 'Scheduling');
  }
}
