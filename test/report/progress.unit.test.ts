// printed.json holds what the real programs wrote to a pipe, over three steps and two epochs.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { framesOf, progressOf } from '../../src/report/progress.js';

const PRINTED: Record<string, string> = JSON.parse(readFileSync(new URL('printed.json', import.meta.url), 'utf8'));
const KERAS = ['Keras 3.15.1', 'tf_keras 2.19.0'];
const DONE = { step: '3', steps: '3', percent: 100 };

/** The output up to the end of the last frame that has these words. */
function upTo(run: string, words: string): string {
  const text = PRINTED[run]!;
  const at = text.lastIndexOf(words);
  return text.slice(0, at + text.slice(at).search(/[\r\n]/) + 1);
}

test.each([
  ...KERAS.flatMap((keras): [string, string, object][] => [
    [`${keras}, fit`, '2/3', { epoch: 2, epochs: 2, step: '2', steps: '3', percent: 66 }],
    [`${keras}, fit`, 'Epoch 2/2', { epoch: 2, epochs: 2 }],
    [`${keras}, fit`, 'val_loss', { epoch: 2, epochs: 2, ...DONE }],
    [`${keras}, verbose=2`, '3/3', { epoch: 2, epochs: 2, ...DONE }],
    [`${keras}, unknown size`, '2/Unknown', { step: '2' }],
  ]),
  ['tqdm 4.70.2, plain', '1/3', { step: '1', steps: '3', percent: 33 }],
  ['tqdm 4.70.2, described', '2/3', { epoch: 2, epochs: 5, step: '2', steps: '3', percent: 67 }],
  ['tqdm 4.70.2, no total', '2it', { step: '2' }],
  ['tqdm 4.70.2, scaled', '2.00M/', { step: '2.00M', steps: '3.00M', percent: 67 }],
  ['tqdm 4.70.2, nested', ' 50%', { step: '1', steps: '2', percent: 50 }],
])('%s, at "%s"', (run, words, progress) => {
  expect(progressOf(framesOf(upTo(run, words)))).toEqual(progress);
});

test.each([
  ['Keras 3.15.1, fit', '2/3 ━━━━━━━━━━━━━━━━━━━━ 0s 129ms/step - accuracy: 0.3125 - loss: 0.8637'],
  ['tf_keras 2.19.0, fit', '2/3 [===================>..........] - ETA: 0s - loss: 0.8168 - accuracy: 0.4375'],
  ['tqdm 4.70.2, plain', '67%|██████▋   | 2/3 [00:00<00:00,  8.16it/s]'],
])('the last line of %s is what a terminal would show', (run, line) => {
  expect(framesOf(upTo(run, '2/3')).at(-1)).toBe(line);
});

test.each(Object.keys(PRINTED))('%s, cut anywhere as a runtime cuts a long line, gives no count of its own', (run) => {
  const text = PRINTED[run]!;
  const totals = Array.from(text, (_, last) => progressOf(framesOf(text.slice(0, last + 1)))?.steps);
  expect([...new Set(totals)].filter(Boolean)).toEqual([progressOf(framesOf(text))!.steps].filter(Boolean));
});

test('a frame that was cut short is not the last line', () => {
  const text = PRINTED['Keras 3.15.1, fit']!;
  expect(framesOf(text.slice(0, text.lastIndexOf('2/3') + 6)).at(-1)).toMatch(/^1\/3 .* loss: 0.7850$/);
});

test('an evaluation’s bar is not taken for the last epoch’s', () => {
  const evaluation = '\r1/8 [==>...........................] - ETA: 0s';
  expect(progressOf(framesOf(PRINTED['tf_keras 2.19.0, fit'] + evaluation))).toEqual({
    step: '1',
    steps: '8',
    percent: 12,
  });
});

test.each(['12/25 checkpoint saved', '2026/12/25 10:00:00 step', 'GPU 93% | 3/4 ok', ''])(
  '"%s" is no progress',
  (line) => {
    expect(progressOf(framesOf(line))).toBeUndefined();
  },
);
