import { createBullBoard } from '@bull-board/api';
import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import { FastifyAdapter } from '@bull-board/fastify';
import type { FastifyInstance } from 'fastify';
import { SHARD_COUNT } from '../../machines/sharding/shards.js';
import type { Queues } from '../queue/queues.js';
import { contentSecurityPolicy } from './guards.js';

export const BULL_BOARD_PATH = '/queues';

const WEB_FONT_LINK = /<link href="https:[^>]*>/g;
/** Bull Board styles its elements inline. Its scripts are held to the same policy as ours. */
const POLICY = contentSecurityPolicy("'self' 'unsafe-inline'");

/** Adds Bull Board, read-only, to a scope whose hooks already guard it. */
export async function registerBullBoard(scope: FastifyInstance, queues: Queues): Promise<void> {
  const serverAdapter = new FastifyAdapter().setBasePath(BULL_BOARD_PATH);
  createBullBoard({
    serverAdapter,
    queues: Array.from(
      { length: SHARD_COUNT },
      (_, shard) => new BullMQAdapter(queues.queueOf(shard), { readOnlyMode: true }),
    ),
    options: {
      // Its list of workers takes CLIENT LIST, which a shared Redis should not grant.
      uiConfig: {
        showWorkers: false,
        boardTitle: 'TFJob queues',
        miscLinks: [{ text: 'Back to the dashboard', url: '/queue-overview' }],
      },
    },
  });

  scope.addHook('onSend', async (_request, reply, payload) => {
    reply.header('content-security-policy', POLICY);
    const isPage = String(reply.getHeader('content-type')).startsWith('text/html');
    return isPage && typeof payload === 'string' ? payload.replace(WEB_FONT_LINK, '') : payload;
  });
  await scope.register(serverAdapter.registerPlugin(), { prefix: BULL_BOARD_PATH });
}
