import type { ChildKind } from '../../machines/job/model/child.js';
import type { Job, Settings } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import { API_VERSION } from '../../machines/job/model/names.js';
import { podGroupApiVersion } from '../../machines/job/plan/pod-group.js';

const scope = (namespace: string | undefined): string => (namespace ? `/namespaces/${namespace}` : '');

export function jobsPath(kind: Kind, namespace: string | undefined): string {
  return `/apis/${API_VERSION}${scope(namespace)}/${kind.plural}`;
}

export function jobPath({ kind, namespace, name }: Pick<Job, 'kind' | 'namespace' | 'name'>): string {
  return `${jobsPath(kind, namespace)}/${name}`;
}

export function childrenPath(kind: ChildKind, namespace: string | undefined, { gangScheduler }: Settings): string {
  return kind === 'PodGroup'
    ? `/apis/${podGroupApiVersion(gangScheduler)}${scope(namespace)}/podgroups`
    : `/api/v1${scope(namespace)}/${kind === 'Pod' ? 'pods' : 'services'}`;
}

export function childKinds({ gangScheduler }: Settings): ChildKind[] {
  return gangScheduler ? ['Pod', 'Service', 'PodGroup'] : ['Pod', 'Service'];
}

/** The rules read nothing of a Service but its metadata, so the API server need send no more. */
export function needsMetadataOnly(kind: ChildKind): boolean {
  return kind === 'Service';
}
