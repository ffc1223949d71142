// One pass's working state: what was observed, and what the chart's transition has made of it.
import { hasStarted, takeCensus, type Census } from './census.js';
import { isOwnedBy } from './child.js';
import type { Ledger } from './ledger.js';
import type { Observation } from './observation.js';
import type { Pod } from './pod.js';
import { rebuildLedger } from './rebuild-ledger.js';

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
  readonly census: Census;
  /** The ledger to store. */
  readonly ledger: Ledger;
  /** The job has, or has had, pods. */
  readonly started: boolean;
  readonly newlyEnded: readonly Pod[];
  /** The ledger holds a decision, which must be stored before it is acted on. */
  readonly decided?: boolean;
  readonly verdict?: Announcement;
  readonly restart?: Announcement;
  readonly resumed?: boolean;
  /** The decision would be wrong if the cache lags behind a pod's end, and cannot be taken back. */
  readonly needsLivePods?: boolean;
}

export function beginPass(observation: Observation): Pass {
  const { job, pods } = observation;
  const started = job.status.startTime !== undefined || pods.some((pod) => isOwnedBy(pod, job));
  const census = takeCensus(observation, job.ledger ?? rebuildLedger(observation));
  const pass: Pass = { ...observation, census, ledger: census.ledger, started, newlyEnded: census.newlyEnded };
  const ledger = noteProgress(pass);
  // A start deadline that has been met must not be missed later, for a pod that is replaced before this is stored.
  // And until `assembled` is stored, the next instance would take a lost pod for one that was never made.
  const decided =
    (ledger.allStarted === true && !census.ledger.allStarted) || ledger.assembled !== census.ledger.assembled;
  return { ...pass, ledger, decided };
}

/** Takes a decision into the ledger, and sorts the pods again by it. */
export function withLedger(pass: Pass, ledger: Ledger): Pass {
  const census = takeCensus(pass, ledger);
  return { ...pass, census, ledger: census.ledger, decided: true };
}

function noteProgress({ job, census, ledger, started, now }: Pass): Ledger {
  const { options } = job;
  let next = ledger;
  const note = <Field extends keyof Ledger>(field: Field, value: Ledger[Field]): void => {
    if ((next[field] || undefined) !== (value || undefined)) next = { ...next, [field]: value };
  };
  if (!started) note('perJobService', options.perJobService);
  if (job.state === 'Suspended') return next;

  const allStarted = census.replicas.every(hasStarted);
  if (allStarted) note('roundNotBefore', undefined);
  if (!options.restartWholeJob) note('assembled', undefined);
  else if (ledger.assembled === undefined && census.replicas.every(({ fate }) => fate !== 'missing')) {
    note('assembled', census.replicas.length);
  }
  if (options.startDeadlineSeconds === undefined) note('startingSince', undefined);
  else if (allStarted) note('allStarted', true);
  else note('startingSince', ledger.startingSince ?? now);
  return next;
}
