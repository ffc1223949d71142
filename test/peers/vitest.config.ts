import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/peers/**/*.peer.ts'],
    globalSetup: 'test/peers/global-setup.ts',
    // Each file runs control planes of its own.
    fileParallelism: false,
    testTimeout: 600_000,
    hookTimeout: 1_200_000,
    // The only reporter that prints why a test was skipped.
    reporters: ['verbose'],
  },
});
