// The scheduler and the kubelet of a cluster with one node: this machine. It runs pods as plain processes.
import { delimiter, join } from 'node:path';
import type { V1Node, V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import { connect, type KubeClient } from '../../kube/client.js';
import { ListWatch, type WatchHandler } from '../../kube/list-watch.js';
import { createLogger } from '../../telemetry/logger.js';
import { type AdminApi, ignoreStatus, pathOf } from '../admin-api.js';
import type { ControlPlane } from '../control-plane.js';
import type { ContainerLog } from './container-log.js';
import { NODE_ADDRESS } from './environment.js';
import { faultChange, healthOf, type Incident } from './faults.js';
import { type LogServer, serveLogs } from './log-server.js';
import { hasEnded, Network } from './network.js';
import { type NameServer, serveNslookup } from './nslookup.js';
import { type PodContext, PodRun } from './pod-run.js';
import { timestamp } from './timestamp.js';

export interface NodeOptions {
  /** Its directory comes first on the pod's PATH. */
  pythonFor?: (pod: V1Pod) => Promise<string | undefined>;
  /** Where containers start. Default: the current directory. */
  workingDirectory?: string;
  clusterDomain?: string;
  serviceWaitMs?: number;
  maxPods?: number;
  onOutput?: (pod: V1Pod, container: string, text: string) => void;
  onWarning?: (pod: V1Pod, message: string) => void;
  /** The node has acted on a fault's annotation, or could not read it. */
  onFault?: (subject: string, notice: string) => void;
}

export const NODE_NAME = 'sandbox';
/** A kubelet's default. It also keeps a very wide job from swamping the machine. */
const MAX_PODS = 110;
const SERVICE_WAIT_MS = 15_000;
const BIND_RETRY_MS = 1000;
const UNREACHABLE = 'node(s) had untolerated taint {node.kubernetes.io/unreachable: }';
/** All that a container inherits: what it takes to find and run this machine's programs. */
const INHERITED = /^(PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|(DY)?LD_LIBRARY_PATH|PYTHONPATH|PYENV_\w+|VIRTUAL_ENV)$/;

const programsDirectory = (plane: ControlPlane): string => join(plane.directory, 'node', 'bin');
const uidOf = (pod: V1Pod): string => pod.metadata?.uid ?? '';

function readyCondition(dead: boolean): object {
  const state = dead
    ? { status: 'Unknown', reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' }
    : { status: 'True', reason: 'KubeletReady' };
  return { type: 'Ready', ...state, lastTransitionTime: timestamp() };
}

function baseEnvironment(programs: string): NodeJS.ProcessEnv {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const PATH = [programs, env.PATH].filter(Boolean).join(delimiter);
  // Through a pipe, Python would hold back its output until it exits.
  return { ...env, PATH, PYTHONUNBUFFERED: '1' };
}

export class LocalNode {
  readonly #api: AdminApi;
  readonly #options: NodeOptions;
  readonly #context: PodContext;
  readonly #stopping = new AbortController();
  /** Every pod of the cluster, by UID. */
  readonly #pods = new Map<string, V1Pod>();
  /** Those that we bound, or are binding, and that have not ended. */
  readonly #admitted = new Set<string>();
  readonly #turnedAway = new Set<string>();
  readonly #runs = new Map<string, PodRun>();
  #node: V1Node | undefined;
  #nodeWrites: Promise<unknown> = Promise.resolve();
  #client: KubeClient | undefined;
  #logServer: LogServer | undefined;
  #nameServer: NameServer | undefined;

  private constructor(plane: ControlPlane, options: NodeOptions) {
    const api = (this.#api = plane.api);
    this.#options = options;
    this.#context = {
      api,
      network: new Network(
        { service: (namespace, name) => api.find('services', namespace, name), pods: () => this.#pods.values() },
        options.clusterDomain,
      ),
      directory: join(plane.directory, 'node'),
      baseEnv: baseEnvironment(programsDirectory(plane)),
      pythonFor: async (pod) => options.pythonFor?.(pod),
      workingDirectory: options.workingDirectory ?? process.cwd(),
      serviceWaitMs: options.serviceWaitMs ?? SERVICE_WAIT_MS,
      output: (pod, container, text) => options.onOutput?.(pod, container, text),
      warn: (pod, reason, message) => this.#warn(pod, reason, message),
    };
  }

  /** It runs every pod of the cluster, so give it a cluster of its own. */
  static async start(plane: ControlPlane, options: NodeOptions = {}): Promise<LocalNode> {
    const node = new LocalNode(plane, options);
    try {
      node.#logServer = await serveLogs(plane.identity(), (...query) => node.#findLog(...query));
      node.#nameServer = await serveNslookup(programsDirectory(plane), (...query) => node.#resolves(...query));
      await node.#register(node.#logServer.port);
      const client = (node.#client = await connect({ kubeconfig: plane.kubeconfig }));
      const [logger, signal] = [createLogger({ level: 'silent' }), node.#stopping.signal];
      await new ListWatch({ client, path: pathOf('nodes'), handler: node.#nodeHandler(), logger, signal }).sync();
      await new ListWatch({ client, path: pathOf('pods'), handler: node.#podHandler(), logger, signal }).sync();
      return node;
    } catch (error) {
      await node.stop();
      throw error;
    }
  }

  /** Kills every container. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all([...this.#runs.values()].map((run) => run.discard()));
    await Promise.all([this.#logServer?.close(), this.#nameServer?.close(), this.#client?.close()]);
  }

  async #register(port: number): Promise<void> {
    await this.#api.delete('nodes', undefined, NODE_NAME);
    await this.#api.create({
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name: NODE_NAME, labels: { 'kubernetes.io/hostname': NODE_NAME } },
      status: {
        addresses: [{ type: 'InternalIP', address: NODE_ADDRESS }],
        daemonEndpoints: { kubeletEndpoint: { Port: port } },
        capacity: { pods: String(this.#options.maxPods ?? MAX_PODS) },
        conditions: [readyCondition(false)],
      },
    });
  }

  #nodeHandler(): WatchHandler<V1Node> {
    const add = (node: V1Node): void => this.#observeNode(node);
    return { beginList: () => ({ add, commit: () => {} }), change: (_, node) => add(node) };
  }

  #observeNode(node: V1Node): void {
    if (node.metadata?.name !== NODE_NAME || this.#stopping.signal.aborted) return;
    const before = this.#node;
    this.#node = node;
    const { dead } = healthOf(node);
    if (dead !== healthOf(before).dead) {
      const patch = { status: { conditions: [readyCondition(dead)] } };
      const write = (): Promise<unknown> => this.#api.patch('nodes', undefined, `${NODE_NAME}/status`, patch);
      this.#nodeWrites = this.#nodeWrites.then(write).catch(() => {});
    }
    for (const pod of this.#pods.values()) this.#observe(pod);
    const incident = this.#noteFaults(`node ${NODE_NAME}`, before?.metadata, node.metadata);
    if (incident) for (const run of this.#runs.values()) run.suffer(incident);
  }

  #noteFaults(subject: string, before?: V1ObjectMeta, after?: V1ObjectMeta): Incident | undefined {
    const { incident, notices } = faultChange(before, after);
    for (const notice of notices) this.#options.onFault?.(subject, notice);
    return incident;
  }

  #podHandler(): WatchHandler<V1Pod> {
    return {
      beginList: () => {
        const listed = new Map<string, V1Pod>();
        return {
          add: (pod) => void listed.set(uidOf(pod), pod),
          commit: () => {
            for (const uid of this.#pods.keys()) if (!listed.has(uid)) this.#forget(uid);
            for (const pod of listed.values()) this.#observe(pod);
          },
        };
      },
      change: (type, pod) => (type === 'DELETED' ? this.#forget(uidOf(pod)) : this.#observe(pod)),
    };
  }

  #observe(pod: V1Pod): void {
    if (this.#stopping.signal.aborted) return;
    const uid = uidOf(pod);
    const incident = this.#noteFaults(`pod ${pod.metadata?.name}`, this.#pods.get(uid)?.metadata, pod.metadata);
    this.#pods.set(uid, pod);
    if (!pod.spec?.nodeName) return this.#schedule(pod);
    if (pod.spec.nodeName !== NODE_NAME) return;
    const health = healthOf(this.#node, pod);
    if (hasEnded(pod)) this.#release(uid);
    else if (!this.#runs.has(uid) && !health.dead) this.#runs.set(uid, new PodRun(pod, this.#context, health));
    const run = this.#runs.get(uid);
    run?.setHealth(health);
    if (incident) run?.suffer(incident);
    const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata ?? {};
    if (deletionTimestamp) void run?.delete(deletionGracePeriodSeconds);
  }

  #forget(uid: string): void {
    void this.#runs.get(uid)?.discard();
    this.#runs.delete(uid);
    this.#pods.delete(uid);
    this.#turnedAway.delete(uid);
    this.#release(uid);
  }

  #release(uid: string): void {
    if (!this.#admitted.delete(uid)) return;
    for (const pod of this.#pods.values()) if (!pod.spec?.nodeName) this.#schedule(pod);
  }

  #schedule(pod: V1Pod): void {
    const { namespace, name, uid = '', deletionTimestamp } = pod.metadata ?? {};
    if (this.#stopping.signal.aborted || this.#admitted.has(uid)) return;
    if (deletionTimestamp || pod.spec?.schedulingGates?.length || hasEnded(pod)) return;
    if (healthOf(this.#node).dead) return this.#turnAway(pod, UNREACHABLE);
    if (this.#node?.spec?.unschedulable) return this.#turnAway(pod, 'node(s) were unschedulable');
    if (this.#admitted.size >= (this.#options.maxPods ?? MAX_PODS)) return this.#turnAway(pod, 'Too many pods');
    this.#admitted.add(uid);
    const binding = { metadata: { name, uid }, target: { kind: 'Node', name: NODE_NAME } };
    this.#api
      .request('POST', pathOf('pods', namespace, `${name}/binding`), binding)
      .catch(ignoreStatus(404))
      .catch(() => {
        const retry = (): void => {
          if (this.#pods.get(uid)?.spec?.nodeName !== NODE_NAME) this.#release(uid);
        };
        setTimeout(retry, BIND_RETRY_MS).unref();
      });
  }

  #turnAway(pod: V1Pod, cause: string): void {
    const { namespace, name, uid = '', resourceVersion } = pod.metadata ?? {};
    if (this.#turnedAway.has(uid)) return;
    this.#turnedAway.add(uid);
    const message = `0/1 nodes are available: 1 ${cause}.`;
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
    // The version keeps this from landing after the pod's binding.
    this.#api
      .patch('pods', namespace, `${name}/status`, { metadata: { resourceVersion }, status: { conditions } })
      .catch(() => this.#turnedAway.delete(uid));
  }

  async #resolves(host: string, podUid: string): Promise<boolean> {
    const pod = this.#pods.get(podUid);
    return pod !== undefined && this.#context.network.hasRecord(host, pod);
  }

  #findLog(
    namespace: string,
    name: string,
    containerName: string,
    previous: boolean,
  ): ContainerLog | string | undefined {
    const pod = [...this.#pods.values()].find(
      ({ metadata }) => metadata?.namespace === namespace && metadata.name === name,
    );
    if (healthOf(this.#node, pod).dead) return undefined;
    const container = pod && this.#runs.get(uidOf(pod))?.container(containerName);
    const subject = `container "${containerName}" in pod "${name}"`;
    if (previous) {
      // Between two runs, the previous one is the one that has just ended.
      const log = container?.state.waiting ? container.log : container?.previousLog;
      return log ?? `previous terminated ${subject} not found`;
    }
    return (
      container?.log ?? `${subject} is waiting to start: ${container?.state.waiting?.reason ?? 'ContainerCreating'}`
    );
  }

  #warn(pod: V1Pod, reason: string, message: string): void {
    this.#options.onWarning?.(pod, message);
    const { namespace, name, uid } = pod.metadata ?? {};
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, generateName: `${name}-` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
      type: 'Warning',
      reason,
      message,
      source: { component: 'sandbox-node' },
      lastTimestamp: timestamp(),
    };
    this.#api.create(event).catch(() => {});
  }
}
