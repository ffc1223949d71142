import type { V1Pod, V1Service } from '@kubernetes/client-node';
import { describe, expect, test } from 'vitest';
import { expand } from '../../src/sandbox/node/environment.js';
import { Network } from '../../src/sandbox/node/network.js';
import { rewritePaths } from '../../src/sandbox/node/volumes.js';

test.each([
  ['$(A)-$(B)', '1-$(A)'],
  ['$(MISSING) $(date +%s)', '$(MISSING) $(date +%s)'],
  ['$$(A) $$$(A)', '$(A) $1'],
  ['$A ${A} $( $', '$A ${A} $( $'],
  ['[$(EMPTY)]', '[]'],
])('expands %s as a kubelet does', (text, expected) => {
  expect(expand(text, new Map(Object.entries({ A: '1', B: '$(A)', EMPTY: '' })))).toBe(expected);
});

test.each([
  ['/data', '/host/a'],
  ['--out=/data/run', '--out=/host/a/run'],
  ['open("/data/cache/x")', 'open("/host/$&/x")'],
  ['/data:/data', '/host/a:/host/a'],
  ['file:///data/x', 'file:///host/a/x'],
  [
    '/database /data.txt /srv/data ./data ${HOME}/data gs://data',
    '/database /data.txt /srv/data ./data ${HOME}/data gs://data',
  ],
])('rewrites the mount paths in %s', (text, expected) => {
  expect(rewritePaths(text, new Map(Object.entries({ '/data/': '/host/a', '/data/cache': '/host/$&' })))).toBe(
    expected,
  );
});

describe('addresses in TF_CONFIG', () => {
  const pod = (index: number, spec = {}) =>
    ({
      metadata: { namespace: 'n', name: `w${index}`, labels: { job: 'j', index: `${index}` } },
      spec: { containers: [], ...spec },
    }) as V1Pod;
  const service = (name: string, selector: object, spec = {}) =>
    ({ metadata: { namespace: 'n', name }, spec: { clusterIP: 'None', selector, ...spec } }) as V1Service;
  const own = service('w1', { index: '1' });
  const named = { hostname: 'w1', subdomain: 'j' };
  const network = (services: V1Service[], pods: V1Pod[]) =>
    new Network({
      service: async (namespace, name) =>
        services.find(({ metadata }) => metadata?.namespace === namespace && metadata.name === name),
      pods: () => pods,
    });

  test.each([
    ['its own Service', 'w1.n.svc:2222', [own], {}, undefined],
    ['the cluster domain', 'w1.n.svc.cluster.local:2222', [own], {}, undefined],
    ['one Service for the job', 'w1.j.n.svc:2222', [service('j', { job: 'j' })], named, undefined],
    ['one Service and the domain', 'w1.j.n.svc.cluster.local:2222', [service('j', { job: 'j' })], named, undefined],
    [
      'a cluster IP',
      'w1.n.svc:2222',
      [service('w1', { index: '1' }, { clusterIP: '10.96.0.9', ports: [{ port: 2222 }] })],
      {},
      undefined,
    ],
    ['no Service', 'w1.n.svc:2222', [], {}, 'there is no Service w1'],
    ['another namespace', 'w1.other.svc:2222', [own], {}, 'in namespace other'],
    ['another domain', 'w1.n.svc.example.org:2222', [own], {}, "the cluster's domain is cluster.local"],
    ['a wrong selector', 'w1.n.svc:2222', [service('w1', { index: '0' })], {}, 'does not select it'],
    ['no selector', 'w1.n.svc:2222', [service('w1', {})], {}, 'does not select it'],
    ['too wide a selector', 'w1.n.svc:2222', [service('w1', { job: 'j' })], {}, 'also selects pod w0'],
    ['no subdomain', 'w1.j.n.svc:2222', [service('j', { job: 'j' })], { hostname: 'w1' }, 'hostname and subdomain'],
    [
      'a job Service with an IP',
      'w1.j.n.svc:2222',
      [service('j', { job: 'j' }, { clusterIP: '10.96.0.9' })],
      named,
      'not headless',
    ],
    [
      'a wrong port',
      'w1.n.svc:2222',
      [service('w1', { index: '1' }, { clusterIP: '10.96.0.9', ports: [{ port: 80 }] })],
      {},
      'port 2222',
    ],
  ])('a task and its peer meet only through a right Service: %s', async (_, address, services, spec, obstacle) => {
    const [peer, task] = [pod(0), pod(1, spec)];
    const dns = network(services, [peer, task]);
    const config = (index: number) =>
      JSON.stringify({ cluster: { worker: { 1: address } }, task: { type: 'worker', index } });
    const [dialled, listening] = [await dns.resolve(config(0), peer), await dns.resolve(config(1), task)];
    const [from, at] = [dialled, listening].map(({ text }) => JSON.parse(text).cluster.worker[1]);
    expect([from, at]).toEqual([
      expect.stringMatching(/^127\.0\.0\.1:\d+$/),
      expect.stringMatching(/^127\.0\.0\.1:\d+$/),
    ]);
    expect(from === at).toBe(obstacle === undefined);
    expect(listening.unreachable).toEqual(obstacle && expect.stringContaining(obstacle));
  });

  test('gives a replacement pod the same addresses, and changes nothing else', async () => {
    const dns = network([own], [pod(1)]);
    const config = {
      cluster: { ps: null, chief: ['localhost:9'], worker: ['w0.n.svc:2222', 'w1.n.svc:2222'] },
      task: { type: 'worker', index: 1 },
      environment: 'cloud',
    };
    const first = JSON.parse((await dns.resolve(JSON.stringify(config), pod(1))).text);
    expect(first).toEqual({ ...config, cluster: { ...config.cluster, worker: first.cluster.worker } });
    expect(new Set(first.cluster.worker).size).toBe(2);
    expect(JSON.parse((await dns.resolve(JSON.stringify(config), pod(1))).text)).toEqual(first);
  });

  test.each(['', 'not json', 'null', '{"cluster":3}'])('passes on %j as it is', async (text) => {
    expect(await network([], []).resolve(text, pod(0))).toEqual({ text });
  });
});
