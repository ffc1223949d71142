// Explains one job from the API server's objects alone, by the same chart and rules that run it. It serves the
// dashboard and `explain`, so it must never carry a pod's environment or command.
import { JobActor } from './actor.js';
import type { Condition, KubeObject, PodObject, TFJob } from './api.js';
import type { Replica } from './census.js';
import { readChild } from './child.js';
import { isFinished } from './conditions.js';
import { recordLosses } from './disruption.js';
import { explain, type Wait } from './explanation.js';
import type { Fate } from './fate.js';
import type { Timer } from './intents.js';
import { isOurs, readJob } from './job.js';
import { totalRetries, type Disruption } from './ledger.js';
import { REFUSAL_REASONS, type Observation } from './observation.js';
import { optionEntries } from './options.js';
import { beginPass, type Pass } from './pass.js';
import { readPod } from './pod.js';
import { childName } from './replicas.js';
import { backoffLimitOf } from './backoff-limit.js';
import { totalRestarts } from './restarts.js';
import { summarize, type JobSummary } from './summary.js';
import { clip, counted } from './text.js';

export interface ReplicaDiagnosis {
  readonly type: string;
  readonly index: number;
  readonly name: string;
  /** What the operator makes of it, which outlives its pod. */
  readonly fate: Fate | 'missing';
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
  readonly problems: readonly string[];
  readonly conditions: readonly Condition[];
  readonly replicaDetails: readonly ReplicaDiagnosis[];
  /** The latest few, the newest last. */
  readonly disruptions: readonly Disruption[];
}

/** Only the operator can know of these, so its stored word is taken over what the pods suggest. */
const SUBSTATES_BY_STORED_REASON: ReadonlyMap<string, Wait> = new Map([
  ...REFUSAL_REASONS.map((reason): [string, Wait] => [reason, 'blocked']),
  ['WaitingForGang', 'waitingForGang'],
]);

export function diagnose(
  object: TFJob,
  pods: readonly PodObject[],
  services: readonly KubeObject[],
  now: number,
): Diagnosis {
  const job = readJob(object, {});
  const observation: Observation = {
    now,
    settings: {},
    job,
    pods: pods.map((pod) => readPod(pod, job.name)),
    services: services.map((service) => readChild(service, job.name)),
    podsConfirmed: true,
  };
  const pass = recordLosses(beginPass(observation));
  const summary = summarize(object);
  const decision = new JobActor().decide('resync', observation);
  const storedWait = SUBSTATES_BY_STORED_REASON.get(summary.reason ?? '');
  const settled = decision.state === job.state;
  const substate = storedWait ?? (settled ? decision.substate : job.state === 'Suspended' ? 'paused' : 'starting');
  const live = settled && !storedWait && !isFinished(job.state) ? explain(pass, substate as Wait) : summary;
  const timer = isOurs(object) && settled ? decision.timer : undefined;
  return {
    ...summary,
    reason: live?.reason,
    message: live?.message,
    retries: totalRetries(pass.ledger),
    substate,
    sentence: neglect(object, summary, decision.state) ?? live?.message ?? describeProgress(pass),
    nextTimer: timer?.purpose === 'statusWrite' ? laterTimer(observation, timer) : timer,
    backoffLimit: backoffLimitOf(job),
    options: Object.fromEntries(
      optionEntries(object.metadata.annotations).map(([name, value]) => [name, clip(value, 200)]),
    ),
    problems: job.problems.slice(0, 20),
    conditions: job.status.conditions ?? [],
    disruptions: job.ledger?.disruptions ?? [],
    replicaDetails: pass.census.replicas.map((replica) => describeReplica(job.name, replica)),
  };
}

/** A pending status write is no news to a user: look past it, by making it at once. */
function laterTimer(observation: Observation, pending: Timer): Timer | undefined {
  const { job } = observation;
  const unobserved = { ...job, status: { ...job.status, observedGeneration: undefined } };
  const { timer } = new JobActor().decide('resync', { ...observation, job: unobserved });
  return timer?.purpose === pending.purpose ? undefined : timer;
}

/** Why the stored state may not be what the job's pods call for. */
function neglect({ metadata, status }: TFJob, { managedBy, state }: JobSummary, due: string): string | undefined {
  if (metadata.deletionTimestamp) return 'The job is being deleted.';
  if (managedBy !== undefined) return `The job is managed by ${managedBy}, so this operator leaves it alone.`;
  if (!status?.conditions)
    return 'No operator has taken the job up yet. If this lasts, check that one runs and watches its namespace.';
  if (state === due || SUBSTATES_BY_STORED_REASON.has(status.reason ?? '')) return undefined;
  return `The job is due to move from ${state} to ${due}. If this lasts, check that the operator is running.`;
}

function describeProgress({ job, census }: Pass): string {
  if (isFinished(job.state)) return `The job has ${job.state.toLowerCase()}.`;
  const running = census.replicas.filter(({ fate }) => fate === 'running').length;
  return `Training: ${running} of ${counted(census.replicas.length, 'replica')} running.`;
}

function describeReplica(jobName: string, replica: Replica): ReplicaDiagnosis {
  const pod = replica.pod ?? replica.occupant;
  const exit = pod?.exit ?? pod?.crash;
  return {
    type: replica.group.type,
    index: replica.index,
    name: childName(jobName, replica),
    fate: replica.fate,
    phase: pod?.phase,
    terminating: pod?.deleting ?? false,
    exitCode: exit?.code,
    reason: (pod?.silence && 'NodeLost') ?? pod?.trouble?.reason ?? pod?.mark?.reason ?? exit?.reason,
    restarts: totalRestarts(pod?.restarts),
    retries: replica.record.retries,
    node: pod?.node,
  };
}
