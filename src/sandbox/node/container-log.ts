import { EventEmitter } from 'node:events';
import type { Readable } from 'node:stream';

export interface LogEntry {
  /** By the node's clock. */
  at: number;
  /** A line with its newline, or a piece of one. */
  bytes: Buffer;
}

export const NEWLINE = 0x0a;
/** The size at which a kubelet rotates a log. */
const MAX_LOG_BYTES = 10 * 1024 * 1024;
/** containerd stores a longer line in pieces, and until one is full, shows nothing of a line that has not ended. */
const MAX_ENTRY_BYTES = 16 * 1024;

/** The output of one run of a container. Emits `entry` for each line, and `end`. */
export class ContainerLog extends EventEmitter {
  ended = false;
  readonly #entries: LogEntry[] = [];
  #size = 0;

  /** `now` reads the node's clock. */
  constructor(readonly now: () => number) {
    super();
    this.setMaxListeners(0);
  }

  /** As for a kubelet, each piece of a long line counts as a line. */
  tail(lines: number): LogEntry[] {
    return this.#entries.slice(Math.max(0, this.#entries.length - lines));
  }

  /** Resolves when the stream closes. */
  capture(stream: Readable): Promise<void> {
    let rest: Buffer = Buffer.alloc(0);
    stream.on('data', (chunk: Buffer) => {
      rest = Buffer.concat([rest, chunk]);
      for (let length = entryLength(rest); length > 0; length = entryLength(rest)) {
        this.#append(rest.subarray(0, length));
        rest = rest.subarray(length);
      }
    });
    return new Promise((resolve) => {
      stream.once('close', () => {
        if (rest.length > 0) this.#append(rest);
        resolve();
      });
    });
  }

  end(): void {
    this.ended = true;
    this.emit('end');
  }

  #append(bytes: Buffer): void {
    const entry = { at: this.now(), bytes };
    this.#entries.push(entry);
    this.#size += bytes.length;
    if (this.#size > MAX_LOG_BYTES) {
      for (const dropped of this.#entries.splice(0, Math.ceil(this.#entries.length / 2))) {
        this.#size -= dropped.bytes.length;
      }
    }
    this.emit('entry', entry);
  }
}

/** 0 while the first entry is not whole. */
function entryLength(bytes: Buffer): number {
  const lineLength = bytes.subarray(0, MAX_ENTRY_BYTES + 1).indexOf(NEWLINE) + 1;
  return lineLength || (bytes.length > MAX_ENTRY_BYTES ? MAX_ENTRY_BYTES : 0);
}
