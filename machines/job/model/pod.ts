// The few facts about a pod that the rules read. A cache holds these, and never the pod's spec.
import type { Variable } from './api.js';
import type { Child } from './child.js';
import type { Stamp } from './stamp.js';

export interface Pod extends Child, Stamp {
  readonly perJobService: boolean;
  /** How many replicas its job had when it was made. Only a job that restarts whole, or can be scaled, says so. */
  readonly jobSize: number | undefined;
  readonly createdAt: number | undefined;
  readonly phase: string;
  readonly node: string | undefined;
  readonly gpus: number;
  /** Set while it is on a node that has yet to make any of its containers. */
  readonly creatingSince: number | undefined;
  /** When the training container last started. */
  readonly startedAt: number | undefined;
  readonly restarts: Restarts | undefined;
  /** How the training program ended, if it has. */
  readonly exit: Exit | undefined;
  /** The latest exit with an error, of the training container or else of another. */
  readonly crash: Exit | undefined;
  /** The training container's last few exits with an error, oldest first, as far as any sight of the pod has shown them. */
  readonly crashes: readonly Crash[] | undefined;
  /** The latest end that the node made up for the training container. */
  readonly lostRun: Exit | undefined;
  /** What its containers' exits add up to. It shows before the phase does. */
  readonly outcome: PodOutcome | undefined;
  /** All its regular containers have exited, if only until their kubelet restarts them. */
  readonly stopped: boolean;
  /** Training has ended, and the kubelet lets other containers run on. */
  readonly othersRun: boolean;
  /** Those of them that are no native sidecars, and so keep the pod from ending. */
  readonly lingering: readonly string[] | undefined;
  /** Its training container asks the kubelet to pass on the end of its log. */
  readonly sharesLog: boolean;
  /** Its kind's init container is waiting for the head. */
  readonly awaitsHead: true | undefined;
  /** Those of its kind's `meetingVariables` that it has. */
  readonly meeting: readonly Variable[] | undefined;
  readonly blocker: Blocker | undefined;
  /** Set while its node does not report. */
  readonly unreachable: { readonly since: number | undefined } | undefined;
  readonly mark: Mark | undefined;
  readonly deletion: PodDeletion | undefined;
  /** We have told its kubelet to end it, which leaves its log. */
  readonly stopping: boolean;
  /** Our finalizer keeps it from going. */
  readonly held: boolean;
  /** We have lifted it. */
  readonly released: boolean;
  /** When we were last refused in adding it. */
  readonly holdRefusedAt: number | undefined;
  /** We saw its terminal phase while nothing had deleted or marked it. */
  readonly seenEnded: boolean;
  /** For `exit` and for `outcome`. */
  readonly exitOrder: SeenFirst;
  readonly outcomeOrder: SeenFirst;
  /** It no longer exists, and is kept only until a pass has stored what became of it. */
  readonly gone: boolean;
}

/** The `activeDeadlineSeconds` with which a pod is stopped. It is the lowest there is, and so can always be set. */
export const STOP_DEADLINE_SECONDS = 1;

export function hasEnded({ phase }: Pick<Pod, 'phase'>): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

export interface Exit {
  readonly container: string;
  readonly code: number;
  readonly reason: string | undefined;
  readonly at: number | undefined;
  readonly startedAt?: number;
  /** The termination message of an exit with an error: the end of the log, as a rule. */
  readonly text?: string;
  /** The log may well say more of the cause. */
  readonly isCut?: boolean;
  /** The kubelet will not start the container again. */
  readonly final: boolean;
}

export interface Crash extends Exit {
  /** The container's, at the time. */
  readonly restartCount: number;
}

/** The container runtime could not start the program. The code is 128, and the message is the runtime's. */
export const COULD_NOT_START = 'StartError';
export const OUT_OF_MEMORY = 'OOMKilled';

export interface PodOutcome {
  readonly succeeded: boolean;
  readonly at: number | undefined;
}

/** The reason of the mark that comes with the eviction from a node that no longer reports. */
export const EVICTED_BY_TAINT = 'DeletionByTaintManager';

export interface Mark {
  /** `rejection` is the cluster's doing, unless the job's template chose the node. */
  readonly by: 'limit' | 'rejection' | 'cluster';
  /**
   * `announces`: it is set before the pod is deleted, so an exit that showed before it is the program's own.
   * `follows`: the kubelet holds it back until it has stopped the containers, so their exits may show first.
   * `finds`: it tells of containers found dead. An exit that was recorded for another is the program's own.
   */
  readonly timing: 'announces' | 'follows' | 'finds';
  readonly reason: string;
  /** In Kubernetes' own words, where it gives any. */
  readonly message: string;
  readonly at: number | undefined;
  /** The node's complaint is about what the pod itself asks or uses, so the next node may well have the same. */
  readonly strike?: true;
}

export interface PodDeletion {
  readonly requestedAt: number;
  /** Undefined once no grace period is left to cut short. */
  readonly graceEndsAt: number | undefined;
  /** `requestedAt` may be that of the kubelet's last delete, which comes after the exit that the first one caused. */
  readonly mayBeLast: boolean;
}

/** Which is known to have come first: an exit, or a deletion or mark. Undefined if neither has come, or only clocks could tell. */
export type SeenFirst = 'exit' | 'disturbance' | undefined;

/** Why a pod or container is not getting on, in Kubernetes' own words. */
export interface Blocker {
  readonly container?: string;
  readonly reason: string;
  readonly message: string;
}

export interface Restarts {
  readonly containers: readonly ContainerRestarts[];
  /** The restarts that the cluster caused, each written `<container>:<restartCount>`. One may be yet to come. */
  readonly free: readonly string[];
  /** A rule can restart all its containers at once. */
  readonly together: boolean;
}

export interface ContainerRestarts {
  readonly name: string;
  readonly role: ContainerRole;
  readonly hasOwnPolicy: boolean;
  /** With the one that it waits for in `CrashLoopBackOff`. */
  readonly count: number;
  /** Without that one. */
  readonly made: number;
}

/** A sidecar is a native one: an init container that runs beside the others, and has no say in the pod's phase. */
export type ContainerRole = 'init' | 'sidecar' | 'regular';
