// Tells the terminal what the cluster's jobs of one kind do, and remembers how each ended.
import type { WatchHandler } from '../kube/list-watch.js';

interface Disruption {
  at?: string;
  pod: string;
  reason: string;
  message?: string;
}

export interface WatchedJob {
  metadata: { uid: string; namespace: string; name: string };
  status?: {
    conditions?: { type: string; status: string; message?: string }[];
    message?: string;
    ledger?: { disruptions?: Disruption[] };
  };
}

export type Outcome = 'Succeeded' | 'Failed' | 'Deleted';

const disruptionsOf = (job: WatchedJob | undefined): Disruption[] => job?.status?.ledger?.disruptions ?? [];

export class JobReporter implements WatchHandler<WatchedJob> {
  readonly #kindName: string;
  readonly #print: (line: string) => void;
  readonly #jobs = new Map<string, { job: WatchedJob; line?: string }>();
  readonly #outcomes = new Map<string, Outcome>();

  constructor(kindName: string, print: (line: string) => void) {
    this.#kindName = kindName;
    this.#print = print;
  }

  outcomeOf(uid: string): Outcome | undefined {
    return this.#outcomes.get(uid);
  }

  beginList(): { add(job: WatchedJob): void; commit(): void } {
    const listed = new Map<string, WatchedJob>();
    return {
      add: (job) => void listed.set(job.metadata.uid, job),
      commit: () => {
        for (const [uid, { job }] of this.#jobs) if (!listed.has(uid)) this.change('DELETED', job);
        for (const job of listed.values()) this.change('MODIFIED', job);
      },
    };
  }

  change(type: string, job: WatchedJob): void {
    const { uid, namespace, name } = job.metadata;
    const subject = `${this.#kindName} ${namespace}/${name}`;
    const told = disruptionsOf(this.#jobs.get(uid)?.job);
    for (const { at, pod, reason, message } of disruptionsOf(job)) {
      if (told.some((each) => each.at === at && each.pod === pod && each.reason === reason)) continue;
      this.#print(`${subject}: pod ${pod} was disrupted (${[reason, message].filter(Boolean).join(': ')})`);
    }
    const condition = job.status?.conditions?.at(-1);
    const detail = job.status?.message ?? condition?.message;
    const line = condition && `${subject}: ${condition.type}${detail ? ` (${detail})` : ''}`;
    if (line && line !== this.#jobs.get(uid)?.line) this.#print(line);
    this.#jobs.set(uid, { job, line });
    if (condition?.type === 'Succeeded' || condition?.type === 'Failed') this.#outcomes.set(uid, condition.type);
    if (type !== 'DELETED') return;
    this.#print(`${subject} was deleted`);
    this.#jobs.delete(uid);
    if (!this.#outcomes.has(uid)) this.#outcomes.set(uid, 'Deleted');
  }
}
