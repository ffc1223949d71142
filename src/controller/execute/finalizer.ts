// Adds our finalizer to pods that lack it, and lifts it.
import { keyOf } from '../../../machines/job/model/kind.js';
import { TRACKING_FINALIZER } from '../../../machines/job/model/names.js';
import type { Pod } from '../../../machines/job/model/pod.js';
import { inParallel } from '../../concurrency/limiter.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { childrenPath } from '../paths.js';
import { send, type Sender, type ShardContext } from '../shard-context.js';
import type { ChildWrites } from './child-writes.js';
import { refusalReason } from './refusals.js';

/** A job runs as well without the finalizer, so a refusal holds nothing up. A resync asks again. */
export async function holdPods(writes: ChildWrites, pods: readonly Pod[]): Promise<void> {
  const { context, job } = writes;
  await inParallel(pods, writes.parallel, async (pod) => {
    const err = await askToHold(writes, pod);
    if (!err) return true;
    context.logger.warn({ job: keyOf(job.kind, job), pod: pod.name, err }, 'cannot add our finalizer to a pod');
    context.children.Pod.amend(job.namespace, pod, (view) => ({ ...view, holdRefusedAt: context.clock.wallTime() }));
    return true;
  });
}

/** Resolves to the refusal, if there is one. */
async function askToHold(writes: ChildWrites, { name, resourceVersion }: Pod): Promise<unknown> {
  try {
    const reply = await writes.patch('Pod', name, {
      // It names the version, so that it cannot land after the pod has ended and been let go.
      contentType: 'application/strategic-merge-patch+json',
      body: { metadata: { resourceVersion, finalizers: [TRACKING_FINALIZER] } },
    });
    const wasStripped = reply && !reply.metadata.finalizers?.includes(TRACKING_FINALIZER);
    return wasStripped ? new Error('admission removes it') : undefined;
  } catch (error) {
    if (!refusalReason(error, 0)) throw error;
    return error;
  }
}

export async function releasePods(writes: ChildWrites, pods: readonly Pod[]): Promise<void> {
  await inParallel(pods, writes.parallel, async (pod) => {
    try {
      await releasePod(writes.context, writes.job, pod);
    } catch (error) {
      writes.noteRefused({ kind: 'Pod', name: pod.name, action: 'updated' }, error);
    }
    return true;
  });
}

export async function releasePod(context: ShardContext, job: Sender, pod: Pod): Promise<void> {
  try {
    await send(context, job, {
      method: 'PATCH',
      path: `${childrenPath('Pod', job.namespace, context.settings)}/${pod.name}`,
      // It names no version, and touches no other finalizer. The UID keeps it off a later pod of the same name.
      contentType: 'application/strategic-merge-patch+json',
      body: { metadata: { uid: pod.uid, '$deleteFromPrimitiveList/finalizers': [TRACKING_FINALIZER] } },
      metadataOnly: true,
      ignoreReply: true,
    });
  } catch (error) {
    if (!hasGone(error)) throw error;
  }
  context.children.Pod.amend(job.namespace, pod, (view) => ({ ...view, held: false, released: true }));
}

function hasGone(error: unknown): boolean {
  const isAnother = error instanceof ApiError && error.causes.some(({ field }) => field === 'metadata.uid');
  return hasStatus(error, 404) || hasStatus(error, 409) || isAnother;
}
