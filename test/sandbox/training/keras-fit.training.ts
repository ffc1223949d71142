// Keras' `fit`, unchanged but for one callback that makes worker 1 go wrong in the fourth epoch.
import { expect, test } from 'vitest';
import { edit, example, expectLearning, trainAndInspect } from './examples.js';

function goingWrong(statement: string): string {
  const callback = [
    'def go_wrong(epoch, _):',
    '    marker = os.environ["BACKUP_DIR"] + ".went-wrong"',
    '    if epoch == 3 and strategy.cluster_resolver.task_id == 1 and not os.path.exists(marker):',
    '        open(marker, "w").close()',
    `        ${statement}`,
    'callbacks.append(keras.callbacks.LambdaCallback(on_epoch_begin=go_wrong))',
    'model.fit(',
  ];
  return edit(example('keras-fit'), 'model.fit(', callback.join('\n    '));
}

const CORRUPT = 'raise ValueError("corrupt record")';

/** The epochs that a worker began, and the losses of those that it ended. */
function progressOf(output: string, index: number) {
  const numbers = (pattern: string) =>
    [...output.matchAll(new RegExp(`keras-fit-worker-${index} \\| ${pattern}`, 'g'))].map(([, each]) => Number(each));
  return { epochs: numbers('Epoch (\\d+)/8'), losses: numbers('50/50 .* loss: (\\S+)') };
}

function expectResumed(output: string): void {
  for (const index of [0, 1]) {
    expect(progressOf(output.slice(output.indexOf('keras-fit: Restarting')), index).epochs).toEqual([4, 5, 6, 7, 8]);
    // The first epoch after the restart: the weights came back, and not only its number.
    expectLearning(progressOf(output, index).losses.slice(0, 4));
  }
}

test('an exception fails the job with its text, and the blame goes to the worker that raised it', async () => {
  const once = edit(goingWrong(CORRUPT), '    tfjob-operator/restart: job\n', '');
  const { status, explanation } = await trainAndInspect('keras-fit', edit(once, 'OnFailure', 'Never'));
  expect(status?.conditions?.at(-1)?.type).toBe('Failed');
  expect(status?.message).toMatch(/keras-fit-worker-1.*ValueError: corrupt record/);
  expect(explanation).toContain('ValueError: corrupt record');
});

test('under restart: job, an exception is kept in status, and training resumes from its backup', async () => {
  const { status, output } = await trainAndInspect('keras-fit', goingWrong(CORRUPT));
  expect(status?.conditions?.at(-1)?.type).toBe('Succeeded');
  expect(output).toMatch(/keras-fit: Restarting .*keras-fit-worker-1.*ValueError: corrupt record/);
  expect(JSON.stringify(status?.ledger)).toContain('ValueError: corrupt record');
  expectResumed(output);
});

test('a hang is caught by stall-seconds, and training resumes from its backup', async () => {
  const hanging = edit(goingWrong('import time; time.sleep(86400)'), 'stall-seconds: "120"', 'stall-seconds: "60"');
  const { status, output, events } = await trainAndInspect('keras-fit', hanging);
  expect(status?.conditions?.at(-1)?.type).toBe('Succeeded');
  expect(JSON.stringify(status?.ledger)).toContain('Stalled');
  expect(events.map(({ reason, message }) => `${reason} ${message}`).join('\n')).toMatch(/stall/i);
  expectResumed(output);
});
