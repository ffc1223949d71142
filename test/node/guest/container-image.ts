// The one image that the node has: busybox, which also serves as the pause image.
import { createHash } from 'node:crypto';
import { copyFile, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../kit/real/run.js';

export const IMAGE = 'localhost/busybox:1';

/** Writes it to `archive` in the format of `docker save`, using `workspace` for its parts. */
export async function buildContainerImage(busybox: string, workspace: string, archive: string): Promise<void> {
  const layer = join(workspace, 'layer');
  for (const directory of ['bin', 'tmp']) await mkdir(join(layer, directory), { recursive: true });
  await copyFile(busybox, join(layer, 'bin', 'busybox'));
  const applets = (await run(busybox, ['--list'])).stdout.trim().split('\n');
  for (const applet of applets.filter((name) => name !== 'busybox')) {
    await symlink('busybox', join(layer, 'bin', applet));
  }
  await run('tar', ['--create', '--owner=0', '--group=0', '--file=../layer.tar', 'bin', 'tmp'], { cwd: layer });

  const digest = createHash('sha256').update(await readFile(join(workspace, 'layer.tar')));
  const config = {
    architecture: 'amd64',
    os: 'linux',
    config: { Env: ['PATH=/bin'], Cmd: ['sleep', '86400'] },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
  };
  const manifest = [{ Config: 'config.json', RepoTags: [IMAGE], Layers: ['layer.tar'] }];
  await writeFile(join(workspace, 'config.json'), JSON.stringify(config));
  await writeFile(join(workspace, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', ['--create', `--file=${archive}`, 'manifest.json', 'config.json', 'layer.tar'], { cwd: workspace });
}
