// One pass's working state: what was observed, and what the chart's transition has made of it.
import { isOwnedBy } from './model/child.js';
import type { Disruption, Ledger } from './model/ledger.js';
import type { Pod } from './model/pod.js';
import { takeInventory, type Inventory } from './observe/inventory.js';
import type { Observation } from './observe/observation.js';
import { rebuildLedger } from './observe/rebuild-ledger.js';
import type { Replica } from './observe/replica.js';
import { conditionMessages } from './status/conditions.js';

/** A change that the chart has decided on: a verdict or a restart. */
export interface Announcement {
  /** For the condition and the Event, in upstream's words. */
  readonly message: string;
  readonly warning?: boolean;
  /** For `status.reason` and `status.message`. */
  readonly reason?: string;
  readonly detail?: string;
}

export interface Pass extends Observation {
  readonly inventory: Inventory;
  /** The ledger to store. */
  readonly ledger: Ledger;
  /** The job has, or has had, pods. */
  readonly started: boolean;
  readonly newlyEnded: readonly Pod[];
  readonly newlyRestarted: Pod | undefined;
  /** The replicas whose loss this pass has recorded, as they were before that. */
  readonly lost: readonly Replica[];
  /** All that this pass has added to the ledger, which keeps only the latest. */
  readonly disruptions: readonly Disruption[];
  /** The ledger holds a decision, which must be stored before it is acted on. */
  readonly mustStoreFirst?: boolean;
  readonly verdict?: Announcement;
  readonly restart?: Announcement;
  readonly resumed?: boolean;
}

export function beginPass(observation: Observation): Pass {
  const { job, pods } = observation;
  const started = job.status.startTime !== undefined || pods.some((pod) => isOwnedBy(pod, job));
  const inventory = takeInventory(observation, job.ledger ?? rebuildLedger(observation));
  const { newlyEnded, newlyRestarted } = inventory;
  return {
    ...observation,
    inventory,
    ledger: inventory.ledger,
    started,
    newlyEnded,
    newlyRestarted,
    lost: [],
    disruptions: [],
    mustStoreFirst: inventory.scaledDown,
  };
}

export function announceRestart(pass: Pass, type: string): Pass {
  return { ...pass, restart: { message: conditionMessages.restarting(pass.job, type), warning: true } };
}

/** Takes a decision into the ledger, and sorts the pods again by it. */
export function withLedger(pass: Pass, ledger: Ledger): Pass {
  const inventory = takeInventory(pass, ledger);
  return { ...pass, inventory, ledger: inventory.ledger, mustStoreFirst: true };
}
