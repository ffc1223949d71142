import type { CoreV1Event, V1Pod, V1Service } from '@kubernetes/client-node';
import type { Kind } from '../../../machines/job/model/kind.js';
import type { AdminApi } from '../../../src/sandbox/admin-api.js';
import type { OperatorProcess } from '../../../src/sandbox/operator-process.js';
import { waitFor, type WaitOptions } from '../../../src/sandbox/wait-for.js';
import type { Cluster, OperatorOptions } from './cluster.js';
import { resourceOf, TFJOB } from './kinds.js';
import { Kubelet } from './kubelet.js';
import type { RunOptions, RunResult } from './run.js';
import { jobOf, stateOf, type TFJobObject, type TFJobOptions } from './tfjob.js';

const ofJob = (job?: string): Record<string, string> =>
  job ? { labelSelector: `training.kubeflow.org/job-name=${job}` } : {};

/** A namespace of one test's own, with shorthands for what is in it. */
export class Namespace {
  readonly api: AdminApi;
  readonly kubelet: Kubelet;

  constructor(
    readonly cluster: Cluster,
    readonly name: string,
    readonly kind: Kind = TFJOB,
  ) {
    this.api = cluster.api;
    this.kubelet = new Kubelet(cluster.api, name);
  }

  /** The same namespace, where a job is one of this kind. Its CRD comes from `installKinds`. */
  of(kind: Kind): Namespace {
    return new Namespace(this.cluster, this.name, kind);
  }

  /** An operator that watches only this namespace. Those of one namespace form one installation. */
  startOperator(options: OperatorOptions = {}): Promise<OperatorProcess> {
    return this.cluster.startOperator({ namespace: this.name, ...options });
  }

  kubectl(args: string[], options?: RunOptions): Promise<RunResult> {
    return this.cluster.kubectl([`--namespace=${this.name}`, ...args], options);
  }

  createJob(name: string, options?: TFJobOptions): Promise<TFJobObject> {
    return this.api.create(jobOf(this.kind, this.name, name, options));
  }

  job(name: string): Promise<TFJobObject> {
    return this.api.get(resourceOf(this.kind), this.name, name);
  }

  patchJob(name: string, patch: object): Promise<TFJobObject> {
    return this.api.patch(resourceOf(this.kind), this.name, name, patch);
  }

  pod(name: string): Promise<V1Pod | undefined> {
    return this.api.find('pods', this.name, name);
  }

  pods(job?: string): Promise<V1Pod[]> {
    return this.api.list('pods', this.name, ofJob(job));
  }

  services(job?: string): Promise<V1Service[]> {
    return this.api.list('services', this.name, ofJob(job));
  }

  events(objectName?: string): Promise<CoreV1Event[]> {
    return this.api.list('events', this.name, objectName ? { fieldSelector: `involvedObject.name=${objectName}` } : {});
  }

  /** Waits until the job's last condition has this type. */
  waitForState(name: string, state: string, options?: WaitOptions): Promise<TFJobObject> {
    const check = async () => {
      const job = await this.job(name);
      if (stateOf(job) !== state) throw new Error(`its status is ${JSON.stringify(job.status)}`);
      return job;
    };
    return waitFor(`job ${name} to be ${state}`, check, options);
  }

  /** Waits until the job has exactly this many pods, terminating ones included. */
  waitForPods(job: string, count: number, options?: WaitOptions): Promise<V1Pod[]> {
    const check = async () => {
      const pods = await this.pods(job);
      if (pods.length !== count) throw new Error(`it has [${pods.map((pod) => pod.metadata?.name).join(', ')}]`);
      return pods;
    };
    return waitFor(`job ${job} to have ${count} pods`, check, options);
  }

  /** Waits for a pod of this name, other than the one given as `replacing`. */
  waitForPod(name: string, { replacing, ...options }: WaitOptions & { replacing?: V1Pod } = {}): Promise<V1Pod> {
    const check = async () => {
      const pod = await this.pod(name);
      return pod?.metadata?.uid !== replacing?.metadata?.uid && pod;
    };
    return waitFor(`${replacing ? 'a new ' : ''}pod ${name}`, check, options);
  }
}
