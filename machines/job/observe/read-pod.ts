// Reads a pod as the API server sends it, together with what was seen of it before.
import type { Condition, ObjectMeta, PodObject, Variable } from '../model/api.js';
import { readChild } from '../model/child.js';
import { trainingContainer, type Kind } from '../model/kind.js';
import { POD_ANNOTATIONS, TRACKING_FINALIZER } from '../model/names.js';
import { readNumber, readStamp } from '../model/stamp.js';
import {
  COULD_NOT_START,
  EVICTED_BY_TAINT,
  STOP_DEADLINE_SECONDS,
  hasEnded,
  type Blocker,
  type Exit,
  type Mark,
  type Pod,
  type PodDeletion,
  type SeenFirst,
} from '../model/pod.js';
import { withoutCommandLine } from '../model/program-text.js';
import { clip } from '../model/text.js';
import { CLOCK_MARGIN_MS, parseTime } from '../model/time.js';
import {
  NOT_FOUND,
  crashesOf,
  decisiveContainer,
  isMadeUp,
  latestCrash,
  outcomeOf,
  readContainers,
  type ContainerReport,
} from './containers.js';
import { countGpus } from './gpus.js';
import { EVICTED_BY_VOLCANO, readMark } from './marks.js';
import { readRestarts } from './restarts.js';

/** `earlier` is the last sight of the same pod. */
export function readPod(object: PodObject, jobName: string, kind: Kind, earlier?: Pod): Pod {
  const { metadata, spec, status = {} } = object;
  const phase = status.phase ?? 'Pending';
  const ended = hasEnded({ phase });
  const containers = readContainers(object);
  const training = containers.find(({ name, role }) => name === kind.container && role === 'regular');
  const exit = training?.exit;
  const crash = latestCrash(training ? [training, ...containers] : containers);
  const outcome = outcomeOf(containers);
  const running = exit ? containers.filter(isRunning) : [];
  const lingering = running.filter(({ role }) => role === 'regular').map(({ name }) => name);
  const lost = decisiveContainer(containers, training)?.lost;
  // A kubelet that evicts a pod may remove its container unread, and says why only with the terminal phase.
  const awaitsCause = lost?.reason === NOT_FOUND && lost.final && !ended && !containers.some(isRunning);
  const isLost = lost && (ended || (lost.final && !awaitsCause));
  const deletion = readDeletion(object, earlier?.deletion);
  const mark = firstMark(earlier?.mark, readMark(object, isLost ? lost : undefined), deletion !== undefined);
  const held = isHeld(metadata, kind);
  const told = held && ended && deletion ? orderByGeneration(object) : undefined;
  const disturbed = deletion !== undefined || (mark !== undefined && mark.timing !== 'finds');
  const child = readChild(object, jobName, kind);
  const stamp = readStamp(metadata);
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
    run: stamp.run,
    attempt: stamp.attempt,
    earlierRetries: stamp.earlierRetries,
    perJobService: metadata.annotations?.[POD_ANNOTATIONS.service] === 'per-job',
    jobSize: readNumber(metadata.annotations?.[POD_ANNOTATIONS.size]),
    createdAt: parseTime(metadata.creationTimestamp),
    phase,
    node: spec?.nodeName,
    gpus: countGpus(spec),
    creatingSince: phase === 'Pending' ? readCreatingSince(object, containers) : undefined,
    startedAt: parseTime((state?.running ?? state?.terminated)?.startedAt) ?? earlier?.startedAt,
    restarts: readRestarts(spec, containers, { ended, marked: mark !== undefined }, earlier?.restarts),
    exit,
    crash,
    crashes: training && crashesOf(training, earlier?.crashes),
    lostRun: (training && readLostRun(training)) ?? earlier?.lostRun,
    outcome,
    stopped:
      awaitsCause ||
      outcome !== undefined ||
      (exit !== undefined && containers.every((each) => each.role !== 'regular' || each.exit)),
    othersRun: running.length > 0 && !isFailing(status),
    lingering: lingering.length > 0 ? lingering : undefined,
    sharesLog:
      spec?.containers?.find(({ name }) => name === kind.container)?.terminationMessagePolicy ===
      'FallbackToLogsOnError',
    awaitsHead:
      containers.some(({ name, status }) => name === kind.headWait?.container && status.state?.running) || undefined,
    meeting: earlier?.meeting ?? readMeeting(object, kind),
    blocker: readBlocker(status, containers),
    unreachable: ended ? undefined : readUnreachable(status),
    mark,
    deletion,
    stopping: spec?.activeDeadlineSeconds === STOP_DEADLINE_SECONDS || earlier?.stopping === true,
    // Once we have lifted it, a sight from before that is no reason to ask again.
    held: held && !earlier?.released,
    released: earlier?.released === true,
    holdRefusedAt: earlier?.holdRefusedAt,
    seenEnded: ended && ((!deletion && !mark) || earlier?.seenEnded === true),
    exitOrder: seenFirst(exit?.final === true, disturbed, earlier?.exitOrder ?? told),
    outcomeOrder: seenFirst(outcome !== undefined, disturbed, earlier?.outcomeOrder ?? told),
    gone: false,
  };
}

/** For a pod of which only the last state was seen: that alone cannot tell an interrupted pod from a finished one. */
export function withUnknownEnd(pod: Pod): Pod {
  return { ...pod, seenEnded: false, exitOrder: 'disturbance', outcomeOrder: 'disturbance' };
}

/** The words of the container runtime, on a program that it could not start, stay. */
export function withoutProgramText(pod: Pod): Pod {
  const muted = <End extends Exit>(end: End): End =>
    end.text && end.reason !== COULD_NOT_START ? { ...end, text: undefined } : end;
  const { exit, crash, crashes } = pod;
  if (!crash && !crashes) return pod;
  return { ...pod, exit: exit && muted(exit), crash: crash && muted(crash), crashes: crashes?.map(muted) };
}

/** Undefined if only the pod's metadata was sent. */
function readMeeting({ spec }: PodObject, kind: Kind): Variable[] | undefined {
  const training = kind.meetingVariables && trainingContainer(kind, { spec });
  return (
    training && kind.meetingVariables?.flatMap((name) => training.env?.findLast((each) => each.name === name) ?? [])
  );
}

function isRunning({ status }: ContainerReport): boolean {
  return status.state?.running !== undefined;
}

/** Not if a job of another kind owns it: an installation that runs that kind may be holding it. */
function isHeld({ finalizers, ownerReferences }: ObjectMeta, kind: Kind): boolean {
  if (!finalizers?.includes(TRACKING_FINALIZER)) return false;
  return (ownerReferences?.find(({ controller }) => controller)?.kind ?? kind.name) === kind.name;
}

/** A deletion raises a pod's generation, and from Kubernetes 1.34 the kubelet says which one its status is about. */
function orderByGeneration({ metadata, status }: PodObject): SeenFirst {
  if (!status?.observedGeneration) return undefined;
  if (status.observedGeneration < (metadata.generation ?? 0)) return 'exit';
  // It was deleted before its terminal phase, and the kubelet's last delete has overwritten the time of that.
  return metadata.deletionGracePeriodSeconds ? undefined : 'disturbance';
}

function seenFirst(exited: boolean, disturbed: boolean, earlier: SeenFirst): SeenFirst {
  if (!disturbed) return exited ? 'exit' : undefined;
  return earlier ?? (exited ? undefined : 'disturbance');
}

/**
 * The first mark stands: a drain overwrites the reason of a pod that its kubelet had evicted, and the kubelet drops its
 * own from a pod that then exits with 0. Only an announcement gives way: it is taken back if no deletion follows,
 * and the kubelet's own mark, or that of a dead node's taint, tells of something earlier.
 */
function firstMark(earlier: Mark | undefined, present: Mark | undefined, deleted: boolean): Mark | undefined {
  const isOutranked = present ? present.timing === 'follows' || present.reason === EVICTED_BY_TAINT : !deleted;
  return earlier?.timing === 'announces' && isOutranked ? present : (earlier ?? present);
}

/** The kubelet's last delete, with no grace period, moves `deletionTimestamp` up to the present. */
function readDeletion({ metadata, status = {} }: PodObject, earlier: PodDeletion | undefined): PodDeletion | undefined {
  const stamp = parseTime(metadata.deletionTimestamp);
  if (stamp === undefined) return undefined;
  const graceMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  return {
    requestedAt: Math.min(stamp - graceMs, earlier?.requestedAt ?? Infinity),
    graceEndsAt: graceMs > 0 ? stamp : undefined,
    // A finalizer keeps a finished pod in just this state, for long, and its result must not be thrown away.
    mayBeLast: earlier?.mayBeLast ?? (graceMs === 0 && (!metadata.finalizers?.length || followsKubelet(stamp, status))),
  };
}

/** The kubelet's last delete comes soon after all that it reports, which may be long after training's exit. */
function followsKubelet(deletedAt: number, { conditions = [], initContainerStatuses = [] }: PodStatus): boolean {
  const times = [
    ...conditions.map(({ type, lastTransitionTime }) => (type === 'DisruptionTarget' ? undefined : lastTransitionTime)),
    ...initContainerStatuses.map(({ state }) => state?.terminated?.finishedAt),
  ];
  return times.some((time) => (parseTime(time) ?? 0) + CLOCK_MARGIN_MS >= deletedAt);
}

function readLostRun({ name, lost, status: { lastState } }: ContainerReport): Exit | undefined {
  const ended = isMadeUp(lastState) ? lastState?.terminated : undefined;
  if (lost || !ended) return lost;
  const { exitCode = 0, reason, finishedAt } = ended;
  return { container: name, code: exitCode, reason, at: parseTime(finishedAt), final: false };
}

type PodStatus = NonNullable<PodObject['status']>;

/** The conditions tell of a terminal phase that the kubelet still holds back. */
function isFailing({ conditions }: PodStatus): boolean {
  return conditions?.some(({ type, reason }) => type === 'Ready' && reason === 'PodFailed') ?? false;
}

/** The node controller turns `Ready` off and touches nothing else. The kubelet and Volcano give a reason when they do. */
function readUnreachable({ phase, reason, conditions = [] }: PodStatus): Pod['unreachable'] {
  const condition = (type: string): Condition | undefined => conditions.find((each) => each.type === type);
  const ready = condition('Ready');
  const cutOff =
    ready?.status === 'False' &&
    ready.reason !== 'ReadinessGatesNotReady' &&
    ready.reason !== EVICTED_BY_VOLCANO &&
    condition('ContainersReady')?.status === 'True';
  const isUnreachable = cutOff || phase === 'Unknown' || reason === 'NodeLost';
  return isUnreachable ? { since: cutOff ? parseTime(ready.lastTransitionTime) : undefined } : undefined;
}

const ORDINARY_WAITS: ReadonlySet<string> = new Set([
  'ContainerCreating',
  'PodInitializing',
  'RestartingAllContainers',
]);
const MAX_MESSAGE_LENGTH = 512;

function readCreatingSince(
  { metadata, status }: PodObject,
  containers: readonly ContainerReport[],
): number | undefined {
  const waits = ({ status: { state } }: ContainerReport): boolean => ORDINARY_WAITS.has(state?.waiting?.reason ?? '');
  const isDone = ({ role, exit }: ContainerReport): boolean => role === 'init' && exit?.code === 0;
  if (!containers.some(waits) || !containers.every((container) => waits(container) || isDone(container)))
    return undefined;
  const scheduled = status?.conditions?.find(({ type }) => type === 'PodScheduled');
  return parseTime(scheduled?.lastTransitionTime ?? metadata.creationTimestamp);
}

function readBlocker(status: PodStatus, containers: readonly ContainerReport[]): Blocker | undefined {
  const blocker = (reason: string, message: string | undefined, container?: string): Blocker => ({
    container,
    reason,
    message: clip(message ?? '', MAX_MESSAGE_LENGTH),
  });
  if (status.reason) return blocker(status.reason, status.message);
  for (const { name, status } of containers) {
    const { reason, message } = status.state?.waiting ?? {};
    if (reason && !ORDINARY_WAITS.has(reason)) return blocker(reason, message && withoutCommandLine(message), name);
  }
  const unscheduled = status.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled && blocker(unscheduled.reason ?? 'Unschedulable', unscheduled.message);
}
