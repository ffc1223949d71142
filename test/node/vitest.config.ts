import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/node/**/*.node.ts'],
    // Each file boots a node, and takes the same ports.
    fileParallelism: false,
    // An emulated node that starts more pods at once misses its heartbeats.
    maxConcurrency: 3,
    testTimeout: 900_000,
    hookTimeout: 1_200_000,
    reporters: ['verbose'],
  },
});
