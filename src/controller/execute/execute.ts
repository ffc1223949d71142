// Carries out a plan's intents in order, and stops at the first that fails.
import type { JobStatus } from '../../../machines/job/model/api.js';
import type { Intent } from '../../../machines/job/plan/intents.js';
import { ChildWrites } from './child-writes.js';
import { createChildren } from './create.js';
import { deleteChildren } from './delete.js';
import { confirmJob, deleteJob, writeStatus } from './job-writes.js';
import { holdPods, releasePods } from './finalizer.js';
import { stopPods } from './stop.js';
import { syncJobWide } from './sync-job-wide.js';
import { syncPodGroup } from './sync-pod-group.js';

export interface Executed {
  readonly wroteStatus: boolean;
  readonly wroteChildren: boolean;
}

/** Resolves to undefined if the job turned out not to be as the pass saw it. */
export async function execute(
  writes: ChildWrites,
  intents: readonly Intent[],
  onStatusStored: (status: JobStatus) => void,
): Promise<Executed | undefined> {
  const { context } = writes;
  const done = { wroteStatus: false, wroteChildren: false };
  try {
    for (const intent of intents) {
      switch (intent.type) {
        case 'writeStatus': {
          const written = await writeStatus(context, writes.job, intent);
          if (!written) return undefined;
          writes.job = written;
          done.wroteStatus = true;
          onStatusStored(intent.status);
          continue;
        }
        case 'confirmJob':
          if (await confirmJob(context, writes.job)) continue;
          return undefined;
        case 'deleteJob':
          if (await deleteJob(context, writes.job)) continue;
          return undefined;
        case 'hold':
          await holdPods(writes, intent.pods);
          continue;
        case 'release':
          await releasePods(writes, intent.pods);
          continue;
        case 'syncPodGroup':
          await syncPodGroup(writes, intent);
          break;
        case 'syncJobWide':
          await syncJobWide(writes, intent);
          break;
        case 'delete':
          await deleteChildren(writes, intent.deletions);
          break;
        case 'stop':
          await stopPods(writes, intent.pods);
          break;
        case 'create':
          await createChildren(writes, intent);
      }
      done.wroteChildren = true;
    }
    return done;
  } finally {
    writes.recordEvents();
  }
}
