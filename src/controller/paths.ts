import type { ChildKind } from '../../machines/tfjob/child.js';
import type { Settings } from '../../machines/tfjob/job.js';
import { API_VERSION, type JobName } from '../../machines/tfjob/names.js';
import { podGroupApiVersion } from '../children/pod-group.js';

const scope = (namespace: string | undefined): string => (namespace ? `/namespaces/${namespace}` : '');

export function jobsPath(namespace: string | undefined): string {
  return `/apis/${API_VERSION}${scope(namespace)}/tfjobs`;
}

export function jobPath({ namespace, name }: JobName): string {
  return `${jobsPath(namespace)}/${name}`;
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
