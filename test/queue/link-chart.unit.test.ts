import { expect, test } from 'vitest';
import { createActor, SimulatedClock } from 'xstate';
import { linkChart, type LinkEvent } from '../../machines/queue/link-chart.js';

type Step = Exclude<LinkEvent['type'], 'fault'> | 'refused' | number;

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
    else actor.send(step === 'refused' ? { type: 'fault', error: step } : { type: step });
  }
  expect([actor.getSnapshot().value, reported]).toEqual([state, reports]);
});
