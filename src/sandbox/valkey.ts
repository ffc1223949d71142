// A Valkey server on loopback, with a random password and nothing kept on disk.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { InstallOptions } from './conda.js';
import { freePort } from './ports.js';
import { type OwnedProcess, scratchDirectory, startServer } from './processes.js';
import { findTool } from './tools.js';

export interface ValkeyOptions extends InstallOptions {
  /** More arguments for valkey-server, such as `['--maxmemory', '2mb']`. */
  args?: readonly string[];
}

export class Valkey {
  readonly password = randomBytes(24).toString('hex');
  /** Carries the password. */
  readonly url: string;
  process: OwnedProcess | undefined;
  readonly #scratch = scratchDirectory('tfjob-valkey');
  readonly #options: ValkeyOptions;

  private constructor(
    readonly port: number,
    options: ValkeyOptions,
  ) {
    this.#options = options;
    this.url = `redis://:${this.password}@127.0.0.1:${port}`;
  }

  static async start(options: ValkeyOptions = {}): Promise<Valkey> {
    const valkey = new Valkey(await freePort(), options);
    try {
      await valkey.restart();
      return valkey;
    } catch (error) {
      await valkey.stop();
      throw error;
    }
  }

  /** Ends the process as a crash would. */
  async kill(): Promise<void> {
    await this.process?.stop();
  }

  /** Starts it again on the same port, empty. */
  async restart(): Promise<void> {
    await this.kill();
    const directory = this.#scratch.path;
    // In a file, since any user can read a command line.
    const config = join(directory, 'valkey.conf');
    writeFileSync(config, `bind 127.0.0.1\nport ${this.port}\nrequirepass ${this.password}\nsave ""\n`);
    this.process = await startServer({
      command: await findTool('valkey-server', this.#options),
      args: [config, ...(this.#options.args ?? [])],
      cwd: directory,
      logFile: join(directory, 'valkey.log'),
      ready: () => this.#acceptsPassword(),
      signal: this.#options.signal,
    });
  }

  async stop(): Promise<void> {
    await this.kill();
    await this.#scratch.remove();
  }

  #acceptsPassword(): Promise<boolean> {
    const socket = connect(this.port, '127.0.0.1');
    return new Promise<boolean>((resolve) => {
      socket.once('data', (reply) => resolve(reply.toString().startsWith('+OK')));
      socket.on('error', () => resolve(false)).on('close', () => resolve(false));
      socket.setTimeout(2000, () => resolve(false)).write(`AUTH ${this.password}\r\n`);
    }).finally(() => socket.destroy());
  }
}
