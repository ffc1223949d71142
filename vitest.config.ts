import { defineConfig } from 'vitest/config';

const UNIT = 'test/**/*.unit.test.ts';

export default defineConfig({
  test: {
    // Most tests wait for servers, so a second worker pays even on two cores.
    maxWorkers: 2,
    projects: [
      { test: { name: 'unit', include: [UNIT], testTimeout: 60_000 } },
      {
        test: {
          name: 'cluster',
          include: ['test/**/*.test.ts'],
          exclude: [UNIT],
          globalSetup: 'test/kit/real/global-setup.ts',
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
