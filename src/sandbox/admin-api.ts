// A small plain-JSON client for setting up and inspecting a local cluster. It never retries, so that what a test sees
// is what the server said, and it shares no code with the operator's client.
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';

export interface ApiAccess {
  server: string;
  /** PEM. */
  ca: string;
  token: string;
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: { name?: string; namespace?: string };
}

export class AdminApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

const RBAC = 'rbac.authorization.k8s.io/v1';
const GROUP_VERSIONS: Readonly<Record<string, string>> = {
  tfjobs: 'kubeflow.org/v1',
  leases: 'coordination.k8s.io/v1',
  customresourcedefinitions: 'apiextensions.k8s.io/v1',
  priorityclasses: 'scheduling.k8s.io/v1',
  deployments: 'apps/v1',
  roles: RBAC,
  rolebindings: RBAC,
  clusterroles: RBAC,
  clusterrolebindings: RBAC,
};

/**
 * `resource` is a plural (`pods`, `tfjobs`), with its group and version in front unless it is in the core group or
 * listed above (`scheduling.volcano.sh/v1beta1/podgroups`). No namespace means all, or a cluster-scoped resource.
 * `name` may end in a subresource (`a/status`).
 */
export function pathOf(resource: string, namespace?: string, name?: string): string {
  const slash = resource.lastIndexOf('/');
  const plural = resource.slice(slash + 1);
  const groupVersion = slash < 0 ? (GROUP_VERSIONS[plural] ?? 'v1') : resource.slice(0, slash);
  const root = groupVersion === 'v1' ? '/api/v1' : `/apis/${groupVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join('/');
}

function resourceOf({ apiVersion, kind }: KubeObject): string {
  if (!apiVersion || !kind) throw new Error('an object needs apiVersion and kind');
  return `${apiVersion}/${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`;
}

export class AdminApi {
  readonly #agent: Agent;

  constructor(readonly access: ApiAccess) {
    this.#agent = new Agent({ ca: access.ca, keepAlive: true, maxSockets: 32 });
  }

  /** Resolves with the parsed reply, or its text if that is not JSON. Rejects with AdminApiError on 4xx and 5xx. */
  request<T>(method: string, path: string, body?: unknown, contentType = 'application/json'): Promise<T> {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.access.token}`,
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'sandbox-admin',
    };
    return new Promise<T>((resolve, reject) => {
      const outgoing = request(this.access.server + path, { method, headers, agent: this.#agent }, (response) => {
        const status = response.statusCode ?? 0;
        text(response)
          .then((raw) => {
            const reply: unknown = response.headers['content-type']?.includes('json') ? JSON.parse(raw) : raw;
            if (status < 400) return reply as T;
            const { reason = '', message = raw } = reply as { reason?: string; message?: string };
            throw new AdminApiError(status, reason, message);
          })
          .then(resolve, reject);
      });
      outgoing.setTimeout(90_000, () => outgoing.destroy(new Error(`${method} ${path} timed out`)));
      outgoing.on('error', reject).end(payload);
    });
  }

  get<T>(resource: string, namespace: string | undefined, name: string): Promise<T> {
    return this.request('GET', pathOf(resource, namespace, name));
  }

  /** As `get`, but undefined when there is no such object. */
  find<T>(resource: string, namespace: string | undefined, name: string): Promise<T | undefined> {
    return this.get<T>(resource, namespace, name).catch(ignoreStatus(404));
  }

  async list<T>(resource: string, namespace?: string, query: Record<string, string> = {}): Promise<T[]> {
    const path = `${pathOf(resource, namespace)}?${new URLSearchParams(query).toString()}`;
    return (await this.request<{ items: T[] }>('GET', path)).items;
  }

  create<T extends KubeObject>(object: T): Promise<T> {
    return this.request('POST', pathOf(resourceOf(object), object.metadata?.namespace), object);
  }

  /** Server-side apply: creates or updates. */
  apply<T extends KubeObject>(object: T): Promise<T> {
    const path = pathOf(resourceOf(object), object.metadata?.namespace, object.metadata?.name);
    return this.request('PATCH', `${path}?fieldManager=sandbox&force=true`, object, 'application/apply-patch+yaml');
  }

  /** A JSON merge patch. */
  patch<T>(resource: string, namespace: string | undefined, name: string, patch: object): Promise<T> {
    return this.request('PATCH', pathOf(resource, namespace, name), patch, 'application/merge-patch+json');
  }

  /** `options` are DeleteOptions. An object that is already gone is no error. */
  async delete(resource: string, namespace: string | undefined, name: string, options: object = {}): Promise<void> {
    await this.request('DELETE', pathOf(resource, namespace, name), options).catch(ignoreStatus(404));
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** A `catch` handler that swallows the given HTTP statuses. */
export function ignoreStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof AdminApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}
