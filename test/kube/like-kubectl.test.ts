// Where kubectl works, we work: each kubeconfig and environment is given to both, against the same local servers.
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingMessage, type Server } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { selfSigned } from '../kit/real/certificates.js';
import { CLI_PATH, findTool, run, scratchDirectory } from '../kit/real/harness.js';
import { base64, kubeconfigOf, listen, open, pipeBoth, scratch } from './rig.js';

type Identity = Awaited<ReturnType<typeof selfSigned>>;
/** No resolver knows it: only the test's own proxy leads there. */
const HIDDEN = 'cluster.invalid';
const NAMES = `IP:127.0.0.1,IP:0.0.0.0,DNS:${HIDDEN}`;
const UNSET = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /_proxy$|^SSL_CERT_/i.test(name))
    .map((name) => [name, undefined]),
);

const [keys, otherKeys] = [scratchDirectory('tfjob-kube-test'), scratchDirectory('tfjob-kube-test')];
let root: Identity, intermediate: Identity, leaf: Identity, stranger: Identity;

async function issued(issuer: Identity, name: string, extension: string): Promise<Identity> {
  const { certFile, keyFile, key } = await selfSigned(keys.path, name, `/CN=${name}`);
  const subject = ['-key', keyFile, '-subj', `/CN=${name}`, '-addext', extension, '-days', '2', '-out', certFile];
  await run(await findTool('openssl'), ['req', '-x509', '-CA', issuer.certFile, '-CAkey', issuer.keyFile, ...subject]);
  return { certFile, keyFile, key, cert: readFileSync(certFile, 'utf8') };
}

beforeAll(async () => {
  root = await selfSigned(keys.path, 'root', '/CN=root');
  intermediate = await issued(root, 'intermediate', 'keyUsage=keyCertSign');
  leaf = await issued(intermediate, 'leaf', `subjectAltName=${NAMES}`);
  stranger = await selfSigned(otherKeys.path, 'stranger', '/CN=stranger');
});
afterAll(() => Promise.all([keys.remove(), otherKeys.remove()]));

/** The local ports of the proxies' open connections. */
const tunnelled = new Set<number | undefined>();

/** Answers with who is asking, and by which way. */
async function apiServer() {
  const tls = { key: leaf.key, cert: leaf.cert + intermediate.cert, requestCert: true, rejectUnauthorized: false };
  const askers: (string | undefined)[] = [];
  const server = createHttpsServer(tls, ({ headers, socket }, response) => {
    askers.push(headers.authorization);
    const impersonation = Object.entries(headers).filter(([name]) => name.startsWith('impersonate-'));
    response.end(
      JSON.stringify({
        authorization: headers.authorization,
        certificate: (socket as TLSSocket).getPeerCertificate().subject?.CN,
        proxied: tunnelled.has(socket.remotePort) || undefined,
        ...Object.fromEntries(impersonation.map(([name, value]) => [decodeURIComponent(name), value])),
      }),
    );
  });
  const { port } = await listen(server);
  return { port, askers, cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': root.certFile } };
}

/** Leads every name to that port on loopback. */
async function proxyTo(port: number, server: Server = createHttpServer()) {
  server.on('connect', (_: IncomingMessage, socket: Socket) => {
    const far = pipeBoth(socket, port).on('connect', () => {
      const { localPort } = far;
      tunnelled.add(localPort);
      far.on('close', () => tunnelled.delete(localPort));
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
    });
  });
  return `127.0.0.1:${(await listen(server)).port}`;
}

/** What the server said to kubectl and to us, or `refused`. */
async function both(cluster: object, user: object = { token: 't' }, env: NodeJS.ProcessEnv = {}) {
  const { path, write } = scratch();
  const kubeconfig = write('config', kubeconfigOf(cluster, user));
  const args = [`--kubeconfig=${kubeconfig}`, 'get', '--raw=/me'];
  const { code, stdout } = await run(await findTool('kubectl'), args, {
    env: { ...UNSET, HOME: path, ...env },
    allowFailure: true,
  });
  const ours = await open({ kubeconfig, env })
    .then((client) => client.request({ method: 'GET', path: '/me' }))
    .catch(() => 'refused');
  return [code === 0 ? JSON.parse(stdout) : 'refused', ours];
}

const twice = (outcome: unknown) => [outcome, outcome];
const DIRECT = { authorization: 'Bearer t' };
const PROXIED = { ...DIRECT, proxied: true };

describe('trust', () => {
  test.for<[string, () => [authority: Identity | undefined, env?: NodeJS.ProcessEnv], unknown]>([
    ['an intermediate as the authority', () => [intermediate], DIRECT],
    ["the server's own certificate as the authority", () => [leaf], DIRECT],
    ['another authority', () => [stranger], 'refused'],
    ["no authority, and the system's bundle", () => [undefined, { SSL_CERT_FILE: root.certFile }], DIRECT],
    ["no authority, and the system's directories", () => [undefined, { SSL_CERT_DIR: `/gone:${keys.path}` }], DIRECT],
    ['no authority anywhere', () => [undefined, { SSL_CERT_DIR: otherKeys.path }], 'refused'],
    ["another authority, despite the system's", () => [stranger, { SSL_CERT_FILE: root.certFile }], 'refused'],
  ])('with %s', async ([, given, outcome]) => {
    const [authority, env] = given();
    const { cluster } = await apiServer();
    expect(await both({ ...cluster, 'certificate-authority': authority?.certFile }, undefined, env)).toEqual(
      twice(outcome),
    );
  });
});

describe('proxies', () => {
  // 0.0.0.0 leads to loopback but does not count as it, so it can be reached both ways.
  test.for<[string, string, unknown]>([
    [HIDDEN, 'other.invalid', PROXIED],
    ['0.0.0.0', '10.0.0.0/8', PROXIED],
    ['0.0.0.0', '.svc,0.0.0.0/8', DIRECT],
    ['127.0.0.1', '', DIRECT],
  ])('%s under HTTPS_PROXY, with NO_PROXY=%j', async ([host, NO_PROXY, outcome]) => {
    const { cluster, port } = await apiServer();
    const env = { HTTPS_PROXY: await proxyTo(port), NO_PROXY };
    expect(await both({ ...cluster, server: `https://${host}:${port}` }, undefined, env)).toEqual(twice(outcome));
  });

  test("proxy-url outranks the environment, and an https:// proxy may have the cluster's authority", async () => {
    const { cluster, port } = await apiServer();
    const proxy = await proxyTo(port, createHttpsServer({ key: leaf.key, cert: leaf.cert + intermediate.cert }));
    const env = { HTTPS_PROXY: `127.0.0.1:${port}`, NO_PROXY: '*' };
    expect(await both({ ...cluster, 'proxy-url': `https://${proxy}` }, undefined, env)).toEqual(twice(PROXIED));
  });

  test("an https:// proxy needs an authority, and unlike for kubectl the system's will do", async () => {
    const { cluster, port } = await apiServer();
    const entry = { ...cluster, 'proxy-url': `https://${await proxyTo(port, createHttpsServer(stranger))}` };
    expect(await both(entry)).toEqual(twice('refused'));
    expect(await both(entry, undefined, { SSL_CERT_FILE: stranger.certFile })).toEqual(['refused', PROXIED]);
  });

  test('a fault names the proxy and its variable, but not its password', async () => {
    const refusing = createHttpServer().on('connect', (_, socket: Socket) => socket.end('HTTP/1.1 403 No\r\n\r\n'));
    const { port } = await listen(refusing);
    const kubeconfig = scratch().write('config', kubeconfigOf({ server: `https://${HIDDEN}` }));
    const client = await open({ kubeconfig, env: { https_proxy: `me:100%@127.0.0.1:${port}` } });
    await expect(client.request({ method: 'GET', path: '/' })).rejects.toMatchObject({
      message: `cannot reach the API server at https://${HIDDEN} through 127.0.0.1:${port} (https_proxy): the proxy answered 403`,
    });
    await expect(open({ kubeconfig, env: { HTTPS_PROXY: 'ftp://me:secret@127.0.0.1' } })).rejects.toThrow(
      /^HTTPS_PROXY needs a value of the form [^@]*$/,
    );
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  /** `script` sets `token`. */
  const plugin = (script: string, more: object = {}) => ({
    apiVersion,
    command: 'sh',
    args: [
      '-c',
      `${script}; printf '{"apiVersion":"${apiVersion}","kind":"ExecCredential","status":{"token":"%s"}}' "$token"`,
    ],
    interactiveMode: 'IfAvailable',
    ...more,
  });
  const TELL_INFO = `token=$(printf %s "$KUBERNETES_EXEC_INFO" | base64 -w0)`;
  const infoOf = ({ authorization }: { authorization: string }) => JSON.parse(atob(authorization.slice(7)));

  test.for([true, false])('is told of the cluster only if it asks: %s', async (provideClusterInfo) => {
    const config = { audience: '0123', retries: 3, nested: { on: true, scopes: ['a'] } };
    const extensions = [
      { name: 'other', extension: { a: 1 } },
      { name: 'client.authentication.k8s.io/exec', extension: config },
    ];
    const { cluster } = await apiServer();
    const entry = { ...cluster, 'tls-server-name': HIDDEN, 'disable-compression': true, extensions };
    const [kubectl, ours] = (await both(entry, { exec: plugin(TELL_INFO, { provideClusterInfo }) })).map(infoOf);
    expect(ours).toEqual(kubectl);
    const told = { server: cluster.server, 'certificate-authority-data': base64(root.cert), config };
    expect(ours.spec.cluster).toEqual(provideClusterInfo ? expect.objectContaining(told) : undefined);
  });

  test.for<[string, () => object, object]>([
    ['a token', () => ({ token: 't' }), DIRECT],
    ['a token file', () => ({ tokenFile: scratch().write('token', 't\n') }), DIRECT],
    ['a password', () => ({ username: 'a', password: 'b' }), { authorization: `Basic ${base64('a:b')}` }],
    [
      'a certificate',
      () => ({ 'client-certificate': leaf.certFile, 'client-key': leaf.keyFile }),
      { certificate: 'leaf' },
    ],
  ])('is not run when there is %s', async ([, user, outcome]) => {
    const { cluster } = await apiServer();
    expect(await both(cluster, { ...user(), exec: plugin('exit 1') })).toEqual(twice(outcome));
  });

  test('is not run when there is a token-file, which kubectl does not know', async () => {
    const user = { 'token-file': scratch().write('token', 't\n'), exec: plugin('exit 1') };
    expect(await both((await apiServer()).cluster, user)).toEqual(['refused', DIRECT]);
  });

  test('with no terminal reads no input, and is refused if it must', async () => {
    const { cluster } = await apiServer();
    expect(await both(cluster, { exec: plugin('token=t$(cat)') })).toEqual(twice(DIRECT));
    expect(await both(cluster, { exec: plugin('token=t', { interactiveMode: 'Always' }) })).toEqual(twice('refused'));
  });

  test.for([
    ['Always', 'read -r token; case $KUBERNETES_EXEC_INFO in *true*) ;; *) exit 1;; esac'],
    ['Never', 'test ! -t 0 && read -r token < /dev/tty'],
  ])('at a terminal, with interactiveMode %s, prompts and is answered', async ([interactiveMode, script]) => {
    const { cluster, askers } = await apiServer();
    const exec = plugin(`echo 'Your code:' >&2; ${script}`, { interactiveMode });
    const env = {
      KUBECONFIG: scratch().write('config', kubeconfigOf(cluster, { exec })),
      CLI_PATH,
      NODE: process.execPath,
    };
    const terminal = await findTool('script', { condaPackage: 'util-linux' });
    const args = ['-qc', '"$NODE" "$CLI_PATH" explain job', '/dev/null'];
    const { stdout } = await run(terminal, args, { env, input: 'typed\n', allowFailure: true });
    expect(stdout).toContain('Your code:');
    expect(askers[0]).toBe('Bearer typed');
  });
});

test('impersonates with extra fields', async () => {
  const user = { token: 't', as: 'ada', 'as-user-extra': { 'example.test/scopes(1)': ['a', 'b'] } };
  expect(await both((await apiServer()).cluster, user)).toEqual(
    twice({ ...DIRECT, 'impersonate-user': 'ada', 'impersonate-extra-example.test/scopes(1)': 'a, b' }),
  );
});
