import type { KubeClient, KubeRequest } from '../kube/client.js';
import { ApiError } from '../kube/errors.js';
import { ListWatch } from '../kube/list-watch.js';
import type { Logger } from '../telemetry/logger.js';
import type { Lease, LeaseListener, LeaseStore } from './lease-store.js';

const NOT_FOUND = 404;
const CONFLICT = 409;

export interface KubeLeaseStoreOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly timeoutMs: number;
  readonly logger: Logger;
}

export class KubeLeaseStore implements LeaseStore {
  readonly #options: KubeLeaseStoreOptions;
  readonly #path: string;

  constructor(options: KubeLeaseStoreOptions) {
    this.#options = options;
    this.#path = `/apis/coordination.k8s.io/v1/namespaces/${encodeURIComponent(options.namespace)}/leases`;
  }

  get(name: string): Promise<Lease | undefined> {
    return this.#request({ method: 'GET', path: `${this.#path}/${name}` }, [NOT_FOUND]);
  }

  create(lease: Lease): Promise<Lease | undefined> {
    return this.#request({ method: 'POST', path: this.#path, body: lease }, [CONFLICT]);
  }

  /** A PUT of a Lease that is gone would create it, were it not for the UID in the body. */
  update(lease: Lease): Promise<Lease | undefined> {
    const path = `${this.#path}/${lease.metadata.name}`;
    return this.#request({ method: 'PUT', path, body: lease }, [CONFLICT, NOT_FOUND]);
  }

  async delete({ metadata: { name, uid, resourceVersion } }: Lease): Promise<void> {
    const body = { preconditions: { uid, resourceVersion } };
    await this.#request({ method: 'DELETE', path: `${this.#path}/${name}`, body }, [CONFLICT, NOT_FOUND]);
  }

  watch(listener: LeaseListener): () => void {
    const ending = new AbortController();
    const watch = new ListWatch<Lease>({
      client: this.#options.client,
      path: this.#path,
      logger: this.#options.logger,
      signal: ending.signal,
      handler: {
        beginList() {
          const leases: Lease[] = [];
          return { add: (lease) => leases.push(lease), commit: () => listener.listed(leases) };
        },
        change: (type, lease) => listener.changed(type, lease),
      },
    });
    // It rejects only when the watch is ended.
    watch.sync().catch(() => {});
    return () => ending.abort();
  }

  async #request(request: KubeRequest, expectedRefusals: number[]): Promise<Lease | undefined> {
    const { client, timeoutMs } = this.#options;
    try {
      // `timeoutMs` bounds one attempt; the signal also bounds the waits that a 429 asks for.
      return await client.request<Lease>({ ...request, timeoutMs, signal: AbortSignal.timeout(timeoutMs + 100) });
    } catch (error) {
      // A 404 or 409 without a reason comes from a proxy on the way, and says nothing about the Lease.
      if (error instanceof ApiError && expectedRefusals.includes(error.status) && error.reason !== '') return undefined;
      throw error;
    }
  }
}
