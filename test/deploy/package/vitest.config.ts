// `npm run test:package`. These checks install from the npm registry several times, too slow for `npm test`.
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/deploy/package/*.check.ts'],
    globalSetup: 'test/kit/real/global-setup.ts',
    fileParallelism: false,
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
