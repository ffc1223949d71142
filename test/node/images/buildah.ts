// Builds images with no daemon, runtime or registry: a RUN is a chroot, and a layer is a plain directory.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../kit/real/run.js';
import { hostTool } from '../guest/host-tools.js';

interface Inspection {
  FromImage: string;
  OCIv1: { config: object };
}

export class Buildah {
  /** All that it stores goes into `workspace`. */
  constructor(private readonly workspace: string) {}

  /** Takes an image from an archive, under the name that it has there. */
  async load(archive: string): Promise<void> {
    await this.#run('pull', `docker-archive:${archive}`);
  }

  /** Builds the Dockerfile of `context`, and writes the image to `archive` in the format of `docker save`. */
  async build(context: string, name: string, archive: string): Promise<void> {
    const volumes = (await this.#npmVolumes()).map((volume) => `--volume=${volume}`);
    await this.#run('build', '--isolation=chroot', '--network=host', '--pull-never', ...volumes, '-t', name, context);
    await this.#run('push', name, `docker-archive:${archive}:${name}`);
  }

  /** The name and settings of the image in an archive, and a directory with its files. */
  async unpack(archive: string): Promise<{ name: string; config: object; root: string }> {
    const container = await this.#run('from', `docker-archive:${archive}`);
    const { FromImage, OCIv1 } = JSON.parse(await this.#run('inspect', container)) as Inspection;
    return { name: FromImage, config: OCIv1.config, root: await this.#run('mount', container) };
  }

  /** They give npm the host's registry, trust and cache during a RUN, and leave nothing in the image. */
  async #npmVolumes(): Promise<string[]> {
    const setting = async (name: string) => (await run('npm', ['config', 'get', name])).stdout.trim();
    const npmrc = join(this.workspace, 'npmrc');
    const settings = [`registry=${await setting('registry')}`, 'cafile=/root/ca.crt', 'prefer-offline=true'];
    await writeFile(npmrc, settings.join('\n'));
    return [
      `${npmrc}:/root/.npmrc:ro`,
      `${process.env.NODE_EXTRA_CA_CERTS ?? '/etc/ssl/certs/ca-certificates.crt'}:/root/ca.crt:ro`,
      `${await setting('cache')}:/root/.npm`,
    ];
  }

  async #run(...args: string[]): Promise<string> {
    const storage = ['--storage-driver=vfs', `--root=${this.workspace}/storage`, `--runroot=${this.workspace}/run`];
    const { stdout } = await run(hostTool('buildah'), [...storage, ...args], { env: { TMPDIR: this.workspace } });
    return stdout.trim();
  }
}
