import { expect, test } from 'vitest';
import { report, type Run } from './report.js';

const run = (scenario: string, figures: Run['figures'], more: Partial<Run> = {}): Run => ({
  scenario,
  side: 'ours',
  kind: 'ours',
  scale: 1,
  at: '',
  seconds: 1,
  capped: false,
  figures,
  outcomes: {},
  ...more,
});
const row = (runs: Run[], start: string) =>
  report(runs)
    .split('\n')
    .find((line) => line.startsWith(start));
const quick = run('round', { roundSeconds: 3.3, bareRoundSeconds: 3 });

test('a target is met only if every run gave its figure', () => {
  const target = '| A round of 512';
  expect(row([quick, quick], target)).toMatch(/\| 1\.1 \| at most 1\.2 \| yes \|$/);
  const runs = [quick, run('round', { roundSeconds: NaN, bareRoundSeconds: 3 })];
  expect(row(runs, target)).toMatch(/not in every run \| at most 1\.2 \| \*\*no\*\* \|$/);
  expect(row(runs, '| A whole-job restart')).toMatch(/3\.3 \(1 of 2\)/);
});

test('a run that failed is listed, and its targets are not met', () => {
  const runs = [run('faults', { deadNodePods: 56 }), run('faults', {}, { error: 'the operator ended' }), quick];
  expect(row(runs, '- ')).toBe('- faults, ours: the operator ended');
  expect(row(runs, "| New pods after a node's death")).toMatch(/\*\*no\*\* \|$/);
  expect(row(runs, '| A round of 512')).toMatch(/yes \|$/);
});
