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
  const { Pod } = context.children;
  const key = keyOf(job.kind, job);
  // A pod is mostly its spec, and the cache is seldom behind.
  const versions = new Map(Pod.of(key).map(({ uid, resourceVersion }) => [uid, resourceVersion]));
  let isBehind = false;
  await listPods(context, job, true, ({ metadata: { uid, resourceVersion } }) => {
    if (versions.get(uid) !== resourceVersion) isBehind = true;
    versions.delete(uid);
  });
  if (!isBehind && versions.size === 0) return;

  const unlisted = new Map(Pod.of(key).map((pod) => [pod.uid, pod]));
  await listPods(context, job, false, (pod) => {
    unlisted.delete(pod.metadata.uid);
    Pod.overlay(pod);
  });
  // A pod's loss must be learnt no later than the failure that it caused in a peer, or that peer gets the blame.
  for (const pod of unlisted.values()) if (pod.wellLabelled) Pod.markDeleting(job.namespace, pod);
}

function listPods(
  context: ShardContext,
  job: Job,
  metadataOnly: boolean,
  onPod: (pod: KubeObject) => void,
): Promise<string> {
  const { fence, settings, shard } = context;
  const client = { request: <T>(request: KubeRequest): Promise<T> => send(context, job, request) };
  const labelSelector = Object.entries({ ...selectorOf(job), ...shardLabel(shard) })
    .map(([name, value]) => `${name}=${value}`)
    .join();
  const path = childrenPath('Pod', job.namespace, settings);
  return listAll(client, { path, labelSelector, metadataOnly, signal: fence.signal }, onPod);
}
