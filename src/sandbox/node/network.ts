// Stands in for cluster DNS. All pods share one loopback interface, so each `<Service's name>:<port>` in a pod's
// variables becomes a local port, the same for every pod and for as long as the node runs. A task listens on the
// address in its own entry, and is given the shared port only if a real Service leads to its pod. Otherwise it gets a
// port that no peer knows, and is as unreachable as it would be on a cluster.
import type { V1Pod, V1Service } from '@kubernetes/client-node';
import { freePort } from '../ports.js';
import { NODE_ADDRESS } from './environment.js';

export interface NetworkView {
  service(namespace: string, name: string): Promise<V1Service | undefined>;
  pods(): Iterable<V1Pod>;
}

export interface ResolvedConfig {
  text: string;
  /** Why peers cannot reach this task, if they cannot. */
  unreachable?: string;
}

interface ServiceName {
  /** Set in the form `<hostname>.<service>`. */
  hostname?: string;
  service: string;
  namespace: string;
  domain?: string;
}

export interface ServiceAddress extends ServiceName {
  port: number;
}

const FULL_NAME = /^(?:([^.:]+)\.)??([^.:]+)\.([^.:]+)\.svc(?:\.([^:]+?))?\.?$/;

function parseFullName(host: string): ServiceName | undefined {
  const [, hostname, service, namespace, domain] = FULL_NAME.exec(host) ?? [];
  return service && namespace ? { hostname, service, namespace, domain } : undefined;
}

function parseAddress(text: unknown): ServiceAddress | undefined {
  const [, host = '', port] = (typeof text === 'string' && /^(.*):(\d+)$/.exec(text)) || [];
  const name = parseFullName(host);
  return name && { ...name, port: Number(port) };
}

/** A full name, or a short one that the pod's search domains complete. */
export function parseHost(host: string, { metadata, spec }: V1Pod): ServiceName | undefined {
  const namespace = metadata?.namespace ?? '';
  const [, first, second] = /^([a-z\d-]+)(?:\.([a-z\d-]+))?$/.exec(host) ?? [];
  if (first === undefined) return parseFullName(host);
  if (second !== undefined && second === spec?.subdomain) return { hostname: first, service: second, namespace };
  return { service: first, namespace: second ?? namespace };
}

export const hasEnded = ({ status }: V1Pod): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';

function isPublished({ spec }: V1Service, pod: V1Pod): boolean {
  if (!pod.status?.podIP || hasEnded(pod)) return false;
  const ready = pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return Boolean(spec?.publishNotReadyAddresses || (ready && !pod.metadata?.deletionTimestamp));
}

function isNamed({ spec }: V1Pod, { hostname, service }: ServiceName): boolean {
  return spec?.hostname === hostname && spec?.subdomain === service;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function selects({ metadata, spec }: V1Service, pod: V1Pod): boolean {
  const selector = Object.entries(spec?.selector ?? {});
  return (
    metadata?.namespace === pod.metadata?.namespace &&
    selector.length > 0 &&
    selector.every(([label, value]) => pod.metadata?.labels?.[label] === value)
  );
}

export class Network {
  readonly #view: NetworkView;
  readonly #domain: string;
  readonly #ports = new Map<string, Promise<number>>();
  readonly #taken = new Set<number>();

  constructor(view: NetworkView, clusterDomain = 'cluster.local') {
    this.#view = view;
    this.#domain = clusterDomain;
  }

  /** Rewrites a TF_CONFIG for one pod. What is not a Service's address is left as it is. */
  async resolve(text: string, pod: V1Pod): Promise<ResolvedConfig> {
    let config: unknown;
    try {
      config = JSON.parse(text);
    } catch {
      return { text };
    }
    if (!isObject(config) || !isObject(config.cluster)) return { text };
    const task = isObject(config.task) ? config.task : {};
    let unreachable: string | undefined;
    for (const [type, addresses] of Object.entries(config.cluster)) {
      // A list, or in the sparse form a map from index to address.
      if (!isObject(addresses)) continue;
      for (const [index, written] of Object.entries(addresses)) {
        const address = parseAddress(written);
        if (!address) continue;
        const isOwn = type === task.type && index === String(task.index);
        const { port, obstacle } = await this.localPort(address, isOwn ? pod : undefined);
        if (obstacle) unreachable = `${String(written)} does not lead to this pod: ${obstacle}`;
        addresses[index] = `${NODE_ADDRESS}:${port}`;
      }
    }
    return { text: JSON.stringify(config), unreachable };
  }

  /** What an address becomes. `listener` is the pod that asks, if it is to listen there. */
  async localPort(address: ServiceAddress, listener?: V1Pod): Promise<{ port: number; obstacle?: string }> {
    const obstacle = listener && (await this.#obstacle(address, listener));
    const key = [address.hostname, address.service, address.namespace, address.port, obstacle && 'unreachable'];
    return { port: await this.#portOf(key.join('/')), obstacle };
  }

  /** Whether cluster DNS would now have an address for a host that this pod asks for. */
  async hasRecord(host: string, asker: V1Pod): Promise<boolean> {
    const name = parseHost(host, asker);
    if (!name || (name.domain ?? this.#domain) !== this.#domain) return false;
    const service = await this.#view.service(name.namespace, name.service);
    if (!service) return false;
    if (service.spec?.clusterIP !== 'None') return name.hostname === undefined;
    return [...this.#view.pods()].some(
      (pod) => selects(service, pod) && isPublished(service, pod) && (!name.hostname || isNamed(pod, name)),
    );
  }

  async #obstacle(address: ServiceAddress, pod: V1Pod): Promise<string | undefined> {
    if (address.domain !== undefined && address.domain !== this.#domain)
      return `the cluster's domain is ${this.#domain}`;
    const service = await this.#view.service(address.namespace, address.service);
    const named = `Service ${address.service}`;
    if (!service) return `there is no ${named} in namespace ${address.namespace}`;
    if (!selects(service, pod)) return `${named} does not select it`;

    const headless = service.spec?.clusterIP === 'None';
    let answers = [...this.#view.pods()].filter((other) => selects(service, other));
    if (address.hostname !== undefined) {
      if (!headless) return `${named} is not headless`;
      if (!isNamed(pod, address))
        return `its hostname and subdomain are not ${address.hostname} and ${address.service}`;
      answers = answers.filter((other) => isNamed(other, address));
    } else if (!headless && !forwards(service, address.port, pod)) {
      return `${named} does not forward port ${address.port} to it`;
    }
    const rival = answers.find((other) => other.metadata?.name !== pod.metadata?.name && !hasEnded(other));
    return rival && `${named} also selects pod ${rival.metadata?.name}`;
  }

  #portOf(key: string): Promise<number> {
    const port = this.#ports.get(key) ?? this.#allocate();
    this.#ports.set(key, port);
    return port;
  }

  async #allocate(): Promise<number> {
    // A port that we gave out looks free until its task listens.
    for (let attempt = 0; attempt < 1000; attempt++) {
      const port = await freePort();
      if (this.#taken.has(port)) continue;
      this.#taken.add(port);
      return port;
    }
    throw new Error('the sandbox has run out of local ports');
  }
}

function forwards({ spec }: V1Service, port: number, pod: V1Pod): boolean {
  const entry = spec?.ports?.find((candidate) => candidate.port === port);
  if (!entry) return false;
  const named = pod.spec?.containers.flatMap(({ ports }) => ports ?? []).find(({ name }) => name === entry.targetPort);
  return (typeof entry.targetPort === 'string' ? named?.containerPort : (entry.targetPort ?? port)) === port;
}
