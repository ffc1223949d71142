import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { selfSigned } from '../kit/real/certificates.js';
import { findTool, freePort, run, scratchDirectory, startServer, waitFor } from '../kit/real/harness.js';
import { adminOf, rig, startValkey } from './rig.js';

const scratch = scratchDirectory('tfjob-redis-test');
afterAll(() => scratch.remove());

test('takes the password from the environment, and says so when it is wrong without showing it', async () => {
  const valkey = await startValkey();
  const url = `redis://127.0.0.1:${valkey.port}/3`;
  const right = rig(url, { env: { REDIS_PASSWORD: `${valkey.password}\n` } });
  await right.throughRedis(right.open(0));
  expect(await adminOf(`${valkey.url}/3`).dbsize()).toBeGreaterThan(0);

  const wrong = rig(url, { env: { REDIS_PASSWORD: 'not-the-password' } });
  wrong.open(0).enqueue('ns/a', 'job.changed');
  await wrong.passed('ns/a');
  expect(wrong.logs.join('')).toContain('the password is wrong or missing');
  expect(wrong.logs.join('')).not.toContain('not-the-password');
});

test('speaks TLS with a client certificate, and refuses a server that it cannot verify', async () => {
  const { certFile, keyFile } = await selfSigned(scratch.path, 'redis', '/CN=redis');
  const port = await freePort();
  const files = ['--tls-cert-file', certFile, '--tls-key-file', keyFile, '--tls-ca-cert-file', certFile];
  const valkey = await startValkey(['--tls-port', String(port), ...files]);
  const url = `rediss://:${valkey.password}@127.0.0.1:${port}?cert=${certFile}&key=${keyFile}`;
  for (const trusting of [rig(`${url}&ca=${certFile}`), rig(url, { env: { REDIS_CA_FILE: certFile } })]) {
    await trusting.throughRedis(trusting.open(0));
  }
  const { queues } = rig(url);
  expect(await waitFor('the refusal', () => queues.degradedReason)).toMatch(/self.signed/);
});

test('trusts a CA that is an intermediate, and not its sibling', async () => {
  type Pair = { certFile: string; keyFile: string };
  const issue = async (issuer: Pair, name: string, extension: string): Promise<Pair> => {
    const [certFile, keyFile] = [join(scratch.path, `${name}.crt`), join(scratch.path, `${name}.key`)];
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyFile];
    const signed = ['-CA', issuer.certFile, '-CAkey', issuer.keyFile, '-addext', extension, '-out', certFile];
    await run(await findTool('openssl'), ['req', '-x509', '-subj', `/CN=${name}`, ...key, ...signed]);
    return { certFile, keyFile };
  };
  const root = await selfSigned(scratch.path, 'root', '/CN=root');
  const intermediate = await issue(root, 'intermediate', 'basicConstraints=critical,CA:TRUE');
  const sibling = await issue(root, 'sibling', 'basicConstraints=critical,CA:TRUE');
  const server = await issue(intermediate, 'server', 'subjectAltName=IP:127.0.0.1');
  const port = await freePort();
  const files = ['--tls-cert-file', server.certFile, '--tls-key-file', server.keyFile];
  const valkey = await startValkey(['--tls-port', String(port), ...files, '--tls-auth-clients', 'no']);
  const url = `rediss://:${valkey.password}@127.0.0.1:${port}`;

  const trusting = rig(`${url}?ca=${intermediate.certFile}`);
  await trusting.throughRedis(trusting.open(0));
  const { queues } = rig(`${url}?ca=${sibling.certFile}`);
  expect(await waitFor('the refusal', () => queues.degradedReason)).toMatch(/unable to get local issuer/);
});

test('follows a Sentinel fail-over, over TLS, losing no wake-up', async () => {
  const { certFile, keyFile } = await selfSigned(scratch.path, 'sentinel', '/CN=redis');
  const start = async (lines: string[], ...args: string[]) => {
    const port = await freePort();
    const config = join(scratch.path, `${port}.conf`);
    const tls = [`tls-cert-file ${certFile}`, `tls-key-file ${keyFile}`, `tls-ca-cert-file ${certFile}`];
    const common = [
      'bind 127.0.0.1',
      'port 0',
      `tls-port ${port}`,
      ...tls,
      'tls-replication yes',
      'tls-auth-clients no',
    ];
    writeFileSync(config, [...common, ...lines, ''].join('\n'));
    const logFile = join(scratch.path, `${port}.log`);
    const command = await findTool('valkey-server');
    const process = await startServer({
      command,
      args: [config, ...args],
      cwd: scratch.path,
      logFile,
      ready: async () => true,
    });
    onTestFinished(() => process.stop());
    const logged = (text: string) =>
      waitFor(`"${text}" in the log`, () => readFileSync(logFile, 'utf8').includes(text));
    return { port, process, logged };
  };
  const data = ['requirepass data-secret', 'masterauth data-secret', 'save ""', 'repl-diskless-sync-delay 0'];
  const master = await start(data);
  await master.logged('Ready to accept');
  const replica = await start([...data, `replicaof 127.0.0.1 ${master.port}`]);
  await replica.logged('Finished with success');
  const watching = [
    `monitor main 127.0.0.1 ${master.port} 1`,
    'auth-pass main data-secret',
    'down-after-milliseconds main 1500',
    'failover-timeout main 3000',
  ];
  const sentinel = await start(
    ['requirepass sentinel-secret', ...watching.map((line) => `sentinel ${line}`)],
    '--sentinel',
  );
  await sentinel.logged('+slave');

  // Nothing listens where the first Sentinel should be.
  const url = `rediss+sentinel://:data-secret@127.0.0.1:${await freePort()},127.0.0.1:${sentinel.port}/main?ca=${certFile}`;
  const { open, passed, queues, logs, throughRedis } = rig(url, {
    env: { REDIS_SENTINEL_PASSWORD: 'sentinel-secret' },
  });
  const queue = open(0);
  await throughRedis(queue);
  await waitFor('the reader', () => queues.client.ping());

  await master.process.stop();
  queue.enqueue('ns/during', 'job.changed');
  await passed('ns/during');
  await throughRedis(queue);
  await waitFor('the reader to follow', async () =>
    (await queues.client.info('server')).includes(`tcp_port:${replica.port}`),
  );
  expect(logs.join('')).not.toContain('-secret');
});
