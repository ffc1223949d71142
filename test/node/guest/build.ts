// Builds the guest's kernel, initrd and disk into the tool cache.
import { chmod, copyFile, mkdir, readdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { findTool } from '../../../src/sandbox/tools.js';
import { run } from '../../kit/real/run.js';
import { cached, fingerprint } from './cache.js';
import { buildContainerImage } from './container-image.js';
import { DEBIAN_RELEASE, unpackDebian } from './debian.js';
import { hostTool } from './host-tools.js';

export interface Guest {
  kernel: string;
  initrd: string;
  /** Shared by all runs, so boot a copy. */
  disk: string;
}

const HERE = import.meta.dirname;
const PACKAGES = [
  'linux-image-cloud-amd64',
  'busybox-static',
  'containerd',
  'crun',
  'containernetworking-plugins',
  'nftables',
];
/** Each comes after those that it needs. */
const MODULES = ['virtio_blk', 'failover', 'net_failover', 'virtio_net', 'overlay', 'llc', 'stp', 'bridge', 'veth'];

/** From the API server's package, so that the two are of one release. */
export const findKubelet = (): Promise<string> => findTool('kubelet', { condaPackage: 'kubernetes-server' });

/** The guest, which is built on first use. */
export async function findGuest(): Promise<Guest> {
  const kubelet = await findKubelet();
  const { stdout: version } = await run(kubelet, ['--version']);
  const key = await fingerprint([version], HERE, ['build.ts', 'container-image.ts', 'debian.ts', 'files']);
  return guestIn(await cached(`node-guest-${key}`, (result, workspace) => build(kubelet, guestIn(result), workspace)));
}

function guestIn(directory: string): Guest {
  return { kernel: join(directory, 'kernel'), initrd: join(directory, 'initrd'), disk: join(directory, 'disk') };
}

async function build(kubelet: string, guest: Guest, workspace: string): Promise<void> {
  const root = join(workspace, 'root');
  await unpackDebian(PACKAGES, root);
  await addNodeFiles(root, kubelet);
  await indexModules(root);
  await buildContainerImage(busyboxOf(root), join(workspace, 'image'), join(root, 'image.tar'));
  await place(await findFile(join(root, 'boot'), /^vmlinuz-/), guest.kernel);
  await buildInitrd(root, join(workspace, 'initrd'), guest.initrd);
  await run(hostTool('mke2fs'), ['-q', '-t', 'ext4', '-d', root, guest.disk, '4G']);
}

/** So that the kernel can load those that kube-proxy's rules call for. */
async function indexModules(root: string): Promise<void> {
  const [release = ''] = await readdir(join(root, 'usr/lib/modules'));
  await run(busyboxOf(root), ['depmod', '-b', join(root, 'usr'), release]);
}

async function addNodeFiles(root: string, kubelet: string): Promise<void> {
  await place(kubelet, join(root, 'usr/bin/kubelet'));
  await place(await findTool('kube-proxy', { condaPackage: 'kubernetes-server' }), join(root, 'usr/bin/kube-proxy'));
  await place(join(HERE, 'files/init'), join(root, 'init'));
  await place(join(HERE, 'files/containerd.toml'), join(root, 'etc/containerd/config.toml'));
  await place(join(HERE, 'files/pods.conflist'), join(root, 'etc/cni/net.d/pods.conflist'));
  await writeFile(join(root, 'etc/machine-id'), `${'1'.repeat(32)}\n`);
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
