// The life of an instance's link to Redis. It has one rule: on any fault, drop the connection and all that is on it, send
// keys straight to their jobs, and go back only when a new connection has carried an item for every shard.
import { assign, setup } from 'xstate';
import { backoffMs, type Backoff } from '../backoff.js';

/** How long Redis may take to answer, or to deliver a key that is due. */
export const PATIENCE_MS = 2000;

const RETRY_BACKOFF: Backoff = { firstMs: 750, longestMs: 15_000 };

/** An outage is retried at an even pace, since an attempt costs an absent server nothing. Only refusals slow it. */
export function retryDelayMs(refusals: number): number {
  return backoffMs(RETRY_BACKOFF, Math.max(1, refusals));
}

export type LinkEvent =
  /** The connection has run a script and taken a write. */
  | { type: 'connected' }
  /** Every shard that is open has had an item back on this connection. */
  | { type: 'shards.proven' }
  | { type: 'heartbeat.answered' }
  /** `refused`: Redis is there, and answered with an error. */
  | { type: 'fault'; error: unknown; refused: boolean }
  | { type: 'close' };

/** Whoever runs the chart provides the actions. */
const provided = (): void => {};

export const linkChart = setup({
  types: { events: {} as LinkEvent, context: {} as { refusals: number } },
  delays: {
    connectTimeout: 6000,
    heartbeatInterval: 1000,
    patience: PATIENCE_MS,
    retryDelay: ({ context }) => retryDelayMs(context.refusals),
  },
  actions: {
    connect: provided,
    attachShards: provided,
    sendHeartbeat: provided,
    disconnect: provided,
    resume: provided,
    degrade: (_args, _fault: { error: unknown }) => {},
    countRefusal: assign({
      refusals: ({ context, event }) => context.refusals + Number(event.type === 'fault' && event.refused),
    }),
    forgetRefusals: assign({ refusals: 0 }),
  },
}).createMachine({
  id: 'link',
  context: { refusals: 0 },
  initial: 'Connecting',
  on: { close: '.Closed' },
  states: {
    Connecting: {
      description: 'The first attempt. Keys wait for it',
      entry: 'connect',
      on: {
        connected: { target: 'Up', actions: 'attachShards' },
        fault: { target: 'Down', actions: { type: 'degrade', params: ({ event }) => event } },
      },
      after: {
        connectTimeout: { target: 'Down', actions: { type: 'degrade', params: { error: 'it does not answer' } } },
      },
    },
    Up: {
      description: 'Keys go through Redis',
      tags: 'connected',
      initial: 'resting',
      on: { fault: { target: 'Down', actions: { type: 'degrade', params: ({ event }) => event } } },
      states: {
        resting: { after: { heartbeatInterval: 'checking' } },
        checking: {
          description: 'Asks whether Redis is there, and still has its data',
          entry: 'sendHeartbeat',
          on: { 'heartbeat.answered': { target: 'resting', actions: 'forgetRefusals' } },
          after: {
            patience: { target: '#link.Down', actions: { type: 'degrade', params: { error: 'it does not answer' } } },
          },
        },
      },
    },
    Down: {
      description: 'No connection. Keys go straight to their jobs, until the link is Up again',
      entry: ['disconnect', 'countRefusal'],
      after: { retryDelay: 'Reconnecting' },
    },
    Reconnecting: {
      description: 'A later attempt. Keys do not wait for it',
      entry: 'connect',
      on: {
        connected: { target: 'Proving', actions: 'attachShards' },
        fault: { target: 'Down', actions: { type: 'degrade', params: ({ event }) => event } },
      },
      after: {
        connectTimeout: { target: 'Down', actions: { type: 'degrade', params: { error: 'it does not answer' } } },
      },
    },
    Proving: {
      description: 'Each shard sends an item through the new connection',
      tags: 'connected',
      on: {
        'shards.proven': { target: 'Up', actions: 'resume' },
        fault: { target: 'Down', actions: { type: 'degrade', params: ({ event }) => event } },
      },
      after: {
        connectTimeout: { target: 'Down', actions: { type: 'degrade', params: { error: 'it delivers no items' } } },
      },
    },
    Closed: { description: 'The instance is stopping, and faults no longer matter' },
  },
});
