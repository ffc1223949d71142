// Carries out one pass's intents on a job's children, and lays the replies over the caches.
import type { KubeObject } from '../../machines/tfjob/api.js';
import type { Replica } from '../../machines/tfjob/census.js';
import { isAdoptable, isOwnedBy, readChild, type ChildKind } from '../../machines/tfjob/child.js';
import { samePodGroup } from '../../machines/tfjob/gang.js';
import type { Deletion, Intent } from '../../machines/tfjob/intents.js';
import type { Job } from '../../machines/tfjob/job.js';
import { LABELS, jobKey } from '../../machines/tfjob/names.js';
import type { RefusedChange } from '../../machines/tfjob/observation.js';
import { readPlace } from '../../machines/tfjob/place.js';
import { childName } from '../../machines/tfjob/replicas.js';
import { clip, listSome } from '../../machines/tfjob/text.js';
import { describeHolder } from '../../machines/tfjob/trouble.js';
import { ownerReference, selectorOf, shardLabel } from '../children/metadata.js';
import { buildPodGroup } from '../children/pod-group.js';
import { podBuilder } from '../children/pod.js';
import { buildService } from '../children/service.js';
import type { KubeRequest } from '../kube/client.js';
import { ApiError, hasStatus } from '../kube/errors.js';
import { listAll } from '../kube/list.js';
import { confirmJob } from './job-writes.js';
import { childrenPath, needsMetadataOnly } from './paths.js';
import { refusalReason, type Attempt, type Refusals } from './refusals.js';
import { recordEvent, send, type ShardContext } from './shard-context.js';

/**
 * Requests that one job has waiting or in flight. It bounds the bodies in memory, and those wasted on a full quota. It
 * is below the client's bound for all jobs, so that one behind a slow admission webhook cannot take every place.
 */
const PARALLEL_WRITES = 24;
const NOUNS: Record<ChildKind, string> = { Pod: 'pod', Service: 'service', PodGroup: 'PodGroup' };

const PLACE_ERASED = `admission removes the label ${LABELS.place} and our annotations, so that it passes for the pod that it replaces`;

interface Creation extends Attempt {
  build(): object;
  /** Why the child is of no use as admission has left it, if so. */
  flaw?(created: KubeObject): string | undefined;
}

export class ChildWrites {
  /** A write met an object newer than the cache. Deciding again is of no use until the watch has caught up. */
  metStaleCache = false;
  /** A delete or update that was refused. It fails the pass, but only after the job's other children have been seen to. */
  refused: { readonly change: RefusedChange; readonly error: ApiError } | undefined;
  readonly #context: ShardContext;
  readonly #job: Job;
  readonly #refusals: Refusals;
  readonly #failedPasses: number;
  readonly #done = new Map<`${'Create' | 'Delete'}${ChildKind}`, { text: string; names: string[] }>();

  constructor(context: ShardContext, job: Job, refusals: Refusals, failedPasses: number) {
    this.#context = context;
    this.#job = job;
    this.#refusals = refusals;
    this.#failedPasses = failedPasses;
  }

  async confirmPods(): Promise<void> {
    const { children, fence, client } = this.#context;
    const labels = { ...selectorOf(this.#job), ...shardLabel(this.#context.shard) };
    const labelSelector = Object.entries(labels)
      .map(([name, value]) => `${name}=${value}`)
      .join();
    const options = { path: this.#path('Pod'), labelSelector, signal: fence.signal };
    const unlisted = new Map(children.Pod.of(jobKey(this.#job)).map((pod) => [pod.uid, pod]));
    await listAll<KubeObject>(client, options, (pod) => {
      unlisted.delete(pod.metadata.uid);
      children.Pod.overlay(pod);
    });
    // A pod's loss must be learnt no later than the failure that it caused in a peer, or that peer gets the blame.
    for (const pod of unlisted.values()) if (pod.wellLabelled) children.Pod.markDeleting(this.#job.namespace, pod);
  }

  async create({ blueprint, pods, services }: Extract<Intent, { type: 'create' }>): Promise<void> {
    const { settings, shard } = this.#context;
    const job = this.#job;
    const creation = (kind: ChildKind, replica: Replica | undefined, build: () => object): Creation => ({
      kind,
      name: childName(job.name, replica),
      label: replica?.group.label,
      build,
    });
    const buildPod = pods.length > 0 ? podBuilder(job, blueprint, settings, shard) : undefined;
    // Pods first: they have yet to be scheduled and started, and nobody looks a Service up before that.
    try {
      if (buildPod)
        await this.#createAll(
          pods.map((replica) => ({
            ...creation('Pod', replica, () => buildPod(replica)),
            flaw: ({ metadata }) => {
              const { run = 0, attempt } = readPlace(metadata);
              return run < blueprint.ledger.run || attempt < replica.record.attempt ? PLACE_ERASED : undefined;
            },
          })),
        );
    } finally {
      await this.#createAll(
        services.map((replica) => creation('Service', replica, () => buildService(job, blueprint, replica, shard))),
      );
    }
  }

  async syncPodGroup({ spec, existing }: Extract<Intent, { type: 'syncPodGroup' }>): Promise<void> {
    const { settings, shard } = this.#context;
    const job = this.#job;
    if (!existing) {
      const build = (): object => buildPodGroup(job, spec, settings.gangScheduler, shard);
      await this.#createOne({ kind: 'PodGroup', name: job.name, label: undefined, build });
      return;
    }
    await this.#update('PodGroup', job.name, {
      contentType: 'application/json-patch+json',
      body: [
        { op: 'replace', path: '/metadata/uid', value: existing.uid },
        { op: 'add', path: '/spec', value: { ...existing.spec, ...spec } },
      ],
    }).catch((error: unknown) => this.#noteRefused({ kind: 'PodGroup', name: job.name, action: 'updated' }, error));
    // An admission webhook may have undone the patch, and would undo the next.
    const stored = this.#context.children.PodGroup.of(jobKey(job)).find(({ uid }) => uid === existing.uid);
    if (stored && !samePodGroup(spec, stored.spec)) this.metStaleCache = true;
  }

  async delete(deletions: readonly Deletion[]): Promise<void> {
    await inParallel(deletions, (deletion) => this.#deleteOne(deletion));
  }

  /** Brings children that another operator made into this shard's watches. */
  async label(strays: readonly { kind: ChildKind; name: string; uid: string }[]): Promise<void> {
    await inParallel(strays, async ({ kind, name, uid }) => {
      try {
        await this.#update(kind, name, { body: { metadata: { uid, labels: shardLabel(this.#context.shard) } } });
      } catch (error) {
        // If the job needs this child, its creation finds the name taken, and the status then says why.
        if (!refusalReason(error, 0)) throw error;
      }
      return true;
    });
  }

  /** One Event for each kind of write, however many children it covers. */
  recordEvents(): void {
    if (this.#done.has('DeletePodGroup')) {
      const message = 'Job has been terminated. Deleting PodGroup';
      recordEvent(this.#context, this.#job, { type: 'Normal', reason: 'JobTerminated', message });
    }
    for (const [action, { text, names }] of this.#done) {
      const sorted = names.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
      const event = {
        type: 'Normal',
        reason: `Successful${action}`,
        message: `${text}: ${listSome(sorted, ', ', 10)}`,
      } as const;
      recordEvent(this.#context, this.#job, event);
    }
  }

  /** One first, so that a quota or a policy that refuses them all costs one request. */
  async #createAll([first, ...rest]: readonly Creation[]): Promise<void> {
    if (first && (await this.#createOne(first))) await inParallel(rest, (creation) => this.#createOne(creation));
  }

  /** Whether others of its kind are worth sending. */
  async #createOne(creation: Creation): Promise<boolean> {
    const { kind, name } = creation;
    const request: KubeRequest = {
      method: 'POST',
      path: this.#path(kind),
      body: creation.build(),
      // A new pod has no status to speak of, and its spec may be mostly TF_CONFIG.
      metadataOnly: kind !== 'PodGroup',
    };
    try {
      try {
        const created = await send<KubeObject>(this.#context, this.#job, request);
        this.#context.children[kind].overlay(created);
        const flaw = creation.flaw?.(created);
        if (flaw) {
          this.#refusals.note(creation, 'AdmissionDenied', flaw, this.#context.clock.now());
          return false;
        }
        this.#refusals.clear(creation);
        if (kind !== 'PodGroup') this.#noteDone('Create', kind, name);
      } catch (error) {
        if (!hasStatus(error, 409) || error.reason !== 'AlreadyExists') throw error;
        await this.#claim(creation);
      }
      return true;
    } catch (error) {
      const reason = refusalReason(error, this.#failedPasses);
      if (!reason || !(error instanceof ApiError)) throw error;
      this.#refusals.note(creation, reason, withoutValues(error), this.#context.clock.now());
      return false;
    }
  }

  /** The name is taken by something that the cache does not have. */
  async #claim(attempt: Attempt): Promise<void> {
    const { kind, name } = attempt;
    const context = this.#context;
    const job = this.#job;
    const request: KubeRequest = { method: 'GET', path: this.#path(kind, name), metadataOnly: needsMetadataOnly(kind) };
    const object = await send<KubeObject>(context, job, request).catch((error: unknown) => this.#ignoreStale(error));
    if (!object) return;
    const child = readChild(object, job.name);
    const { uid, resourceVersion, labels: present, ownerReferences = [] } = object.metadata;
    const labels = shardLabel(context.shard);
    if (isOwnedBy(child, job)) {
      if (present?.[LABELS.shard] === labels[LABELS.shard]) {
        context.children[kind].overlay(object);
        this.metStaleCache = true;
      } else await this.#update(kind, name, { body: { metadata: { uid, labels } } });
    } else if (kind === 'Service' && isAdoptable(child)) {
      // A job that is being deleted would take the Service with it.
      if (!(await confirmJob(context, job))) return;
      const metadata = { resourceVersion, labels, ownerReferences: [...ownerReferences, ownerReference(job)] };
      await this.#update(kind, name, { body: { metadata } });
    } else {
      return this.#refusals.note(attempt, 'NameTaken', describeHolder(child, job), context.clock.now());
    }
    this.#refusals.clear(attempt);
  }

  async #update(kind: ChildKind, name: string, patch: Pick<KubeRequest, 'body' | 'contentType'>): Promise<void> {
    const request: KubeRequest = {
      ...patch,
      method: 'PATCH',
      path: this.#path(kind, name),
      metadataOnly: needsMetadataOnly(kind),
    };
    const reply = await send<KubeObject>(this.#context, this.#job, request).catch((error: unknown) =>
      this.#ignoreStale(error),
    );
    if (reply) this.#context.children[kind].overlay(reply);
  }

  async #deleteOne({ kind, child, ifUnchanged, force }: Deletion): Promise<boolean> {
    const context = this.#context;
    const job = this.#job;
    const preconditions = { uid: child.uid, resourceVersion: ifUnchanged ? child.resourceVersion : undefined };
    const body = { preconditions, gracePeriodSeconds: force ? 0 : undefined };
    try {
      const path = this.#path(kind, child.name);
      await send(context, job, { method: 'DELETE', path, body, metadataOnly: kind === 'Pod', ignoreReply: true });
      this.#noteDone('Delete', kind, child.name);
    } catch (error) {
      if (hasStatus(error, 409)) {
        this.metStaleCache = true;
        return true;
      }
      if (!hasStatus(error, 404)) {
        if (error instanceof ApiError && this.#failedPasses === 0) {
          recordEvent(context, job, {
            type: 'Warning',
            reason: `FailedDelete${kind}`,
            message: `Error deleting: ${error.message}`,
          });
        }
        this.#noteRefused({ kind, name: child.name, action: 'deleted' }, error);
        return true;
      }
    }
    if (force) {
      context.children.Pod.markDeleting(job.namespace, child, (pod) => ({
        ...pod,
        deletion: pod.deletion && { ...pod.deletion, graceEndsAt: undefined },
      }));
      const message = `Pod ${child.name} was still terminating ${job.options.forceDeleteAfterSeconds} s after its grace period, and was force-deleted`;
      recordEvent(context, job, { type: 'Warning', reason: 'ForceDeletedPod', message });
    } else context.children[kind].markDeleting(job.namespace, child);
    return true;
  }

  #noteRefused(attempt: Omit<RefusedChange, 'detail'>, error: unknown): void {
    if (!(error instanceof ApiError) || !refusalReason(error, 0)) throw error;
    // The same one each time, whichever reply comes first, so that the status is not rewritten.
    if (this.refused && this.refused.change.name <= attempt.name) return;
    this.refused = { change: { ...attempt, detail: clip(error.message, 700) }, error };
  }

  #ignoreStale(error: unknown): undefined {
    if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
    this.metStaleCache = true;
    return undefined;
  }

  #noteDone(action: 'Create' | 'Delete', kind: ChildKind, name: string): void {
    const key = `${action}${kind}` as const;
    const done = this.#done.get(key) ?? { text: `${action}d ${NOUNS[kind]}`, names: [] };
    done.names.push(name);
    this.#done.set(key, done);
  }

  #path(kind: ChildKind, name?: string): string {
    const path = childrenPath(kind, this.#job.namespace, this.#context.settings);
    return name === undefined ? path : `${path}/${name}`;
  }
}

/** A validation error repeats the value that it refuses, and status must not show an environment's or a command's. */
function withoutValues({ message, causes }: ApiError): string {
  const isPrivate = (field = ''): boolean => /\.(env\[\d+\]\.value|command|args)\b/.test(field);
  if (!causes.some(({ field }) => isPrivate(field))) return message;
  return causes.map(({ field, reason, message }) => `${field}: ${isPrivate(field) ? reason : message}`).join('; ');
}

/** Starts no more once one has resolved to false. An item that throws does not keep the others from their turn. */
async function inParallel<Item>(items: readonly Item[], work: (item: Item) => Promise<boolean>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    for (let item = items[next++]; item !== undefined; item = items[next++])
      if (!(await work(item))) next = items.length;
  };
  const workers = Array.from({ length: Math.min(PARALLEL_WRITES, items.length) }, worker);
  // A pass must not end with a request in flight, so an error is thrown only once all have settled.
  for (const result of await Promise.allSettled(workers)) if (result.status === 'rejected') throw result.reason;
}
