// What building the guest and its images, and booting it, need from the host's Debian.
import { delimiter } from 'node:path';
import { findOnPath } from '../../../src/sandbox/conda.js';
import { UsageError } from '../../../src/usage-error.js';
import { run } from '../../kit/real/run.js';

const PACKAGES = {
  'qemu-system-x86_64': 'qemu-system-x86',
  mmdebstrap: 'mmdebstrap',
  mke2fs: 'e2fsprogs',
  ip: 'iproute2',
  unshare: 'util-linux',
  buildah: 'buildah',
} as const;

type HostTool = keyof typeof PACKAGES;

export const isRoot = (): boolean => process.getuid?.() === 0;

const find = (command: string): string | undefined =>
  findOnPath(command, [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter));

export function hostTool(command: HostTool): string {
  const path = find(command);
  if (!path) throw new UsageError(`Cannot find ${command}, which is in the Debian package ${PACKAGES[command]}`);
  return path;
}

export async function installHostTools(): Promise<void> {
  if (process.platform !== 'linux' || process.arch !== 'x64' || !find('apt-get')) {
    throw new UsageError('The node is built with apt for x86-64, so it needs Debian 12 or later on such a machine');
  }
  const missing = Object.entries(PACKAGES).flatMap(([command, name]) => (find(command) ? [] : [name]));
  if (missing.length === 0) return;
  if (!isRoot() && !find('sudo')) throw new UsageError(`Run this as root first: apt-get install ${missing.join(' ')}`);
  console.error(`Installing ${missing.join(', ')} from Debian`);
  await aptGet(['update']);
  await aptGet(['install', '--yes', '--no-install-recommends', ...missing]);
}

async function aptGet(args: string[]): Promise<void> {
  const command = ['DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', ...args];
  await (isRoot() ? run('env', command) : run('sudo', ['--non-interactive', 'env', ...command]));
}

/** The address from which the host's apt takes Debian's main archive. */
export async function debianMirror(): Promise<string> {
  const { stdout } = await run('apt-get', ['indextargets', '--format', '$(REPO_URI)', 'Label: Debian']);
  const [mirror] = stdout.split('\n');
  if (!mirror) {
    throw new UsageError(
      "apt knows no mirror of Debian's main archive. Add one to its sources, and run apt-get update",
    );
  }
  return mirror;
}
