// Every figure that the benchmark takes, in the order of the report. The numbers are those of scale 1.
export const MEASURES = {
  burstRate: '250 jobs of 8 at once, until all pods and Services exist (pods/s)',
  perJobRate: 'The same with one Service per job (pods/s)',
  lifeSeconds: 'The same jobs, from submission through Running to Succeeded (s)',
  lifeWrites: 'Writes per job in that run',
  lifeEvents: 'Events among those writes, per job',
  lifeConflicts: 'Conflicts in that run',
  lifeReads: 'Reads per job in that run',
  lifeCpu: 'CPU in that run (s)',
  lifeRedisCpu: "Redis's part of that CPU (s)",
  lifeApiServerCpu: "The API server's CPU in that run (s)",
  lifeMemory: 'Peak memory in that run (MiB)',
  wideSeconds: 'One job of 512, until its pods and Services exist (s)',
  singleMs: 'One job of 8 on an idle operator, until its pods exist (ms)',
  memory: 'Peak memory with 10,000 pods (MiB)',
  redisMemory: "Redis's peak memory with 10,000 pods (MiB)",
  burstCpuPerJob: 'CPU to create a job of 8, among 250 (ms)',
  tenfoldCpuPerJob: 'CPU to create a job of 8, among 2,500 (ms)',
  tenfoldRate: '2,500 jobs of 8 at once (pods/s)',
  tenfoldMemory: 'Peak memory with those 20,000 pods (MiB)',
  hugeCpuPerPod: 'CPU per pod to create a job of 2,000, with a sparse TF_CONFIG (ms)',
  hugeFullCpuPerPod: 'The same with the full TF_CONFIG (ms)',
  hugeFullMemory: 'Peak memory with the full TF_CONFIG (MiB)',
  smallEventCpu: "CPU for one pod's event in a job of 8 (ms)",
  hugeEventCpu: "CPU for one pod's event in a job of 2,000 (ms)",
  overtakeMs: 'A job of 8 submitted while one of 2,000 is being created (ms)',
  overtakeFullMs: 'The same when that one has the full TF_CONFIG (ms)',
  emptySingleMs: 'One job of 8 in an empty cluster (ms)',
  foreignSingleMs: 'The same beside 10,000 pods that are not ours (ms)',
  finishedSingleMs: 'The same beside those and 10,000 finished jobs (ms)',
  emptyStartSeconds: 'From start to a first pod, in an empty cluster (s)',
  foreignStartSeconds: 'The same beside the 10,000 pods (s)',
  finishedStartSeconds: 'The same beside those and the 10,000 finished jobs (s)',
  finishedMemory: 'Peak memory beside both (MiB)',
  foreignWrites: 'Writes while idle beside the pods',
  finishedWrites: 'Writes while idle beside both',
  touchedBystanders: 'Finished jobs and foreign pods that were changed',
  threePodShare: "Three instances: the largest one's share of the cached pods",
  threeCpu: "Three instances: the busiest one's CPU in the run to Succeeded (s)",
  threeTotalCpu: 'Three instances: CPU of all, with Redis (s)',
  directPasses: 'Passes that bypassed Redis',
} as const;

export type Measure = keyof typeof MEASURES;
export type Figures = Partial<Record<Measure, number>>;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}
