// Submits jobs, sees each through its script, and compares what became of it with its kind's outcome.
import { shardOf } from '../../machines/sharding/shard-of.js';
import { ALL_SHARDS } from '../../machines/sharding/shards.js';
import type { Namespace } from '../kit/real/harness.js';
import { JobDriver } from './job-driver.js';
import { JOB_KINDS, type JobKind, QUICK } from './job-kinds.js';
import type { JobRecord } from './job-record.js';
import type { Recorder } from './recorder.js';

/** This many finished jobs stay, to show that they cost no writes. The user deletes the rest, so that a soak is steady. */
const KEPT_JOBS = 60;
/** The stream holds back once this much of it is unfinished, or a machine too slow for it would never catch up. */
const BACKLOG_SECONDS = 30;

export interface Submission {
  readonly kind: JobKind;
  readonly record: JobRecord;
  readonly shard: number;
  /** On `performance.now()`. */
  readonly submittedAt: number;
  done: boolean;
  kept: boolean;
}

/** When the last replica got its first pod. */
export function podsCreatedAt({ kind, record }: Submission): number | undefined {
  const latest = Math.max(...Object.keys(kind.pods).map((replica) => record.podsOf(replica)[0]?.seenAt ?? Infinity));
  return latest === Infinity ? undefined : latest;
}

/** A deadline may end a job before a fault has let its pod be created. */
export function hasStarted(submission: Submission): boolean {
  return podsCreatedAt(submission) !== undefined || submission.record.verdicts.length > 0;
}

export class Workload {
  readonly submissions: Submission[] = [];
  #stream: NodeJS.Timeout | undefined;
  #streamed = 0;
  #kept = 0;
  #underWay = 0;

  constructor(
    private readonly namespace: Namespace,
    private readonly recorder: Recorder,
    private readonly jobsPerSecond: number,
    private readonly signal: AbortSignal,
  ) {}

  startStream(): void {
    this.#stream ??= setInterval(() => {
      if (this.#underWay < this.jobsPerSecond * BACKLOG_SECONDS) {
        this.#submit(JOB_KINDS[this.#streamed++ % JOB_KINDS.length] ?? QUICK);
      }
    }, 1000 / this.jobsPerSecond);
  }

  stopStream(): void {
    clearInterval(this.#stream);
    this.#stream = undefined;
  }

  /** One job for each shard, at once, so that no shard's longest wait falls between two jobs of the stream. */
  probe(): Submission[] {
    return ALL_SHARDS.map((shard) => this.#submit(QUICK, shard));
  }

  #submit(kind: JobKind, wantedShard?: number): Submission {
    for (let variant = 0; ; variant++) {
      const name = `${kind.name}-${this.submissions.length}x${variant}`;
      const shard = shardOf(`${this.namespace.name}/${name}`);
      if (wantedShard !== undefined && shard !== wantedShard) continue;
      const record = this.recorder.recordOf(name);
      const submission = { kind, record, shard, submittedAt: performance.now(), done: false, kept: false };
      this.submissions.push(submission);
      this.#seeThrough(submission).catch(
        (error: unknown) => (record.awaiting = `its script, which threw ${String(error)}`),
      );
      return submission;
    }
  }

  async #seeThrough(submission: Submission): Promise<void> {
    const { kind, record } = submission;
    const job = new JobDriver(this.namespace, record, this.signal);
    const podsLeft = (): number => record.pods.filter((pod) => !pod.gone).length;
    this.#underWay++;
    await job.create(kind.options);
    await kind.script(job);
    if (kind.verdict) await record.until('its verdict', () => record.verdicts.length > 0);
    if (kind.options.runPolicy?.ttlSecondsAfterFinished !== undefined) {
      await record.until('its TTL', () => record.deletedAt !== undefined);
      await job.removeFinalizer();
    } else if (kind.verdict) {
      await record.until(`its clean-up to leave ${kind.podsLeft} pods`, () => podsLeft() === kind.podsLeft);
      submission.kept = this.#kept++ < KEPT_JOBS;
      if (!submission.kept) await job.deleteJob();
    }
    if (!submission.kept) await record.until('its removal', () => record.deletedAt !== undefined);
    submission.done = true;
    this.#underWay--;
  }
}

/** Each way in which the job differs from the same job with no faults. */
export function deviationsOf({ kind, record, done, kept }: Submission): string[] {
  const { status, verdicts, deletedAt } = record;
  const found: string[] = [];
  const expect = (what: string, actual: unknown, expected: unknown): void => {
    if (actual !== expected) found.push(`${what} ${JSON.stringify(actual)}, not ${JSON.stringify(expected)}`);
  };
  if (!done) found.push(`still waits for ${record.awaiting}, with status ${JSON.stringify(status)}`);
  expect('has the verdict', verdicts.join(', then '), kind.verdict ?? '');
  expect('counts retries:', status?.ledger?.retries ?? 0, kind.retries ?? 0);
  const { activeDeadlineSeconds: deadline, ttlSecondsAfterFinished: ttl } = kind.options.runPolicy ?? {};
  for (const [replica, count] of Object.entries(kind.pods)) {
    const made = record.podsOf(replica).length;
    if (deadline === undefined || made > 0) expect(`had pods for ${replica}:`, made, count);
  }
  if (kept) expect('has pods left:', record.pods.filter((pod) => !pod.gone).length, kind.podsLeft);
  if (kept && deletedAt !== undefined) found.push('was deleted with no TTL');
  const finishedAt = Date.parse(status?.completionTime ?? '');
  if (typeof deadline === 'number' && finishedAt < Date.parse(status?.startTime ?? '') + deadline * 1000) {
    found.push('failed before its deadline');
  }
  if (typeof ttl === 'number' && (deletedAt ?? Infinity) < finishedAt + ttl * 1000)
    found.push('was deleted before its TTL');
  return found.map((deviation) => `job ${record.name} ${deviation}`);
}
