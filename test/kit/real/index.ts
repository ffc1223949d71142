export * from './fixtures.js';
export * from './harness.js';
