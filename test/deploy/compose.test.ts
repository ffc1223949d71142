import { expect, test } from 'vitest';
import { CLI_PATH, findTool, freePort, freshNamespace, mount, PACKAGE_ROOT, run, waitFor } from '../kit/real/index.js';
import { gauge, startProcess, waitUntilOk } from './containers.js';

async function composeServices(env: NodeJS.ProcessEnv) {
  // The tool reads the file by itself; it needs no engine for this.
  const args = ['--env-file=/dev/null', 'config', '--format=json'];
  const { stdout, stderr } = await run(await findTool('docker-compose'), args, { cwd: PACKAGE_ROOT, env });
  expect(stderr).toBe('');
  return JSON.parse(stdout).services;
}

test('by default the services read ~/.kube/config, and listen on loopback ports of their own', async () => {
  const { valkey, ...operators } = await composeServices({ HOME: '/home/me', KUBECONFIG: undefined });
  const addresses = Object.values(operators).flatMap(({ command }) => command.slice(1).map((arg) => arg.split('=')[1]));

  expect(operators['operator-1'].volumes[0]).toMatchObject({ source: '/home/me/.kube/config', read_only: true });
  expect(new Set(addresses).size).toBe(9);
  for (const address of addresses) expect(address).toMatch(/^127\.0\.0\.1:\d+$/);
  expect(valkey.command.join(' ')).toContain('--bind 127.0.0.1 ');
});

test("the services' commands make three instances that share the shards and run a job", async () => {
  const namespace = await freshNamespace();
  const { cluster, name } = namespace;
  const { valkey, ...operators } = await composeServices({
    KUBECONFIG: cluster.writeKubeconfig(await cluster.account(name), name),
    VALKEY_PORT: String(await freePort()),
    VALKEY_PASSWORD: undefined,
  });
  startProcess(await findTool(valkey.command[0]), valkey.command.slice(1), {});

  const metrics = await Promise.all(
    Object.values(operators).map(async ({ command, environment, volumes: [{ source, target }] }) => {
      const [metricsPort, probePort] = [await freePort(), await freePort()];
      const args = command.map((arg: string) =>
        arg.replace(
          /\d+$/,
          String(arg.startsWith('--metrics') ? metricsPort : arg.startsWith('--health') ? probePort : 0),
        ),
      );
      // The cluster is shared with other tests, whose jobs these instances must leave alone.
      const env = { ...environment, ...mount(source, target), KUBEFLOW_NAMESPACE: name };
      startProcess(process.execPath, [CLI_PATH, ...args], env);
      await waitUntilOk(`http://127.0.0.1:${probePort}/readyz`);
      return `http://127.0.0.1:${metricsPort}/metrics`;
    }),
  );
  const gauges = async (series: string) =>
    (await Promise.all(metrics.map((url) => gauge(url, series)))).toSorted((a, b) => a - b).join();
  await waitFor('an even spread', async () => (await gauges('shards_owned')) === '5,5,6');
  await waitFor('Valkey to be in use', async () => (await gauges('degraded')) === '0,0,0');

  await namespace.createJob('job');
  await namespace.kubelet.succeed('job-worker-0');
  await namespace.waitForState('job', 'Succeeded');
  expect(await gauges('is_leader')).toBe('0,0,1');
});
