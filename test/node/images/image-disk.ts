// An emulated containerd takes five minutes to unpack the operator's image, so the host unpacks it onto a disk. The
// guest imports the image's name and settings with a placeholder for a layer, and mounts the disk in that one's place.
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { run } from '../../kit/real/run.js';
import { cached, fingerprint } from '../guest/cache.js';
import { archiveImage } from '../guest/container-image.js';
import { hostTool } from '../guest/host-tools.js';
import type { VirtualMachine } from '../support/virtual-machine.js';
import { Buildah } from './buildah.js';

const PLACEHOLDER = 'placeholder';
const LAYERS = '/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots';

export interface ImageDisk {
  placeholder: string;
  files: string;
}

/** It is kept beside the archive, and so goes with it. */
export async function findImageDisk(archive: string): Promise<ImageDisk> {
  const key = await fingerprint([], import.meta.dirname, ['image-disk.ts', '../guest/container-image.ts']);
  const directory = await cached(join(basename(dirname(archive)), `disk-${key}`), async (result, workspace) => {
    const { name, config, root } = await new Buildah(workspace).unpack(archive);
    await run(hostTool('mke2fs'), ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', root, diskIn(result).files, '1G']);
    const layer = join(workspace, 'layer');
    await mkdir(layer);
    // Images with equal layers would share one.
    await writeFile(join(layer, PLACEHOLDER), name);
    await archiveImage({ name, config, layer }, diskIn(result).placeholder);
  });
  return diskIn(directory);
}

function diskIn(directory: string): ImageDisk {
  return { placeholder: join(directory, 'placeholder.tar'), files: join(directory, 'files') };
}

/** Both parts must be among the machine's extra disks. It lasts until the machine is powered off. */
export async function loadImage(machine: VirtualMachine, { placeholder, files }: ImageDisk): Promise<void> {
  await machine.exec(`ctr --namespace k8s.io images import ${machine.deviceOf(placeholder)}`);
  // Earlier placeholders are hidden by their mounts.
  await machine.exec(`mount -t ext4 -o ro ${machine.deviceOf(files)} $(dirname ${LAYERS}/*/fs/${PLACEHOLDER})`);
}
