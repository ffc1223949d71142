import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { PACKAGE_ROOT } from '../../kit/real/harness.js';

export const example = (name: string) => readFileSync(join(PACKAGE_ROOT, 'examples', `${name}.yaml`), 'utf8');

export function edit(text: string, from: string, to: string): string {
  expect(text).toContain(from);
  return text.replace(from, to);
}

export function expectLearning(losses: number[]): void {
  expect(losses.at(-1)).toBeLessThan(losses[0]! * 0.6);
}
