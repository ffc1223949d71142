import { text } from 'node:stream/consumers';
import { CLI_PATH } from '../../../src/sandbox/package-root.js';
import { OwnedProcess } from '../../../src/sandbox/processes.js';

export interface RunOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Resolve on a non-zero exit too. */
  allowFailure?: boolean;
}

export interface RunResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end. `env` is laid over this process's. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  const { child, exited } = new OwnedProcess(command, args, {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
  });
  child.stdin!.on('error', () => {}).end(options.input);
  const [code, stdout, stderr] = await Promise.all([exited, text(child.stdout!), text(child.stderr!)]);
  if (code !== 0 && !options.allowFailure) {
    throw new Error(`${command} ${args.join(' ')} exited with ${code}:\n${stderr}${stdout}`);
  }
  return { code, stdout, stderr };
}

/** Runs the built `tfjob-operator` to its end, whatever its exit code. */
export function cli(args: string[], options: RunOptions = {}): Promise<RunResult> {
  return run(process.execPath, [CLI_PATH, ...args], { allowFailure: true, ...options });
}
