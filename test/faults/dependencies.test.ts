import { survives } from './suite.js';

survives(
  'api-server-down',
  'redis-killed',
  'redis-frozen',
  'redis-flushed',
  'redis-full',
  'redis-absent-at-start',
  'watches-cut',
  'watches-silent',
  'watches-expired',
  '429s',
  '500s',
  'lost-replies',
);
