import { expect, test } from 'vitest';
import { proxyVariable } from '../../src/kube/proxy-environment.js';

/** A server, NO_PROXY, and whether Go's net/http uses the proxy. */
const NO_PROXY_CASES: [server: string, noProxy: string, proxied: boolean][] = [
  ['https://api.corp.test', '', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.9', '', false],
  ['https://[::1]:6443', '', false],
  ['https://[::ffff:127.0.0.1]', '', false],
  ['https://api.corp.test', 'other.test, *', false],
  ['https://10.96.0.1', '*', false],
  ['https://api.corp.test', ' , CORP.test ,', false],
  ['https://corp.test', 'corp.test', false],
  ['https://notcorp.test', 'corp.test', true],
  ['https://api.corp.test', '.corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', '*.corp.test', true],
  ['https://api.corp.test', '*corp.test', true],
  ['https://api.corp.test', 'other.test corp.test', true],
  ['https://api.corp.test.', ',', true],
  ['https://api.corp.test', 'corp.test:443', false],
  ['https://api.corp.test:6443', 'corp.test:443', true],
  ['https://api.corp.test', 'corp.test:', false],
  ['https://api.corp.test', ':443', true],
  ['https://api.corp.test', '0.0.0.0/0', true],
  ['https://10.96.0.1', '10.96.0.1', false],
  ['https://10.96.0.1', '10.96.0.1:6443', true],
  ['https://10.96.0.1', '.0.1,10.96.*', true],
  ['https://10.96.0.1', '10.96.5.5/12', false],
  ['https://10.112.0.1', '10.96.0.0/12', true],
  ['https://10.96.0.1', '10.96.0.0/33,10.96.0.0/,/8', true],
  ['https://10.96.0.1', 'fd00::/8', true],
  ['https://[fd00::1]', 'FD00::/8', false],
  ['https://[fd00::1]', 'fd00:0::1', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://[fd00::1]', '[fd00::1]:6443', true],
  ['https://[fd00::1]', '10.0.0.0/8', true],
];

test.for(NO_PROXY_CASES)('%s with NO_PROXY=%j goes through the proxy: %s', ([server, NO_PROXY, proxied]) => {
  expect(proxyVariable(new URL(server), { HTTPS_PROXY: 'proxy.test', NO_PROXY })).toBe(
    proxied ? 'HTTPS_PROXY' : undefined,
  );
});

test.for<[string, NodeJS.ProcessEnv, string | undefined]>([
  ['https', { HTTP_PROXY: 'p', ALL_PROXY: 'p' }, undefined],
  ['http', { HTTPS_PROXY: 'p', http_proxy: 'p' }, 'http_proxy'],
  ['https', { HTTPS_PROXY: 'p', https_proxy: 'p' }, 'HTTPS_PROXY'],
  ['https', { HTTPS_PROXY: '', https_proxy: 'p' }, 'https_proxy'],
  ['https', { HTTPS_PROXY: 'p', NO_PROXY: '', no_proxy: '*' }, undefined],
  ['https', { HTTPS_PROXY: 'p', NO_PROXY: 'other.test', no_proxy: '*' }, 'HTTPS_PROXY'],
])('an %s server under %j heeds %s', ([scheme, env, variable]) => {
  expect(proxyVariable(new URL(`${scheme}://api.corp.test`), env)).toBe(variable);
});
