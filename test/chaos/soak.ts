// `npm run soak`: random faults, one after another, under a stream of jobs. It judges outcomes and memory, not waits.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Fault, FAULTS, inflict } from './faults.js';
import { MemorySampler } from './memory.js';
import { pick, seededRandom } from './random.js';
import { positiveNumber, printMeasurement, runAndReport } from './report.js';
import type { Rig } from './rig.js';

const JOBS_PER_MINUTE_AT_LEAST = 250;
/** After this share of the run, Redis and one instance are never restarted, so that a leak has time to show. */
const WARM_UP = 0.25;
const SAMPLE_EVERY_MS = 2000;
const LONGEST_CALM_MS = 5000;

async function inflictUntil(rig: Rig, until: number, faults: readonly Fault[], random: () => number): Promise<void> {
  while (performance.now() < until) {
    const fault = pick(faults, random);
    printMeasurement(fault, await inflict(rig, fault));
    await sleep(random() * LONGEST_CALM_MS);
  }
}

await new Command('npm run soak --')
  .description('Does random faults to three real instances under a stream of jobs, and checks outcomes and memory.')
  .option('--minutes <minutes>', 'how long', positiveNumber, 20)
  .option('--rate <jobs>', 'jobs a second', positiveNumber, 4.5)
  .option('--seed <text>', 'decides the order of the faults', '1')
  .action((options: { minutes: number; rate: number; seed: string }) =>
    runAndReport(options, async (rig) => {
      const random = seededRandom(options.seed);
      const start = performance.now();
      const durationMs = options.minutes * 60_000;
      await inflictUntil(rig, start + durationMs * WARM_UP, FAULTS, random);

      const [oldest] = rig.installation.instances;
      if (oldest === undefined) throw new Error('no instance is running');
      rig.spared = oldest;
      const memory = new MemorySampler(rig, oldest, SAMPLE_EVERY_MS);
      await inflictUntil(
        rig,
        start + durationMs,
        FAULTS.filter((fault) => !fault.resetsMemory),
        random,
      );

      const wanted = options.minutes * JOBS_PER_MINUTE_AT_LEAST;
      return [
        ...memory.finish(),
        ...(rig.workload.submissions.length < wanted ? [`fewer than ${wanted} jobs ran`] : []),
      ];
    }),
  )
  .parseAsync();
