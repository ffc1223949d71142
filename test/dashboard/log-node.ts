// A node that has logs and nothing else: the sandbox's log server, behind the real API server.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { ContainerLog } from '../../src/sandbox/node/container-log.js';
import { serveLogs } from '../../src/sandbox/node/log-server.js';
import type { Cluster } from '../kit/real/harness.js';

export async function startLogNode({ api, address }: Cluster, name: string) {
  const logs = new Map<string, ContainerLog>();
  const key = readFileSync(join(address.directory, 'certs', 'apiserver.key'), 'utf8');
  const server = await serveLogs({ cert: address.access.ca, key }, (_, pod) => logs.get(pod) ?? 'no such container');
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: server.port } },
  };
  await api.create({ apiVersion: 'v1', kind: 'Node', metadata: { name }, status });
  return {
    name,
    /** The pod's standard output. `now` is its node's clock. */
    outputOf(pod: string, now = Date.now) {
      const [log, stream] = [new ContainerLog(now), new PassThrough()];
      logs.set(pod, log);
      void log.capture(stream);
      return stream;
    },
    stop: () => Promise.all([api.delete('nodes', undefined, name), server.close()]),
  };
}
