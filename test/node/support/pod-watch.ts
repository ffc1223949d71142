// Every change to some pods, as the API server sent it.
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { pathOf } from '../../../src/sandbox/admin-api.js';
import type { Namespace } from '../../kit/real/namespace.js';

export interface PodEvent {
  at: string;
  type: string;
  object: V1Pod;
}

export interface PodWatch {
  events: PodEvent[];
  stop(): void;
}

export async function watchPods(ns: Namespace, labelSelector: string): Promise<PodWatch> {
  const { server, ca, token } = ns.api.access;
  // Without a version, the server waits for its cache to catch up with etcd, which an older etcd never confirms.
  const query = new URLSearchParams({ watch: 'true', resourceVersion: '0', labelSelector });
  const url = `${server}${pathOf('pods', ns.name)}?${query.toString()}`;
  const request = get(url, { ca, agent: false, headers: { authorization: `Bearer ${token}` } });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`the watch of ${labelSelector} got status ${response.statusCode}`);

  const events: PodEvent[] = [];
  createInterface({ input: response })
    .on('line', (line) => {
      const { type, object } = JSON.parse(line) as Omit<PodEvent, 'at'>;
      delete object.metadata?.managedFields;
      events.push({ at: new Date().toISOString(), type, object });
    })
    // Stopping aborts the response.
    .on('error', () => {});
  return { events, stop: () => request.destroy() };
}

/** One line, for a person who wants to know why a test failed. */
export function describeEvent({ at, type, object: { metadata, status } }: PodEvent): string {
  const disruption = status?.conditions?.find((condition) => condition.type === 'DisruptionTarget');
  return [
    at.slice(11, 19),
    type,
    metadata?.name,
    metadata?.uid?.slice(0, 4),
    status?.phase,
    status?.reason,
    metadata?.deletionTimestamp && 'terminating',
    disruption?.reason,
    ...(status?.containerStatuses ?? []).map(describeContainer),
  ]
    .filter(Boolean)
    .join(' ');
}

function describeContainer({ state, restartCount }: V1ContainerStatus): string {
  const { terminated, waiting } = state ?? {};
  const now = terminated ? `${terminated.reason}/${terminated.exitCode}` : (waiting?.reason ?? 'running');
  return `[${now}, ${restartCount} restarts]`;
}
