// The few fields of a pod that the rules read. A cache holds these, and never the pod's spec.
import type { Condition, ObjectMeta, PodObject } from './api.js';
import { readChild, type Child } from './child.js';
import { decisiveContainer, isMadeUp, latestCrash, outcomeOf, readContainers } from './containers.js';
import type { ContainerReport, Exit, PodOutcome } from './containers.js';
import { readMark, type Mark } from './marks.js';
import { POD_ANNOTATIONS } from './names.js';
import { readNumber, readPlace, type Place } from './place.js';
import { readRestarts, type Restarts } from './restarts.js';
import { TRAINING_CONTAINER } from './tensorflow.js';
import { clip } from './text.js';
import { parseTime } from './time.js';

/** Why a pod or container is not getting on, in Kubernetes' own words. */
export interface Trouble {
  readonly container?: string;
  readonly reason: string;
  readonly message: string;
}

/** Which we saw first: an exit, or a deletion or mark. Undefined if neither has come, or both came in one sight. */
export type SeenFirst = 'exit' | 'disturbance' | undefined;

export interface Deletion {
  readonly requestedAt: number;
  /** Undefined once no grace period is left to cut short. */
  readonly graceEndsAt: number | undefined;
  /** `requestedAt` may be that of the kubelet's last delete, which comes after the exit that the first one caused. */
  readonly mayBeLast: boolean;
}

export interface Pod extends Child, Place {
  readonly perJobService: boolean;
  /** How many replicas its job had when it was made. Only a job that restarts whole says so. */
  readonly jobSize: number | undefined;
  readonly createdAt: number | undefined;
  readonly phase: string;
  readonly node: string | undefined;
  /** When the training container last started. */
  readonly startedAt: number | undefined;
  readonly restarts: Restarts | undefined;
  /** How the training program ended, if it has. */
  readonly exit: Exit | undefined;
  /** The latest exit with an error, of the training container or else of another. */
  readonly crash: Exit | undefined;
  /** The latest end that the node made up for the training container. */
  readonly lostRun: Exit | undefined;
  /** What its containers' exits add up to. It shows before the phase does. */
  readonly outcome: PodOutcome | undefined;
  /** Training has ended, and the kubelet lets other containers run on. */
  readonly othersRun: boolean;
  /** Those of them that are no native sidecars, and so keep the pod from ending. */
  readonly lingering: readonly string[] | undefined;
  readonly trouble: Trouble | undefined;
  /** Set while its node does not report. */
  readonly silence: { readonly since: number | undefined } | undefined;
  readonly mark: Mark | undefined;
  readonly deletion: Deletion | undefined;
  /** We saw its last phase while nothing had deleted or marked it. */
  readonly seenEnded: boolean;
  /** For `exit` and for `outcome`. */
  readonly exitOrder: SeenFirst;
  readonly outcomeOrder: SeenFirst;
  /** It no longer exists, and is kept only until a pass has stored what became of it. */
  readonly gone: boolean;
}

export function hasEnded({ phase }: Pick<Pod, 'phase'>): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

/** `earlier` is the last sight of the same pod. */
export function readPod(object: PodObject, jobName: string, earlier?: Pod): Pod {
  const { metadata, spec, status = {} } = object;
  const phase = status.phase ?? 'Pending';
  const ended = hasEnded({ phase });
  const containers = readContainers(object);
  const training = containers.find(({ name, role }) => name === TRAINING_CONTAINER && role === 'regular');
  const exit = training?.exit;
  const outcome = outcomeOf(containers);
  const running = exit ? containers.filter(({ status }) => status.state?.running) : [];
  const lingering = running.filter(({ role }) => role === 'regular').map(({ name }) => name);
  const lost = decisiveContainer(containers, training)?.lost;
  const mark = firstMark(earlier?.mark, readMark(object, lost && (lost.final || ended) ? lost : undefined));
  const deletion = readDeletion(metadata, earlier?.deletion);
  const disturbed = deletion !== undefined || (mark !== undefined && mark.timing !== 'finds');
  const silence = ended ? undefined : readSilence(status);
  const child = readChild(object, jobName);
  const place = readPlace(metadata);
  const { state } = training?.status ?? {};
  // Field by field: V8 is slow to add fields after a spread, and this runs for every pod event.
  return {
    name: child.name,
    uid: child.uid,
    resourceVersion: child.resourceVersion,
    ownerUid: child.ownerUid,
    label: child.label,
    index: child.index,
    wellLabelled: child.wellLabelled,
    deleting: child.deleting,
    run: place.run,
    attempt: place.attempt,
    earlierRetries: place.earlierRetries,
    perJobService: metadata.annotations?.[POD_ANNOTATIONS.service] === 'per-job',
    jobSize: readNumber(metadata.annotations?.[POD_ANNOTATIONS.size]),
    createdAt: parseTime(metadata.creationTimestamp),
    phase,
    node: spec?.nodeName,
    startedAt: parseTime((state?.running ?? state?.terminated)?.startedAt) ?? earlier?.startedAt,
    restarts: readRestarts(spec, containers, { ended, marked: mark !== undefined }, earlier?.restarts),
    exit,
    crash: latestCrash(training ? [training, ...containers] : containers),
    lostRun: (training && readLostRun(training)) ?? earlier?.lostRun,
    outcome,
    othersRun: running.length > 0 && !isFailing(status),
    lingering: lingering.length > 0 ? lingering : undefined,
    trouble: readTrouble(status, containers),
    silence,
    mark,
    deletion,
    seenEnded: ended && ((!deletion && !mark) || earlier?.seenEnded === true),
    exitOrder: seenFirst(exit?.final === true, disturbed, earlier?.exitOrder),
    outcomeOrder: seenFirst(outcome !== undefined, disturbed, earlier?.outcomeOrder),
    gone: false,
  };
}

/** For a pod of which only the last state was seen: that alone cannot tell an interrupted pod from a finished one. */
export function withUnknownEnd(pod: Pod): Pod {
  return { ...pod, seenEnded: false, exitOrder: 'disturbance', outcomeOrder: 'disturbance' };
}

function seenFirst(exited: boolean, disturbed: boolean, earlier: SeenFirst): SeenFirst {
  if (!disturbed) return exited ? 'exit' : undefined;
  return earlier ?? (exited ? undefined : 'disturbance');
}

/**
 * The first mark stands: a drain overwrites the reason of a pod that its kubelet had evicted, and the kubelet drops its
 * own from a pod that then exits with 0. Only an announcement gives way: it is taken back if no deletion follows,
 * and the kubelet's own mark tells of something earlier.
 */
function firstMark(earlier: Mark | undefined, present: Mark | undefined): Mark | undefined {
  return earlier?.timing === 'announces' && (!present || present.timing === 'follows') ? present : (earlier ?? present);
}

/** The kubelet's last delete, with no grace period, moves `deletionTimestamp` up to the present. */
function readDeletion(metadata: ObjectMeta, earlier: Deletion | undefined): Deletion | undefined {
  const stamp = parseTime(metadata.deletionTimestamp);
  if (stamp === undefined) return undefined;
  const graceMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  return {
    requestedAt: Math.min(stamp - graceMs, earlier?.requestedAt ?? Infinity),
    graceEndsAt: graceMs > 0 ? stamp : undefined,
    // A finalizer keeps a finished pod in just this state, for long, and its result must not be thrown away.
    mayBeLast: earlier?.mayBeLast ?? (graceMs === 0 && !metadata.finalizers?.length),
  };
}

function readLostRun({ name, lost, status: { lastState } }: ContainerReport): Exit | undefined {
  const ended = isMadeUp(lastState) ? lastState?.terminated : undefined;
  if (lost || !ended) return lost;
  const { exitCode = 0, reason, finishedAt } = ended;
  return { container: name, code: exitCode, reason, at: parseTime(finishedAt), final: false };
}

type PodStatus = NonNullable<PodObject['status']>;

/** The conditions tell of a last phase that the kubelet still holds back. */
function isFailing({ conditions }: PodStatus): boolean {
  return conditions?.some(({ type, reason }) => type === 'Ready' && reason === 'PodFailed') ?? false;
}

/** The node controller turns `Ready` off and touches nothing else. The kubelet does so only for a readiness gate. */
function readSilence({ phase, reason, conditions = [] }: PodStatus): Pod['silence'] {
  const condition = (type: string): Condition | undefined => conditions.find((each) => each.type === type);
  const ready = condition('Ready');
  const cutOff =
    ready?.status === 'False' &&
    ready.reason !== 'ReadinessGatesNotReady' &&
    condition('ContainersReady')?.status === 'True';
  const isSilent = cutOff || phase === 'Unknown' || reason === 'NodeLost';
  return isSilent ? { since: cutOff ? parseTime(ready.lastTransitionTime) : undefined } : undefined;
}

const ORDINARY_WAITS: ReadonlySet<string> = new Set([
  'ContainerCreating',
  'PodInitializing',
  'RestartingAllContainers',
]);
const MAX_MESSAGE_LENGTH = 512;

function readTrouble(status: PodStatus, containers: readonly ContainerReport[]): Trouble | undefined {
  const trouble = (reason: string, message: string | undefined, container?: string): Trouble => ({
    container,
    reason,
    message: clip(message ?? '', MAX_MESSAGE_LENGTH),
  });
  if (status.reason) return trouble(status.reason, status.message);
  for (const { name, status } of containers) {
    const { reason, message } = status.state?.waiting ?? {};
    if (reason && !ORDINARY_WAITS.has(reason)) return trouble(reason, message, name);
  }
  const unscheduled = status.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled && trouble(unscheduled.reason ?? 'Unschedulable', unscheduled.message);
}
