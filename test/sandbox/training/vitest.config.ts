import { defineConfig } from 'vitest/config';

// `npm run test:training`. The time limit leaves room to install TensorFlow.
export default defineConfig({ test: { include: ['test/sandbox/training/*.training.ts'], testTimeout: 1_200_000 } });
