import { InvalidArgumentError, Option } from 'commander';
import { singularOf, type Kind } from '../../machines/job/model/kind.js';
import { DEFAULT_KIND, KINDS } from '../../machines/kinds/kinds.js';

const NAMES = KINDS.map(singularOf);

export function kindsOption(): Option {
  return new Option('--kinds <list>', `the kinds of job to run, with commas: ${NAMES.join(', ')}`)
    .default([DEFAULT_KIND], singularOf(DEFAULT_KIND))
    .argParser(parseKinds);
}

function parseKinds(text: string): Kind[] {
  const asked = text.split(',').map((name) => name.trim());
  const unknown = asked.find((name) => !NAMES.includes(name));
  if (unknown === undefined) return KINDS.filter((kind) => asked.includes(singularOf(kind)));
  const advice = unknown === 'mpijob' ? ' MPIJobs are for mpi-operator.' : '';
  throw new InvalidArgumentError(`Expected some of ${NAMES.join(', ')}, with commas.${advice}`);
}
