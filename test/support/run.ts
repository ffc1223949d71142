export * from '../kit/real/run.js';
