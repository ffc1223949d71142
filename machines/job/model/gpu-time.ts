// A job's GPU time. It is kept as totals and a rate, so that it need be written only when the rate changes.

export const GPU_USES = ['training', 'waiting', 'afterVerdict'] as const;
export type GpuUse = (typeof GPU_USES)[number];
export type ByUse = Readonly<Record<GpuUse, number>>;

export interface GpuTime {
  readonly at: number;
  /** GPU-seconds until `at`. */
  readonly seconds: ByUse;
  /** GPUs since `at`. */
  readonly held: ByUse;
}

export function byUse(amount: (use: GpuUse) => number): ByUse {
  return { training: amount('training'), waiting: amount('waiting'), afterVerdict: amount('afterVerdict') };
}

export const NO_GPUS: ByUse = byUse(() => 0);

export function gpuSeconds(time: GpuTime | undefined, now: number): ByUse {
  return time ? byUse((use) => time.seconds[use] + (time.held[use] * Math.max(0, now - time.at)) / 1000) : NO_GPUS;
}

/** The same object if the job holds what it did. */
export function holding(time: GpuTime | undefined, held: ByUse, now: number): GpuTime | undefined {
  if (GPU_USES.every((use) => held[use] === (time?.held[use] ?? 0))) return time;
  const seconds = gpuSeconds(time, now);
  return { at: now, held, seconds: byUse((use) => Math.round(seconds[use] * 10) / 10) };
}
