import type { Kind } from '../../machines/job/model/kind.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import { crdFile } from './paths.js';

/** Whether each kind's installed CRD drops our own status fields, as upstream's do. Each status write tells. */
export class StatusPruning {
  readonly #logger: Logger;
  readonly #metrics: Metrics;
  readonly #pruned = new Set<Kind>();

  constructor(logger: Logger, metrics: Metrics) {
    this.#logger = logger;
    this.#metrics = metrics;
  }

  isActive(kind: Kind): boolean {
    return this.#pruned.has(kind);
  }

  note(kind: Kind, pruned: boolean): void {
    if (pruned === this.isActive(kind)) return;
    if (pruned) {
      this.#pruned.add(kind);
      this.#logger.warn(
        `the installed ${kind.name} CRD prunes our status fields, so jobs show no reason, and a restart of the operator ` +
          `forgets what deleted pods did: run kubectl apply --server-side --force-conflicts -f ${crdFile(kind)}`,
      );
    } else {
      this.#pruned.delete(kind);
      this.#logger.info(`the installed ${kind.name} CRD now keeps our status fields`);
    }
    this.#metrics.statusPruned.set(Number(this.#pruned.size > 0));
  }
}
