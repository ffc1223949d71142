// The behaviours that a job opts into by annotation. One that cannot be read is reported, and left off.
import type { StringMap } from './api.js';
import { OWN_PREFIX } from './names.js';
import type { Problem } from './problem.js';
import { parseRanges } from './ranges.js';
import { clip, quote } from './text.js';

export interface Options {
  readonly restartWholeJob?: boolean;
  /** A replica's failure is its own, even after a peer's disruption. */
  readonly restartReplicasAlone?: boolean;
  readonly perJobService?: boolean;
  readonly retryExitCodes?: ReadonlySet<number>;
  readonly startDeadlineSeconds?: number;
  readonly completeByContainer?: boolean;
  readonly evaluatorWaitSeconds?: number;
  readonly forceDeleteAfterSeconds?: number;
}

interface OptionReader {
  readonly expected: string;
  read(value: string): Options | undefined;
}

function keywords(choices: Record<string, Options>): OptionReader {
  const byWord = new Map(Object.entries(choices));
  return { expected: [...byWord.keys()].map(quote).join(' or '), read: (value) => byWord.get(value) };
}

function seconds(least: number, toOptions: (seconds: number) => Options): OptionReader {
  return {
    expected: `a whole number of seconds, ${least} or more`,
    read: (value) => (/^\d{1,9}$/.test(value) && Number(value) >= least ? toOptions(Number(value)) : undefined),
  };
}

const exitCodes: OptionReader = {
  expected: 'exit codes from 0 to 255, such as "1,70-75"',
  read(value) {
    const retryExitCodes = parseRanges(value, 255);
    return retryExitCodes && { retryExitCodes };
  },
};

const READERS: ReadonlyMap<string, OptionReader> = new Map([
  ['restart', keywords({ job: { restartWholeJob: true }, replica: { restartReplicasAlone: true } })],
  ['service', keywords({ 'per-job': { perJobService: true } })],
  ['retry-exit-codes', exitCodes],
  ['start-deadline-seconds', seconds(1, (startDeadlineSeconds) => ({ startDeadlineSeconds }))],
  ['completion', keywords({ container: { completeByContainer: true } })],
  ['evaluator-wait-seconds', seconds(0, (evaluatorWaitSeconds) => ({ evaluatorWaitSeconds }))],
  ['force-delete-after-seconds', seconds(0, (forceDeleteAfterSeconds) => ({ forceDeleteAfterSeconds }))],
]);

/** The annotations under our prefix, as [name without it, value]. */
export function optionEntries(annotations: StringMap | undefined): [string, string][] {
  return Object.entries(annotations ?? {})
    .filter(([key]) => key.startsWith(OWN_PREFIX))
    .map(([key, value]) => [key.slice(OWN_PREFIX.length), value]);
}

export function readOptions(annotations: StringMap | undefined, problems: Problem[]): Options {
  const options: Options = {};
  for (const [name, value] of optionEntries(annotations)) {
    const path = `metadata.annotations[${OWN_PREFIX}${clip(name, 64)}]`;
    const reader = READERS.get(name);
    const read = reader?.read(value.trim());
    if (read) Object.assign(options, read);
    else if (reader) problems.push({ path, option: name, text: `${quote(value)} is not ${reader.expected}` });
    else
      problems.push({
        path,
        option: name,
        text: `unknown option, the known ones are ${[...READERS.keys()].join(', ')}`,
      });
  }
  return options;
}
