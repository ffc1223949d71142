export * from '../kit/real/index.js';
