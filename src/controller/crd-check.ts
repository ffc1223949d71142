// Whether each kind's installed CRD keeps our status fields. Upstream's drop them, and a job that cannot remember would
// repeat finished work and miscount its failures. So nothing is done for such a kind until its CRD is mended.
import type { JobObject, JobStatus } from '../../machines/job/model/api.js';
import type { Job } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import type { Clock } from '../concurrency/clock.js';
import type { KubeRequest } from '../kube/client.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { installCrdsCommand, jobPath } from './paths.js';

/** How often a kind whose jobs wait is tried again. All of them share one request. */
export const CRD_RECHECK_MS = 3000;

/** A list vouches for this long, which covers an instance's first handover. */
const LIST_VOUCHES_MS = 60_000;

export function describeOutdatedCrd(kind: Kind): string {
  return (
    `The installed ${kind.name} CRD drops the status fields in which this operator remembers a job, so no ${kind.name} is ` +
    `started or judged. Running pods are left alone. Run: ${installCrdsCommand([kind])}`
  );
}

export class CrdCheck {
  readonly #logger: Logger;
  readonly #metrics: Metrics;
  readonly #clock: Pick<Clock, 'now'>;
  readonly #known = new Map<Kind, { readonly keeps: boolean; readonly at: number }>();
  readonly #listedAt = new Map<Kind, number>();

  constructor(logger: Logger, metrics: Metrics, clock: Pick<Clock, 'now'>) {
    this.#logger = logger;
    this.#metrics = metrics;
    this.#clock = clock;
  }

  /** Undefined if it takes a `probe` to tell. */
  keepsLedger({ kind, ledger }: Job): boolean | undefined {
    const known = this.#known.get(kind);
    const wasListed = this.#clock.now() < (this.#listedAt.get(kind) ?? -Infinity) + LIST_VOUCHES_MS;
    if (!known) return wasListed || (ledger && true);
    return known.keeps || (this.#clock.now() < known.at + CRD_RECHECK_MS ? false : undefined);
  }

  /** A dry run shows what the API server would store, and needs no right to read CRDs. */
  async probe(job: Job, send: (request: KubeRequest) => Promise<JobObject>): Promise<boolean> {
    // Meanwhile the other jobs that wait take the last answer.
    if (this.#known.has(job.kind)) this.#known.set(job.kind, { keeps: false, at: this.#clock.now() });
    const status = { conditions: [], replicaStatuses: {}, observedGeneration: job.generation, ledger: { run: 1 } };
    const reply = await send({
      method: 'PATCH',
      path: `${jobPath(job)}/status`,
      query: { dryRun: 'All' },
      body: { status },
    });
    return this.note(job.kind, reply.status);
  }

  /** A list has shown a ledger. It may be older than a reply, so it counts only while there has been none. */
  noteListed(kind: Kind): void {
    this.#listedAt.set(kind, this.#clock.now());
  }

  /** `stored` is what the API server made of a status with a ledger. */
  note(kind: Kind, stored: JobStatus | undefined): boolean {
    const keeps = stored?.ledger !== undefined;
    const kept = this.#known.get(kind)?.keeps ?? true;
    this.#known.set(kind, { keeps, at: this.#clock.now() });
    if (keeps === kept) return keeps;
    if (keeps) this.#logger.info(`the installed ${kind.name} CRD now keeps our status fields`);
    else this.#logger.error(describeOutdatedCrd(kind));
    this.#metrics.statusPruned.set(Number([...this.#known.values()].some((known) => !known.keeps)));
    return keeps;
  }
}
