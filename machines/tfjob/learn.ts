// What the ledger learns from the pods with no decision taken: outcomes, container restarts, and who ran beside a loss.
import type { Draft, Group, Replica } from './census.js';
import { consequenceOf, metOwnLimit, podRestartPolicy } from './fate.js';
import type { Job } from './job.js';
import { recordOf, settled, type Ledger, type RecordChange, type ReplicaRecord } from './ledger.js';
import { lastingSilence, type Loss } from './losses.js';
import type { Pod } from './pod.js';
import { mergeFreeRestarts, ownRestarts } from './restarts.js';
import type { ReplicaGroup } from './spec.js';
import { TRAINING_CONTAINER } from './tensorflow.js';
import { CLOCK_MARGIN_MS } from './time.js';

/** How long a survivor may take to notice that its peer has gone, and to give up. */
const PEER_LOSS_WINDOW_MS = 10 * 60_000;

interface Learnt {
  readonly changes: readonly RecordChange[];
  readonly newlyRestarted: Pod | undefined;
}

export function learn(replicas: readonly Draft<Replica>[], lead: Group | undefined, job: Job, now: number): Learnt {
  const peers = job.options.restartReplicasAlone ? [] : replicas;
  const losses = peers.flatMap(({ loss }) => loss ?? []);
  // A replica that starts while a peer's node is silent misses that peer as much as one that ran before.
  const lasting = peers.flatMap((replica) => replica.loss ?? lastingSilence(replica, now) ?? []);
  const open = replicas.flatMap((replica) =>
    replica.pod && !replica.record.outcome ? { replica, pod: replica.pod, stored: replica.record } : [],
  );
  for (const { replica, pod } of open) {
    replica.record = withSigns(replica.record, pod);
    countRestarts(replica, pod, job);
    const news = replica.record.peerLostAt === undefined ? lasting : losses;
    if (news.length > 0) notePeerLoss(replica, pod, news, now);
  }

  // The job then starts again as one, so whoever fails in the same moment does so for free too.
  const anyFell = open.some(
    ({ replica, pod }) => followsPeerLoss(replica, pod, now) && hasCostlyFailure(replica, pod, lead, job),
  );
  const changes: RecordChange[] = [];
  let newlyRestarted: Pod | undefined;
  for (const { replica, pod, stored } of open) {
    replica.fellWithPeer = anyFell && hasNewFailure(replica, pod);
    if (replica.fellWithPeer) replica.chargedRestarts = 0;
    replica.record = withProgress(replica, pod, job);
    if (replica.record.retries > stored.retries) newlyRestarted = pod;
    if (replica.record !== stored) changes.push({ label: pod.label, index: pod.index, record: replica.record });
  }
  return { changes, newlyRestarted };
}

/** The record with what the node has done to a pod that runs on. The same object if that is nothing new. */
function withSigns(record: ReplicaRecord, { restarts, silence }: Pod): ReplicaRecord {
  const free = restarts?.free.length ? mergeFreeRestarts(record.freeRestarts, restarts.free) : record.freeRestarts;
  const silent = silence ? true : undefined;
  return free === record.freeRestarts && silent === record.silent ? record : { ...record, freeRestarts: free, silent };
}

function countRestarts(replica: Draft<Replica>, { restarts }: Pod, job: Job): void {
  if (!restarts) return;
  const free = replica.record.freeRestarts ?? [];
  const all = countsAllRestarts(job, replica.group);
  const active = replica.fate === 'running' || replica.fate === 'pending';
  // Training that starts again alone cannot rejoin its peers. The round that this calls for is what is charged.
  if (job.options.restartWholeJob) {
    const training = ownRestarts(restarts, free, ({ name, role }) =>
      restarts.together ? role !== 'sidecar' : name === TRAINING_CONTAINER,
    );
    if (training > 0 && active) replica.fate = 'failed';
    if (training > 0) return;
  }
  replica.chargedRestarts = ownRestarts(
    restarts,
    free,
    ({ role, hasOwnPolicy }) => all || hasOwnPolicy || (restarts.together && role !== 'sidecar'),
  );
}

/** Under any other policy, a native sidecar's restarts are not held against the job. */
function countsAllRestarts(job: Job, group: ReplicaGroup): boolean {
  return (
    podRestartPolicy(job, group) !== 'Never' || (group.restartPolicy === 'ExitCode' && !job.options.restartWholeJob)
  );
}

function notePeerLoss(replica: Draft<Replica>, pod: Pod, losses: readonly Loss[], now: number): void {
  const failed = hasNewFailure(replica, pod);
  if (!failed && (replica.fate !== 'running' || replica.loss || pod.silence)) return;
  const until = failed ? failedAt(pod, now) : now;
  let at = replica.record.peerLostAt ?? -Infinity;
  for (const loss of losses) {
    if (loss.pod !== pod.name && loss.feltFrom <= until && isInWindow(loss.at, until)) at = Math.max(at, loss.at);
  }
  if (at > (replica.record.peerLostAt ?? -Infinity)) replica.record = { ...replica.record, peerLostAt: at };
}

function followsPeerLoss({ record: { peerLostAt } }: Replica, pod: Pod, now: number): boolean {
  return peerLostAt !== undefined && isInWindow(peerLostAt, failedAt(pod, now));
}

function isInWindow(lostAt: number, time: number): boolean {
  return time <= lostAt + PEER_LOSS_WINDOW_MS + CLOCK_MARGIN_MS;
}

function failedAt({ crash }: Pod, now: number): number {
  return Math.min(crash?.at ?? now, now);
}

/** No peer is to blame for a limit of the job's own. */
function hasNewFailure({ fate, group, record, chargedRestarts }: Replica, pod: Pod): boolean {
  if (fate === 'failed') return !metOwnLimit(pod, group);
  return fate !== 'succeeded' && pod.earlierRetries + chargedRestarts > record.retries;
}

/** A failure that is tolerated costs nothing, unless the job cannot succeed without that replica. */
function hasCostlyFailure(replica: Replica, pod: Pod, lead: Group | undefined, job: Job): boolean {
  const { fate, group, index } = replica;
  const isNeeded = group === lead && (index === 0 || job.spec.allWorkersMustSucceed);
  const tolerated = fate === 'failed' && !isNeeded && consequenceOf(pod, job, group) === 'tolerate';
  return !tolerated && hasNewFailure(replica, pod);
}

function withProgress(replica: Replica, pod: Pod, job: Job): ReplicaRecord {
  const { record, fate, group, chargedRestarts, fellWithPeer } = replica;
  // A pod carries its replica's retries at its birth, so this sum can be taken any number of times.
  const retries = chargedRestarts > 0 ? pod.earlierRetries + chargedRestarts : 0;
  const learnt = retries > record.retries ? { ...record, retries } : record;
  if (fate === 'succeeded') return { ...settled(learnt), outcome: 'Succeeded' };
  if (fate === 'failed' && !fellWithPeer && consequenceOf(pod, job, group) === 'tolerate') {
    return { ...settled(learnt), outcome: 'Failed' };
  }
  return fate === 'running' && learnt.replacing ? { ...learnt, replacing: undefined, notBefore: undefined } : learnt;
}

/**
 * An index that is scaled away keeps only its success and its retries, so that it runs if it comes back. Its pod is
 * disowned, or our own deletion of it would then pass for a disruption.
 */
export function scaledAwayRecords(ledger: Ledger, groups: readonly Group[], pods: readonly Pod[]): RecordChange[] {
  const changes: RecordChange[] = [];
  const drop = (label: string, index: number, attempt: number): void => {
    const { outcome, retries } = recordOf(ledger, label, index);
    if (outcome !== 'Succeeded') changes.push({ label, index, record: { attempt, retries } });
  };
  for (const [label, records] of ledger.replicas) {
    const size = groups.find((group) => group.label === label)?.size ?? 0;
    for (const [index, { attempt, outcome, replacing, peerLostAt, freeRestarts, silent }] of records) {
      if (index >= size && (outcome ?? replacing ?? peerLostAt ?? freeRestarts ?? silent))
        drop(label, index, attempt + 1);
    }
  }
  for (const { label, index, run = 0, attempt } of pods) {
    if (run >= ledger.run && attempt >= recordOf(ledger, label, index).attempt) drop(label, index, attempt + 1);
  }
  return changes;
}
