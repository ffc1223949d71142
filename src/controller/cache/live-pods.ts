import type { KubeObject } from '../../../machines/job/model/api.js';
import type { Job } from '../../../machines/job/model/job.js';
import { keyOf } from '../../../machines/job/model/kind.js';
import { selectorOf, shardLabel } from '../../../machines/job/plan/metadata.js';
import type { KubeRequest } from '../../kube/client.js';
import { listAll } from '../../kube/list.js';
import { childrenPath } from '../paths.js';
import { send, type ShardContext } from '../shard-context.js';

/** Brings the cache's view of one job's pods up to what the API server has now. */
export async function readPodsLive(context: ShardContext, job: Job): Promise<void> {
  const { children, fence, settings, shard } = context;
  const client = { request: <T>(request: KubeRequest): Promise<T> => send(context, job, request) };
  const labelSelector = Object.entries({ ...selectorOf(job), ...shardLabel(shard) })
    .map(([name, value]) => `${name}=${value}`)
    .join();
  const options = { path: childrenPath('Pod', job.namespace, settings), labelSelector, signal: fence.signal };
  const unlisted = new Map(children.Pod.of(keyOf(job.kind, job)).map((pod) => [pod.uid, pod]));
  await listAll<KubeObject>(client, options, (pod) => {
    unlisted.delete(pod.metadata.uid);
    children.Pod.overlay(pod);
  });
  // A pod's loss must be learnt no later than the failure that it caused in a peer, or that peer gets the blame.
  for (const pod of unlisted.values()) if (pod.wellLabelled) children.Pod.markDeleting(job.namespace, pod);
}
