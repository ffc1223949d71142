// Readers of single fields. One that cannot be read is added to `problems`, and counts as left out.
import type { Problem } from './problem.js';
import { quote } from './text.js';

export function readChoice<Choice extends string>(
  value: string | undefined,
  choices: readonly Choice[],
  path: string,
  problems: Problem[],
): Choice | undefined {
  if (!value) return undefined;
  const choice = choices.find((candidate) => candidate === value);
  if (!choice)
    problems.push({ path, text: `${quote(value)} is not supported, use ${choices.join(', ')} or leave it out` });
  return choice;
}

export function readCount(value: number | undefined, path: string, problems: Problem[]): number | undefined {
  if (value == null) return undefined;
  if (Number.isInteger(value) && value >= 0) return value;
  problems.push({ path, text: `must be a whole number and not negative, but is ${value}` });
  return undefined;
}
