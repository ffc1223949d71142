import type { Kind } from '../../machines/job/model/kind.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';

/** Whether the installed CRD drops our own status fields, as upstream's does. Each status write tells. */
export class StatusPruning {
  readonly #kind: Kind;
  readonly #logger: Logger;
  readonly #metrics: Metrics;
  #active = false;

  constructor(kind: Kind, logger: Logger, metrics: Metrics) {
    this.#kind = kind;
    this.#logger = logger;
    this.#metrics = metrics;
  }

  get active(): boolean {
    return this.#active;
  }

  note(pruned: boolean): void {
    if (pruned === this.#active) return;
    this.#active = pruned;
    this.#metrics.statusPruned.set(Number(pruned));
    if (pruned) {
      this.#logger.warn(
        `the installed ${this.#kind.name} CRD prunes our status fields, so jobs show no reason, and a restart of the operator ` +
          'forgets what deleted pods did: run kubectl apply --server-side --force-conflicts -f deploy/crd.yaml',
      );
    } else this.#logger.info(`the installed ${this.#kind.name} CRD now keeps our status fields`);
  }
}
