import type { V1Pod, V1Service } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { LABELS } from '../../machines/job/model/names.js';
import { resolveHostVariables } from '../../src/sandbox/node/host-variables.js';
import { Network } from '../../src/sandbox/node/network.js';

const READY = { phase: 'Running', podIP: '127.0.0.1', conditions: [{ type: 'Ready', status: 'True' }] };
const UNREADY = { phase: 'Pending', podIP: '127.0.0.1' };
const LOCAL = expect.stringMatching(/^127\.0\.0\.1:\d+$/);

const pod = (name: string, more: Partial<V1Pod> = {}): V1Pod => ({
  metadata: { namespace: 'n', name, labels: { [LABELS.job]: 'j', name } },
  ...more,
});
const service = (name: string, spec = {}): V1Service => ({
  metadata: { namespace: 'n', name },
  spec: { clusterIP: 'None', selector: { name }, ...spec },
});
const JOB_SERVICE = service('j', { selector: { [LABELS.job]: 'j' }, publishNotReadyAddresses: true });
const inJobService = (hostname: string) => ({ spec: { containers: [], hostname, subdomain: 'j' } });

const network = (services: V1Service[], pods: V1Pod[]) =>
  new Network({
    service: async (namespace, name) =>
      services.find(({ metadata }) => metadata?.namespace === namespace && metadata.name === name),
    pods: () => pods,
  });

async function resolve(dns: Network, asker: V1Pod, variables: Record<string, string>) {
  const { changed, unreachable } = await resolveHostVariables(dns, new Map(Object.entries(variables)), asker);
  return { changed: Object.fromEntries(changed), unreachable };
}

test.each([
  ['its own Service', 'j-worker-0', [service('j-worker-0')], undefined],
  ['one Service for the job', 'j-worker-0.j', [JOB_SERVICE], undefined],
  ['no Service', 'j-worker-0', [], 'there is no Service j-worker-0'],
])('a head and its peer meet only through a right Service: %s', async (_, host, services, obstacle) => {
  const [head, peer] = [pod('j-worker-0', inJobService('j-worker-0')), pod('j-worker-1', inJobService('j-worker-1'))];
  const dns = network(services, [head, peer]);
  const variables = { MASTER_ADDR: host, MASTER_PORT: '23456' };
  const [listening, dialled] = [await resolve(dns, head, variables), await resolve(dns, peer, variables)];
  expect([listening.changed.MASTER_ADDR, dialled.changed.MASTER_ADDR]).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(listening.changed.MASTER_PORT === dialled.changed.MASTER_PORT).toBe(obstacle === undefined);
  expect(listening.unreachable).toEqual(obstacle && expect.stringContaining(obstacle));
});

test("Paddle's head, which is told its own IP address, listens where its peers dial", async () => {
  const [head, peer] = [pod('j-worker-0'), pod('j-worker-1')];
  const dns = network([service('j-worker-0')], [head, peer]);
  const { changed } = await resolve(dns, head, { PADDLE_MASTER: '127.0.0.1:36543' });
  expect(changed).toEqual({ PADDLE_MASTER: LOCAL });
  expect((await resolve(dns, peer, { PADDLE_MASTER: 'j-worker-0:36543' })).changed).toEqual(changed);
});

test("only the pod that torchrun's endpoint names hosts the rendezvous", async () => {
  const pods = [pod('j-worker-0'), pod('j-worker-1')];
  const dns = network([service('j-worker-0')], pods);
  const variables = { PET_RDZV_ENDPOINT: 'j-worker-0:23456', PET_RDZV_CONF: 'timeout=5' };
  const [host, guest] = await Promise.all(pods.map(async (each) => (await resolve(dns, each, variables)).changed));
  expect(host).toEqual({ PET_RDZV_ENDPOINT: LOCAL, PET_RDZV_CONF: 'is_host=1,timeout=5' });
  expect(guest).toEqual({ ...host, PET_RDZV_CONF: 'is_host=0,timeout=5' });
});

test.each<Record<string, string>>([
  { MASTER_ADDR: 'localhost', MASTER_PORT: '29500' },
  { MASTER_ADDR: 'j-master-0' },
  { PET_RDZV_ENDPOINT: 'etcd:2379' },
])("leaves alone what is not the address of one of the job's pods: %j", async (variables) => {
  expect((await resolve(network([], []), pod('j-worker-0'), variables)).changed).toEqual({});
});

test.each([
  ['a ready pod', 'j-master-0', READY, true],
  ['a ready pod, by its full name', 'j-master-0.n.svc.cluster.local', READY, true],
  ['a pod that is not ready', 'j-master-0', UNREADY, false],
  ['a pod that is not ready, if its Service publishes those', 'j-master-0.j', UNREADY, true],
  ['a pod with no address', 'j-master-0.j', { phase: 'Pending' }, false],
  ['a pod that has ended', 'j-master-0.j', { ...UNREADY, phase: 'Succeeded' }, false],
  ['another pod of the Service', 'j-master-1.j', READY, false],
  ['another namespace', 'j-master-0.other', READY, false],
])('a look-up finds what cluster DNS would: %s', async (_, host, status, found) => {
  const master = pod('j-master-0', { ...inJobService('j-master-0'), status });
  const dns = network([service('j-master-0'), JOB_SERVICE], [master]);
  expect(await dns.hasRecord(host, pod('j-worker-0', inJobService('j-worker-0')))).toBe(found);
});
