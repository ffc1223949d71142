// A summary of every job of every shard, fed by the watch of jobs. A change costs one summary and one map entry:
// ordering waits until a browser asks.
import type { JobObject } from '../../machines/job/model/api.js';
import { jobKey, type JobName } from '../../machines/job/model/names.js';
import { clip } from '../../machines/job/model/text.js';
import { DEFAULT_KIND } from '../../machines/kinds/kinds.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { withoutCommand } from '../report/redact.js';
import { summarize } from '../report/summary.js';
import type { JobRow } from './job-api.js';

/** More than a row has room for; the job's own page has the rest. */
const MAX_MESSAGE_LENGTH = 300;

export class JobIndex {
  #rows = new Map<string, JobRow>();
  #listed = false;
  #ordered: { newestFirst: JobRow[]; namespaces: string[] } | undefined;

  /** Until the first list is in, "no jobs" would be untrue. */
  get listed(): boolean {
    return this.#listed;
  }

  beginList(): { add(job: JobObject): void; drop(job: JobObject): void; commit(): void } {
    const rows = new Map<string, JobRow>();
    return {
      add: (job) => this.#store(rows, job),
      drop: (job) => void rows.delete(jobKey(job.metadata)),
      commit: () => {
        this.#rows = rows;
        this.#listed = true;
        this.#ordered = undefined;
      },
    };
  }

  change(type: 'ADDED' | 'MODIFIED' | 'DELETED', job: JobObject): void {
    if (type === 'DELETED') this.#rows.delete(jobKey(job.metadata));
    else this.#store(this.#rows, job);
    this.#ordered = undefined;
  }

  find(name: JobName): JobRow | undefined {
    return this.#rows.get(jobKey(name));
  }

  newestFirst(): readonly JobRow[] {
    return this.#order().newestFirst;
  }

  namespaces(): readonly string[] {
    return this.#order().namespaces;
  }

  #store(rows: Map<string, JobRow>, job: JobObject): void {
    const key = jobKey(job.metadata);
    const summary = summarize(job, DEFAULT_KIND);
    const message = summary.message && clip(withoutCommand(summary.message), MAX_MESSAGE_LENGTH);
    rows.set(key, { ...summary, message, shard: this.#rows.get(key)?.shard ?? shardOf(key) });
  }

  #order(): { newestFirst: JobRow[]; namespaces: string[] } {
    if (this.#ordered) return this.#ordered;
    // Times are whole seconds. Ties go by name, so that every instance cuts the same pages.
    const newestFirst = [...this.#rows.values()].sort(
      (a, b) => (b.createdAt ?? 0) - (a.createdAt ?? 0) || byText(a.namespace, b.namespace) || byText(a.name, b.name),
    );
    this.#ordered = { newestFirst, namespaces: [...new Set(newestFirst.map((job) => job.namespace))] };
    return this.#ordered;
  }
}

export function byText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
