// The image that every node has: busybox, which also serves as the pause image.
import { createHash } from 'node:crypto';
import { copyFile, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { run } from '../../kit/real/run.js';

export const IMAGE = 'localhost/busybox:1';

/** Writes it to `archive`, using `workspace` for its parts. */
export async function buildContainerImage(busybox: string, workspace: string, archive: string): Promise<void> {
  const layer = join(workspace, 'layer');
  for (const directory of ['bin', 'tmp']) await mkdir(join(layer, directory), { recursive: true });
  await copyFile(busybox, join(layer, 'bin', 'busybox'));
  const applets = (await run(busybox, ['--list'])).stdout.trim().split('\n');
  for (const applet of applets.filter((name) => name !== 'busybox')) {
    await symlink('busybox', join(layer, 'bin', applet));
  }
  await archiveImage({ name: IMAGE, config: { Env: ['PATH=/bin'], Cmd: ['sleep', '86400'] }, layer }, archive);
}

/** Writes an image of one layer in the format of `docker save`. Its parts are left beside the layer's directory. */
export async function archiveImage(
  { name, config, layer }: { name: string; config: object; layer: string },
  archive: string,
): Promise<void> {
  const workspace = dirname(layer);
  await run('tar', ['--create', '--owner=0', '--group=0', '--file=../layer.tar', ...(await readdir(layer))], {
    cwd: layer,
  });
  const digest = createHash('sha256').update(await readFile(join(workspace, 'layer.tar')));
  const rootfs = { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] };
  const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
  await writeFile(
    join(workspace, 'config.json'),
    JSON.stringify({ architecture: 'amd64', os: 'linux', config, rootfs }),
  );
  await writeFile(join(workspace, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', ['--create', `--file=${archive}`, 'manifest.json', 'config.json', 'layer.tar'], { cwd: workspace });
}
