import { buildAutoscaler, isCurrent } from '../../../machines/job/plan/autoscaler.js';
import type { Intent } from '../../../machines/job/plan/intents.js';
import { keyOf } from '../../../machines/job/model/kind.js';
import type { ChildWrites } from './child-writes.js';
import { createChild } from './create.js';

const KIND = 'HorizontalPodAutoscaler';

/** Creates the job's HorizontalPodAutoscaler, or brings it up to date. What else a user has set on it stays. */
export async function syncAutoscaler(
  writes: ChildWrites,
  { spec, existing }: Extract<Intent, { type: 'syncAutoscaler' }>,
): Promise<void> {
  const { context, job } = writes;
  const wanted = buildAutoscaler(job, spec, context.shard);
  if (!existing) {
    await createChild(writes, { kind: KIND, name: job.name, label: undefined, build: () => wanted });
    return;
  }
  const body = { metadata: { uid: existing.uid, annotations: wanted.metadata.annotations }, spec: wanted.spec };
  await writes
    .patch(KIND, job.name, { body })
    .catch((error: unknown) => writes.noteRefused({ kind: KIND, name: job.name, action: 'updated' }, error));
  // An admission webhook may have undone the patch, and would undo the next.
  const stored = context.children[KIND].of(keyOf(job.kind, job)).find(({ uid }) => uid === existing.uid);
  if (stored && !isCurrent(stored, spec)) writes.metStaleCache = true;
}
