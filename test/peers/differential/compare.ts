import type { Facts } from './facts.js';
import type { Recording } from './record.js';

export interface Difference {
  scenario: string;
  step: number;
  path: string;
  /** Undefined where there is no such fact. */
  theirs: string | undefined;
  ours: string | undefined;
  /** All of our facts at that step. */
  facts: Facts;
  theirFacts: Facts;
}

const OBJECT = /^(job|podgroup|autoscaler|(pod|service) [^.]+)(?=\.)/;

export function compare(theirs: Recording, ours: Recording): Difference[] {
  return Object.entries(theirs).flatMap(([scenario, steps]) =>
    steps.flatMap((theirFacts, step) => {
      const facts = ours[scenario]![step]!;
      // An object or a condition that one side lacks is one difference, not one for each of its fields.
      const onBothSides = (path: string) => {
        if (/^(event|counted) /.test(path)) return true;
        const condition = /^condition \w+/.exec(path)?.[0];
        const whole = condition ? `${condition}.type` : OBJECT.exec(path)?.[0];
        const needed = [...(path === 'job' ? [] : ['job']), ...(whole ? [whole] : [])];
        return needed.every((key) => key in theirFacts && key in facts);
      };
      return Object.keys({ ...theirFacts, ...facts })
        .filter((path) => theirFacts[path] !== facts[path] && onBothSides(path))
        .map((path) => ({ scenario, step, path, theirs: theirFacts[path], ours: facts[path], facts, theirFacts }));
    }),
  );
}

export const describeDifference = ({ scenario, step, path, theirs, ours }: Difference): string =>
  `${scenario}, step ${step}, ${path}: theirs ${theirs ?? 'absent'}, ours ${ours ?? 'absent'}`;
