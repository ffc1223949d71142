import { keyOf } from '../../../machines/job/model/kind.js';
import type { Intent } from '../../../machines/job/plan/intents.js';
import { buildPodGroup } from '../../../machines/job/plan/pod-group.js';
import { samePodGroup } from '../../../machines/job/policy/gang.js';
import { ChildWrites } from './child-writes.js';
import { createChild } from './create.js';

/** Creates the job's PodGroup, or brings its spec up to date. */
export async function syncPodGroup(
  writes: ChildWrites,
  { spec, existing }: Extract<Intent, { type: 'syncPodGroup' }>,
): Promise<void> {
  const { context, job } = writes;
  if (!existing) {
    const build = (): object => buildPodGroup(job, spec, context.settings.gangScheduler, context.shard);
    await createChild(writes, { kind: 'PodGroup', name: job.name, label: undefined, build });
    return;
  }
  const body = [
    { op: 'replace', path: '/metadata/uid', value: existing.uid },
    { op: 'add', path: '/spec', value: { ...existing.spec, ...spec } },
  ];
  await writes
    .patch('PodGroup', job.name, { contentType: 'application/json-patch+json', body })
    .catch((error: unknown) => writes.noteRefused({ kind: 'PodGroup', name: job.name, action: 'updated' }, error));
  // An admission webhook may have undone the patch, and would undo the next.
  const stored = context.children.PodGroup.of(keyOf(job.kind, job)).find(({ uid }) => uid === existing.uid);
  if (stored && !samePodGroup(spec, stored.spec)) writes.metStaleCache = true;
}
