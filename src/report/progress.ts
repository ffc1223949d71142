// Reads a training log as a terminal would have shown it, and the progress bars of Keras and tqdm in it.
import { stripVTControlCharacters } from 'node:util';

export interface Progress {
  readonly epoch?: number;
  readonly epochs?: number;
  /** As printed: tqdm may write `1.20M`. */
  readonly step?: string;
  /** Undefined when the program does not know. */
  readonly steps?: string;
  /** Of the steps, from 0 to 100. */
  readonly percent?: number;
}

/** No bar is this long, and the bound keeps the patterns quick on any text. */
const MAX_BAR_LENGTH = 500;
const EPOCH = /^Epoch (\d+)\/(\d+)\b/;
/** What follows the count: Keras 2's bar, Keras 3's, or a time, which is all that `verbose=2` and an unknown total get. */
const KERAS_BAR = /^(\d+)\/(\d+|Unknown) (?:\[[=>.]|━|(?:- )?\d+s )/;
const TQDM_BAR = /(\d{1,3})%\|[^|]*\| *([\d.]+[kMGT]?)\/([\d.]+[kMGT]?) \[/;
const TQDM_COUNT = /(?:^|: )([\d.]+[kMGT]?)[A-Za-z]* \[[\d:]+, /;

/** What a line showed, in turn. A bar goes back over itself with backspaces or a carriage return, and prints it all anew. */
export function framesOf(text: string): string[] {
  // A node passes on a line that has not ended in pieces of a fixed size, so its last frame is cut short as a rule.
  const redrawnAt = text.lastIndexOf('\r');
  const whole = redrawnAt > text.lastIndexOf('\n') + 1 ? text.slice(0, redrawnAt) : text;
  return stripVTControlCharacters(whole)
    .split(/[\r\n\b]+/)
    .flatMap((frame) => frame.trim() || []);
}

/** The latest bar, with the epoch that it belongs to. */
export function progressOf(frames: readonly string[]): Progress | undefined {
  let latest: Progress | undefined;
  for (const frame of frames.toReversed()) {
    const bar = barOf(frame.slice(0, MAX_BAR_LENGTH));
    // Another total is another loop's, such as the training that came before an evaluation.
    if (latest?.steps && bar?.steps && bar.steps !== latest.steps) break;
    latest ??= bar;
    const [, epoch, epochs] = EPOCH.exec(frame) ?? [];
    if (epoch) return { epoch: Number(epoch), epochs: Number(epochs), ...latest };
  }
  return latest;
}

function barOf(frame: string): Progress | undefined {
  const [, step, steps] = KERAS_BAR.exec(frame) ?? [];
  if (steps === 'Unknown') return { step };
  if (step) return { step, steps, percent: Math.min(100, Math.floor((100 * Number(step)) / Number(steps)) || 0) };
  const [, percent, done, total] = TQDM_BAR.exec(frame) ?? [];
  if (percent) return { step: done, steps: total, percent: Math.min(100, Number(percent)) };
  const [, count] = TQDM_COUNT.exec(frame) ?? [];
  return count === undefined ? undefined : { step: count };
}
