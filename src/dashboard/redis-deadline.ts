import type { Redis } from 'ioredis';

const DEADLINE_MS = 1500;

/** Bounds a read of several round trips as a whole: a frozen Redis must not leave a page hanging. */
export async function withinRedisDeadline<T>(redis: Redis, read: () => Promise<T>): Promise<T> {
  if (redis.status !== 'ready') throw new Error('There is no connection to Redis.');
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Redis did not answer within ${DEADLINE_MS} ms.`)), DEADLINE_MS);
  });
  try {
    return await Promise.race([read(), deadline]);
  } finally {
    clearTimeout(timer);
  }
}
