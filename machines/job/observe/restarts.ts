// Containers that the kubelet restarts in place: which of those restarts are the program's, and cost a retry.
import type { ContainerStatus, PodSpec } from '../model/api.js';
import { podRestartPolicy, type Job } from '../model/job.js';
import { MAX_FREE_RESTARTS, type RestartCounts } from '../model/ledger.js';
import type { ContainerRestarts, Restarts } from '../model/pod.js';
import type { ReplicaGroup } from '../model/spec.js';
import { NOT_FOUND, isMadeUp, type ContainerReport } from './containers.js';

/** Undefined if there are none. `earlier` is needed as a pod shows only each container's latest end. */
export function readRestarts(
  spec: PodSpec | undefined,
  containers: readonly ContainerReport[],
  pod: { readonly ended: boolean; readonly marked: boolean },
  earlier: Restarts | undefined,
): Restarts | undefined {
  const touched = containers.filter(({ status, lost }) => status.restartCount || lost || awaitsRestart(status));
  if (touched.length === 0) return earlier;
  const free = touched.flatMap((container) => freeRestartsOf(container, pod).map((n) => `${container.name}:${n}`));
  return {
    containers: touched.map(({ name, role, hasOwnPolicy, status }) => ({
      name,
      role,
      hasOwnPolicy,
      // A pod that ends during a back-off no longer shows that it awaited a restart.
      count: Math.max(
        (status.restartCount ?? 0) + Number(awaitsRestart(status)),
        earlier?.containers.find((each) => each.name === name)?.count ?? 0,
      ),
      made: status.restartCount ?? 0,
    })),
    free: mergeFreeRestarts(earlier?.free, free),
    together: [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].some(({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers'),
    ),
  };
}

/** The crash is news now, and the restart may be five minutes away. */
function awaitsRestart({ state, lastState }: ContainerStatus): boolean {
  return state?.waiting?.reason === 'CrashLoopBackOff' && lastState?.terminated !== undefined && !isMadeUp(lastState);
}

function freeRestartsOf(
  { status: { restartCount = 0, state, lastState }, lost }: ContainerReport,
  { ended, marked }: { readonly ended: boolean; readonly marked: boolean },
): number[] {
  const crashedBefore = lastState?.terminated !== undefined && !isMadeUp(lastState);
  // The kubelet raises the count as soon as it cannot find a container, but for one that it finds dead only at the restart.
  const raisedAlready = lost?.reason === NOT_FOUND && !(ended && crashedBefore);
  const followsLoss = isMadeUp(lastState) && !state?.waiting;
  const unexplained = marked && !crashedBefore;
  return [
    ...(restartCount > 0 && (raisedAlready || followsLoss || unexplained) ? [restartCount] : []),
    ...(lost && lost.reason !== NOT_FOUND ? [restartCount + 1] : []),
  ];
}

/** The same list as `known` if `found` adds nothing to it. */
export function mergeFreeRestarts(known: readonly string[] = [], found: readonly string[]): readonly string[] {
  const added = found.filter((restart) => !known.includes(restart)).slice(0, MAX_FREE_RESTARTS - known.length);
  return added.length > 0 ? [...known, ...added].sort() : known;
}

export function freeRestartsIn(free: readonly string[], container: string): number[] {
  return free.flatMap((restart) =>
    restart.startsWith(`${container}:`) ? Number(restart.slice(container.length + 1)) : [],
  );
}

/** The restarts that the cluster did not cause. A native sidecar's are left out where nothing else would be restarted. */
export function countRestarts(
  restarts: Restarts,
  free: readonly string[] | undefined,
  job: Job,
  group: ReplicaGroup,
): RestartCounts {
  const { together } = restarts;
  const countsAll =
    podRestartPolicy(job, group) !== 'Never' || (group.restartPolicy === 'ExitCode' && !job.options.restartWholeJob);
  const trains = ({ name, role }: ContainerRestarts): boolean =>
    together ? role !== 'sidecar' : role === 'init' || name === job.kind.container;
  const training = ownRestarts(restarts, free ?? [], trains);
  const all = ownRestarts(restarts, free ?? [], (each) => countsAll || each.hasOwnPolicy || trains(each));
  return { training, helpers: all - training };
}

/** A restart of all containers is one. */
function ownRestarts(
  { containers, together }: Restarts,
  free: readonly string[],
  counts: (container: ContainerRestarts) => boolean,
): number {
  // A node that comes back runs the init containers again, and leaves no sign of why on them.
  const losses = Math.max(0, ...containers.map(({ name }) => freeRestartsIn(free, name).length));
  const own = containers.filter(counts).map(({ name, role, count }) => {
    const excused = role === 'init' ? losses : freeRestartsIn(free, name).filter((n) => n <= count).length;
    return Math.max(0, count - excused);
  });
  return together ? Math.max(0, ...own) : own.reduce((sum, count) => sum + count, 0);
}

export function totalRestarts(restarts: Restarts | undefined): number {
  return restarts?.containers.reduce((sum, { count }) => sum + count, 0) ?? 0;
}
