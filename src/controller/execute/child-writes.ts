// What one pass's writes on a job's children have in common: how they are sent, and what has come of them.
import type { KubeObject } from '../../../machines/job/model/api.js';
import type { ChildKind } from '../../../machines/job/model/child.js';
import type { Job } from '../../../machines/job/model/job.js';
import { clip, listSome } from '../../../machines/job/model/text.js';
import type { RefusedChange } from '../../../machines/job/observe/observation.js';
import type { KubeRequest } from '../../kube/client.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import type { FieldFindings } from '../enquiries/fields.js';
import { childrenPath, needsMetadataOnly } from '../paths.js';
import { slotsOf } from '../slots.js';
import { cacheOf, recordEvent, send, type ShardContext } from '../shard-context.js';
import { Refusals, refusalReason } from './refusals.js';

/**
 * For the requests that one job has waiting or in flight. It bounds the bodies in memory, and those wasted on a full quota. It
 * is below the client's bound for all jobs, so that one behind a slow admission webhook cannot take every slot.
 */
const SLOTS_PER_JOB = 24;
const NOUNS: Partial<Record<ChildKind, string>> = { Pod: 'pod', Service: 'service' };
const DONE = { Create: 'Created', Delete: 'Deleted', Stop: 'Stopped' } as const;

export class ChildWrites {
  readonly context: ShardContext;
  readonly refusals: Refusals;
  readonly fields: FieldFindings;
  /** How many passes in a row failed before this one. */
  readonly failedPasses: number;
  /** At the version that the pass last knew. */
  job: Job;
  /** A write met an object newer than the cache. Deciding again is of no use until the watch has caught up. */
  metStaleCache = false;
  /** A delete or update that was refused. It fails the pass, but only after the job's other children have been seen to. */
  refused: { readonly change: RefusedChange; readonly error: ApiError } | undefined;
  readonly #done = new Map<`${keyof typeof DONE}${ChildKind}`, { text: string; names: string[] }>();

  constructor(context: ShardContext, job: Job, refusals: Refusals, fields: FieldFindings, failedPasses: number) {
    this.context = context;
    this.job = job;
    this.refusals = refusals;
    this.fields = fields;
    this.failedPasses = failedPasses;
  }

  /** How many to send at once. */
  get parallel(): number {
    return Math.max(1, Math.floor(SLOTS_PER_JOB / slotsOf(this.job)));
  }

  send(kind: ChildKind, name: string | undefined, request: Omit<KubeRequest, 'path'>): Promise<KubeObject> {
    const path = childrenPath(kind, this.job.namespace, this.context.settings);
    return send(this.context, this.job, { ...request, path: name === undefined ? path : `${path}/${name}` });
  }

  /** Resolves to undefined if the child has gone or changed since the cache saw it. */
  async sendUnlessStale(
    kind: ChildKind,
    name: string,
    request: Pick<KubeRequest, 'method' | 'body' | 'contentType'>,
  ): Promise<KubeObject | undefined> {
    try {
      return await this.send(kind, name, { ...request, metadataOnly: needsMetadataOnly(kind) });
    } catch (error) {
      if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
      this.metStaleCache = true;
      return undefined;
    }
  }

  async patch(
    kind: ChildKind,
    name: string,
    patch: Pick<KubeRequest, 'body' | 'contentType'>,
  ): Promise<KubeObject | undefined> {
    const reply = await this.sendUnlessStale(kind, name, { ...patch, method: 'PATCH' });
    if (reply) cacheOf(this.context, kind).overlay(reply);
    return reply;
  }

  /** Throws the error again if it is no refusal. */
  noteRefused(attempt: Omit<RefusedChange, 'detail'>, error: unknown): void {
    if (!(error instanceof ApiError) || !refusalReason(error, 0)) throw error;
    // The same one each time, whichever reply comes first, so that the status is not rewritten.
    if (this.refused && this.refused.change.name <= attempt.name) return;
    this.refused = { change: { ...attempt, detail: clip(error.message, 700) }, error };
  }

  noteDone(action: keyof typeof DONE, kind: ChildKind, name: string): void {
    const key = `${action}${kind}` as const;
    const done = this.#done.get(key) ?? { text: `${DONE[action]} ${NOUNS[kind] ?? kind}`, names: [] };
    done.names.push(name);
    this.#done.set(key, done);
  }

  /** One Event for each kind of write, however many children it covers. */
  recordEvents(): void {
    const record = (reason: string, message: string): void =>
      recordEvent(this.context, this.job, { type: 'Normal', reason, message });
    if (this.#done.has('DeletePodGroup')) record('JobTerminated', 'Job has been terminated. Deleting PodGroup');
    for (const [action, { text, names }] of this.#done) {
      const sorted = names.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
      record(`Successful${action}`, `${text}: ${listSome(sorted, ', ', 10)}`);
    }
  }
}
