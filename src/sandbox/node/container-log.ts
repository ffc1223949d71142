import { EventEmitter } from 'node:events';
import type { Readable } from 'node:stream';

export interface LogEntry {
  at: number;
  /** With its newline, if it had one. */
  text: string;
}

/** The size at which a kubelet rotates a log. */
const MAX_CHARACTERS = 10 * 1024 * 1024;
/** Output with no newline, such as a progress bar, is passed on in pieces of this size. */
const MAX_LINE = 16 * 1024;

/** The output of one run of a container. Emits `entry` for each line, and `end`. */
export class ContainerLog extends EventEmitter {
  readonly entries: LogEntry[] = [];
  ended = false;
  #size = 0;

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  /** Resolves when the stream closes. */
  capture(stream: Readable): Promise<void> {
    let partial = '';
    stream.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (partial + chunk).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) this.#append(`${line}\n`);
      if (partial.length >= MAX_LINE) {
        this.#append(partial);
        partial = '';
      }
    });
    return new Promise((resolve) => {
      stream.once('close', () => {
        if (partial !== '') this.#append(partial);
        resolve();
      });
    });
  }

  end(): void {
    this.ended = true;
    this.emit('end');
  }

  #append(text: string): void {
    const entry = { at: Date.now(), text };
    this.entries.push(entry);
    this.#size += text.length;
    if (this.#size > MAX_CHARACTERS) {
      for (const dropped of this.entries.splice(0, Math.ceil(this.entries.length / 2))) {
        this.#size -= dropped.text.length;
      }
    }
    this.emit('entry', entry);
  }
}
