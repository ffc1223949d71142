// Conda environments in the user's cache. An environment cannot be moved, so each install gets a directory of its own
// and is published by a symbolic link once whole: an interrupted or concurrent install is never seen half done.
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '../usage-error.js';
import { lastLines, OwnedProcess } from './processes.js';

export interface InstallOptions {
  /** Gives PATH, and the TFJOB_* settings. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  /** Default: standard error. */
  progress?: (line: string) => void;
  signal?: AbortSignal;
}

const PROGRESS_EVERY_MS = 10_000;
/** A lock older than this belongs to a process whose id has been reused, or that hangs. */
const LOCK_PATIENCE_MS = 20 * 60_000;

export function findOnPath(command: string, path: string | undefined): string | undefined {
  return (path ?? '')
    .split(delimiter)
    .filter((directory) => directory !== '')
    .map((directory) => resolve(directory, command))
    .find((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });
}

export function cacheDirectory(env: NodeJS.ProcessEnv): string {
  return resolve(env.TFJOB_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tfjob-operator'));
}

function environmentName(spec: string): string {
  return spec.replaceAll(/[^\w.-]+/g, '-');
}

/** A spec that starts so names a package on PyPI, which gets a Python of its own from conda-forge. */
export const PYPI = 'pypi:';
const PYTHON_FOR_PYPI = ['python=3.12', 'pip', 'setuptools'];

function describe(spec: string): string {
  return spec.startsWith(PYPI) ? `${spec.slice(PYPI.length)} from PyPI` : `${spec} from conda-forge`;
}

export function cachedCommand(spec: string, command: string, env: NodeJS.ProcessEnv): string | undefined {
  return findOnPath(command, join(cacheDirectory(env), environmentName(spec), 'bin'));
}

/** The path of `command` in the environment that holds a conda-forge package, which is installed on first use. */
export async function condaCommand(
  spec: string,
  command: string,
  options: InstallOptions & { missing?: string },
): Promise<string> {
  const env = options.env ?? process.env;
  const progress = options.progress ?? ((line: string): void => void process.stderr.write(`${line}\n`));
  const cache = cacheDirectory(env);
  const name = environmentName(spec);
  const program = join(cache, name, 'bin', command);
  if (existsSync(program)) return program;

  const conda = ['micromamba', 'mamba', 'conda'].map((tool) => findOnPath(tool, env.PATH)).find(Boolean);
  if (conda === undefined) {
    const missing = options.missing ?? command;
    throw new UsageError(
      `Cannot find ${missing} on PATH, nor micromamba, mamba or conda to install it. Install micromamba ` +
        `(https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and run this again, ` +
        `or put ${missing} (${describe(spec)}) on PATH.`,
    );
  }

  await mkdir(cache, { recursive: true });
  const unlock = await lock(join(cache, 'install.lock'), progress, options.signal);
  const prefix = join(cache, `${name}@${process.pid}-${Date.now()}`);
  try {
    if (existsSync(program)) return program;
    // Others may be running programs from a published environment, so it is never replaced.
    if (existsSync(join(cache, name))) {
      throw new UsageError(`${spec} in ${join(cache, name)} holds no ${command}. If it is damaged, delete it`);
    }
    await removeAbandoned(cache, name);
    progress(`Installing ${describe(spec)} into ${cache} (first run only)`);
    await install(spec, installers(conda, prefix, spec), { env, progress, signal: options.signal });
    if (!existsSync(join(prefix, 'bin', command))) throw new UsageError(`conda package ${spec} holds no ${command}`);
    await symlink(prefix, `${prefix}.link`);
    await rename(`${prefix}.link`, join(cache, name));
    return program;
  } catch (error) {
    await rm(prefix, { recursive: true, force: true, maxRetries: 5 });
    throw error;
  } finally {
    await unlock();
  }
}

type CommandLine = readonly [program: string, ...args: string[]];

function installers(conda: string, prefix: string, spec: string): CommandLine[] {
  const create = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  if (!spec.startsWith(PYPI)) return [[conda, ...create, spec]];
  // -s: what the user's own site-packages hold must not count as installed.
  const pip = ['-s', '-m', 'pip', 'install', '--quiet', '--no-input', '--only-binary=:all:', spec.slice(PYPI.length)];
  return [
    [conda, ...create, ...PYTHON_FOR_PYPI],
    [join(prefix, 'bin', 'python'), ...pip],
  ];
}

async function install(
  spec: string,
  steps: readonly CommandLine[],
  { progress, ...options }: InstallOptions & { progress: (line: string) => void },
): Promise<void> {
  const started = Date.now();
  const seconds = (): number => Math.round((Date.now() - started) / 1000);
  const ticker = setInterval(() => progress(`  still installing ${spec} (${seconds()} s)`), PROGRESS_EVERY_MS);
  try {
    for (const step of steps) await runInstaller(spec, step, options);
    progress(`  installed ${spec} in ${seconds()} s`);
  } finally {
    clearInterval(ticker);
  }
}

async function runInstaller(
  spec: string,
  [program, ...args]: CommandLine,
  { env, signal }: InstallOptions,
): Promise<void> {
  signal?.throwIfAborted();
  const installer = new OwnedProcess(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [installer.child.stdout, installer.child.stderr]) {
    stream?.on('data', (chunk: Buffer) => (output += chunk.toString()));
  }
  const interrupt = (): void => void installer.stop(2000);
  signal?.addEventListener('abort', interrupt);
  try {
    const code = await installer.exited;
    signal?.throwIfAborted();
    if (code !== 0) throw new UsageError(`${program} could not install ${spec} (exit ${code}):\n${lastLines(output)}`);
  } finally {
    signal?.removeEventListener('abort', interrupt);
  }
}

/** Only spares a second download: two holders at once, after a race for a stale lock, still install correctly. */
async function lock(
  path: string,
  progress: (line: string) => void,
  signal?: AbortSignal,
): Promise<() => Promise<void>> {
  let announced = false;
  for (;;) {
    try {
      await symlink(`${process.pid}-${Date.now()}`, path);
      return () => rm(path, { force: true });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    const holder = await readlink(path).catch(() => undefined);
    if (holder !== undefined && !isAtWork(holder)) {
      await rm(path, { force: true });
      continue;
    }
    if (!announced) progress('Waiting for another install to finish');
    announced = true;
    await sleep(250, undefined, { signal });
  }
}

/** `stamp` is `<process id>-<start time>`. */
function isAtWork(stamp: string): boolean {
  const [pid = 0, since = 0] = stamp.split('-').map((part) => Number.parseInt(part, 10));
  if (!(pid > 0) || Date.now() - since > LOCK_PATIENCE_MS) return false;
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function removeAbandoned(cache: string, name: string): Promise<void> {
  for (const entry of await readdir(cache)) {
    if (entry.startsWith(`${name}@`) && !isAtWork(entry.slice(name.length + 1))) {
      await rm(join(cache, entry), { recursive: true, force: true });
    }
  }
}
