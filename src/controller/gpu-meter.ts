// Adds what one shard's jobs say of their GPU time to the metric, so that it agrees with each job's own figure.
import { GPU_USES, NO_GPUS, gpuSeconds, type ByUse, type GpuUse } from '../../machines/job/model/gpu-time.js';
import type { Job } from '../../machines/job/model/job.js';
import { CLOCK_MARGIN_MS, parseTime } from '../../machines/job/model/time.js';
import type { Environment } from './shard-context.js';

const LABEL_VALUES: Record<GpuUse, string> = {
  training: 'training',
  waiting: 'waiting',
  afterVerdict: 'after_verdict',
};

export class GpuMeter {
  readonly #environment: Pick<Environment, 'metrics' | 'clock'>;
  /** By UID. */
  readonly #counted = new Map<string, ByUse>();

  constructor(environment: Pick<Environment, 'metrics' | 'clock'>) {
    this.#environment = environment;
  }

  /** For a job that came with the shard: its time until now was another instance's to count. */
  adopt({ uid, ledger }: Job): void {
    if (ledger?.gpu) this.#counted.set(uid, gpuSeconds(ledger.gpu, this.#environment.clock.wallTime()));
  }

  read(job: Job): void {
    const { uid, namespace, ledger } = job;
    if (!ledger?.gpu) return;
    if (!this.#counted.has(uid) && wasRestored(job)) this.adopt(job);
    const { metrics, clock } = this.#environment;
    const counted = this.#counted.get(uid) ?? NO_GPUS;
    const total = gpuSeconds(ledger.gpu, clock.wallTime());
    for (const use of GPU_USES) {
      metrics.gpuSeconds.inc(
        { job_namespace: namespace, use: LABEL_VALUES[use] },
        Math.max(0, total[use] - counted[use]),
      );
    }
    this.#counted.set(uid, total);
  }

  forget(job: Job): void {
    this.read(job);
    this.#counted.delete(job.uid);
  }
}

/** It came from a backup, with the time of its earlier life. */
function wasRestored({ status, createdAt = 0 }: Job): boolean {
  return (parseTime(status.startTime) ?? Infinity) < createdAt - CLOCK_MARGIN_MS;
}
