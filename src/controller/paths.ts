import type { ChildKind } from '../../machines/job/model/child.js';
import type { Job, Settings } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import { API_VERSION } from '../../machines/job/model/names.js';
import { podGroupApiVersion } from '../../machines/job/plan/pod-group.js';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';

const scope = (namespace: string | undefined): string => (namespace ? `/namespaces/${namespace}` : '');

export function jobsPath(kind: Kind, namespace: string | undefined): string {
  return `/apis/${API_VERSION}${scope(namespace)}/${kind.plural}`;
}

export function jobPath({ kind, namespace, name }: Pick<Job, 'kind' | 'namespace' | 'name'>): string {
  return `${jobsPath(kind, namespace)}/${name}`;
}

/** From the root of the package. */
export function crdFile(kind: Kind): string {
  return kind === DEFAULT_KIND ? 'deploy/crd.yaml' : `deploy/crds/${kind.plural}.yaml`;
}

export function childrenPath(kind: ChildKind, namespace: string | undefined, { gangScheduler }: Settings): string {
  switch (kind) {
    case 'Pod':
      return `/api/v1${scope(namespace)}/pods`;
    case 'Service':
      return `/api/v1${scope(namespace)}/services`;
    case 'PodGroup':
      return `/apis/${podGroupApiVersion(gangScheduler)}${scope(namespace)}/podgroups`;
    case 'HorizontalPodAutoscaler':
      return `/apis/autoscaling/v2${scope(namespace)}/horizontalpodautoscalers`;
  }
}

export function childKinds(jobKinds: readonly Kind[], { gangScheduler }: Settings): ChildKind[] {
  const kinds: ChildKind[] = ['Pod', 'Service'];
  if (gangScheduler) kinds.push('PodGroup');
  if (jobKinds.some((kind) => kind.autoscaler !== undefined)) kinds.push('HorizontalPodAutoscaler');
  return kinds;
}

/** There is one for the whole job, and upstream puts no labels on it. */
export function isJobWide(kind: ChildKind): boolean {
  return kind === 'PodGroup' || kind === 'HorizontalPodAutoscaler';
}

/** The rules read nothing of a Service but its metadata, so the API server need send no more. */
export function needsMetadataOnly(kind: ChildKind): boolean {
  return kind === 'Service';
}
