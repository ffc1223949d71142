// Stands in for an official image, which would take a registry: Debian's shell and C library, and a conda-forge
// package in /usr/local.
import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { condaCommand } from '../../../src/sandbox/conda.js';
import { run } from '../../kit/real/run.js';
import { cached, fingerprint } from '../guest/cache.js';
import { unpackDebian } from '../guest/debian.js';
import { Buildah } from './buildah.js';

const DOCKERFILE = `FROM scratch
COPY root /
ENV PATH=/usr/local/bin:/usr/bin
`;
/** Nothing runs these, and an emulated node is slow to unpack them. */
const UNUSED = ['usr/share', 'usr/lib/x86_64-linux-gnu/gconv'];

/** The archive of an image of this name that holds `command`. */
export async function findBaseImage(name: string, condaPackage: string, command: string): Promise<string> {
  const prefix = await realpath(dirname(dirname(await condaCommand(condaPackage, command, {}))));
  const key = await fingerprint([name, prefix], import.meta.dirname, ['base-image.ts', '../guest/debian.ts']);
  const directory = await cached(`base-image-${command}-${key}`, async (result, workspace) => {
    const [context, root] = [join(workspace, 'context'), join(workspace, 'context/root')];
    await mkdir(context);
    await unpackDebian(['dash', 'coreutils'], root);
    await run('rm', ['-r', ...UNUSED], { cwd: root });
    await mkdir(join(root, 'usr/local'), { recursive: true });
    await run('cp', ['-a', join(prefix, 'bin'), join(prefix, 'lib'), join(root, 'usr/local')]);
    await writeFile(join(context, 'Dockerfile'), DOCKERFILE);
    await new Buildah(workspace).build(context, name, join(result, 'image.tar'));
  });
  return join(directory, 'image.tar');
}
