import { createHash } from 'node:crypto';

/** The shard of the job `<namespace>/<name>`: the first hex digit of that key's SHA-256. */
export function shardOf(key: string): number {
  return createHash('sha256').update(key).digest().readUInt8(0) >> 4;
}
