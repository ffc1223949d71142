import { readdirSync, readFileSync } from 'node:fs';

function read(pid: number | string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** A zombie is dead: in a container, nothing may be there to reap it. */
export function isAlive(pid: number | string): boolean {
  return /^State:\s+[^Z\s]/m.test(read(pid, 'status'));
}

/** The command lines of the live processes whose environment holds this text. */
export function processesMarked(marker: string): string[] {
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && read(pid, 'environ').includes(marker) && isAlive(pid))
    .map((pid) => read(pid, 'cmdline').replaceAll('\0', ' '));
}
