// The API server's rules, in memory. Stored objects are never changed in place, so watchers may keep them.
import type { JobObject, KubeObject, ObjectMeta, PodObject } from '../../../machines/job/model/api.js';
import { sameJson } from '../../../machines/job/model/json.js';
import { readStamp } from '../../../machines/job/model/stamp.js';
import { formatTime } from '../../../machines/job/model/time.js';
import type { KubeRequest } from '../../../src/kube/client.js';
import { ApiError } from '../../../src/kube/errors.js';
import type { ChangeType } from '../../../src/kube/list-watch.js';

export const NAMESPACE = 'n';

export const JOB_KINDS = ['TFJob', 'PyTorchJob', 'XGBoostJob', 'JAXJob', 'PaddleJob'] as const;
export const CHILD_KINDS = ['Pod', 'Service', 'PodGroup', 'HorizontalPodAutoscaler'] as const;
export type JobKind = (typeof JOB_KINDS)[number];
export type Kind = JobKind | (typeof CHILD_KINDS)[number];
const KINDS = new Map([...JOB_KINDS, ...CHILD_KINDS].map((kind) => [`${kind.toLowerCase()}s`, kind]));

export const isJobKind = (kind: Kind): kind is JobKind => kind.endsWith('Job');

export interface Change<T = KubeObject> {
  type: ChangeType;
  object: T;
  before: T | undefined;
}

export interface Target {
  kind: Kind;
  name: string | undefined;
  subresource: string | undefined;
}

export interface DeleteOptions {
  preconditions?: { uid?: string; resourceVersion?: string };
  gracePeriodSeconds?: number;
}

type JsonPatch = { path: string; value: unknown }[];
type Watcher = (change: Change<never>) => void;

export function targetOf({ path }: KubeRequest): Target {
  const [resource, name, subresource] = path.split(`/namespaces/${NAMESPACE}/`)[1]!.split('/');
  return { kind: KINDS.get(resource!)!, name, subresource };
}

export const ownerOf = ({ metadata }: KubeObject) => metadata.ownerReferences?.[0]?.uid;
export const isTerminal = ({ status }: PodObject) => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const refusal = (status: number, reason: string, message = reason) => new ApiError(status, { reason, message });

export interface ApiServerOptions {
  /** Milliseconds since the epoch. */
  now(): number;
  /** A pod's, unless its deletion asks for another. */
  graceSeconds: number;
  /** Stands for quotas and webhooks: it may throw a `refusal`, or change the new pod. */
  admitPod?(pod: PodObject): unknown;
  trace?(what: string): void;
}

export class ApiServer {
  readonly stored = {
    TFJob: new Map<string, JobObject>(),
    PyTorchJob: new Map<string, JobObject>(),
    XGBoostJob: new Map<string, JobObject>(),
    JAXJob: new Map<string, JobObject>(),
    PaddleJob: new Map<string, JobObject>(),
    Pod: new Map<string, PodObject>(),
    Service: new Map<string, KubeObject>(),
    PodGroup: new Map<string, KubeObject>(),
    HorizontalPodAutoscaler: new Map<string, KubeObject & { spec?: object }>(),
  };
  /** It passes from two digits to three in most runs, which a comparison of versions as text would get wrong. */
  version = 80;
  readonly #watchers: Partial<Record<Kind, Set<Watcher>>> = {};

  readonly #earlierPods = new Map<string, PodObject[]>();

  constructor(private readonly options: ApiServerOptions) {}

  /** Returns the present version, at which the pods can be listed from now on. */
  rememberPods() {
    this.#earlierPods.set(String(this.version), [...this.stored.Pod.values()]);
    return String(this.version);
  }

  watch<T extends KubeObject>(kind: Kind, watcher: (change: Change<T>) => void) {
    const watchers = (this.#watchers[kind] ??= new Set()).add(watcher);
    return () => void watchers.delete(watcher);
  }

  create<T extends { metadata: Partial<ObjectMeta> }>(kind: Kind, body: T) {
    const born = { namespace: NAMESPACE, creationTimestamp: formatTime(this.options.now()), generation: 1 };
    const object = { ...body, metadata: { uid: `u${this.version + 1}`, ...body.metadata, ...born } as ObjectMeta };
    if (kind === 'Pod') this.options.admitPod?.(object);
    if (this.stored[kind].has(object.metadata.name)) throw refusal(409, 'AlreadyExists');
    return this.#commit(kind, 'ADDED', object);
  }

  update<T extends KubeObject>(kind: Kind, object: T) {
    return this.#commit(kind, 'MODIFIED', object);
  }

  /** A pod that is on a node and has not ended only begins to terminate. Its kubelet does the rest, and a finalizer may keep it even then. */
  delete(kind: Kind, name: string, { preconditions, gracePeriodSeconds }: DeleteOptions = {}) {
    let object: PodObject = this.#find(kind, name, preconditions);
    if (kind === 'Pod') {
      const grace =
        object.spec?.nodeName && !isTerminal(object) ? (gracePeriodSeconds ?? this.options.graceSeconds) : 0;
      const { deletionTimestamp, deletionGracePeriodSeconds, generation = 1, finalizers } = object.metadata;
      if (deletionTimestamp && (grace > 0 || deletionGracePeriodSeconds === 0)) return;
      // The last delete, with no grace, moves the timestamp to the present: the time of the first is then lost.
      const deletion = {
        deletionTimestamp: formatTime(this.options.now() + grace * 1000),
        deletionGracePeriodSeconds: grace,
        generation: generation + Number(!deletionTimestamp),
      };
      object = this.update(kind, { ...object, metadata: { ...object.metadata, ...deletion } });
      if (grace > 0 || finalizers?.length) return;
    }
    this.#commit(kind, 'DELETED', object);
  }

  /** If that lets the pod go, its last event still shows the finalizer. */
  lift(name: string, finalizer: string, uid?: string) {
    const pod = this.#find('Pod', name, { uid });
    const { finalizers = [], deletionGracePeriodSeconds } = pod.metadata;
    const left = finalizers.filter((each) => each !== finalizer);
    if (left.length === finalizers.length) return pod;
    if (left.length === 0 && deletionGracePeriodSeconds === 0) return this.#commit('Pod', 'DELETED', pod);
    return this.update('Pod', {
      ...pod,
      metadata: { ...pod.metadata, finalizers: left.length > 0 ? left : undefined },
    });
  }

  /** Answers one of the operator's requests, or throws an ApiError. */
  serve(request: KubeRequest, { kind, name }: Target): unknown {
    const shaped = (object: KubeObject) => (request.metadataOnly ? { metadata: object.metadata } : object);
    switch (request.method) {
      case 'POST': {
        const isMisspelt = 'nodeselector' in ((request.body as PodObject).spec ?? {});
        if (isMisspelt && request.query?.fieldValidation === 'Strict') {
          throw refusal(
            400,
            'BadRequest',
            'Pod in version "v1" cannot be handled as a Pod: strict decoding error: unknown field "spec.nodeselector"',
          );
        }
        if (request.query?.dryRun) return undefined;
        const created = this.create(kind, request.body as KubeObject);
        if (isMisspelt) request.onWarnings?.(['299 - "unknown field \\"spec.nodeselector\\""']);
        return shaped(created);
      }
      case 'DELETE':
        return this.delete(kind, name!, request.body as DeleteOptions);
      case 'PATCH': {
        const { metadata } = request.body as { metadata?: Record<string, string[]> & { uid: string } };
        const [finalizer] = metadata?.['$deleteFromPrimitiveList/finalizers'] ?? [];
        if (finalizer) return shaped(this.lift(name!, finalizer, metadata!.uid));
        if (request.query?.dryRun) return { ...this.#find(kind, name!), ...(request.body as object) };
        if (Array.isArray(request.body)) return shaped(this.#patch(kind, name!, request.body));
        return shaped(this.#merge(kind, name!, request.body as KubeObject));
      }
      case 'GET': {
        if (name) return shaped(this.#find(kind, name));
        const wanted = request.query!.labelSelector!.split(',').map((term) => term.split('='));
        const matches = ({ metadata }: KubeObject) => wanted.every(([key, value]) => metadata.labels?.[key!] === value);
        const { resourceVersion = String(this.version), resourceVersionMatch } = request.query!;
        const all =
          resourceVersionMatch === 'Exact' ? this.#earlierPods.get(resourceVersion)! : [...this.stored[kind].values()];
        return { items: all.filter(matches).map(shaped), metadata: { resourceVersion } };
      }
    }
    throw new Error(`the fake API server does not know ${request.method} ${request.path}`);
  }

  #patch(kind: Kind, name: string, patch: JsonPatch) {
    const {
      '/metadata/uid': uid,
      '/metadata/resourceVersion': resourceVersion,
      '/status': status,
      '/spec': spec,
      ...rest
    } = Object.fromEntries(patch.map(({ path, value }) => [path, value]));
    if (Object.keys(rest).length > 0) throw new Error(`the fake API server cannot patch ${Object.keys(rest).join()}`);
    const object: JobObject = this.#find(kind, name, { uid, resourceVersion } as DeleteOptions['preconditions']);
    const fields = status ? { status } : { spec };
    const patched: JobObject = { ...object, ...JSON.parse(JSON.stringify(fields)) };
    return sameJson(patched, object) ? object : this.update(kind, patched);
  }

  /** A merge patch of the annotations and of the spec's own fields. */
  #merge(kind: Kind, name: string, { metadata: { uid, resourceVersion, annotations, finalizers }, spec }: JobObject) {
    const object: JobObject = this.#find(kind, name, { uid, resourceVersion });
    const metadata = { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } };
    if (finalizers) metadata.finalizers = [...new Set([...(metadata.finalizers ?? []), ...finalizers])];
    const patched = { ...object, metadata, spec: { ...object.spec, ...spec } };
    return sameJson(patched, object) ? object : this.update(kind, patched);
  }

  #find(kind: Kind, name: string, { uid, resourceVersion }: DeleteOptions['preconditions'] = {}) {
    const object = this.stored[kind].get(name);
    if (!object) throw refusal(404, 'NotFound');
    const { metadata } = object;
    if (
      (uid ?? metadata.uid) !== metadata.uid ||
      (resourceVersion ?? metadata.resourceVersion) !== metadata.resourceVersion
    ) {
      throw refusal(409, 'Conflict');
    }
    return object;
  }

  #commit<T extends KubeObject>(kind: Kind, type: ChangeType, given: T): T {
    const stored = this.stored[kind] as Map<string, KubeObject>;
    const object = { ...given, metadata: { ...given.metadata, resourceVersion: String(++this.version) } };
    const change = { type, object, before: stored.get(object.metadata.name) };
    if (type === 'DELETED') stored.delete(object.metadata.name);
    else stored.set(object.metadata.name, object);
    this.options.trace?.(`${type} ${kind} ${describe(kind, object)}`);
    for (const watcher of this.#watchers[kind] ?? []) watcher(change as Change<never>);
    return object;
  }
}

function describe(kind: Kind, object: KubeObject) {
  const { name, uid, resourceVersion, deletionTimestamp } = object.metadata;
  const words: unknown[] = [name, uid, `v${resourceVersion}`, deletionTimestamp && 'terminating'];
  if (object.metadata.finalizers) words.push('held');
  if (kind === 'Pod') {
    const { phase, reason, conditions, containerStatuses: [training] = [] } = (object as PodObject).status ?? {};
    const exit = training?.state?.terminated;
    const marks = Object.values(readStamp(object.metadata)).map((number) => number ?? 0);
    const unready = conditions?.some(({ type, status, reason }) => type === 'Ready' && status === 'False' && !reason);
    words.push(`of ${ownerOf(object)} run/attempt/retries ${marks.join('/')}`, phase, exit && `exit ${exit.exitCode}`);
    words.push(training?.restartCount && `restarts ${training.restartCount}`, reason, unready && 'silent');
    words.push(conditions?.find(({ type }) => !type.endsWith('Ready'))?.reason);
  } else if (isJobKind(kind)) {
    const { spec, status } = object as JobObject;
    words.push(
      spec?.runPolicy?.suspend && '(suspend)',
      status?.conditions?.at(-1)?.reason,
      status?.reason,
      JSON.stringify(status?.ledger),
    );
  }
  return words.filter(Boolean).join(' ');
}
