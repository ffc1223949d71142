// `npm run test:node`: fetches and builds all that the tests need, and then runs them in a network namespace that has
// only `lo`, from which nothing more can be fetched. Arguments go to vitest: `verdicts` or `chart` chooses a file.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/sandbox/package-root.js';
import { findTool } from '../../src/sandbox/tools.js';
import { UsageError } from '../../src/usage-error.js';
import { run } from '../kit/real/run.js';
import { findGuest } from './guest/build.js';
import { hostTool, installHostTools, isRoot } from './guest/host-tools.js';
import { findReleases } from './images/releases.js';

const VITEST = join(PACKAGE_ROOT, 'node_modules/vitest/vitest.mjs');
const VITEST_ARGS = ['--config', 'test/node/vitest.config.ts', ...process.argv.slice(2)];
const PROGRAMS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubectl',
  'valkey-server',
  'coredns',
];

/** The arguments of `unshare` that run a command with only `lo`. */
function isolated(...command: string[]): string[] {
  const upThenRun = ['sh', '-c', '"$0" link set lo up && exec "$@"', hostTool('ip')];
  return ['--net', ...(isRoot() ? [] : ['--map-root-user']), '--', ...upThenRun, ...command];
}

async function prepare(): Promise<void> {
  await installHostTools();
  const { code, stderr } = await run(hostTool('unshare'), isolated('true'), { allowFailure: true });
  if (code !== 0) {
    throw new UsageError(`Cannot make a network namespace, which takes root or user namespaces: ${stderr.trim()}`);
  }
  for (const program of PROGRAMS) await findTool(program);
  await findGuest();
  if (await isChosen('chart.node.ts')) {
    await findTool('helm');
    await findReleases();
  }
}

async function isChosen(file: string): Promise<boolean> {
  const { stdout } = await run(process.execPath, [VITEST, 'list', '--filesOnly', ...VITEST_ARGS], {
    cwd: PACKAGE_ROOT,
  });
  return stdout.includes(file);
}

function runTests(): number {
  const args = isolated(process.execPath, VITEST, 'run', ...VITEST_ARGS);
  return spawnSync(hostTool('unshare'), args, { cwd: PACKAGE_ROOT, stdio: 'inherit' }).status ?? 1;
}

try {
  await prepare();
  process.exitCode = runTests();
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
