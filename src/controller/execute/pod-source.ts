// Builds a pass's pods. The cache keeps only the outline of a large template, so the whole one is read for the occasion.
import { readJob, type Job } from '../../../machines/job/model/job.js';
import { isOutline } from '../../../machines/job/model/outline.js';
import type { Replica } from '../../../machines/job/observe/replica.js';
import type { Blueprint } from '../../../machines/job/plan/intents.js';
import { podBuilder } from '../../../machines/job/plan/pod.js';
import type { ShardContext } from '../shard-context.js';
import { readJobLive } from './job-writes.js';

/** Resolves to undefined if the job's spec is no longer the one that the pass saw. */
export async function podSource(
  context: ShardContext,
  job: Job,
  blueprint: Blueprint,
): Promise<((replica: Replica) => object) | undefined> {
  const build = podBuilder(job, blueprint, context.settings, context.shard);
  if (!isOutline(job)) return build;
  const live = await readJobLive(context, job);
  const whole = live && readJob(live, job.kind, context.settings);
  if (whole?.uid !== job.uid || whole.generation !== job.generation) return undefined;
  return (replica) => {
    const template = whole.spec.groups.find(({ label }) => label === replica.group.label)?.template;
    return build({ ...replica, group: { ...replica.group, template } });
  };
}
