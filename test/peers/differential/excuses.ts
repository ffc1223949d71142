// The ways in which an intended difference names the facts that it covers.
import type { Difference } from './compare.js';

export type Excuse = (difference: Difference) => boolean;

export interface Intended {
  name: string;
  /** It comes of a race in upstream, so a run may not show it. */
  byChance?: boolean;
  explains: Excuse;
}

/** A whole name, or a pattern for several. */
type Scenarios = string | RegExp;

export const within =
  (scenarios: Scenarios, excuse: Excuse): Excuse =>
  (difference) =>
    (typeof scenarios === 'string' ? difference.scenario === scenarios : scenarios.test(difference.scenario)) &&
    excuse(difference);

export const either =
  (...excuses: Excuse[]): Excuse =>
  (difference) =>
    excuses.some((excuse) => excuse(difference));

/** The fact is ours alone. */
export const added =
  (path: RegExp, value = /./): Excuse =>
  (difference) =>
    path.test(difference.path) && difference.theirs === undefined && value.test(difference.ours ?? '');

/** The fact is upstream's alone. */
export const dropped =
  (path: RegExp): Excuse =>
  (difference) =>
    path.test(difference.path) && difference.ours === undefined;

/** From this step on, these facts differ, and ours are exactly these. Undefined means absent. */
export const outcome = (scenarios: Scenarios, from: number, expected: Record<string, string | undefined>): Excuse =>
  within(scenarios, ({ step, path, ours }) => step >= from && path in expected && ours === expected[path]);

/** In this step, only one side records these Events or counts. A pattern matches from the reason or the counter's name on. */
export const reports = (
  scenarios: Scenarios,
  at: number,
  { ours, theirs }: { ours?: RegExp; theirs?: RegExp },
): Excuse =>
  within(scenarios, (difference) => {
    const words = /^(?:event \w+|counted) (.+)/.exec(difference.path)?.[1];
    const pattern = difference.theirs === undefined ? ours : difference.ours === undefined ? theirs : undefined;
    return difference.step === at && words !== undefined && pattern?.exec(words)?.index === 0;
  });

export const gone = (...paths: string[]) => Object.fromEntries(paths.map((path) => [path, undefined]));
