// What a program wrote before it died: made safe to show, and searched for the line that says why.
import { clip } from './text.js';

const MAX_LINE_LENGTH = 300;
// oxlint-disable-next-line no-control-regex
const ESCAPE_CODE = /\x1b\[[0-?]*[ -/]*[@-~]/g;
/** Python's last word on an exception. A launcher may put the rank before it. */
const EXCEPTION = /^(\[rank\d+\]: )?[A-Za-z_][\w.]*(Error|Exception|Interrupt|Exit)(:|$)/;
/** What Python reports of its own shutdown comes after the exception that caused it. */
const SHUTDOWN_NOISE = /^(Exception ignored |Error in atexit)/;
/** Frameworks log harmless errors as they start, so only one at the very end is taken for the cause. */
const LAST_LINES = 5;
const TROUBLE = /error|fatal|failed|not found|no such file|denied|killed|abort|segmentation fault/i;

/** As a terminal would leave it: no escape codes, and of a line that was redrawn, its last state. */
export function plainText(text: string): string {
  const lastState = (line: string): string => line.split('\r').findLast((state) => state.trim()) ?? '';
  return text
    .replace(ESCAPE_CODE, '')
    .toWellFormed()
    .split('\n')
    .map((line) =>
      lastState(line)
        .replace(/(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '')
        .trimEnd(),
    )
    .filter(Boolean)
    .join('\n');
}

/** Of a text that `plainText` has cleaned. */
export function lineThatMatters(text: string): string {
  const all = text.split('\n');
  const noiseAt = all.findIndex((line) => SHUTDOWN_NOISE.test(line));
  const lines = noiseAt > 0 ? all.slice(0, noiseAt) : all;
  const line =
    lastException(lines) ?? lines.slice(-LAST_LINES).findLast((each) => TROUBLE.test(each)) ?? lines.at(-1) ?? '';
  return clip(line.trim(), MAX_LINE_LENGTH);
}

function lastException(lines: readonly string[]): string | undefined {
  const at = lines.findLastIndex((line) => EXCEPTION.test(line));
  const exception = lines[at];
  if (!exception?.endsWith(':')) return exception;
  // It announces a stack, whose frames are indented, and the cause comes after that.
  const below = lines.slice(at + 1);
  const cause = below
    .slice(below.findLastIndex((line) => /^\s+File "/.test(line)) + 1)
    .find((line) => /^\S/.test(line));
  return cause ? `${exception} ${cause}` : exception;
}

/**
 * A container runtime's words on a program that it could not start. They quote the command, and a whole command line
 * given as one word, credentials and all, is a common cause. So no more of it is kept than a plain first word.
 */
export function withoutCommandLine(text: string): string {
  const at = text.search(/exec: \\*"/);
  if (at < 0) return text;
  const [, program, rest] = /^exec: \\*"([\w./+-]+)(\s|\\*")/.exec(text.slice(at)) ?? [];
  const name = program ? ` ${clip(program, 128)}${rest?.trim() ? '' : ' …'}` : '';
  if (/permission denied/.test(text)) return `the program${name} may not be executed`;
  return `the program${name} ${/not found|no such file/.test(text) ? 'was not found' : 'cannot be run'}`;
}
