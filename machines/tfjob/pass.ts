// One pass's working state: what was observed, and what the chart's transition has made of it.
import { hasStarted, takeCensus, type Census, type Replica } from './census.js';
import { isOwnedBy } from './child.js';
import { conditionMessages } from './conditions.js';
import type { Disruption, Ledger } from './ledger.js';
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
  readonly newlyRestarted: Pod | undefined;
  /** The replicas whose loss this pass has recorded, as they were before that. */
  readonly lost: readonly Replica[];
  /** All that this pass has added to the ledger, which keeps only the latest. */
  readonly disruptions: readonly Disruption[];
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
  const { newlyEnded, newlyRestarted } = census;
  const pass: Pass = {
    ...observation,
    census,
    ledger: census.ledger,
    started,
    newlyEnded,
    newlyRestarted,
    lost: [],
    disruptions: [],
  };
  const ledger = noteProgress(pass);
  // A start deadline that has been met must not be missed later, for a pod that is replaced before this is stored.
  const metStartDeadline = ledger.allStarted === true && !census.ledger.allStarted;
  // Until `assembled` is stored, the next instance would take a lost pod for one that was never made.
  const assembled = ledger.assembled !== census.ledger.assembled;
  return { ...pass, ledger, decided: metStartDeadline || assembled || census.scaledDown };
}

export function announceRestart(pass: Pass, type: string): Pass {
  return { ...pass, restart: { message: conditionMessages.restarting(pass.job, type), warning: true } };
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
  if (allStarted) note('roundChargedTo', undefined);
  const size = census.replicas.length;
  // A job that restarts whole begins a round when its size changes, and so keeps the old one until then.
  if (!options.restartWholeJob && ledger.assembled !== size) note('assembled', undefined);
  if (next.assembled === undefined && size > 0 && census.replicas.every(({ fate }) => fate !== 'missing')) {
    note('assembled', size);
  }
  if (options.startDeadlineSeconds === undefined) note('startingSince', undefined);
  else if (allStarted) note('allStarted', true);
  else note('startingSince', ledger.startingSince ?? now);
  return next;
}
