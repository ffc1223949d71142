// Reads the file of `--job-defaults`.
import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { NO_DEFAULTS, readJobDefaults, type JobDefaults } from '../../machines/job/model/defaults.js';
import { describeProblem, type Problem } from '../../machines/job/model/problem.js';
import { listSome } from '../../machines/job/model/text.js';
import { UsageError } from '../usage-error.js';

/** As for a ConfigMap. */
const MAX_BYTES = 1024 * 1024;

export async function loadJobDefaults(file: string | undefined): Promise<JobDefaults> {
  if (!file) return NO_DEFAULTS;
  const refusal = (cause: string): UsageError => new UsageError(`--job-defaults ${file}: ${cause}`);
  const problems: Problem[] = [];
  let defaults: JobDefaults;
  try {
    const yaml = await text(createReadStream(file, { end: MAX_BYTES }));
    if (Buffer.byteLength(yaml) > MAX_BYTES) throw new Error('it is over the limit of 1 MiB');
    const { parse } = await import('yaml');
    defaults = readJobDefaults(parse(yaml, { logLevel: 'error' }), problems);
  } catch (error) {
    // The parser goes on to quote the lines around the fault.
    throw refusal((error instanceof Error ? error.message : String(error)).replace(/:?\n.*/s, ''));
  }
  if (problems.length > 0) throw refusal(listSome(problems.map(describeProblem), '; ').replaceAll('\n', ' '));
  return defaults;
}
