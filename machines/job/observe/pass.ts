// One pass's working state: what was observed, and what the chart's transition has made of it.
import { isOwnedBy } from '../model/child.js';
import { peerTimeoutMs } from '../model/job.js';
import { sameJson } from '../model/json.js';
import { MAX_DISRUPTIONS, MAX_FAILURES, type Disruption, type Failure, type Ledger } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import { takeInventory, type Inventory } from './inventory.js';
import type { Observation } from './observation.js';
import { rebuildLedger } from './rebuild-ledger.js';

/** The words of a verdict. */
export interface Verdict {
  /** For the condition and the Event, in upstream's words. */
  readonly message: string;
  readonly warning?: boolean;
  /** For `status.reason` and `status.message`. */
  readonly reason?: string;
  readonly detail?: string;
  /** The failure that a verdict blames. */
  readonly culprit?: Failure;
  /** It is a count of succeeded or failed replicas that gives the verdict. */
  readonly byReplicas?: boolean;
}

export interface Pass extends Observation {
  readonly inventory: Inventory;
  /** The ledger that the pass began with. */
  readonly stored: Ledger;
  /** The ledger to store. */
  readonly ledger: Ledger;
  /** The job has, or has had, pods. */
  readonly started: boolean;
  /** These two are as the pass first found them. A later inventory is taken by a ledger that knows already. */
  readonly newlyEnded: readonly Pod[];
  readonly scaledDown: boolean;
  /** All that this pass has added to the ledger, which keeps only the latest. */
  readonly disruptions: readonly Disruption[];
  /** The ledger holds a decision, which must be stored before it is acted on. */
  readonly mustStoreFirst?: boolean;
  readonly verdict?: Verdict;
  /** Set if this pass makes the job `Restarting`: for a replica of this type, for a stall, or for a loss. */
  readonly restart?: { readonly type: string } | 'stall' | 'loss';
  readonly resumed?: boolean;
}

export function beginPass(observation: Observation): Pass {
  const { job, pods } = observation;
  const started = job.status.startTime !== undefined || pods.some((pod) => isOwnedBy(pod, job));
  // Defaults are stored before any pod is made, so these pods were made with none.
  if (started && job.withoutDefaults) return beginPass({ ...observation, job: job.withoutDefaults });
  const stored = job.ledger ?? rebuildLedger(observation);
  const inventory = takeInventory(observation, stored);
  return {
    ...observation,
    inventory,
    stored,
    ledger: inventory.ledger,
    started,
    newlyEnded: inventory.newlyEnded,
    scaledDown: inventory.scaledDown,
    disruptions: [],
    mustStoreFirst: inventory.scaledDown,
  };
}

/** The same pass if that is nothing new, so that an unchanged ledger is not written out again. */
export function noted<Field extends keyof Ledger>(pass: Pass, field: Field, value: Ledger[Field]): Pass {
  const isKnown = sameJson(pass.ledger[field] || undefined, value || undefined);
  return isKnown ? pass : { ...pass, ledger: { ...pass.ledger, [field]: value } };
}

/** Takes a decision into the ledger, and sorts the pods again by it. */
export function withLedger(pass: Pass, ledger: Ledger): Pass {
  const inventory = takeInventory(pass, ledger);
  return { ...pass, inventory, ledger: inventory.ledger, mustStoreFirst: true };
}

/** Puts them in the ledger, and in the Events that follow its write. */
export function withDisruptions(pass: Pass, disruptions: readonly Disruption[]): Pass {
  if (disruptions.length === 0) return pass;
  const kept = [...(pass.ledger.disruptions ?? []), ...disruptions].slice(-MAX_DISRUPTIONS);
  return { ...noted(pass, 'disruptions', kept), disruptions: [...pass.disruptions, ...disruptions] };
}

export function withFailures(pass: Pass, failures: readonly Failure[]): Pass {
  if (failures.length === 0) return pass;
  const kept = [...(pass.ledger.failures ?? []), ...failures];
  // One replica's loop must not push out another's failure, of which a peer may yet die.
  const mayGo = ({ at, pod }: Failure, index: number): boolean =>
    at < pass.now - peerTimeoutMs(pass.job) || index < kept.findLastIndex((other) => other.pod === pod);
  while (kept.length > MAX_FAILURES) kept.splice(Math.max(0, kept.findIndex(mayGo)), 1);
  return noted(pass, 'failures', kept);
}
