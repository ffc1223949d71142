// Builds the guest's kernel, initrd and disk into the tool cache. Packages are only unpacked: nothing is mounted, and
// no installation script runs. A guest is published by a rename once whole, under a name that follows its sources.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheDirectory } from '../../../src/sandbox/conda.js';
import { findTool } from '../../../src/sandbox/tools.js';
import { run } from '../../kit/real/run.js';
import { buildContainerImage } from './container-image.js';
import { debianMirror, hostTool, isRoot } from './host-tools.js';

export interface Guest {
  kernel: string;
  initrd: string;
  /** Shared by all runs, so boot a copy. */
  disk: string;
}

const HERE = dirname(fileURLToPath(import.meta.url));
const DEBIAN_RELEASE = 'trixie';
const PACKAGES = [
  'base-files',
  'linux-image-cloud-amd64',
  'busybox-static',
  'containerd',
  'crun',
  'containernetworking-plugins',
];
/** Each comes after those that it needs. */
const MODULES = ['virtio_blk', 'failover', 'net_failover', 'virtio_net', 'overlay', 'llc', 'stp', 'bridge', 'veth'];

/** From the API server's package, so that the two are of one release. */
export const findKubelet = (): Promise<string> => findTool('kubelet', { condaPackage: 'kubernetes-server' });

/** The guest, which is built on first use. */
export async function findGuest(): Promise<Guest> {
  const kubelet = await findKubelet();
  const directory = join(cacheDirectory(process.env), `node-guest-${await fingerprint(kubelet)}`);
  if (!existsSync(directory)) await build(kubelet, directory);
  return guestIn(directory);
}

function guestIn(directory: string): Guest {
  return { kernel: join(directory, 'kernel'), initrd: join(directory, 'initrd'), disk: join(directory, 'disk') };
}

async function fingerprint(kubelet: string): Promise<string> {
  const hash = createHash('sha256').update((await run(kubelet, ['--version'])).stdout);
  const files = (await readdir(join(HERE, 'files'))).toSorted().map((name) => join('files', name));
  for (const source of ['build.ts', 'container-image.ts', ...files]) hash.update(await readFile(join(HERE, source)));
  return hash.digest('hex').slice(0, 12);
}

async function build(kubelet: string, directory: string): Promise<void> {
  console.error(`Building the node's guest into ${directory} (first run only)`);
  await mkdir(dirname(directory), { recursive: true });
  const workspace = await mkdtemp(`${directory}@`);
  try {
    const [root, result] = [join(workspace, 'root'), join(workspace, 'result')];
    const guest = guestIn(result);
    await unpackDebian(root);
    await addNodeFiles(root, kubelet);
    await buildContainerImage(busyboxOf(root), join(workspace, 'image'), join(root, 'image.tar'));
    await place(await findFile(join(root, 'boot'), /^vmlinuz-/), guest.kernel);
    await buildInitrd(root, join(workspace, 'initrd'), guest.initrd);
    await run(hostTool('mke2fs'), ['-q', '-t', 'ext4', '-d', root, guest.disk, '4G']);
    await rename(result, directory).catch((error: unknown) => {
      const builtMeanwhile = existsSync(directory);
      if (!builtMeanwhile) throw error;
    });
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}

async function unpackDebian(root: string): Promise<void> {
  await run(hostTool('mmdebstrap'), [
    `--mode=${isRoot() ? 'root' : 'chrootless'}`,
    '--variant=extract',
    '--skip=chroot/mount',
    `--include=${PACKAGES.join(',')}`,
    DEBIAN_RELEASE,
    root,
    await debianMirror(),
  ]);
}

async function addNodeFiles(root: string, kubelet: string): Promise<void> {
  await place(kubelet, join(root, 'usr/bin/kubelet'));
  await place(join(HERE, 'files/init'), join(root, 'init'));
  await place(join(HERE, 'files/containerd.toml'), join(root, 'etc/containerd/config.toml'));
  await place(join(HERE, 'files/pods.conflist'), join(root, 'etc/cni/net.d/pods.conflist'));
  await writeFile(join(root, 'etc/passwd'), 'root:x:0:0::/root:/bin/sh\n');
  await writeFile(join(root, 'etc/hosts'), '127.0.0.1 localhost\n');
  await writeFile(join(root, 'etc/machine-id'), `${'1'.repeat(32)}\n`);
  // mmdebstrap copies the host's.
  await rm(join(root, 'etc/resolv.conf'), { force: true });
  await writeFile(join(root, 'etc/resolv.conf'), '');
}

async function buildInitrd(root: string, workspace: string, initrd: string): Promise<void> {
  const busybox = busyboxOf(root);
  await place(busybox, join(workspace, 'busybox'));
  await place(join(HERE, 'files/initrd-init'), join(workspace, 'init'));
  for (const [index, name] of MODULES.entries()) {
    const packed = join(workspace, `${String(index).padStart(2, '0')}-${name}.ko.xz`);
    await copyFile(await findFile(join(root, 'usr/lib/modules'), new RegExp(`^${name}\\.ko\\.xz$`)), packed);
    await run(busybox, ['unxz', packed]);
  }
  const input = (await readdir(workspace)).join('\n');
  await run(busybox, ['cpio', '-o', '-H', 'newc', '-F', initrd], { cwd: workspace, input });
}

/** It is linked statically, so it runs on the host too. */
const busyboxOf = (root: string): string => join(root, 'usr/bin/busybox');

async function findFile(directory: string, name: RegExp): Promise<string> {
  const found = (await readdir(directory, { recursive: true })).find((path) => name.test(basename(path)));
  if (!found) throw new Error(`Debian ${DEBIAN_RELEASE} put no file like ${name.source} in ${directory}`);
  return join(directory, found);
}

async function place(source: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  await copyFile(source, target);
  await chmod(target, 0o755);
}
