// Reads the file of `--job-defaults`.
import { NO_DEFAULTS, readJobDefaults, type JobDefaults } from '../../machines/job/model/defaults.js';
import { describeProblem, type Problem } from '../../machines/job/model/problem.js';
import { listSome } from '../../machines/job/model/text.js';
import { UsageError } from '../usage-error.js';
import { readYamlFile } from './yaml-file.js';

const FLAG = '--job-defaults';

export async function loadJobDefaults(file: string | undefined): Promise<JobDefaults> {
  if (!file) return NO_DEFAULTS;
  const problems: Problem[] = [];
  const defaults = readJobDefaults(await readYamlFile(FLAG, file), problems);
  if (problems.length === 0) return defaults;
  throw new UsageError(`${FLAG} ${file}: ${listSome(problems.map(describeProblem), '; ').replaceAll('\n', ' ')}`);
}
