// What a job must remember that its pods cannot, because pods get deleted. It lives in `status.ledger`.

export interface ReplicaRecord {
  /** A replica with an outcome is never run again. */
  readonly outcome?: 'Succeeded' | 'Failed';
  /** A pod with a lower number has been dealt with, so that each failure counts once. */
  readonly attempt: number;
  /** This replica's share of the job's retries: replacements, container restarts, and rounds that it caused. */
  readonly retries: number;
  /** Why it is being replaced, until the new pod has started. */
  readonly replacing?: 'Failure' | 'Disruption';
  readonly notBefore?: number;
  /** Its pods in a row that were replaced before they had run for long. The delay grows with it. */
  readonly streak?: number;

  // The rest is about its present pod, and goes with that.
  /** When a peer was last disrupted while it ran. A tolerated failure keeps it. */
  readonly peerLostAt?: number;
  /** The container restarts that the cluster caused. The pod soon stops showing them. */
  readonly freeRestarts?: readonly string[];
  /** Its node's silence is on record. */
  readonly silent?: boolean;
}

export interface Disruption {
  readonly at: number;
  readonly pod: string;
  readonly node?: string;
  readonly reason: string;
  readonly message?: string;
}

/** The reason of a disruption that left no mark but the deletion. */
export const DELETED = 'Deleted';
/** The reason of a replica's failure that a peer's disruption caused. */
export const PEER_DISRUPTED = 'PeerDisrupted';
export const MAX_DISRUPTIONS = 10;

export interface Ledger {
  /** Rises with each suspension and round. A pod of an earlier run with no outcome counts for nothing. */
  readonly run: number;
  /** Whole-job restarts so far. */
  readonly rounds: number;
  /** Set from the start of a round, in which replicas start again together, until all its pods have started. */
  readonly roundNotBefore?: number;
  /** As a replica's `streak`, for rounds. */
  readonly roundStreak?: number;
  /** The replica that paid for the round under way, in case it turns out that a lost peer was to blame. */
  readonly roundChargedTo?: { readonly label: string; readonly index: number };
  /** The job's size when this run first had all its pods. After that, a missing pod is a lost one. */
  readonly assembled?: number;
  readonly perJobService?: boolean;
  /** When the start deadline's clock began for this run, and whether it has been met. */
  readonly startingSince?: number;
  readonly allStarted?: boolean;
  /** Set while the verdict waits for the evaluator. */
  readonly leadSucceededAt?: number;
  /** Set while a step waits for a stopped pod's last phase. */
  readonly lastPhaseAwaitedSince?: number;
  /** What caused the latest replacement or round, in words, since that pod is deleted. */
  readonly lastRestart?: string;
  /** The latest few, the newest last. */
  readonly disruptions?: readonly Disruption[];
  /** By lower-case type, then index. */
  readonly replicas: ReadonlyMap<string, ReadonlyMap<number, ReplicaRecord>>;
}

export interface RecordChange {
  readonly label: string;
  readonly index: number;
  readonly record: ReplicaRecord;
}

export const EMPTY_LEDGER: Ledger = { run: 0, rounds: 0, replicas: new Map() };
const EMPTY_RECORD: ReplicaRecord = { attempt: 0, retries: 0 };

export function recordOf(ledger: Ledger, label: string, index: number): ReplicaRecord {
  return ledger.replicas.get(label)?.get(index) ?? EMPTY_RECORD;
}

export function allRecords(ledger: Ledger): RecordChange[] {
  return [...ledger.replicas].flatMap(([label, records]) =>
    [...records].map(([index, record]) => ({ label, index, record })),
  );
}

export function withRecords(ledger: Ledger, changes: readonly RecordChange[]): Ledger {
  if (changes.length === 0) return ledger;
  const replicas = new Map([...ledger.replicas].map(([label, records]) => [label, new Map(records)]));
  for (const { label, index, record } of changes) {
    const records = replicas.get(label) ?? new Map<number, ReplicaRecord>();
    replicas.set(label, records.set(index, record));
  }
  return { ...ledger, replicas };
}

/** The record with no pod, and no replacement under way. */
export function withoutPod({ outcome, attempt, retries }: ReplicaRecord): ReplicaRecord {
  return { outcome, attempt, retries };
}

export function totalRetries(ledger: Ledger): number {
  let total = 0;
  for (const records of ledger.replicas.values()) for (const record of records.values()) total += record.retries;
  return total;
}

/** Far more reboots than a pod lives through. It bounds the ledger. */
export const MAX_FREE_RESTARTS = 64;
