// The few fields of a pod that the rules read. A cache holds these, and never the pod's spec.
import type { ContainerState, ContainerStatus, ObjectMeta, PodObject } from './api.js';
import { readChild, type Child } from './child.js';
import { POD_ANNOTATIONS } from './names.js';
import { TRAINING_CONTAINER } from './tensorflow.js';
import { clip } from './text.js';
import { parseTime } from './time.js';

export interface Exit {
  readonly container: string;
  readonly code: number;
  readonly reason: string | undefined;
  readonly at: number | undefined;
}

/** Why a pod or container is not getting on, in Kubernetes' own words. */
export interface Trouble {
  readonly container?: string;
  readonly reason: string;
  readonly message: string;
}

export interface Pod extends Child {
  /** Undefined on a pod that another operator made, which counts as run 0. */
  readonly run: number | undefined;
  readonly attempt: number;
  /** Its replica's retries when it was made. */
  readonly earlierRetries: number;
  readonly perJobService: boolean;
  /** How many replicas its job had when it was made. Only a job that restarts whole says so. */
  readonly jobSize: number | undefined;
  readonly createdAt: number | undefined;
  readonly phase: string;
  readonly node: string | undefined;
  readonly restarts: number;
  /** How the training container ended, if it has. */
  readonly exit: Exit | undefined;
  /** The latest exit with an error, of the training container or else of another. */
  readonly crash: Exit | undefined;
  /** When its last container ended. */
  readonly finishedAt: number | undefined;
  /** The containers that still run although training has ended. */
  readonly lingering: readonly string[] | undefined;
  readonly trouble: Trouble | undefined;
  /** `graceEndsAt` is undefined once no grace period is left to cut short. */
  readonly deletion: { readonly requestedAt: number; readonly graceEndsAt: number | undefined } | undefined;
  /** A finalizer may keep it in sight long after the kubelet has done with it. */
  readonly held: boolean;
  readonly disruption: { readonly reason: string; readonly at: number | undefined } | undefined;
  /** We saw the pod, or its training container, ended while nothing was deleting or disrupting it. */
  readonly seenEnded: boolean;
  readonly seenExited: boolean;
  /** It no longer exists, and is kept only until a pass has stored what became of it. */
  readonly gone: boolean;
}

export function hasEnded({ phase }: Pick<Pod, 'phase'>): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

/** `earlier` is the last sight of the same pod. */
export function readPod(object: PodObject, jobName: string, earlier?: Pod): Pod {
  const { metadata, spec, status = {} } = object;
  const annotations = metadata.annotations ?? {};
  const containers = status.containerStatuses ?? [];
  const initContainers = status.initContainerStatuses ?? [];
  const everyContainer = [...containers, ...initContainers];
  const training = containers.find(({ name }) => name === TRAINING_CONTAINER);
  const phase = status.phase ?? 'Pending';
  const exit = training && readExit(training.name, training.state);
  const endTimes = containers.flatMap(({ state }) => parseTime(state?.terminated?.finishedAt) ?? []);
  const lingering = exit ? containers.filter(({ state }) => state?.running).map(({ name }) => name) : [];
  const deletion = readDeletion(metadata, earlier);
  const target = status.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const undisturbed = !deletion && !target;
  const child = readChild(object, jobName);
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
    run: readNumber(annotations[POD_ANNOTATIONS.run]),
    attempt: readNumber(annotations[POD_ANNOTATIONS.attempt]) ?? 0,
    earlierRetries: readNumber(annotations[POD_ANNOTATIONS.retries]) ?? 0,
    perJobService: annotations[POD_ANNOTATIONS.service] === 'per-job',
    jobSize: readNumber(annotations[POD_ANNOTATIONS.size]),
    createdAt: parseTime(metadata.creationTimestamp),
    phase,
    node: spec?.nodeName,
    restarts: everyContainer.reduce((sum, container) => sum + (container.restartCount ?? 0), 0),
    exit,
    crash: readCrash(training ? [training, ...everyContainer] : everyContainer),
    finishedAt: endTimes.length > 0 ? Math.max(...endTimes) : undefined,
    lingering: lingering.length > 0 ? lingering : undefined,
    trouble: readTrouble(status, [...initContainers, ...containers]),
    deletion,
    held: Boolean(metadata.finalizers?.length),
    // The first mark stands: a drain overwrites the reason of a pod that its kubelet had already evicted.
    disruption:
      target &&
      (earlier?.disruption ?? {
        reason: target.reason ?? 'DisruptionTarget',
        at: parseTime(target.lastTransitionTime),
      }),
    seenEnded: hasEnded({ phase }) && (undisturbed || earlier?.seenEnded === true),
    seenExited: exit !== undefined && (undisturbed || earlier?.seenExited === true),
    gone: false,
  };
}

/**
 * The kubelet's last delete, with no grace period, moves `deletionTimestamp` up to the present: past the exit that the
 * first delete caused. So the earliest request that we have seen is the one that counts.
 */
function readDeletion(metadata: ObjectMeta, earlier: Pod | undefined): Pod['deletion'] {
  const stamp = parseTime(metadata.deletionTimestamp);
  if (stamp === undefined) return undefined;
  const graceMs = (metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  return {
    requestedAt: Math.min(stamp - graceMs, earlier?.deletion?.requestedAt ?? Infinity),
    graceEndsAt: graceMs > 0 ? stamp : undefined,
  };
}

function readNumber(text: string | undefined): number | undefined {
  return text !== undefined && /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

function readExit(container: string, state: ContainerState | undefined): Exit | undefined {
  const ended = state?.terminated;
  return ended && { container, code: ended.exitCode ?? 0, reason: ended.reason, at: parseTime(ended.finishedAt) };
}

function readCrash(containers: readonly ContainerStatus[]): Exit | undefined {
  for (const { name, state, lastState } of containers) {
    const exit = readExit(name, state) ?? readExit(name, lastState);
    if (exit && exit.code !== 0) return exit;
  }
  return undefined;
}

const ORDINARY_WAITS: ReadonlySet<string> = new Set(['ContainerCreating', 'PodInitializing']);
const MAX_MESSAGE_LENGTH = 512;

function readTrouble(
  status: NonNullable<PodObject['status']>,
  containers: readonly ContainerStatus[],
): Trouble | undefined {
  const trouble = (reason: string, message: string | undefined, container?: string): Trouble => ({
    container,
    reason,
    message: clip(message ?? '', MAX_MESSAGE_LENGTH),
  });
  if (status.reason) return trouble(status.reason, status.message);
  if (status.phase === 'Unknown') return trouble('NodeLost', 'its node does not report');
  for (const { name, state } of containers) {
    const { reason, message } = state?.waiting ?? {};
    if (reason && !ORDINARY_WAITS.has(reason)) return trouble(reason, message, name);
  }
  const unscheduled = status.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled && trouble(unscheduled.reason ?? 'Unschedulable', unscheduled.message);
}
