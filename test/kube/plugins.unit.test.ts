import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { findClusterAccess } from '../../src/kube/kubeconfig.js';
import { runCredentialPlugin } from '../../src/kube/plugins/plugin.js';
import { waitFor } from '../kit/real/harness.js';
import { kubeconfigOf, scratch } from './rig.js';

const [PAST, FUTURE] = ['2001-01-01T00:00:00Z', '2101-01-01T00:00:00Z'];
const configOf = (user: object) => scratch().write('config', kubeconfigOf({ server: 'https://127.0.0.1:6443' }, user));
const ask = async (user: object) =>
  runCredentialPlugin(await findClusterAccess(configOf(user), {}), new AbortController().signal);

test.for(['gcp', 'azure'])("the process goes on while the %s provider's command runs", async (name) => {
  const { path, write } = scratch();
  const tool = write(
    'tool',
    `cd "$1"; touch asked; for i in $(seq 400); do [ -e answer ] && break; sleep 0.05; done; cat answer`,
  );
  const config = {
    'access-token': 'old',
    expiry: PAST,
    'cmd-path': 'sh',
    'cmd-args': `${tool} ${path}`,
    'token-key': '{.credential.access_token}',
    'expiry-key': '{.credential.token_expiry}',
  };
  const answer = ask({ 'auth-provider': { name, config } });
  await waitFor('the command', () => existsSync(join(path, 'asked')));
  write('answer', JSON.stringify({ credential: { access_token: 'new', token_expiry: FUTURE } }));
  expect(await answer).toEqual({ authorization: 'Bearer new', expiresAt: Date.parse(FUTURE) });
});

test.for([{ expiry: FUTURE }, { 'expires-on': String(Date.parse(FUTURE) / 1000) }])(
  "a provider's stored token serves until %j",
  async (expiry) => {
    const config = { 'access-token': 'stored', 'cmd-path': 'false', ...expiry };
    expect(await ask({ 'auth-provider': { name: 'azure', config } })).toEqual({
      authorization: 'Bearer stored',
      expiresAt: Date.parse(FUTURE),
    });
  },
);

test.for<[object, string]>([
  [{ exec: { command: 'false' } }, 'exited with code 1'],
  [{ exec: { command: 'sh', args: ['-c', 'yes 2> /dev/null'] } }, 'more than 1 MiB'],
  [{ exec: { command: 'echo', args: ['null'] } }, 'gave no credentials'],
  [{ exec: { args: [] } }, 'names no command'],
  [{ exec: { command: 'true', interactiveMode: 'Always' } }, 'not a terminal'],
  [{ 'auth-provider': { name: 'gcp', config: { 'access-token': 'old', expiry: PAST } } }, 'no cmd-path'],
  [{ 'auth-provider': { name: 'gcp', config: { 'cmd-path': 'echo', 'cmd-args': 'secret' } } }, '(it printed no JSON)'],
])('%j fails, and says why', async ([user, cause]) => {
  await expect(ask(user)).rejects.toThrow(cause);
});

test('a sign-in can be given up', async () => {
  const asked = join(scratch().path, 'asked');
  const stopping = new AbortController();
  const kubeconfig = configOf({ exec: { command: 'sh', args: ['-c', 'touch "$0"; sleep 600', asked] } });
  const client = connect({ kubeconfig, signal: stopping.signal });
  await waitFor('the plugin', () => existsSync(asked));
  stopping.abort();
  await expect(client).rejects.toThrow('no answer yet');
});
