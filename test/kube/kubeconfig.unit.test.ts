import { chmodSync, mkdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { findClusterAccess } from '../../src/kube/kubeconfig.js';
import { runCredentialPlugin } from '../../src/kube/plugins/plugin.js';
import { UsageError } from '../../src/usage-error.js';
import { run, waitFor } from '../kit/real/harness.js';
import { selfSigned } from '../kit/real/certificates.js';
import { kubeconfigOf, scratch } from './rig.js';

vi.mock('node:os', { spy: true });

const SERVER = 'https://127.0.0.1:6443';
const YAML = `apiVersion: v1
current-context: dev
contexts:
- name: dev
  context: {cluster: dev, user: dev, namespace: 2024}
clusters:
- name: dev
  cluster:
    server: ${SERVER}/k8s/dev/
    certificate-authority: ca.crt
    insecure-skip-tls-verify: false
users:
- name: dev
  user:
    token: 0123
    exec: null
`;

test.for<[string, string | Buffer]>([
  ['as kubectl writes it', YAML],
  ['with a byte order mark and CRLF', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['with CR alone', YAML.replaceAll('\n', '\r')],
  ['in UTF-16, as PowerShell redirects it', Buffer.from(`\uFEFF${YAML}`, 'utf16le')],
  ['between document markers', `---\n${YAML}---\n`],
])('reads a kubeconfig %s', async ([, content]) => {
  const { path, write } = scratch();
  const access = await findClusterAccess(write('config', content), {});
  expect(access.server.href).toBe(`${SERVER}/k8s/dev`);
  expect(access).toMatchObject({
    namespace: '2024',
    user: { token: '0123' },
    cluster: { caFile: join(path, 'ca.crt'), skipTLSVerify: false },
  });
});

test('in a KUBECONFIG list, missing files are skipped and the first to define a name wins', async () => {
  const { path, write } = scratch();
  const first = write('first', 'users: [{name: dev, user: {tokenFile: token}}]');
  const files = [
    join(path, 'missing'),
    write('empty', ''),
    first,
    '',
    write('second', YAML),
    write('third', kubeconfigOf({})),
  ];
  const access = await findClusterAccess(undefined, { KUBECONFIG: files.join(delimiter) });
  expect(access.user).toEqual({ name: 'dev', tokenFile: join(path, 'token') });
  expect(access.namespace).toBe('2024');
});

test("prefers the flag, then KUBECONFIG, then the pod's account, then the home directory", async () => {
  const { path, write } = scratch();
  mkdirSync(join(path, '.kube'));
  write('token', 'secret');
  write('namespace', 'kubeflow\n');
  const file = (name: string, port: number) => write(name, kubeconfigOf({ server: `https://127.0.0.1:${port}` }));
  file('.kube/config', 4);
  file('flag', 1);
  const home = { HOME: path };
  const pod = { ...home, KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '3' };
  const all = { ...pod, KUBECONFIG: file('env', 2) };
  const found = await Promise.all([
    findClusterAccess('~/flag', all, path),
    ...[all, pod, home].map((env) => findClusterAccess(undefined, env, path)),
  ]);
  expect(found.map(({ server }) => server.host)).toEqual(['127.0.0.1:1', '127.0.0.1:2', '[::1]:3', '127.0.0.1:4']);
  expect(found[2]!.namespace).toBe('kubeflow');
});

test('a user id with no home directory can use the flag, KUBECONFIG or its pod', async () => {
  const { path, write } = scratch();
  write('token', 'secret');
  const config = write('config', YAML);
  // As Node does for an id that /etc/passwd lacks, when HOME is not set.
  vi.mocked(homedir).mockImplementation(() => {
    throw new Error('uv_os_homedir returned ENOENT');
  });
  onTestFinished(() => void vi.mocked(homedir).mockReset());
  const found = await Promise.all([
    findClusterAccess(config, {}, path),
    findClusterAccess(undefined, { KUBECONFIG: config }, path),
    findClusterAccess(undefined, { KUBERNETES_SERVICE_HOST: '127.0.0.1' }, path),
  ]);
  expect(found.map(({ server }) => server.host)).toEqual(['127.0.0.1:6443', '127.0.0.1:6443', '127.0.0.1']);
  await expect(findClusterAccess(undefined, {}, path)).rejects.toThrow(/^no kubeconfig found: pass --kubeconfig/);
});

async function refusal(options: Parameters<typeof connect>[0]) {
  const error = await connect(options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).not.toMatch(/\n|hunter2/);
  return error.message as string;
}

test('with no kubeconfig it says how to give one, and guesses no server', async () => {
  const { path } = scratch();
  const nowhere = { serviceAccountDirectory: path };
  expect(await refusal({ ...nowhere, env: { HOME: path } })).toContain('pass --kubeconfig');
  expect(await refusal({ ...nowhere, env: { HOME: path, KUBERNETES_SERVICE_HOST: '127.0.0.1' } })).toContain(
    'automount',
  );
  expect(await refusal({ env: { KUBECONFIG: join(path, 'gone') } })).toContain('names no file that exists');
  expect(await refusal({ kubeconfig: join(path, 'gone') })).toContain('ENOENT');
  expect(await refusal({ kubeconfig: path })).toContain('EISDIR');
});

const withUser = (user: object) => kubeconfigOf({ server: SERVER }, user);

test.for([
  ['is empty', '', 'use-context'],
  ['is some other file', 'hunter2', 'is not a kubeconfig'],
  ['is broken YAML', 'users:\n- token: "hunter2\n\tname: x', 'correct line'],
  ['has an alias of nothing', 'users: *hunter2', 'not valid YAML'],
  ['has an alias of itself', 'users: &a [*a]', 'not valid YAML'],
  ['has an empty current-context', YAML.replace('current-context: dev', 'current-context: ""'), 'use-context'],
  [
    'names a context that is not there',
    YAML.replace('current-context: dev', 'current-context: prod'),
    'no context "prod"',
  ],
  ['names a user that is not there', YAML.replace('user: dev', 'user: bob'), 'no user "bob"'],
  ['has no server', kubeconfigOf({}), 'needs a server'],
  ['has an unknown kind of proxy', kubeconfigOf({ server: SERVER, 'proxy-url': 'ftp://a:hunter2@b' }), 'proxy-url'],
  ['names a missing CA file', YAML, 'cannot read certificate-authority'],
  [
    'holds a CA that is not base64',
    kubeconfigOf({ server: SERVER, 'certificate-authority-data': 'DATA+OMITTED' }),
    '--raw',
  ],
  ['names a missing token file', withUser({ tokenFile: 'gone' }), 'cannot read token file'],
  ['has a token broken over lines', withUser({ token: 'hunter2\nmore' }), 'stray characters'],
  ['has a map for a token', withUser({ token: { value: 'hunter2' } }), 'must be text'],
  ['has a certificate and no key', withUser({ 'client-certificate-data': btoa('-----BEGIN ') }), 'client-key'],
  ['names a missing plugin', withUser({ exec: { command: './gone', installHint: 'Install\nit.' } }), 'Install it.'],
  [
    'has a plugin that prints nonsense',
    withUser({ exec: { command: 'echo', args: ['hunter2'] } }),
    'no ExecCredential',
  ],
])('a kubeconfig that %s gives one line that names the cause', async ([, content, cause]) => {
  expect(await refusal({ kubeconfig: scratch().write('config', content!) })).toContain(cause);
});

test('empty fields count as absent, and entries that are not chosen may be broken', async () => {
  const cluster = { server: SERVER, 'certificate-authority': '', 'tls-server-name': '', 'proxy-url': null };
  const content = JSON.parse(kubeconfigOf(cluster, { token: '', 'client-key': null, 'client-key-data': '' }));
  content.clusters.push({ name: 'no-server', cluster: {} }, null);
  content.users.push({ name: 'other', user: { 'client-key': {} } });
  const client = await connect({ kubeconfig: scratch().write('config', JSON.stringify(content)) });
  expect(client.server).toBe(SERVER);
  await client.close();
});

test('a plugin beside the kubeconfig that hangs is ended, with what it started', async () => {
  const { write } = scratch();
  const pidFile = write('pid', '');
  chmodSync(write('login', '#!/bin/sh\nsleep 600 &\necho $! > "$1"\nwait\n'), 0o755);
  const access = await findClusterAccess(
    write('config', withUser({ exec: { command: './login', args: [pidFile] } })),
    {},
  );
  const closing = new AbortController();
  const answer = runCredentialPlugin(access, closing.signal);
  const pid = await waitFor('the plugin', () => readFileSync(pidFile, 'utf8').trim() || undefined);
  closing.abort();
  await expect(answer).rejects.toThrow('no answer');
  await waitFor('its child to end', () => {
    try {
      return readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
    } catch {
      return true;
    }
  });
});

test("with a pod's service account, client-node is never loaded", async () => {
  const { path, write } = scratch();
  write('token', 'secret');
  write('ca.crt', (await selfSigned(path, 'server', '/CN=server')).cert);
  const hook = write(
    'hook.mjs',
    `export const resolve = (name, context, next) => name.includes('client-node') ? process.exit(1) : next(name, context);`,
  );
  const script = write(
    'pod.mjs',
    `import { register } from 'node:module';
     register(${JSON.stringify(pathToFileURL(hook))});
     const { connect } = await import(${JSON.stringify(new URL('../../src/kube/client.ts', import.meta.url))});
     await connect({ env: { KUBERNETES_SERVICE_HOST: '127.0.0.1' }, serviceAccountDirectory: ${JSON.stringify(path)} });`,
  );
  await expect(run(process.execPath, ['--import', 'tsx', script])).resolves.toBeDefined();
});
