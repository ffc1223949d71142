// What `npm run chaos` and `npm run soak` share: the product's default settings, and how results are printed.
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { DEFAULT_LEASE_DURATION_MS } from '../../src/sharding/membership.js';
import { type Fault, type Measurement, UNHARMED_TARGET_MS } from './faults.js';
import { seededRandom } from './random.js';
import { INSTANCE_COUNT, Rig } from './rig.js';

const DEFAULT_RESYNC_MS = 30_000;
const FAULT_MS = 4000;
const VIOLATIONS_SHOWN = 40;

export function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It must be a number above zero.');
}

export function seconds(ms: number | undefined): string {
  return ms === undefined ? '' : `${(ms / 1000).toFixed(1)} s`;
}

function printRow(name: string, ...cells: (string | number)[]): void {
  console.log(name.padEnd(22) + cells.map((cell) => String(cell).padStart(14)).join(''));
}

/** Prints the fault's row, and returns whether it met its targets. */
export function printMeasurement(
  { name, targetMs }: Fault,
  { jobs, longestWaitMs, unharmedWaitMs }: Measurement,
): boolean {
  const met = longestWaitMs <= (targetMs ?? Infinity) && (unharmedWaitMs ?? 0) <= UNHARMED_TARGET_MS;
  printRow(
    name,
    jobs,
    seconds(longestWaitMs),
    seconds(targetMs) || 'converges',
    seconds(unharmedWaitMs),
    met ? 'ok' : 'MISSED',
  );
  return met;
}

/** Runs `scenario`, which returns failures of its own, then checks the invariants and sets the exit code. */
export async function runAndReport(
  { seed, rate }: { seed: string; rate: number },
  scenario: (rig: Rig) => Promise<string[]>,
): Promise<void> {
  const logDirectory = mkdtempSync(join(tmpdir(), 'tfjob-chaos-'));
  console.log(`${INSTANCE_COUNT} instances with default settings, ${rate} jobs a second, seed ${seed}`);
  console.log(`${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}; logs in ${logDirectory}\n`);
  const rig = await Rig.start({
    args: [],
    random: seededRandom(`${seed}/proxies`),
    logDirectory,
    jobsPerSecond: rate,
    faultMs: FAULT_MS,
    leaseDurationMs: DEFAULT_LEASE_DURATION_MS,
    resyncMs: DEFAULT_RESYNC_MS,
  });
  let failures: string[];
  let violations: string[];
  try {
    printRow('fault', 'jobs', 'longest wait', 'target', 'other shards');
    failures = await scenario(rig).catch((error: unknown) => [`the run was cut short: ${String(error)}`]);
    console.log('\nWaiting for rest, and then for a resync period without writes.');
    violations = await rig.verify();
  } finally {
    await rig.stop();
  }
  console.log(
    `${rig.workload.submissions.length} jobs in ${seconds(performance.now())}: ${violations.length} violations`,
  );
  for (const line of [...violations.slice(0, VIOLATIONS_SHOWN), ...failures]) console.log(`- ${line}`);
  if (violations.length + failures.length > 0) process.exitCode = 1;
  else rmSync(logDirectory, { recursive: true });
}
