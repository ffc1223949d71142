// A pod's containers: which have exited by themselves and for good, and which their node has lost.
import type { Container, ContainerState, ContainerStatus, PodObject, RestartRule } from '../model/api.js';
import { COULD_NOT_START, type ContainerRole, type Crash, type Exit, type PodOutcome } from '../model/pod.js';
import { mayLackCause, programText, withoutCommandLine } from '../model/program-text.js';
import { clip } from '../model/text.js';
import { parseTime } from '../model/time.js';

const MAX_REASON_LENGTH = 64;
/** The kubelet's back-off leaves far more time than a pass needs before a container can have crashed more often. */
const MAX_CRASHES_KEPT = 3;

export interface ContainerReport {
  readonly name: string;
  readonly role: ContainerRole;
  readonly status: ContainerStatus;
  /** It has a restart policy of its own, in place of the pod's. */
  readonly hasOwnPolicy: boolean;
  /** How the program ended, if it has not run since. */
  readonly exit: Exit | undefined;
  /** The end that the node made up for it, if it has not run since. */
  readonly lost: Exit | undefined;
}

/** The container runtime found it dead when it came back, as after a reboot. The code is 255. */
export const FOUND_DEAD = 'Unknown';
/** The kubelet could not find it. The code is 137, and there is no time. */
export const NOT_FOUND = 'ContainerStatusUnknown';

/** The kubelet's own limit for a termination message. */
const MAX_TEXT_LENGTH = 4096;

/** Such an end says nothing of the program. */
export function isMadeUp(state: ContainerState | undefined): boolean {
  const reason = state?.terminated?.reason;
  return reason === FOUND_DEAD || reason === NOT_FOUND;
}

/** The init containers first, in their order. */
export function readContainers({ spec = {}, status = {} }: PodObject): ContainerReport[] {
  const allRestart = status.conditions?.some(
    ({ type, status }) => type === 'AllContainersRestarting' && status === 'True',
  );
  const read = (reported: ContainerStatus, isInit: boolean): ContainerReport => {
    const { name, state, lastState } = reported;
    const own = (isInit ? spec.initContainers : spec.containers)?.find((container) => container.name === name);
    const role = !isInit ? 'regular' : own?.restartPolicy === 'Always' ? 'sidecar' : 'init';
    const end = (ended: ContainerState | undefined): Exit | undefined =>
      readExit(name, ended, (code) => !allRestart && !restartsAfter(code, role, own, spec.restartPolicy));
    const latest = state?.waiting ? lastState : state;
    return {
      name,
      role,
      status: reported,
      hasOwnPolicy: role !== 'sidecar' && own?.restartPolicy !== undefined,
      exit: isMadeUp(state) ? undefined : end(state),
      lost: isMadeUp(latest) ? end(latest) : undefined,
    };
  };
  return [
    ...(status.initContainerStatuses ?? []).map((reported) => read(reported, true)),
    ...(status.containerStatuses ?? []).map((reported) => read(reported, false)),
  ];
}

/** The container that the pod's outcome hangs on: the first that has not exited with 0, training before its helpers. */
export function decisiveContainer(
  containers: readonly ContainerReport[],
  training: ContainerReport | undefined,
): ContainerReport | undefined {
  const isOpen = ({ exit }: ContainerReport): boolean => exit?.code !== 0;
  // An init container that is long done may be reported as lost, so one counts only while training has never run.
  const init = hasRun(training) ? undefined : containers.find((each) => each.role === 'init' && isOpen(each));
  if (init) return init;
  return training && isOpen(training) ? training : containers.find((each) => each.role === 'regular' && isOpen(each));
}

function hasRun(container: ContainerReport | undefined): boolean {
  const { state, lastState } = container?.status ?? {};
  return Boolean(state?.running ?? container?.exit ?? state?.terminated?.startedAt ?? lastState?.terminated);
}

/** The outcome that the pod's phase will give, once no container can change it. */
export function outcomeOf(containers: readonly ContainerReport[]): PodOutcome | undefined {
  const failedInit = containers.find(({ role, exit }) => role === 'init' && exit?.final && exit.code !== 0);
  const deciding = failedInit ? [failedInit] : containers.filter(({ role }) => role === 'regular');
  if (deciding.length === 0 || !deciding.every(({ exit }) => exit?.final)) return undefined;
  const times = deciding.flatMap(({ exit }) => exit?.at ?? []);
  return {
    succeeded: deciding.every(({ exit }) => exit?.code === 0),
    at: times.length > 0 ? Math.max(...times) : undefined,
  };
}

/** The latest exit with an error of the first of these containers that has had one. */
export function latestCrash(containers: readonly ContainerReport[]): Exit | undefined {
  for (const { name, status, exit } of containers) {
    const latest = exit ?? (isMadeUp(status.lastState) ? undefined : readExit(name, status.lastState, () => false));
    if (latest && latest.code !== 0) return latest;
  }
  return undefined;
}

/** A container shows only its last two ends, so the others come from what was `seen` of it before. */
export function crashesOf({ name, status, exit }: ContainerReport, seen: readonly Crash[] = []): Crash[] | undefined {
  const { restartCount = 0, state, lastState } = status;
  const last = isMadeUp(lastState) ? undefined : readExit(name, lastState, () => false);
  const shown = [
    ...(last?.code ? [{ ...last, restartCount: state?.waiting ? restartCount : restartCount - 1 }] : []),
    ...(exit?.code ? [{ ...exit, restartCount }] : []),
  ];
  const earlier = seen.filter((crash) => crash.restartCount < (shown[0]?.restartCount ?? Infinity));
  return earlier.length + shown.length > 0 ? [...earlier, ...shown].slice(-MAX_CRASHES_KEPT) : undefined;
}

function readExit(
  container: string,
  state: ContainerState | undefined,
  isFinal: (code: number) => boolean,
): Exit | undefined {
  const ended = state?.terminated;
  if (!ended) return undefined;
  const code = ended.exitCode ?? 0;
  const message = code === 0 ? undefined : ended.message?.slice(-MAX_TEXT_LENGTH);
  const isCut = (message !== undefined && mayLackCause(message)) || undefined;
  // The cut may have taken the start of a credential, by which the rest would have been known.
  const words =
    message && programText(isCut ? message.replace(/^\S+/, (word) => (word.length > 12 ? '…' : word)) : message);
  const text = words && ended.reason === COULD_NOT_START ? withoutCommandLine(words) : words;
  const reason = ended.reason && clip(ended.reason, MAX_REASON_LENGTH);
  return {
    container,
    code,
    reason,
    at: parseTime(ended.finishedAt),
    startedAt: parseTime(ended.startedAt),
    text,
    isCut,
    final: isFinal(code),
  };
}

/** As the kubelet decides: by the container's rules, then its own policy, then the pod's. */
function restartsAfter(code: number, role: ContainerRole, own: Container | undefined, podPolicy = 'Never'): boolean {
  const matches = ({ exitCodes }: RestartRule): boolean =>
    exitCodes !== undefined && (exitCodes.values ?? []).includes(code) === (exitCodes.operator === 'In');
  if (own?.restartPolicyRules?.some(matches)) return true;
  const policy = own?.restartPolicy ?? podPolicy;
  return policy !== 'Never' && (code !== 0 || (policy === 'Always' && role !== 'init'));
}
