// Sorts a job's children once: which pod stands for which replica, which count for nothing, and what the ledger must
// learn from them. Every other rule reads the result.
import { isOwnedBy, type Child } from './child.js';
import { consequenceOf, fateOf, podRestartPolicy, type Fate } from './fate.js';
import type { Job } from './job.js';
import { recordOf, settled, withRecords, type Ledger, type RecordChange, type ReplicaRecord } from './ledger.js';
import type { Observation } from './observation.js';
import { hasEnded, type Pod } from './pod.js';
import { MAX_REPLICAS, type ReplicaGroup } from './spec.js';
import { leadOf } from './tensorflow.js';

export interface Group extends ReplicaGroup {
  readonly size: number;
  readonly replicas: readonly Replica[];
}

export interface Replica {
  readonly group: Group;
  readonly index: number;
  readonly record: ReplicaRecord;
  /** The pod that counts for it. It may be gone. */
  readonly pod: Pod | undefined;
  /** Its pod's fate, or its stored outcome. */
  readonly fate: Fate | 'missing';
  /** A pod that holds its name and does not count: a discarded one, or somebody else's. */
  readonly occupant: Pod | undefined;
  /** An earlier pod of this run was lost, and that was learnt only after its place had been filled. */
  readonly lostEarlier: boolean;
}

export interface Census {
  readonly groups: readonly Group[];
  readonly replicas: readonly Replica[];
  readonly lead: Group | undefined;
  /** The ledger with what the pods have added to it: outcomes and container restarts. */
  readonly ledger: Ledger;
  /** The job's own pods that count for nothing, and must go. */
  readonly discarded: readonly Pod[];
  /** The pods whose end the given ledger did not know of. */
  readonly newlyEnded: readonly Pod[];
  /** A pod whose container has restarted since the given ledger was written. */
  readonly newlyRestarted: Pod | undefined;
}

type Draft<T> = { -readonly [Key in keyof T]: T[Key] };

export function takeCensus(observation: Observation, ledger: Ledger): Census {
  const { job } = observation;
  const slots = new Map<string, Draft<Replica>[]>();
  const groups = job.spec.groups.map((spec): Group => {
    const replicas: Draft<Replica>[] = [];
    const group: Group = { ...spec, size: spec.size ?? presentSize(observation, ledger, spec.label), replicas };
    for (let index = 0; index < group.size; index++) {
      const record = recordOf(ledger, group.label, index);
      const fate = record.outcome === 'Succeeded' ? 'succeeded' : record.outcome ? 'failed' : 'missing';
      replicas.push({ group, index, record, pod: undefined, fate, occupant: undefined, lostEarlier: false });
    }
    slots.set(group.label, replicas);
    return group;
  });
  const lead = leadOf(groups);
  const discarded: Pod[] = [];
  const newlyEnded: Pod[] = [];
  const changes: RecordChange[] = [];
  let newlyRestarted: Pod | undefined;

  // Pods that have gone come first: their outcome stands over whatever has taken their name since.
  const pods = observation.pods.some(({ gone }) => gone)
    ? observation.pods.toSorted((a, b) => Number(b.gone) - Number(a.gone))
    : observation.pods;
  for (const pod of pods) {
    const replica = slots.get(pod.label)?.[pod.index];
    const own = isOwnedBy(pod, job) && pod.wellLabelled;
    if (!own || !replica || !counts(pod, replica, ledger, job)) {
      if (pod.gone) continue;
      if (replica) replica.occupant = pod;
      // A spec with no lead is a mistake, not a wish to scale down to nothing. Its pods go only with their run.
      const unwanted = lead !== undefined || ((pod.run ?? 0) < ledger.run && !hasEnded(pod));
      if (own && (replica || (unwanted && pod.index >= 0))) discarded.push(pod);
      continue;
    }
    if (replica.pod && replica.fate === 'failed' && !replica.record.outcome) {
      if (!pod.gone) replica.occupant = pod;
      continue;
    }
    if (replica.fate === 'leaving') replica.lostEarlier = true;
    replica.pod = pod;
    if (replica.record.outcome) continue;
    replica.fate = fateOf(pod, job, replica.group);
    if (replica.fate === 'succeeded' || replica.fate === 'failed') newlyEnded.push(pod);
    const record = learn(replica, pod, job);
    if (record.retries > replica.record.retries) newlyRestarted = pod;
    if (record !== replica.record) changes.push({ label: pod.label, index: pod.index, record });
    replica.record = record;
  }
  const replicas = groups.flatMap((group) => group.replicas);
  return { groups, replicas, lead, ledger: withRecords(ledger, changes), discarded, newlyEnded, newlyRestarted };
}

function counts(pod: Pod, { record, group }: Replica, ledger: Ledger, job: Job): boolean {
  const ofThisRun = (pod.run ?? 0) >= ledger.run;
  if (!record.outcome) return ofThisRun && pod.attempt >= record.attempt;
  if (hasEnded(pod)) return true;
  // The replica is done, yet this pod is active. Either only its sidecars run on, or a stale instance made it late.
  const fate = fateOf(pod, job, group);
  return ofThisRun && (fate === 'succeeded' || fate === 'failed');
}

/** The replica's record, with what its pod shows. The same object if that is nothing new. */
function learn({ record, fate, group }: Replica, pod: Pod, job: Job): ReplicaRecord {
  let learnt = record;
  // A pod carries its replica's retries at its birth, so this sum can be taken any number of times.
  const retries = pod.earlierRetries + pod.restarts;
  if (countsRestarts(job, group) && retries > record.retries) learnt = { ...learnt, retries };
  if (fate === 'succeeded') return { ...settled(learnt), outcome: 'Succeeded' };
  if (fate === 'failed' && consequenceOf(pod, job, group) === 'tolerate') {
    return { ...settled(learnt), outcome: 'Failed' };
  }
  // The kubelet's last delete moves the deletion's time past this exit, which a later instance would take for a result.
  if (fate === 'leaving' && pod.held && hasEnded(pod)) return { ...learnt, attempt: pod.attempt + 1 };
  return fate === 'running' && learnt.replacing ? settled(learnt) : learnt;
}

export function countsRestarts(job: Job, group: ReplicaGroup): boolean {
  return (
    podRestartPolicy(job, group) !== 'Never' || (group.restartPolicy === 'ExitCode' && !job.options.restartWholeJob)
  );
}

/** The size of a group whose `replicas` cannot be honoured: it neither grows nor shrinks. */
function presentSize({ job, pods, services }: Observation, ledger: Ledger, label: string): number {
  const ofGroup = (child: Child): boolean => child.label === label && isOwnedBy(child, job);
  const indexes = [...pods, ...services].filter(ofGroup).map(({ index }) => index);
  const highest = Math.max(-1, ...indexes, ...(ledger.replicas.get(label)?.keys() ?? []));
  return Math.min(highest + 1, MAX_REPLICAS);
}

export function hasStarted({ fate }: Replica): boolean {
  return fate === 'running' || fate === 'succeeded' || fate === 'failed';
}

/** Its pod failed, and the ledger has yet to say what comes of that. */
export function hasFallen(replica: Replica): replica is Replica & { pod: Pod } {
  return replica.fate === 'failed' && !replica.record.outcome && replica.pod !== undefined;
}

export function changeOf({ group, index }: Replica, record: ReplicaRecord): RecordChange {
  return { label: group.label, index, record };
}
