import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/peers/**/*.peer.ts'],
    globalSetup: 'test/peers/global-setup.ts',
    // Each test runs control planes of its own, and spends most of its time waiting for them to be quiet.
    maxWorkers: 2,
    maxConcurrency: 3,
    sequence: { concurrent: true },
    testTimeout: 900_000,
    hookTimeout: 1_200_000,
    // The only reporter that prints why a test was skipped.
    reporters: ['verbose'],
  },
});
