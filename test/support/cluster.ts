export * from '../kit/real/cluster.js';
