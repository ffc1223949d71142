// An instance's life: it joins, runs the shards that it is given for as long as its Lease holds, and leaves.
// `observed` brings the time and the Leases, and precedes every other event. What to do comes out as emitted intents.

import { and, assign, emit, enqueueActions, not, setup } from 'xstate';
import { assignedShards, type Holdings, neededClaims, startableShards } from './claims.js';
import { EMPTY_ROSTER, type InstanceRecord, type Roster, type Standing } from './roster.js';
import type { Timings } from './timings.js';

export interface InstanceInput {
  /** The process's Leases are named `<leaseStem>-1`, `<leaseStem>-2` and so on: an evicted name is never used again. */
  readonly leaseStem: string;
  readonly timings: Timings;
}

export interface InstanceContext extends InstanceInput, Holdings {
  readonly now: number;
  readonly roster: Roster;
  readonly generation: number;
  readonly replaces: string | undefined;
  readonly standing: Standing;
  /** Until when the instance may write. Undefined before its Lease is first stored. */
  readonly heldUntil: number | undefined;
  /** The write that is in flight. There is at most one. */
  readonly writing: { readonly sentAt: number; readonly revision: number } | undefined;
  readonly nextWriteAt: number;
  /** Good renewals since the watch last spoke, each of which it should have reported. */
  readonly unheardRenewals: number;
  readonly leaseLost: boolean;
  readonly stopRequested: boolean;
  readonly giveUpAt: number;
}

export type InstanceEvent =
  | { type: 'observed'; now: number; roster: Roster }
  | { type: 'write.succeeded' }
  | { type: 'write.failed' }
  | { type: 'write.refused' }
  | { type: 'shard.drained'; shard: number }
  | { type: 'stop' };

export type InstanceIntent =
  /** Answered by one `write.*` event; `write.refused` says that the Lease has been taken away. */
  | { type: 'lease.write'; name: string; record: InstanceRecord }
  | { type: 'fence.open' }
  | { type: 'fence.close' }
  | { type: 'shards.start'; shards: readonly number[] }
  /** Answered by a `shard.drained` for each. */
  | { type: 'shards.drain'; shards: readonly number[] };

/** An instance that can renew but not watch would sit on its shards and never learn that one must move. */
function isDeaf({ unheardRenewals, timings }: InstanceContext): boolean {
  return unheardRenewals * timings.renewEveryMs >= timings.leaseDurationMs;
}

function neededStanding(context: InstanceContext): Standing {
  return context.stopRequested || isDeaf(context) ? 'unavailable' : 'active';
}

function wantedShards(context: InstanceContext): readonly number[] {
  return neededStanding(context) === 'active' ? assignedShards(context, context.roster) : [];
}

function unwantedShards(context: InstanceContext): number[] {
  const wanted = wantedShards(context);
  return context.running.filter((shard) => !wanted.includes(shard));
}

function shardsToStart(context: InstanceContext): number[] {
  return startableShards(context, wantedShards(context), context.roster, context.now);
}

function afterDraining(context: InstanceContext, shards: readonly number[]): Partial<InstanceContext> {
  return {
    running: context.running.filter((shard) => !shards.includes(shard)),
    draining: [...context.draining, ...shards],
  };
}

const NEW_LEASE = {
  claims: [],
  revision: 0,
  standing: 'active',
  heldUntil: undefined,
  nextWriteAt: -Infinity,
  leaseLost: false,
} as const;

/** The times at which the chart may decide something with no other news. */
export function instanceDeadlines(context: InstanceContext): number[] {
  const vanished = context.roster.members.filter((member) => member.vanished);
  return [
    context.nextWriteAt,
    context.heldUntil ?? Infinity,
    context.giveUpAt,
    ...vanished.map((member) => member.seenAt + member.durationMs),
  ];
}

export const instanceChart = setup({
  types: {
    input: {} as InstanceInput,
    context: {} as InstanceContext,
    events: {} as InstanceEvent,
    emitted: {} as InstanceIntent,
  },
  guards: {
    leaseHolds: ({ context }) => context.heldUntil !== undefined && context.now < context.heldUntil,
    leaseIsGone: ({ context }) =>
      context.leaseLost ||
      context.roster.members.some(
        (member) => member.name === context.leaseName && (member.vanished || member.standing === 'released'),
      ),
    neverJoined: ({ context }) => context.heldUntil === undefined,
    stopRequested: ({ context }) => context.stopRequested,
    isIdle: ({ context }) => context.running.length + context.draining.length === 0,
    noWriteInFlight: ({ context }) => context.writing === undefined,
    writeIsDue: ({ context }) => context.writing === undefined && context.now >= context.nextWriteAt,
    runsUnwantedShards: ({ context }) => unwantedShards(context).length > 0,
    claimsAreOutdated: ({ context }) =>
      context.standing !== neededStanding(context) ||
      context.claims.join() !== neededClaims(context, wantedShards(context)).join(),
    claimsAreUncontested: ({ context }) => shardsToStart(context).length > 0,
    wroteTheRelease: ({ context }) => context.writing?.revision === context.revision,
    releaseTookTooLong: ({ context }) => context.now >= context.giveUpAt,
  },
  actions: {
    observe: assign(({ context }, { now, roster }: { now: number; roster: Roster }) => ({
      now,
      roster,
      unheardRenewals: roster.heardAt === context.roster.heardAt ? context.unheardRenewals : 0,
    })),
    writeLease: enqueueActions(({ context, enqueue }) => {
      const { leaseName, standing, claims, revision, replaces, now, timings } = context;
      enqueue.assign({ writing: { sentAt: now, revision }, nextWriteAt: now + timings.renewEveryMs });
      enqueue.emit({ type: 'lease.write', name: leaseName, record: { standing, claims, revision, replaces } });
    }),
    // Counted from the sending: others count from when they saw the write, which can only be later.
    extendHold: assign(({ context }) => ({
      heldUntil: (context.writing?.sentAt ?? -Infinity) + context.timings.holdMs,
      writing: undefined,
      unheardRenewals: context.unheardRenewals + 1,
    })),
    retrySoon: assign(({ context }) => ({
      writing: undefined,
      nextWriteAt: context.now + context.timings.retryMs,
    })),
    noteLeaseLost: assign({ writing: undefined, leaseLost: true }),
    noteStopRequest: assign({ stopRequested: true }),
    noteDrained: assign(({ context }, { shard }: { shard: number }) => ({
      draining: context.draining.filter((other) => other !== shard),
    })),
    reviseClaims: assign(({ context }) => ({
      claims: neededClaims(context, wantedShards(context)),
      standing: neededStanding(context),
      revision: context.revision + 1,
      nextWriteAt: context.now,
    })),
    startShards: enqueueActions(({ context, enqueue }) => {
      const shards = shardsToStart(context);
      enqueue.assign({ running: [...context.running, ...shards] });
      enqueue.emit({ type: 'shards.start', shards });
    }),
    drainUnwantedShards: enqueueActions(({ context, enqueue }) => {
      const shards = unwantedShards(context);
      enqueue.assign(afterDraining(context, shards));
      enqueue.emit({ type: 'shards.drain', shards });
    }),
    drainAllShards: enqueueActions(({ context, enqueue }) => {
      enqueue.assign(afterDraining(context, context.running));
      enqueue.emit({ type: 'shards.drain', shards: context.running });
    }),
    openFence: emit({ type: 'fence.open' }),
    closeFence: emit({ type: 'fence.close' }),
    takeNewIdentity: assign(({ context }) => ({
      ...NEW_LEASE,
      generation: context.generation + 1,
      leaseName: `${context.leaseStem}-${context.generation + 1}`,
      replaces: context.leaseName,
    })),
    giveUpClaims: assign(({ context }) => ({
      claims: [],
      standing: 'released' as const,
      revision: context.revision + 1,
      nextWriteAt: context.now,
      giveUpAt: context.now + context.timings.releaseWithinMs,
    })),
  },
}).createMachine({
  id: 'instance',
  context: ({ input }) => ({
    ...input,
    ...NEW_LEASE,
    now: -Infinity,
    roster: EMPTY_ROSTER,
    generation: 1,
    leaseName: `${input.leaseStem}-1`,
    replaces: undefined,
    running: [],
    draining: [],
    writing: undefined,
    unheardRenewals: 0,
    stopRequested: false,
    giveUpAt: Infinity,
  }),
  on: {
    observed: { actions: { type: 'observe', params: ({ event }) => event } },
    'write.succeeded': { actions: 'extendHold' },
    'write.failed': { actions: 'retrySoon' },
    'write.refused': { actions: 'noteLeaseLost' },
    'shard.drained': { actions: { type: 'noteDrained', params: ({ event }) => event } },
    stop: { actions: 'noteStopRequest' },
  },
  initial: 'Starting',
  states: {
    Starting: {
      on: { observed: { target: 'Joining', actions: { type: 'observe', params: ({ event }) => event } } },
    },
    Joining: {
      description: 'Creating a Lease of its own.',
      always: [
        { guard: 'leaseIsGone', target: 'Evicted' },
        { guard: 'stopRequested', target: 'Releasing' },
        { guard: 'leaseHolds', target: 'Holding' },
        { guard: 'writeIsDue', actions: 'writeLease' },
      ],
    },
    Holding: {
      description: 'The Lease holds. The only state in which shards run.',
      entry: 'openFence',
      exit: ['closeFence', 'drainAllShards'],
      always: [
        { guard: 'leaseIsGone', target: 'Evicted' },
        { guard: not('leaseHolds'), target: 'Lapsed' },
        { guard: and(['stopRequested', 'isIdle']), target: 'Releasing' },
        { guard: 'runsUnwantedShards', actions: 'drainUnwantedShards' },
        { guard: 'claimsAreOutdated', actions: 'reviseClaims' },
        { guard: 'claimsAreUncontested', actions: 'startShards' },
        { guard: 'writeIsDue', actions: 'writeLease' },
      ],
    },
    Lapsed: {
      description: 'No renewal came through in time. If one does before an eviction, the claims still stand.',
      always: [
        { guard: 'leaseIsGone', target: 'Evicted' },
        { guard: 'leaseHolds', target: 'Holding' },
        { guard: and(['stopRequested', 'isIdle']), target: 'Releasing' },
        { guard: 'writeIsDue', actions: 'writeLease' },
      ],
    },
    Evicted: {
      description: 'The Lease was taken away. Once all shards have stopped, it joins under a new name.',
      always: [
        { guard: and(['stopRequested', 'isIdle']), target: 'Left' },
        { guard: and(['isIdle', 'noWriteInFlight']), target: 'Joining', actions: 'takeNewIdentity' },
      ],
    },
    Releasing: {
      description: 'Drained. Giving the Lease back, so that nobody has to wait for it to expire.',
      entry: 'giveUpClaims',
      on: {
        'write.succeeded': { guard: 'wroteTheRelease', target: 'Left' },
        'write.refused': 'Left',
        'write.failed': { guard: 'neverJoined', target: 'Left' },
      },
      always: [
        { guard: 'releaseTookTooLong', target: 'Left' },
        { guard: 'writeIsDue', actions: 'writeLease' },
      ],
    },
    Left: { type: 'final' },
  },
});
