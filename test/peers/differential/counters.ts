import type { RunningOperator } from '../operators.js';

/** Each series of `training_operator_jobs_*`, with a name such as `failed as pytorch`. */
export type Counters = { namespace: string; name: string; value: number }[];

export async function readCounters(operator: RunningOperator): Promise<Counters> {
  const text = await (await fetch(new URL('/metrics', operator.url('metrics')))).text();
  const series = [...text.matchAll(/^training_operator_jobs_(\w+)_total\{(.*)\} (\d+)$/gm)];
  return series.map(([, what, labels = '', value]) => {
    const label = (name: string) => new RegExp(`\\b${name}="(.*?)"`).exec(labels)?.[1] ?? '';
    return { namespace: label('job_namespace'), name: `${what} as ${label('framework')}`, value: Number(value) };
  });
}

export function rise(namespace: string, before: Counters, after: Counters): Record<string, number> {
  const valuesOf = (counters: Counters) =>
    new Map(counters.filter((one) => one.namespace === namespace).map(({ name, value }) => [name, value]));
  const old = valuesOf(before);
  return Object.fromEntries([...valuesOf(after)].map(([name, value]) => [name, value - (old.get(name) ?? 0)]));
}
