// One `tfjob-operator run`, as a process of its own, seen through its logs and listeners.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI_PATH } from './package-root.js';
import { OwnedProcess } from './processes.js';

export interface LogLine {
  msg?: string;
  level?: string | number;
  [field: string]: unknown;
}

export interface OperatorLaunch {
  kubeconfig: string;
  redisUrl: string;
  leaseNamespace: string;
  /** They come last, so they override the port-0 listeners. */
  args?: readonly string[];
  env?: NodeJS.ProcessEnv;
  /** Flags for node itself, such as `--cpu-prof`. */
  nodeArgs?: readonly string[];
  onLine?: (line: string) => void;
}

type ListenerName = 'metrics' | 'probes' | 'dashboard';

const KEPT_LINES = 50_000;
const READY_TIMEOUT_MS = 120_000;

export function nodeArguments(launch: OperatorLaunch): string[] {
  return [
    ...(launch.nodeArgs ?? []),
    CLI_PATH,
    'run',
    `--kubeconfig=${launch.kubeconfig}`,
    `--lease-namespace=${launch.leaseNamespace}`,
    ...['metrics', 'health-probe', 'dashboard'].map((name) => `--${name}-bind-address=127.0.0.1:0`),
    ...(launch.args ?? []),
  ];
}

export class OperatorProcess {
  /** The JSON lines of its output, oldest first. */
  readonly logs: LogLine[] = [];
  /** Every line of standard output and standard error. */
  readonly lines: string[] = [];
  /** The exit code (128 + signal), once all output has been read. */
  readonly exited: Promise<number>;
  readonly #process: OwnedProcess;
  readonly #urls = new Map<unknown, string>();

  constructor(launch: OperatorLaunch) {
    // Settings that the user's shell holds for a real installation must not reach this one.
    const unset = { KUBEFLOW_NAMESPACE: undefined, REDIS_PASSWORD: undefined, POD_NAMESPACE: undefined };
    const env = { ...process.env, ...unset, REDIS_URL: launch.redisUrl, ...launch.env };
    this.#process = new OwnedProcess(process.execPath, nodeArguments(launch), {
      env,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const { stdout, stderr } = this.#process.child;
    const drained = [stdout, stderr]
      .filter((input) => input !== null)
      .map((input) => {
        const reader = createInterface({ input }).on('line', (line) => {
          this.#record(line);
          launch.onLine?.(line);
        });
        return once(reader, 'close');
      });
    this.exited = Promise.all(drained).then(() => this.#process.exited);
  }

  get pid(): number | undefined {
    return this.#process.child.pid;
  }

  /** As its Lease and the dashboard name it. Known once it has begun to join. */
  get id(): string | undefined {
    return this.logs.find(({ msg }) => msg === 'membership changed')?.instance as string | undefined;
  }

  get running(): boolean {
    return this.#process.running;
  }

  /** The base URL of a listener, without a final slash. */
  url(listener: ListenerName): string {
    const url = this.#urls.get(listener);
    if (url === undefined) throw new Error(`the operator has not announced its ${listener} listener`);
    return url;
  }

  /** Waits for /readyz. Rejects, with the end of the output, as soon as the process exits. */
  async ready(signal?: AbortSignal): Promise<void> {
    const deadline = Date.now() + READY_TIMEOUT_MS;
    const failure = (what: string): Error => new Error(`the operator ${what}:\n${this.lines.slice(-15).join('\n')}`);
    while (!(await this.isReady())) {
      if (!this.running) throw failure(`exited with code ${await this.exited}`);
      if (Date.now() > deadline) throw failure(`was not ready after ${READY_TIMEOUT_MS / 1000} s`);
      await sleep(50, undefined, { signal });
    }
  }

  async isReady(): Promise<boolean> {
    try {
      const response = await fetch(`${this.url('probes')}/readyz`, { signal: AbortSignal.timeout(5000) });
      await response.text();
      return response.ok;
    } catch {
      return false;
    }
  }

  /** The sum of a metric's series that have the given labels. 0 if there is none. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    const text = await (await fetch(new URL('/metrics', this.url('metrics')))).text();
    const wanted = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
    return text
      .split('\n')
      .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
      .filter((line) => wanted.every((pair) => line.includes(`{${pair}`) || line.includes(`,${pair}`)))
      .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' ') + 1)), 0);
  }

  signal(signal: NodeJS.Signals): void {
    this.#process.signal(signal);
  }

  /** SIGTERM, and SIGKILL only after the grace period. Resolves with the exit code. */
  async stop(graceMs = 30_000): Promise<number> {
    await this.#process.stop(graceMs);
    return this.exited;
  }

  kill(): Promise<number> {
    return this.stop(0);
  }

  #record(line: string): void {
    for (const kept of [this.lines, this.logs]) if (kept.length >= KEPT_LINES) kept.splice(0, KEPT_LINES / 2);
    this.lines.push(line);
    if (!line.startsWith('{')) return;
    try {
      const entry = JSON.parse(line) as LogLine;
      this.logs.push(entry);
      if (entry.msg === 'listening') this.#urls.set(entry.listener, String(entry.url).replace(/\/$/, ''));
    } catch {
      // Not JSON after all; it stays in `lines`.
    }
  }
}
