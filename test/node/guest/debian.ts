import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../kit/real/run.js';
import { debianMirror, hostTool, isRoot } from './host-tools.js';

export const DEBIAN_RELEASE = 'trixie';

/** Only unpacks the packages and those that they need: nothing is mounted, and no installation script runs. */
export async function unpackDebian(packages: string[], root: string): Promise<void> {
  await run(hostTool('mmdebstrap'), [
    `--mode=${isRoot() ? 'root' : 'chrootless'}`,
    '--variant=extract',
    '--skip=chroot/mount',
    `--include=base-files,${packages.join(',')}`,
    DEBIAN_RELEASE,
    root,
    await debianMirror(),
  ]);
  await writeFile(join(root, 'etc/passwd'), 'root:x:0:0::/root:/bin/sh\n');
  await writeFile(join(root, 'etc/hosts'), '127.0.0.1 localhost\n');
  // mmdebstrap copies the host's.
  await rm(join(root, 'etc/resolv.conf'), { force: true });
  await writeFile(join(root, 'etc/resolv.conf'), '');
}
