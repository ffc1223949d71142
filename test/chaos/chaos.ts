// `npm run chaos`: each fault once, with the longest wait that it causes.
import { Argument, Command } from 'commander';
import { faultNamed, FAULTS, inflict } from './faults.js';
import { positiveNumber, printMeasurement, runAndReport } from './report.js';

const names = FAULTS.map((fault) => fault.name);

await new Command('npm run chaos --')
  .description('Does each fault to three real instances under a stream of jobs, and checks the outcome.')
  .addArgument(new Argument('[faults...]', 'in this order').choices(names).default(names, 'all'))
  .option('--rate <jobs>', 'jobs a second', positiveNumber, 3)
  .option('--seed <text>', 'decides which requests fail', '1')
  .action((chosen: string[], options: { rate: number; seed: string }) =>
    runAndReport(options, async (rig) => {
      const failures: string[] = [];
      for (const fault of chosen.map(faultNamed)) {
        if (!printMeasurement(fault, await inflict(rig, fault))) failures.push(`${fault.name} missed its target`);
      }
      return failures;
    }),
  )
  .parseAsync();
