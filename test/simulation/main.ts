// `npm run simulate`: many seeds and a summary, or one seed and its trace.
import { Command, InvalidArgumentError, Option } from 'commander';
import { loadSimulation } from './load.js';
import { MUTANTS } from './mutants.js';
import { scenarioOf } from './scenario.js';

const PROGRESS_EVERY = 1000;

function wholeNumber(least: number) {
  return (text: string) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to 999999999.`);
  };
}

const { seeds, from, mutant } = new Command('npm run simulate --')
  .description('Run the operator in a simulated cluster. With --seeds 1, print the scenario and every step.')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber(1), 1000)
  .option('--from <seed>', 'the first seed', wholeNumber(0), 1)
  .addOption(new Option('--mutant <name>', 'take one safeguard out of the operator').choices(Object.keys(MUTANTS)))
  .parse()
  .opts<{ seeds: number; from: number; mutant?: keyof typeof MUTANTS }>();
const simulate = await loadSimulation(mutant && MUTANTS[mutant]);

const totals = { violations: 0, writes: 0, steps: 0 };
const seedsWith = new Map<string, number>();
for (let done = 1; done <= seeds; done++) {
  const scenario = scenarioOf(from + done - 1);
  if (seeds === 1) console.log(JSON.stringify(scenario));
  const { violation, writes, steps, tally } = await simulate(scenario, seeds === 1 ? console.log : undefined);
  totals.writes += writes;
  totals.steps += steps;
  for (const what of tally.keys()) seedsWith.set(what, (seedsWith.get(what) ?? 0) + 1);
  if (violation) {
    totals.violations++;
    console.log(`seed ${scenario.seed} violates "${violation.rule}" at ${violation.at} ms: ${violation.detail}`);
  }
  if (done % PROGRESS_EVERY === 0 && done < seeds) console.log(`${done} seeds run, ${totals.violations} failed`);
}

if (seeds > 1) {
  console.log('Seeds with each:');
  for (const what of [...seedsWith.keys()].sort()) console.log(`${String(seedsWith.get(what)).padStart(8)}  ${what}`);
}
const { user, system } = process.cpuUsage();
console.log(
  `${totals.violations} of ${seeds} seeds failed; ${totals.steps} steps, ${totals.writes} writes, ${((user + system) / 1e6).toFixed(1)} s of CPU`,
);
if (totals.violations > 0 && seeds > 1)
  console.log(`To trace one: npm run simulate -- --seeds 1 --from SEED${mutant ? ` --mutant ${mutant}` : ''}`);
process.exitCode = totals.violations > 0 ? 1 : 0;
