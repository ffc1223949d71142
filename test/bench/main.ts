// `npm run bench`. docs/reference/performance.md gives the method.
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../../src/usage-error.js';
import { report, round, type Run } from './report.js';
import { Rig, type Settings } from './rig.js';
import { GROUPS, SCENARIOS, type Scenario } from './scenarios.js';
import { floor, imageNodeArgs, ours, peer, type Side } from './sides.js';

interface Flags {
  scenarios: string[];
  sides?: string[];
  runs: number;
  peer: string[];
  peerCrd?: string;
  cap: number;
  scale: number;
  gapMs: number;
  idleSeconds: number;
  fsync?: boolean;
  operatorArg: string[];
  nodeArg: string[];
  cpuProf?: boolean;
  out: string;
  append?: boolean;
}

type Result = Pick<Run, 'machine' | 'capped' | 'figures' | 'outcomes' | 'error'>;

const list = (text: string): string[] => text.split(',').map((item) => item.trim());
const repeated = (item: string, items: string[]): string[] => [...items, item];

function amount(text: string): number {
  if (!(Number(text) >= 0) || text.trim() === '') throw new InvalidArgumentError('Expected a number, 0 or more.');
  return Number(text);
}

const program = new Command('npm run bench --')
  .description('Measures this operator, a floor and other operators, each on a fresh local control plane.')
  .option(
    '--scenarios <a,b>',
    'which scenarios to run; recovery stands for faults, all-killed and round',
    list,
    Object.keys(SCENARIOS),
  )
  .option('--sides <a,b>', 'which of ours, floor and the peers to run (default: all)', list)
  .option('--runs <n>', 'runs of each side; 0 with --append only prints the report', amount, 3)
  .option(
    '--peer <name=command>',
    'another operator, as a shell command that uses $KUBECONFIG and takes --enable-scheme; repeatable',
    repeated,
    [],
  )
  .option('--peer-crd <file>', "the peers' TFJob CRD, with PyTorchJob's beside it (default: ours)")
  .option('--cap <seconds>', 'the longest wait for one phase; the rate so far is then reported', amount, 180)
  .option('--scale <factor>', 'multiplies every size', amount, 1)
  .option('--gap-ms <ms>', 'the rest between jobs that are timed alone', amount, 150)
  .option('--idle-seconds <seconds>', 'how long to look for needless writes', amount, 35)
  .option('--fsync', 'make etcd sync its writes to disk')
  .option('--operator-arg <flag>', 'a flag for our operator; repeatable', repeated, [])
  .option('--node-arg <flag>', "a flag for our operator's Node; repeatable", repeated, [])
  .option('--cpu-prof', 'write CPU profiles of our operator into the output directory')
  .option('--out <directory>', 'where runs.jsonl and report.md go', 'test/bench/results')
  .option('--append', 'add to the runs that are there, and report on all of the same scale')
  .action(main);

async function main(flags: Flags): Promise<void> {
  if (process.platform !== 'linux') throw new UsageError('the benchmark reads /proc, so it needs Linux');
  const commands = new Map(flags.peer.map(parsePeer));
  const profile = flags.cpuProf ? ['--cpu-prof', `--cpu-prof-dir=${resolve(flags.out)}`] : [];
  const known = [
    ours({ args: flags.operatorArg, nodeArgs: [...imageNodeArgs(), ...flags.nodeArg, ...profile] }),
    floor(),
    ...[...commands].map(([name, command]) => peer(name, command, flags.peerCrd)),
  ];
  const sides = pick('side', flags.sides, new Map(known.map((side) => [side.name, side])));
  const names = [...new Set(flags.scenarios.flatMap((name) => GROUPS[name] ?? name))];
  const scenarios = pick('scenario', names, new Map(Object.entries(SCENARIOS)));
  if (flags.peerCrd && !existsSync(flags.peerCrd)) throw new UsageError(`--peer-crd: there is no ${flags.peerCrd}`);
  const { scale, gapMs, idleSeconds } = flags;
  const settings = { scale, gapMs, idleSeconds, capSeconds: flags.cap, fsync: Boolean(flags.fsync) };

  const sidesOf = (scenario: Scenario): typeof sides => sides.filter(([, { kind }]) => scenario.kinds.includes(kind));
  if (!flags.append && (flags.runs < 1 || scenarios.every(([, scenario]) => sidesOf(scenario).length === 0))) {
    throw new UsageError('these flags choose nothing to run. To print the last report again, use --runs 0 --append');
  }

  mkdirSync(flags.out, { recursive: true });
  const file = join(flags.out, 'runs.jsonl');
  writeFileSync(file, '', { flag: flags.append ? 'a' : 'w' });
  for (const [name, scenario] of scenarios) {
    // The sides take turns, so that a drift in the machine's speed falls on all alike.
    for (let turn = 1; turn <= flags.runs; turn++) {
      for (const [, side] of sidesOf(scenario)) {
        const startedAt = Date.now();
        const result = await measure(scenario, side, settings).catch((error: Error): Result => {
          console.error(`${name}, ${side.name}, run ${turn} failed: ${error.message}`);
          process.exitCode = 1;
          return { capped: false, figures: {}, outcomes: {}, error: error.message.replace(/\s+/g, ' ') };
        });
        const run: Run = {
          scenario: name,
          side: side.name,
          kind: side.kind,
          command: commands.get(side.name),
          scale,
          at: new Date(startedAt).toISOString(),
          seconds: (Date.now() - startedAt) / 1000,
          ...result,
        };
        appendFileSync(file, `${JSON.stringify(run)}\n`);
        if (!run.error) printRun(run, turn);
      }
    }
  }

  const lines = readFileSync(file, 'utf8').split('\n').filter(Boolean);
  const markdown = report(lines.map((line) => JSON.parse(line) as Run).filter((run) => run.scale === scale));
  writeFileSync(join(flags.out, 'report.md'), `${markdown}\n`);
  console.log(markdown);
}

function printRun({ scenario, side, seconds, capped, figures, outcomes }: Run, turn: number): void {
  const values = Object.entries(figures).map(([measure, value]) => `${measure}=${round(value)}`);
  console.error(
    `${scenario}, ${side}, run ${turn} (${round(seconds)} s${capped ? ', capped' : ''}): ${values.join(' ')}`,
  );
  for (const [measure, outcome] of Object.entries(outcomes)) console.error(`  ${measure}: ${outcome}`);
}

async function measure(scenario: Scenario, side: Side, settings: Settings): Promise<Result> {
  const rig = await Rig.start(side, settings, scenario.needs);
  try {
    const { gitVersion } = await rig.cluster.api.request<{ gitVersion: string }>('GET', '/version');
    const figures = await scenario.run(rig);
    for (const operator of rig.running?.operators ?? []) {
      const direct = await operator.metric('tfjob_operator_queue_deliveries_total', { path: 'direct' });
      figures.directPasses = (figures.directPasses ?? 0) + direct;
    }
    const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
    return {
      machine: `${hardware}, Kubernetes ${gitVersion}, Node ${process.version}, etcd ${settings.fsync ? 'with' : 'without'} fsync`,
      capped: rig.capped,
      figures,
      outcomes: rig.outcomes,
    };
  } finally {
    await rig.stop();
  }
}

function parsePeer(text: string): [string, string] {
  const [, name, command] = /^([\w.-]+)=(.+)$/s.exec(text) ?? [];
  if (name && command && name !== 'ours' && name !== 'floor') return [name, command];
  throw new UsageError(`--peer takes NAME=COMMAND, with a name other than ours and floor, not "${text}"`);
}

function pick<T>(what: string, names: string[] | undefined, known: Map<string, T>): [string, T][] {
  return (names ?? [...known.keys()]).map((name) => {
    const item = known.get(name);
    if (!item) throw new UsageError(`unknown ${what} "${name}": use ${[...known.keys()].join(', ')}`);
    return [name, item];
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  program.error(error.message);
}
