// Turns runs into Markdown: tables of medians with their spread, of how jobs ended, and of targets.
import { MEASURES, median, type Figures, type Measure, type Outcomes } from './measures.js';
import type { Side } from './sides.js';

export interface Run {
  scenario: string;
  side: string;
  kind: Side['kind'];
  scale: number;
  machine?: string;
  command?: string | undefined;
  at: string;
  seconds: number;
  capped: boolean;
  figures: Figures;
  outcomes: Outcomes;
  /** Why it has no figures. */
  error?: string;
}

/** Medians. NaN where nothing was measured. */
interface Medians {
  ours(measure: Measure): number;
  /** Our highest run, for counts that must be 0: a median would hide one bad run. */
  worst(measure: Measure): number;
  floor(measure: Measure): number;
  /** Of whichever peer did best on this measure. */
  peer(measure: Measure, best?: (...values: number[]) => number): number;
}

type Target = [what: string, value: (m: Medians) => number, bound: 'at least' | 'at most', limit: number];

const CEILINGS: [Measure, number][] = [
  ['keptRolling', 2],
  ['keptUnmoved', 1],
  ['keptKilled', 12],
  ['keptTenfoldRolling', 2],
  ['keptTenfoldUnmoved', 1],
  ['keptTenfoldKilled', 12],
  ['webhookWait', 1],
  ['podsAfterDeletion', 0],
  ['templatesWait', 2],
  ['templatesRestartWait', 2],
  ['templatesMemory', 400],
  ['massLossWait', 2],
];

const TARGETS: Target[] = [
  ['New pods after a preemption whose peer exits, in the worst run (s)', (m) => m.worst('peerExitsPods'), 'at most', 3],
  ['The same when its peer blocks (s)', (m) => m.worst('peerBlocksPods'), 'at most', 3],
  ["New pods after a node's death, in the worst run (s)", (m) => m.worst('deadNodePods'), 'at most', 120],
  ["A parameter server's GPU is free, in the worst run (s)", (m) => m.worst('idleServerFree'), 'at most', 10],
  ['Faults that left a job stuck, in the worst run', (m) => m.worst('stuckJobs'), 'at most', 0],
  ['Burst rate, over the peer', (m) => m.ours('burstRate') / m.peer('burstRate', Math.max), 'at least', 1.1],
  ['The same, warm', (m) => m.ours('warmBurstRate') / m.peer('warmBurstRate', Math.max), 'at least', 1.2],
  ['Burst rate, over the floor', (m) => m.ours('burstRate') / m.floor('burstRate'), 'at least', 0.9],
  [
    'Rate with one Service per job, over the peer',
    (m) => m.ours('perJobRate') / m.peer('burstRate', Math.max),
    'at least',
    1.7,
  ],
  [
    'Through to Succeeded, times as fast as the peer',
    (m) => m.peer('lifeSeconds') / m.ours('lifeSeconds'),
    'at least',
    1.2,
  ],
  ['The same, warm', (m) => m.peer('warmLifeSeconds') / m.ours('warmLifeSeconds'), 'at least', 1.35],
  ['Peak memory in that run, over the peer', (m) => m.ours('lifeMemory') / m.peer('lifeMemory'), 'at most', 1.25],
  ['Writes per job', (m) => m.ours('lifeWrites'), 'at most', 25],
  ['Conflicts, in the worst run', (m) => m.worst('lifeConflicts'), 'at most', 0],
  ['Passes that bypassed Redis, in the worst run', (m) => m.worst('directPasses'), 'at most', 0],
  ['CPU, over the peer', (m) => m.ours('lifeCpu') / m.peer('lifeCpu'), 'at most', 0.55],
  ['The same, warm', (m) => m.ours('warmLifeCpu') / m.peer('warmLifeCpu'), 'at most', 0.45],
  ['A round of 512, over a bare client', (m) => m.ours('roundSeconds') / m.ours('bareRoundSeconds'), 'at most', 1.2],
  ['A job of 512, times as fast as the peer', (m) => m.peer('wideSeconds') / m.ours('wideSeconds'), 'at least', 2],
  ['A job of 8, times as fast as the peer', (m) => m.peer('singleMs') / m.ours('singleMs'), 'at least', 1],
  ['Peak memory with 10,000 pods (MiB)', (m) => m.ours('memory'), 'at most', 171],
  ['CPU per job at ten times the burst', (m) => m.ours('tenfoldCpuPerJob') / m.ours('burstCpuPerJob'), 'at most', 1.3],
  [
    'CPU per pod in a job of 2,000, over a job of 8',
    (m) => (8 * m.ours('hugeCpuPerPod')) / m.ours('burstCpuPerJob'),
    'at most',
    2,
  ],
  [
    'CPU per event in a job of 2,000, over a job of 8',
    (m) => m.ours('hugeEventCpu') / m.ours('smallEventCpu'),
    'at most',
    2,
  ],
  [
    'A new job beside foreign pods, over none',
    (m) => m.ours('foreignSingleMs') / m.ours('emptySingleMs'),
    'at most',
    1.1,
  ],
  [
    'A new job beside finished jobs too, over none',
    (m) => m.ours('finishedSingleMs') / m.ours('emptySingleMs'),
    'at most',
    1.1,
  ],
  [
    'Writes that those cause, in the worst run',
    (m) => m.worst('foreignWrites') + m.worst('finishedWrites') + m.worst('touchedBystanders'),
    'at most',
    0,
  ],
  ['A small job during a wide one (ms)', (m) => m.ours('overtakeMs'), 'at most', 1000],
  ['The same with the full TF_CONFIG (ms)', (m) => m.ours('overtakeFullMs'), 'at most', 1000],
  // The largest share is 6 shards of 16, give or take how the names fall.
  ['Largest share of the pods among three instances', (m) => m.ours('threePodShare'), 'at most', 0.45],
  [
    'CPU of the busiest of three, over a lone one',
    (m) => m.ours('threeCpu') / (m.ours('lifeCpu') - m.ours('lifeRedisCpu')),
    'at most',
    0.5,
  ],
  ...CEILINGS.map(([measure, limit]): Target => [MEASURES[measure], (m) => m.ours(measure), 'at most', limit]),
];

export function report(runs: readonly Run[]): string {
  const sides = [...new Set(runs.map((run) => run.side))];
  const withMeasure = (side: string, measure: Measure): Run[] =>
    runs.filter((run) => run.side === side && Number.isFinite(run.figures[measure]));
  const valuesOf = (side: string, measure: Measure): number[] =>
    withMeasure(side, measure).map((run) => run.figures[measure] ?? NaN);
  /** Those that should have given the measure, since another run of their scenario did. */
  const dueRuns = (side: string, measure: Measure): number => {
    const scenarios = new Set(runs.filter((run) => measure in run.figures).map((run) => run.scenario));
    return runs.filter((run) => run.side === side && scenarios.has(run.scenario)).length;
  };
  const isWhole = (measure: Measure): boolean => valuesOf('ours', measure).length === dueRuns('ours', measure);
  const peers = sides.filter((side) => runs.some((run) => run.side === side && run.kind === 'peer'));
  const medians: Medians = {
    ours: (measure) => median(valuesOf('ours', measure)),
    worst: (measure) => valuesOf('ours', measure).toSorted((a, b) => b - a)[0] ?? NaN,
    floor: (measure) => median(valuesOf('floor', measure)),
    peer: (measure, best = Math.min) => {
      const each = peers.map((side) => median(valuesOf(side, measure))).filter(Number.isFinite);
      return each.length > 0 ? best(...each) : NaN;
    },
  };

  const figures = (Object.keys(MEASURES) as Measure[])
    .filter((measure) => sides.some((side) => valuesOf(side, measure).length > 0))
    .map((measure) => [
      MEASURES[measure],
      ...sides.map((side) =>
        cell(
          valuesOf(side, measure),
          dueRuns(side, measure),
          withMeasure(side, measure).some((run) => run.capped),
        ),
      ),
    ]);
  const outcomesOf = (side: string, measure: Measure): string[] =>
    runs.flatMap((run) => (run.side === side && run.outcomes[measure]) || []);
  const outcomes = (Object.keys(MEASURES) as Measure[])
    .filter((measure) => runs.some((run) => run.outcomes[measure]))
    .map((measure) => [MEASURES[measure], ...sides.map((side) => outcomesOf(side, measure).join('; '))]);
  const targets = TARGETS.flatMap(([what, value, bound, limit]) => {
    const reached = value(medians);
    const met = bound === 'at least' ? reached >= limit : reached <= limit;
    const wanted = `${bound} ${limit}`;
    if (!measuresOfOurs(value).every(isWhole)) return [[what, 'not in every run', wanted, '**no**']];
    return Number.isNaN(reached) ? [] : [[what, round(reached), wanted, met ? 'yes' : '**no**']];
  });
  const failed = runs.flatMap(({ scenario, side, error }) => (error ? `- ${scenario}, ${side}: ${error}` : []));
  const scale = runs[0]?.scale ?? 1;
  return [
    [...new Set(runs.flatMap((run) => run.machine ?? []))].join('; '),
    scale !== 1 && `**Scale ${scale}: every size below is multiplied by it, and the targets do not apply.**`,
    'Median (lowest to highest, number of runs). * marks a run that reached its time cap.',
    failed.length > 0 && `**Runs that failed:**\n\n${failed.join('\n')}`,
    table(['Measure', ...sides], figures),
    outcomes.length > 0 && table(['How the job ended, in each run', ...sides], outcomes),
    targets.length > 0 && table(['Target', 'Reached', 'Wanted', 'Met'], targets),
    scale === 1 && estimate(medians),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function measuresOfOurs(value: Target[1]): Measure[] {
  const used: Measure[] = [];
  const note = (measure: Measure): number => used.push(measure);
  value({ ours: note, worst: note, floor: () => NaN, peer: () => NaN });
  return used;
}

/** Straight-line from 2,000 pods to the 150,000 that Kubernetes supports in one cluster. */
function estimate(m: Medians): string | false {
  const cpuPerPod = (m.ours('lifeCpu') - m.ours('lifeRedisCpu')) / 2000;
  return (
    Number.isFinite(cpuPerPod) &&
    `Estimate: 150,000 pods from submission to success cost ${round(cpuPerPod * 150_000)} s of operator CPU, ` +
      `so one instance on one core keeps up with ${round(1 / cpuPerPod)} pods/s, ` +
      `while the API server spends ${round((m.ours('lifeApiServerCpu') / 2000) * 150_000)} s.`
  );
}

function cell(values: number[], due: number, capped: boolean): string {
  if (values.length === 0) return '';
  const spread = values.length > 1 ? `${round(Math.min(...values))} to ${round(Math.max(...values))}, ` : '';
  return `${round(median(values))}${capped ? '*' : ''} (${spread}${values.length}${due > values.length ? ` of ${due}` : ''})`;
}

export function round(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');
}
