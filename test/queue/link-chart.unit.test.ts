import { expect, test } from 'vitest';
import { createActor, SimulatedClock } from 'xstate';
import { linkChart, type LinkEvent } from '../../machines/queue/link-chart.js';

type Step = Exclude<LinkEvent['type'], 'fault'> | 'refused' | 'lost' | number;

const SILENT = 'it does not answer';

// A number is a wait in milliseconds.
test.for<[string, Step[], unknown, string[]]>([
  ['the first connection needs no proof', ['connected'], { Up: 'resting' }, []],
  ['connecting is given six seconds', [5999], 'Connecting', []],
  ['and no more', [6000], 'Down', [SILENT]],
  ['an answered heartbeat keeps it up', ['connected', 1000, 1999, 'heartbeat.answered', 999], { Up: 'resting' }, []],
  ['an unanswered one takes it down', ['connected', 1000, 2000], 'Down', [SILENT]],
  ['faults while it is down do not put off the retry', ['refused', 700, 'refused', 50], 'Reconnecting', ['refused']],
  ['a later connection is not trusted at once', ['refused', 750, 'connected'], 'Proving', ['refused']],
  ['it is trusted on proof', ['refused', 750, 'connected', 'shards.proven'], { Up: 'resting' }, ['refused', 'back']],
  ['it is dropped without', ['refused', 750, 'connected', 6000], 'Down', ['refused', 'it delivers no items']],
  ['outages are retried at an even pace', ['lost', 750, 'lost', 750], 'Reconnecting', ['lost', 'lost']],
  ['a second refusal doubles the wait', ['refused', 750, 'refused', 1499], 'Down', ['refused', 'refused']],
  ['which then ends', ['refused', 750, 'refused', 1500], 'Reconnecting', ['refused', 'refused']],
  [
    'a proof alone does not end the backoff',
    ['refused', 750, 'connected', 'shards.proven', 'refused', 750],
    'Down',
    ['refused', 'back', 'refused'],
  ],
  [
    'an answered heartbeat does',
    ['refused', 750, 'connected', 'shards.proven', 1000, 'heartbeat.answered', 'refused', 750],
    'Reconnecting',
    ['refused', 'back', 'refused'],
  ],
  ['once closed, nothing is reported or retried', ['connected', 'close', 'refused', 60_000], 'Closed', []],
])('%s', ([, steps, state, reports]) => {
  const reported: unknown[] = [];
  const clock = new SimulatedClock();
  const chart = linkChart.provide({
    actions: { degrade: (_, { error }) => void reported.push(error), resume: () => void reported.push('back') },
  });
  const actor = createActor(chart, { clock }).start();
  for (const step of steps) {
    if (typeof step === 'number') clock.increment(step);
    else if (step === 'refused' || step === 'lost')
      actor.send({ type: 'fault', error: step, refused: step === 'refused' });
    else actor.send({ type: step });
  }
  expect([actor.getSnapshot().value, reported]).toEqual([state, reports]);
});
