// What a job must remember that its pods cannot, because pods get deleted. It lives in `status.ledger`.
import type { StringMap } from './api.js';
import type { Defaults } from './defaults.js';
import type { GpuTime } from './gpu-time.js';
import type { Note } from './kind.js';

export interface ReplicaRecord {
  /** A replica with an outcome runs again only when the whole job does. */
  readonly outcome?: 'Succeeded' | 'Failed';
  /** Of a replica that failed for good. */
  readonly exitCode?: number;
  /** A pod with a lower number has been dealt with, so that each failure counts once. */
  readonly attempt: number;
  /** This replica's share of the job's retries. */
  readonly retries: number;
  /** Why it is being replaced, until the new pod has started. */
  readonly replacing?: 'Failure' | 'Disruption';
  readonly notBefore?: number;
  /** Its pods in a row that were replaced before they had run for long. The delay grows with it. */
  readonly streak?: number;
  /** Its pods in a row that a node evicted or refused for what the pod itself asks or uses. */
  readonly strikes?: number;

  // These two are its part in the job's episode.
  /** How it has ended, until that is judged. */
  readonly fall?: Fall;
  /** A peer was lost. If it falls at this time or later, that loss is the cause. */
  readonly exposedFrom?: number;

  // The rest is about its present pod, and goes with that.
  /** The program's own container restarts that the ledger has taken in. */
  readonly restarts?: RestartCounts;
  /** The container restarts that the cluster caused. The pod soon stops showing them. */
  readonly freeRestarts?: readonly string[];
  /** It is on record that its node has stopped reporting. */
  readonly unreachable?: boolean;
}

export interface RestartCounts {
  /** Of the training container, and of the init containers that it waits for. */
  readonly training: number;
  /** Of the pod's other containers. */
  readonly helpers: number;
}

/**
 * From the mildest to the gravest. `lost`: the cluster ended it, and no peer can go on without it. `restarted`: its kubelet
 * runs training again. `failed`: its program ended the pod. `overLimit`: it passed a limit of its own. `unfit`: it has
 * had too many strikes.
 */
export const FALLS = ['lost', 'restarted', 'failed', 'overLimit', 'unfit'] as const;

/** An ending that the job did not plan. It has all that the verdict hangs on, so the pod may go. */
export interface Fall {
  readonly how: (typeof FALLS)[number];
  readonly at: number;
  /** The training container's exit code, if it has one. */
  readonly code?: number;
  /** Among falls of one second, the lowest is the likeliest cause of the others. */
  readonly rank: number;
  /** How often it has failed, since a kubelet may restart it again before the judgement. */
  readonly times: number;
  /** A peer had yet to start, so training had not begun. */
  readonly early?: boolean;
}

/** What the job as a whole knows of its unplanned endings. Each replica's part is in its own record. */
export interface Episode {
  /** Set until the falls are judged. */
  readonly collectingSince?: number;
  /** The first few of them to be blamed, with their programs' words. */
  readonly failures?: readonly Failure[];
  /** The latest loss that exposed replicas. */
  readonly loss?: Disruption;
  /** When the exposure ends. Unset until every replica is back. */
  readonly lapsesAt?: number;
}

export interface Disruption {
  readonly at: number;
  readonly pod: string;
  readonly node?: string;
  readonly exitCode?: number;
  readonly reason: string;
  readonly message?: string;
}

/** A failure of the job's own. `message` is the end of the program's text, or the kubelet's word on a limit. */
export interface Failure extends Disruption {
  readonly container?: string;
  /** The line of that text that says what went wrong. */
  readonly line?: string;
}

/** Failures in a row, with no hour of running between them. */
export interface CrashLoop {
  readonly count: number;
  readonly first: Failure;
  /** The pod that failed last. The loop is over when its successor has run for long enough. */
  readonly pod: string;
  /** When the count last rose. */
  readonly countedAt?: number;
  /** For how long those of its successors ran that were restarted for free. */
  readonly ranSeconds?: number;
}

/** What the Events of a pod say of why its containers are not made. */
export interface Stuck {
  readonly pod: string;
  readonly uid: string;
  /** The reason of a Warning. Without one, nothing is known to be wrong. */
  readonly reason?: string;
  readonly message: string;
}

/** What a finished job has said since its verdict. */
export const NOTICES = ['replicasFailed', 'edited', 'holdsGpus'] as const;
export type Notice = (typeof NOTICES)[number];

/** The reason of a disruption that left no mark but the deletion. */
export const DELETED = 'Deleted';
/** The reason of a replica's failure that a peer's disruption caused. */
export const PEER_DISRUPTED = 'PeerDisrupted';
/** The reason of a job's failure to log anything for `stall-seconds`. */
export const STALLED = 'Stalled';
/** The reason of a pod whose node has stopped reporting. */
export const NODE_LOST = 'NodeLost';
/** The reason of a loss that the job's own size calls for. It is no disruption, and only ever an episode's `loss`. */
export const SCALED_AWAY = 'ScaledAway';
export const MAX_DISRUPTIONS = 10;
export const MAX_FAILURES = 6;
export const MAX_FAILURE_TEXT = 800;
export const MAX_UNKNOWN_FIELDS = 10;
export const MAX_NOTES = 10;

export interface Ledger {
  /** Rises with each suspension and round. A pod of an earlier run with no outcome counts for nothing. */
  readonly run: number;
  /** Whole-job restarts so far. */
  readonly rounds: number;
  /** Set from the start of a round, in which replicas start again together, until all its pods have started. */
  readonly roundNotBefore?: number;
  /** As a replica's `streak`, for rounds. */
  readonly roundStreak?: number;
  /** The round under way has cost a retry. */
  readonly roundCharged?: boolean;
  /** The job's size when this run first had all its pods. After that, a missing pod is a lost one. */
  readonly assembled?: number;
  readonly perJobService?: boolean;
  /** When the start deadline's clock began for this run, and whether it has been met. */
  readonly startingSince?: number;
  readonly allStarted?: boolean;
  /** Set while the verdict waits for the evaluator. */
  readonly leadSucceededAt?: number;
  readonly episode?: Episode;
  readonly crashLoop?: CrashLoop;
  /** What caused the latest replacement or round, in words, since that pod is deleted. */
  readonly lastRestart?: string;
  /** The latest few, the newest last. */
  readonly disruptions?: readonly Disruption[];
  /** The same. Of those that came together, the first to fail is the first. */
  readonly failures?: readonly Failure[];
  /** The pod that the verdict blames. */
  readonly culprit?: string;
  /** The fields of the pod templates that the API server did not know, each as `Worker: spec.nodeselector`. */
  readonly unknownFields?: readonly string[];
  /** Where the manifest asks for what this installation does not do. `explain` cannot see the operator's flags. */
  readonly notes?: readonly Note[];
  readonly stuck?: Stuck;
  /** Under `stall-seconds`, since when the same replicas have all been running, and why their logs cannot be read. */
  readonly watchedSince?: number;
  readonly blind?: string;
  /** Set while no replica has logged for far longer than usual: a time since which none has. */
  readonly silentSince?: number;
  /** The longest silence that has turned out to be harmless. */
  readonly longestGapSeconds?: number;
  /** The digests of the templates, by lower-case type, from when the job first had all its pods. */
  readonly templates?: StringMap;
  /** Set while pods run that are older than the latest edit of the templates. */
  readonly templatesEditedAt?: number;
  readonly edition?: number;
  /** What `--job-defaults` gave the job when it started. */
  readonly defaults?: Defaults;
  readonly gpu?: GpuTime;
  /** Of the spec at the verdict, to tell an edit that has no effect. */
  readonly specDigest?: string;
  readonly notices?: readonly Notice[];
  /** The stored `replicas` were past their limit, and are ignored. Never stored itself. */
  readonly oversized?: boolean;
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

/** The record with no pod, no replacement under way, and no part in an episode. */
export function withoutPod({ outcome, exitCode, attempt, retries, strikes }: ReplicaRecord): ReplicaRecord {
  return { outcome, exitCode, attempt, retries, strikes };
}

/** Its pod will not train again. */
export function isFinal(fall: Fall | undefined): boolean {
  return fall !== undefined && fall.how !== 'lost' && fall.how !== 'restarted';
}

export function totalRetries(ledger: Ledger): number {
  let total = 0;
  for (const records of ledger.replicas.values()) for (const record of records.values()) total += record.retries;
  return total;
}

/** Far more reboots than a pod lives through. It bounds the ledger. */
export const MAX_FREE_RESTARTS = 64;
