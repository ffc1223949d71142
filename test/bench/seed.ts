// Copies a stored object thousands of times, straight into the benchmark's own etcd. Through the API server that takes
// a minute; this takes seconds, and the server serves the copies as it does the original.
import { randomUUID } from 'node:crypto';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { Namespace, PrivateCluster } from '../kit/real/harness.js';
import type { Rig } from './rig.js';

const WRITERS = 16;

/** Copies keep the length of every field, so that protobuf stays valid. */
export const ORIGINAL_NAME = 'seed-000000';

/** An original to copy: a job that the side ran to its end and cleaned up. Resolves to its UID. */
export async function finishOneJob(rig: Rig, namespace: Namespace): Promise<string> {
  await namespace.createJob(ORIGINAL_NAME, { runPolicy: { cleanPodPolicy: 'All' } });
  await namespace.kubelet.succeed(`${ORIGINAL_NAME}-worker-0`);
  const { metadata } = await namespace.waitForState(ORIGINAL_NAME, 'Succeeded');
  await namespace.waitForPods(ORIGINAL_NAME, 0);
  await rig.settledRequests();
  return metadata.uid ?? '';
}

/** `prefix` is the resource's place in etcd, such as `pods`. Resolves to the name of the last copy. */
export async function cloneStored(
  cluster: PrivateCluster,
  prefix: string,
  original: { namespace: string; uid: string },
  copies: number,
): Promise<string> {
  const agent = new Agent({ keepAlive: true });
  const socketPath = join(cluster.controlPlane.directory, 'etcd:2379');
  const call = <T>(method: string, body: object): Promise<T> =>
    new Promise((resolve, reject) => {
      request({ socketPath, agent, method: 'POST', path: `/v3/kv/${method}` }, (response) => {
        if (response.statusCode !== 200) reject(new Error(`etcd answered ${response.statusCode} to ${method}`));
        (json(response) as Promise<T>).then(resolve, reject);
      })
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  const keyOf = (name: string): string => btoa(`/registry/${prefix}/${original.namespace}/${name}`);
  const nameOf = (index: number): string => `seed-${String(index).padStart(6, '0')}`;

  try {
    const { kvs } = await call<{ kvs?: { value: string }[] }>('range', { key: keyOf(ORIGINAL_NAME) });
    if (!kvs?.[0]) throw new Error(`etcd holds no ${prefix} named ${ORIGINAL_NAME}`);
    const stored = atob(kvs[0].value);
    const put = (name: string): Promise<unknown> => {
      const value = btoa(stored.replaceAll(ORIGINAL_NAME, name).replaceAll(original.uid, randomUUID()));
      return call('put', { key: keyOf(name), value });
    };
    let next = 1;
    const writer = async (): Promise<void> => {
      while (next < copies) await put(nameOf(next++));
    };
    await Promise.all(Array.from({ length: WRITERS }, writer));
    await put(nameOf(copies));
    return nameOf(copies);
  } finally {
    agent.destroy();
  }
}
