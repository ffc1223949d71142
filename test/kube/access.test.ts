// Every way that a kubeconfig can reach and log in to a server.
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { createServer, type Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { afterAll, expect, test } from 'vitest';
import type { KubeClient } from '../../src/kube/client.js';
import { sharedCluster, waitFor } from '../kit/real/index.js';
import { selfSigned } from '../kit/real/certificates.js';
import { base64, clientOf, clusterOf, configMap, listen, open, pipeBoth, relayTo, scratch } from './rig.js';

const cluster = sharedCluster();
afterAll(() => cluster.stop());
const { access } = cluster.api;
const admin = { token: access.token };
const apiPort = Number(new URL(access.server).port);

async function whoAmI(client: KubeClient) {
  const review = await client.request<{ status: { userInfo: { username: string; groups: string[] } } }>({
    method: 'POST',
    path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
  });
  return review.status.userInfo;
}
const nameOf = async (client: KubeClient) => (await whoAmI(client)).username;

test("gives the server's own status, reason and message, and only metadata when asked", async () => {
  const { name } = await cluster.createNamespace();
  const client = await clientOf(clusterOf(access), admin);
  const path = `/api/v1/namespaces/${name}/configmaps`;
  const create = { method: 'POST', path, body: configMap(name, 'a', { k: 'v' }), metadataOnly: true } as const;
  expect(await client.request(create)).toMatchObject({
    kind: 'PartialObjectMetadata',
    metadata: { managedFields: [{ manager: 'tfjob-operator' }] },
  });
  await expect(client.request(create)).rejects.toMatchObject({
    status: 409,
    reason: 'AlreadyExists',
    message: 'configmaps "a" already exists',
  });
  expect(await client.request({ method: 'GET', path, metadataOnly: true })).toMatchObject({
    kind: 'PartialObjectMetadataList',
  });
  expect(await client.request({ method: 'GET', path: `${path}/a`, metadataOnly: true })).not.toHaveProperty('data');
  expect(await client.request({ method: 'PATCH', path: `${path}/a`, body: { data: { l: 'é' } } })).toMatchObject({
    data: { k: 'v', l: 'é' },
  });
  expect(await client.request({ method: 'DELETE', path: `${path}/a`, body: {} })).toMatchObject({ status: 'Success' });
});

test('the fence runs after the wait for a connection, and what it stops is never sent', async () => {
  const { name } = await cluster.createNamespace();
  const relay = await relayTo(access.server);
  const client = await clientOf({ ...clusterOf(access), server: relay.server }, admin);
  const waiting = relay.hold();
  let held = true;
  const write = client.request({
    method: 'POST',
    path: `/api/v1/namespaces/${name}/configmaps`,
    body: configMap(name, 'late'),
    beforeSend: () => {
      if (!held) throw new Error('the Lease is lost');
    },
  });
  await waitFor('the connection', () => waiting.length > 0);
  held = false;
  relay.release();
  await expect(write).rejects.toThrow('the Lease is lost');
  expect(await nameOf(client)).toBe('admin');
  expect(await cluster.api.find('configmaps', name, 'late')).toBeUndefined();
});

test("rereads a pod's token when the server refuses the old one", async () => {
  const { path, write } = scratch();
  write('ca.crt', access.ca);
  write('token', 'expired');
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(apiPort) };
  const client = await open({ env, serviceAccountDirectory: path });
  await expect(nameOf(client)).rejects.toMatchObject({ status: 401 });
  write('token', `${access.token}\n`);
  expect(await nameOf(client)).toBe('admin');
});

/** A plugin that prints the file `status`, and notes each run. */
function plugin() {
  const { write } = scratch();
  const runs = write('runs', '');
  const status = write('status', '');
  const script = `echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; printf '{"kind":"ExecCredential","status":%s}' "$(cat "$1")"`;
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: 'sh',
    args: ['-c', script, 'sh', status],
    env: [{ name: 'RUNS', value: runs }],
  };
  return {
    user: { exec },
    answer: (content: object) => write('status', JSON.stringify(content)),
    runs: () =>
      readFileSync(runs, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
}

test('runs an exec plugin again after a 401, once for all requests', async () => {
  const { user, answer, runs } = plugin();
  answer({ token: 'revoked' });
  const client = await clientOf(clusterOf(access), user);
  answer(admin);
  const names = await waitFor('the new token', () => Promise.all([1, 2, 3, 4, 5].map(() => nameOf(client))));
  expect(names).toEqual(Array(5).fill('admin'));
  expect(runs()).toHaveLength(2);
  expect(runs()[0]).toMatchObject({ apiVersion: user.exec.apiVersion, spec: { interactive: false } });
});

test('runs an exec plugin again when its answer expires', async () => {
  const { user, answer } = plugin();
  answer({ ...admin, expirationTimestamp: new Date().toISOString() });
  const client = await clientOf(clusterOf(access), user);
  expect(await nameOf(client)).toBe('admin');
  answer({ token: (await cluster.account((await cluster.createNamespace()).name, [])).token });
  await waitFor('the new identity', async () => (await nameOf(client)).startsWith('system:serviceaccount:'));
});

test("uses an OIDC provider's id-token", async () => {
  const { token } = await cluster.account((await cluster.createNamespace()).name, []);
  const client = await clientOf(clusterOf(access), {
    'auth-provider': { name: 'oidc', config: { 'id-token': token } },
  });
  expect(await nameOf(client)).toMatch(/^system:serviceaccount:/);
});

test('impersonates the user and groups that the kubeconfig names', async () => {
  const client = await clientOf(clusterOf(access), { ...admin, as: 'ada', 'as-groups': ['a', 'b'] });
  expect(await whoAmI(client)).toMatchObject({ username: 'ada', groups: ['a', 'b', 'system:authenticated'] });
});

test("verifies the server's certificate and name, unless told not to", async () => {
  const attempt = async (entry: object) => nameOf(await clientOf({ server: access.server, ...entry }, admin));
  await expect(attempt({})).rejects.toMatchObject({ code: 'SELF_SIGNED_CERT_IN_CHAIN' });
  await expect(attempt({ ...clusterOf(access), 'tls-server-name': 'other' })).rejects.toMatchObject({
    code: 'ERR_TLS_CERT_ALTNAME_INVALID',
  });
  expect(await attempt({ ...clusterOf(access), 'tls-server-name': 'kubernetes.default' })).toBe('admin');
  expect(await attempt({ 'insecure-skip-tls-verify': true })).toBe('admin');
  // A resumed session skips the check of the name, so none may come from a connection that failed it.
  const misnamed = await clientOf({ ...clusterOf(access), 'tls-server-name': 'other' }, admin);
  for (let i = 0; i < 3; i++) await expect(nameOf(misnamed)).rejects.toThrow('altnames');
});

test("presents a client certificate, keeps the server URL's path, and reuses the connection", async () => {
  const { path } = scratch();
  const [own, ada] = await Promise.all([selfSigned(path, 'server', '/CN=server'), selfSigned(path, 'ada', '/CN=ada')]);
  const { port, sockets } = await listen(
    createHttpsServer({ cert: own.cert, key: own.key, ca: ada.cert, requestCert: true }, (request, response) =>
      response.end(JSON.stringify([(request.socket as TLSSocket).getPeerCertificate().subject.CN, request.url])),
    ),
  );
  const client = await clientOf(
    { server: `https://127.0.0.1:${port}/k8s/dev/`, 'certificate-authority': own.certFile },
    { 'client-certificate': ada.certFile, 'client-key-data': base64(ada.key) },
  );
  for (let i = 0; i < 20; i++) {
    expect(await client.request({ method: 'GET', path: '/api', query: { a: 'b=c&d' } })).toEqual([
      'ada',
      '/k8s/dev/api?a=b%3Dc%26d',
    ]);
  }
  expect(sockets.size).toBeLessThanOrEqual(2);
  const resumed = await Promise.all([1, 2, 3, 4].map(() => client.request<string[]>({ method: 'GET', path: '/api' })));
  expect(resumed.map(([name]) => name)).toEqual(Array(4).fill('ada'));
});

test('tunnels through an HTTP proxy with a login', async () => {
  const targets: unknown[] = [];
  const proxy = createHttpServer().on('connect', (request, socket: Socket) => {
    if (request.headers['proxy-authorization'] !== `Basic ${base64('me:p@ss')}`)
      return socket.end('HTTP/1.1 407 No\r\n\r\n');
    targets.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    return pipeBoth(socket, apiPort);
  });
  const { port } = await listen(proxy);
  const via = async (login: string) =>
    nameOf(await clientOf({ ...clusterOf(access), 'proxy-url': `http://${login}@127.0.0.1:${port}` }, admin));
  expect(await via('me:p%40ss')).toBe('admin');
  expect(targets).toEqual([`127.0.0.1:${apiPort}`]);
  await expect(via('me:wrong')).rejects.toThrow('answered 407');
});

test('tunnels through a SOCKS5 proxy', async () => {
  const ports: number[] = [];
  const proxy = createServer((socket) =>
    socket.once('data', () => {
      socket.write(Buffer.of(5, 0));
      socket.once('data', (request: Buffer) => {
        ports.push(request.readUInt16BE(request.length - 2));
        socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
        pipeBoth(socket, apiPort);
      });
    }),
  );
  const { port } = await listen(proxy);
  expect(await nameOf(await clientOf({ ...clusterOf(access), 'proxy-url': `socks5://127.0.0.1:${port}` }, admin))).toBe(
    'admin',
  );
  expect(ports).toEqual([apiPort]);
});
