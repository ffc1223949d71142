import { createReadStream } from 'node:fs';
import { text } from 'node:stream/consumers';
import { UsageError } from '../usage-error.js';

/** As for a ConfigMap. */
const MAX_BYTES = 1024 * 1024;

/** Reads the file that a flag names. Whatever goes wrong, in `prepare` too, is a UsageError that names both. */
export async function readYamlFile(
  flag: string,
  file: string,
  prepare = (yaml: string): string => yaml,
): Promise<unknown> {
  try {
    const yaml = await text(createReadStream(file, { end: MAX_BYTES }));
    if (Buffer.byteLength(yaml) > MAX_BYTES) throw new Error('it is over the limit of 1 MiB');
    const { parse } = await import('yaml');
    return parse(prepare(yaml), { logLevel: 'error' }) as unknown;
  } catch (error) {
    // The parser goes on to quote the lines around the fault.
    const cause = (error instanceof Error ? error.message : String(error)).replace(/:?\n.*/s, '');
    throw new UsageError(`${flag} ${file}: ${cause}`);
  }
}
