// The program in every replica: a shell that asks the test what to do next. So a test knows when a program has started,
// with its trap in place, and decides when and how it ends, however slow the node is.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { waitFor } from '../../../src/sandbox/wait-for.js';
import { HOST_ADDRESS } from './virtual-machine.js';

/** Always free, since the network namespace is ours. */
const PORT = 8080;

/** For whatever the node must do. On a busy host, it takes minutes to start a pod. */
export const PATIENCE = { timeoutMs: 300_000 };

/**
 * It exits with 0 on SIGTERM, as a program that saves a checkpoint does: the ending most easily taken for a success.
 * A shell runs its trap only between commands or in `wait`. Its log is file descriptor 3.
 */
export const PROGRAM_COMMAND = [
  'sh',
  '-c',
  `trap 'exit 0' TERM
exec 3>&1
read -r id </proc/sys/kernel/random/uuid
: >/tmp/output
while :; do
  wget -q -O /tmp/order --post-file /tmp/output http://${HOST_ADDRESS}:${PORT}/$HOSTNAME/$id &
  wait $! || exit 99
  . /tmp/order >/tmp/output 2>&1
done`,
];

/** One run of the program: a restarted container or a new pod has another. */
export class Program {
  #waiting: { output: string; response: ServerResponse } | undefined;

  constructor(
    readonly pod: string,
    readonly id: string,
  ) {}

  /** Has it run a line of shell, and gives the output. */
  async run(script: string): Promise<string> {
    this.begin(script);
    return (await waitFor(`${this.pod} to finish ${script}`, () => this.#waiting, PATIENCE)).output.trim();
  }

  /** As `run`, for a script from which it is not to return. */
  begin(script: string): void {
    if (!this.#waiting) throw new Error(`the program in ${this.pod} is busy`);
    this.#waiting.response.end(`${script}\n`);
    this.#waiting = undefined;
  }

  exit(code: number): void {
    this.begin(`exit ${code}`);
  }

  asks(output: string, response: ServerResponse): void {
    this.#waiting = { output, response };
  }
}

export class ProgramServer {
  readonly #programs: Program[] = [];
  readonly #server = createServer((request, response) => {
    this.#receive(request, response).catch(() => response.destroy());
  });

  static async start(): Promise<ProgramServer> {
    const programs = new ProgramServer();
    await once(programs.#server.listen(PORT, '127.0.0.1'), 'listening');
    return programs;
  }

  /** Those that have started in pods of this name, oldest first. */
  startedIn(pod: string): Program[] {
    return this.#programs.filter((program) => program.pod === pod);
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  async #receive(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, pod = '', id = ''] = request.url?.split('/') ?? [];
    const output = await text(request);
    let program = this.#programs.find((known) => known.id === id);
    if (!program) this.#programs.push((program = new Program(pod, id)));
    program.asks(output, response);
  }
}
