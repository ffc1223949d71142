// Two operators on one job undo each other's work. No Lease keeps upstream away, so all we can do is notice and say so.
import type { JobObject } from '../../../machines/job/model/api.js';
import { jobKey } from '../../../machines/job/model/names.js';
import { parseTime } from '../../../machines/job/model/time.js';
import { recordEvent, type ShardContext } from '../shard-context.js';

/** The API server names a field manager after the User-Agent. A person with kubectl is no operator. */
const HARMLESS_MANAGERS = /^(tfjob-operator$|kubectl)/;
const REPORT_EVERY_MS = 60_000;

export class SecondOperatorAlarm {
  readonly #context: ShardContext;
  readonly #since: number;
  #reported = new Set<string>();
  #reportedSince = 0;

  constructor(context: ShardContext) {
    this.#context = context;
    this.#since = context.clock.wallTime();
  }

  inspect({ metadata }: JobObject): void {
    // What the operator that we replaced wrote before this shard started stays on the record, and means nothing.
    const other = metadata.managedFields?.find(
      ({ manager = '', subresource, time }) =>
        subresource === 'status' && !HARMLESS_MANAGERS.test(manager) && (parseTime(time) ?? 0) > this.#since,
    );
    const { jobs, clock, metrics, logger } = this.#context;
    const job = other && jobs.entries.get(jobKey(metadata))?.job;
    if (!job || clock.wallTime() - (parseTime(other.time) ?? 0) > REPORT_EVERY_MS) return;
    if (clock.wallTime() - this.#reportedSince > REPORT_EVERY_MS) {
      this.#reported = new Set();
      this.#reportedSince = clock.wallTime();
    }
    if (this.#reported.has(job.uid)) return;
    this.#reported.add(job.uid);
    metrics.secondOperator.inc();
    logger.error(
      { job: jobKey(job), manager: other.manager },
      `a second operator is acting on our jobs: stop it, or leave ${job.kind.name.toLowerCase()} out of its --enable-scheme flags`,
    );
    const message = `Another operator (field manager ${other.manager}) wrote this job's status. Only one may run ${job.kind.name}s.`;
    recordEvent(this.#context, job, { type: 'Warning', reason: 'SecondOperator', message });
  }
}
