export * from '../kit/real/namespace.js';
