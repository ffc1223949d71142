// Explains one job from the API server's objects alone, by the same chart and rules that run it. It serves the
// dashboard and `explain`, so it must never carry a pod's environment or command.
import { JobActor } from '../../machines/job/actor.js';
import type { Condition, JobObject, KubeObject, PodObject } from '../../machines/job/model/api.js';
import { readChild } from '../../machines/job/model/child.js';
import { isOurs, readJob } from '../../machines/job/model/job.js';
import type { Kind } from '../../machines/job/model/kind.js';
import { totalRetries, type Disruption } from '../../machines/job/model/ledger.js';
import { describeProblem } from '../../machines/job/model/problem.js';
import { isFinished } from '../../machines/job/model/state.js';
import { counted } from '../../machines/job/model/text.js';
import { REFUSAL_REASONS, type Observation } from '../../machines/job/observe/observation.js';
import { readPod } from '../../machines/job/observe/read-pod.js';
import { childName, type PodState, type Replica } from '../../machines/job/observe/replica.js';
import { totalRestarts } from '../../machines/job/observe/restarts.js';
import { beginPass, type Pass } from '../../machines/job/pass.js';
import type { Timer } from '../../machines/job/plan/intents.js';
import { backoffLimitOf } from '../../machines/job/policy/backoff-limit.js';
import type { Wait } from '../../machines/job/status/reasons.js';
import { optionEffects, type OptionEffect } from './option-effects.js';
import { summarize, type JobSummary } from './summary.js';

export interface ReplicaDiagnosis {
  readonly type: string;
  readonly index: number;
  readonly name: string;
  /** What the operator makes of it, which outlives its pod. */
  readonly fate: PodState | 'missing';
  /** Undefined when it has no pod. */
  readonly phase: string | undefined;
  readonly terminating: boolean;
  readonly exitCode: number | undefined;
  /** Such as OOMKilled, ImagePullBackOff or Unschedulable. */
  readonly reason: string | undefined;
  /** Container restarts in its present pod. */
  readonly restarts: number;
  readonly retries: number;
  readonly node: string | undefined;
}

export interface Diagnosis extends JobSummary {
  readonly substate: string;
  /** What the job waits for, or why it ended. Never empty. */
  readonly sentence: string;
  readonly nextTimer: Timer | undefined;
  readonly backoffLimit: number | undefined;
  /** The job's options, by their names without our prefix. */
  readonly options: Record<string, string>;
  readonly optionEffects: readonly OptionEffect[];
  readonly problems: readonly string[];
  readonly conditions: readonly Condition[];
  readonly replicaDetails: readonly ReplicaDiagnosis[];
  /** The latest few, the newest last. */
  readonly disruptions: readonly Disruption[];
}

/** The stored reasons that only the operator can know of, so that its word is taken over what the pods suggest. */
const KNOWN_ONLY_TO_OPERATOR: ReadonlyMap<string | undefined, Wait> = new Map([
  ...REFUSAL_REASONS.map((reason): [string, Wait] => [reason, 'blocked']),
  ['WaitingForGang', 'waitingForGang'],
]);

export function diagnose(
  object: JobObject,
  kind: Kind,
  pods: readonly PodObject[],
  services: readonly KubeObject[],
  now: number,
): Diagnosis {
  const job = readJob(object, kind, {});
  const observation: Observation = {
    now,
    settings: {},
    job,
    pods: pods.map((pod) => readPod(pod, job.name, kind)),
    services: services.map((service) => readChild(service, job.name, kind)),
    podsConfirmed: true,
  };
  const pass = beginPass(observation);
  const summary = summarize(object, kind);
  const decision = new JobActor().decide(observation);
  const storedWait = KNOWN_ONLY_TO_OPERATOR.get(summary.reason);
  const staysPut = decision.state === job.state;
  const live = staysPut && !storedWait && !isFinished(job.state) ? decision.explanation : summary;
  const effects = optionEffects(object.metadata.annotations, job);
  return {
    ...summary,
    reason: live?.reason,
    message: live?.message,
    retries: totalRetries(pass.ledger),
    substate: storedWait ?? (staysPut ? decision.substate : job.state === 'Suspended' ? 'paused' : 'starting'),
    sentence:
      whyUnattended(object, summary, storedWait ? job.state : decision.state) ??
      live?.message ??
      describeProgress(pass),
    nextTimer: isOurs(object) && staysPut ? decision.timer : undefined,
    backoffLimit: backoffLimitOf(job),
    options: Object.fromEntries(effects.map(({ name, value }) => [name, value])),
    optionEffects: effects,
    problems: job.problems.slice(0, 20).map(describeProblem),
    conditions: job.status.conditions ?? [],
    disruptions: job.ledger?.disruptions ?? [],
    replicaDetails: pass.inventory.replicas.map((replica) => describeReplica(job.name, replica)),
  };
}

/** Why the stored state may not be what the job's pods call for. */
function whyUnattended(
  { metadata, status }: JobObject,
  { managedBy, state }: JobSummary,
  due: string,
): string | undefined {
  if (metadata.deletionTimestamp) return 'The job is being deleted.';
  if (managedBy !== undefined) return `The job is managed by ${managedBy}, so this operator leaves it alone.`;
  if (!status?.conditions)
    return 'No operator has taken the job up yet. If this lasts, check that one runs and watches its namespace.';
  if (state === due) return undefined;
  return `The job is due to move from ${state} to ${due}. If this lasts, check that the operator is running.`;
}

function describeProgress({ job, inventory }: Pass): string {
  if (isFinished(job.state)) return `The job has ${job.state.toLowerCase()}.`;
  const running = inventory.replicas.filter(({ podState }) => podState === 'running').length;
  return `Training: ${running} of ${counted(inventory.replicas.length, 'replica')} running.`;
}

function describeReplica(jobName: string, replica: Replica): ReplicaDiagnosis {
  const pod = replica.pod ?? replica.occupant;
  const exit = pod?.exit ?? pod?.crash;
  return {
    type: replica.group.type,
    index: replica.index,
    name: childName(jobName, replica),
    fate: replica.podState,
    phase: pod?.phase,
    terminating: pod?.deleting ?? false,
    exitCode: exit?.code,
    reason: (pod?.silence && 'NodeLost') ?? pod?.blocker?.reason ?? pod?.mark?.reason ?? exit?.reason,
    restarts: totalRestarts(pod?.restarts),
    retries: replica.record.retries,
    node: pod?.node,
  };
}
