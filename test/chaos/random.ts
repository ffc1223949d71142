import { createHash } from 'node:crypto';

/** Numbers in [0, 1) that follow from the seed. */
export function seededRandom(seed: string): () => number {
  let draws = 0;
  return () => createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE(0) / 2 ** 32;
}

export function pick<T>(items: readonly T[], random: () => number): T {
  const item = items[Math.floor(random() * items.length)];
  if (item === undefined) throw new Error('there is nothing to pick from');
  return item;
}
