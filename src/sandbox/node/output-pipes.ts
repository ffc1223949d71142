// A container's standard output and standard error. Node's own "pipes" are sockets, on which opening /dev/stdout or
// /dev/stderr fails, and programs written for containers often log that way.
import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';

/** Gives `start` the write ends of two real pipes. The streams end when what it started has closed them. */
export function withOutputPipes<T>(start: (writeEnds: number[]) => T): [started: T, streams: Readable[]] {
  const directory = mkdtempSync(join(tmpdir(), 'tfjob-pipes-'));
  const paths = ['stdout', 'stderr'].map((name) => join(directory, name));
  const streams: Readable[] = [];
  const writeEnds: number[] = [];
  try {
    execFileSync('mkfifo', paths);
    for (const path of paths) {
      // The read end first, or opening the write end would block.
      const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      streams.push(new Socket({ fd, readable: true, writable: false }));
      writeEnds.push(openSync(path, constants.O_WRONLY));
    }
    return [start(writeEnds), streams];
  } catch (error) {
    for (const stream of streams) stream.destroy();
    throw error;
  } finally {
    for (const fd of writeEnds) closeSync(fd);
    rmSync(directory, { recursive: true });
  }
}
