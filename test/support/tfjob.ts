export * from '../kit/real/tfjob.js';
