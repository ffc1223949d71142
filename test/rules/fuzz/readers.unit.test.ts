import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { run } from '../../kit/real/run.js';

const READERS = fileURLToPath(new URL('readers.ts', import.meta.url));

test.for(['job', 'elastic job', 'pod', 'lease'])(
  'no field of the %s makes its readers throw, write without bound, or fill a heap of 128 MiB',
  { timeout: 180_000 },
  async (subject) => {
    const args = ['--max-old-space-size=128', '--import=tsx', READERS, subject];
    const { code, stdout } = await run(process.execPath, args, { allowFailure: true });
    const lines = stdout.trim().split('\n');
    expect(code, `ended at ${lines.at(-1)}`).toBe(0);
    expect(lines.filter((line) => line.startsWith('FAULT'))).toEqual([]);
    expect(lines.length).toBeGreaterThan(50);
  },
);
