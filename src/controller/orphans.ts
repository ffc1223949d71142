// Lifts our finalizer from the pods of a job that is gone or being deleted, and from pods that have lost their owner or
// their shard label. No pass of a job would, and their deletion, or their namespace's, would hang.
import { backoffMs, type Backoff } from '../../machines/backoff.js';
import type { JobObject } from '../../machines/job/model/api.js';
import { isOurs } from '../../machines/job/model/job.js';
import type { Pod } from '../../machines/job/model/pod.js';
import { kindOfKey } from '../../machines/kinds/kinds.js';
import type { CancelTimer } from '../concurrency/clock.js';
import { inParallel } from '../concurrency/limiter.js';
import { hasStatus } from '../kube/errors.js';
import { releasePod } from './execute/finalizer.js';
import { jobPath } from './paths.js';
import { send, type Sender, type ShardContext } from './shard-context.js';

const PARALLEL_RELEASES = 8;
const BACKOFF: Backoff = { firstMs: 200, longestMs: 10_000 };

export class Orphans {
  readonly #context: ShardContext;
  readonly #wake: (key: string) => void;
  readonly #retries = new Map<string, { readonly count: number; readonly cancel: CancelTimer }>();
  /** By job key. They have left our watch, and may still exist. */
  readonly #outOfSight = new Map<string, Set<Pod>>();

  constructor(context: ShardContext, wake: (key: string) => void) {
    this.#context = context;
    this.#wake = wake;
  }

  noteGone(key: string, pod: Pod): void {
    if (pod.held && !pod.deletion) this.#outOfSight.set(key, (this.#outOfSight.get(key) ?? new Set<Pod>()).add(pod));
  }

  /** Never rejects, so that a later job of the same name goes on. What is left over is tried again by a timer. */
  async release(key: string): Promise<void> {
    const { clock, logger, stopping } = this.#context;
    const { count = 0, cancel } = this.#retries.get(key) ?? {};
    cancel?.();
    this.#retries.delete(key);
    try {
      await this.#release(key);
    } catch (err) {
      if (!stopping.aborted) logger.warn({ job: key, err }, 'cannot lift our finalizer from a pod; it will be retried');
    }
    if (stopping.aborted || !this.needLook(key)) return;
    const next = clock.after(backoffMs(BACKOFF, count + 1), () => this.#wake(key));
    this.#retries.set(key, { count: count + 1, cancel: next });
  }

  needLook(key: string): boolean {
    return this.#retries.has(key) || this.#outOfSight.has(key) || this.#seemOrphaned(key).length > 0;
  }

  stop(): void {
    for (const { cancel } of this.#retries.values()) cancel();
  }

  #seemOrphaned(key: string): Pod[] {
    const uid = this.#context.jobs.get(key)?.job.uid;
    return this.#context.children.Pod.of(key).filter((pod) => pod.held && (!uid || pod.ownerUid !== uid));
  }

  async #release(key: string): Promise<void> {
    const [namespace = '', name = ''] = key.split('/').slice(-2);
    const job = { kind: kindOfKey(key), namespace, name };
    const unseen = this.#outOfSight.get(key) ?? new Set();
    for (const pod of unseen) {
      await releasePod(this.#context, job, pod);
      unseen.delete(pod);
    }
    if (this.#outOfSight.get(key) === unseen) this.#outOfSight.delete(key);
    const pods = this.#seemOrphaned(key);
    if (pods.length === 0) return;
    // The watch of jobs may be behind that of pods.
    const liveUid = await this.#uidOf(job);
    const orphans = pods.filter(({ ownerUid }) => !liveUid || ownerUid !== liveUid);
    await inParallel(orphans, PARALLEL_RELEASES, (pod) => releasePod(this.#context, job, pod).then(() => true));
  }

  async #uidOf(job: Sender): Promise<string | undefined> {
    try {
      const live = await send<JobObject>(this.#context, job, { method: 'GET', path: jobPath(job), metadataOnly: true });
      return isOurs(live) ? live.metadata.uid : undefined;
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}
