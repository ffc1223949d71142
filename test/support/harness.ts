export * from '../kit/real/harness.js';
