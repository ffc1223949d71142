// The length of a variable that lists replicas, worked out without writing it, as that runs for every job that is read.

/** Linux refuses to start a process with a longer variable. */
export const MAX_VARIABLE_BYTES = 128 * 1024;

/** Of `count` entries that are each like `first`, but for the index. */
export function listBytes(first: string, count: number): number {
  let digits = count;
  for (let power = 10; power < count; power *= 10) digits += count - power;
  return count * (first.length - 1) + digits;
}

export function describeOversize(name: string, replicas: number, bytes: number): string {
  return `${name} for ${replicas} replicas would take ${Math.ceil(bytes / 1024)} KiB, over Linux's limit of 128 KiB for one variable`;
}
