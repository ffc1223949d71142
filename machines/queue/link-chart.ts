// The life of an instance's link to Redis. It has one rule: on any fault, drop the connection and all that is on it, send
// keys straight to their jobs, and go back only when a new connection has carried an item for every shard.
import { setup } from 'xstate';

/** How long Redis may take to answer, or to deliver a key that is due. */
export const PATIENCE_MS = 2000;

export type LinkEvent =
  /** The connection has taken a write, which a Redis that is full, or a replica, refuses. */
  | { type: 'connected' }
  /** Every shard that is open has had an item back on this connection. */
  | { type: 'shards.proven' }
  | { type: 'heartbeat.answered' }
  | { type: 'fault'; error: unknown }
  | { type: 'close' };

/** Whoever runs the chart provides the actions. */
const provided = (): void => {};

export const linkChart = setup({
  types: { events: {} as LinkEvent },
  delays: { connectTimeout: 6000, heartbeatInterval: 1000, patience: PATIENCE_MS, retryDelay: 750 },
  actions: {
    connect: provided,
    attachShards: provided,
    sendHeartbeat: provided,
    disconnect: provided,
    resume: provided,
    degrade: (_args, _fault: { error: unknown }) => {},
  },
}).createMachine({
  id: 'link',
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
          on: { 'heartbeat.answered': 'resting' },
          after: {
            patience: { target: '#link.Down', actions: { type: 'degrade', params: { error: 'it does not answer' } } },
          },
        },
      },
    },
    Down: {
      description: 'No connection. Keys go straight to their jobs, until the link is Up again',
      entry: 'disconnect',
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
