// In its container the CLI is process 1, to which the kernel delivers only the signals that it has a handler for.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeKubeconfig } from '../../src/sandbox/control-plane.js';
import { CLI_PATH } from '../../src/sandbox/package-root.js';
import { OwnedProcess, scratchDirectory } from '../../src/sandbox/processes.js';
import { hostTool } from './guest/host-tools.js';

// `explain` never has a handler of its own, and `run` has none until it has loaded.
test.for([
  { command: ['explain', 'job'], signal: 'SIGTERM', code: 143 },
  { command: ['explain', 'job'], signal: 'SIGINT', code: 130 },
  { command: ['run', '--health-probe-bind-address=0'], signal: 'SIGTERM', code: 0 },
] as const)('$command.0 ends with $code on $signal as process 1', async ({ command, signal, code }, context) => {
  const silentServer = createServer().listen(0, '127.0.0.1');
  await once(silentServer, 'listening');
  const scratch = scratchDirectory('tfjob-first-process');
  const kubeconfig = join(scratch.path, 'kubeconfig');
  const server = `https://127.0.0.1:${(silentServer.address() as AddressInfo).port}`;
  writeKubeconfig(kubeconfig, { server, ca: '', token: 'unused' });

  const args = ['--pid', '--fork', process.execPath, CLI_PATH, ...command, `--kubeconfig=${kubeconfig}`];
  const cli = new OwnedProcess(hostTool('unshare'), args, { stdio: 'ignore' });
  context.onTestFinished(async () => {
    await cli.stop();
    silentServer.close();
    await scratch.remove();
  });
  await once(silentServer, 'connection');
  // unshare ignores it, and passes on the exit code of its child.
  cli.signalGroup(signal);
  expect(await cli.exited).toBe(code);
});
