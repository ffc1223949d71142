// What the ledger learns from the pods with no decision taken: outcomes, container restarts, and who ran beside a loss.
import type { Job } from '../model/job.js';
import { withoutPod, type Ledger, type RecordChange, type ReplicaRecord } from '../model/ledger.js';
import type { Pod, Restarts } from '../model/pod.js';
import { CLOCK_MARGIN_MS } from '../model/time.js';
import { consequenceOf, countsAllRestarts, hasFatalCode } from '../policy/restart-policy.js';
import { changeOf, type Draft, type Group, type Loss, type Replica } from './replica.js';
import { mergeFreeRestarts, ownRestarts } from './restarts.js';
import { failuresLeaveTooFew, holdFailures } from './stopped-pods.js';
import { markSurvivors, type OpenReplica } from './survivors.js';

interface Learnt {
  readonly changes: readonly RecordChange[];
  readonly newlyRestarted: Pod | undefined;
}

interface Resize {
  readonly scaledDown: boolean;
  readonly departed: readonly Loss[];
}

export function learn(
  replicas: readonly Draft<Replica>[],
  { departed, scaledDown }: Resize,
  lead: Group | undefined,
  job: Job,
  ledger: Ledger,
  now: number,
): Learnt {
  const open = replicas.filter(
    (replica): replica is OpenReplica => replica.pod !== undefined && !replica.record.outcome,
  );
  const stored = open.map(({ record }) => record);
  for (const replica of open) {
    replica.record = withSigns(replica.record, replica.pod);
    // A pod of the last run stands only for its success. Its restarts were judged when that run ended.
    if ((replica.pod.run ?? 0) >= ledger.run) countRestarts(replica, replica.pod, job);
    noteFatalCode(replica, replica.pod, job);
  }
  markSurvivors(open, replicas, departed, lead, job, now);
  // Only the pass that sees a scale-down can tell that it, and not a failure, left too few replicas.
  const tooFew = scaledDown && failuresLeaveTooFew(replicas, job);
  const mayWait = tooFew ? open.filter(({ podState }) => podState !== 'failed') : open;
  holdFailures(mayWait, lead, job, ledger, now);

  const changes: RecordChange[] = [];
  let newlyRestarted: Pod | undefined;
  for (const [position, replica] of open.entries()) {
    const record = withProgress(replica, replica.pod, job, ledger);
    if (record.retries > replica.record.retries) newlyRestarted = replica.pod;
    if (record !== stored[position]) changes.push(changeOf(replica, record));
    replica.record = record;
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
  const active = replica.podState === 'running' || replica.podState === 'pending';
  // Training that starts again alone cannot rejoin its peers. The round that this calls for is what is charged.
  if (job.options.restartWholeJob) {
    const training = ownRestarts(restarts, free, ({ name, role }) =>
      restarts.together ? role !== 'sidecar' : name === job.kind.container,
    );
    if (training > 0 && active) replica.podState = 'failed';
    if (training > 0) return;
  }
  replica.chargedRestarts = chargeableRestarts(restarts, free, job, replica.group);
}

export function chargeableRestarts(restarts: Restarts, free: readonly string[], job: Job, group: Group): number {
  const all = countsAllRestarts(job, group);
  return ownRestarts(
    restarts,
    free,
    ({ role, hasOwnPolicy }) => all || hasOwnPolicy || (restarts.together && role !== 'sidecar'),
  );
}

/** A fatal code fails the replica even if its pod runs on: under a sidecar, or because its kubelet restarts it. */
function noteFatalCode(replica: Draft<Replica>, pod: Pod, job: Job): void {
  if (replica.podState !== 'running' || pod.mark || !hasFatalCode(pod, job)) return;
  // Any other exit that the kubelet has not moved on from may yet turn out to be an eviction.
  if (pod.exit ? pod.exit.final && pod.othersRun : pod.blocker?.container === job.kind.container) {
    replica.podState = 'failed';
  } else if (!pod.exit && pod.earlierRetries + replica.chargedRestarts > replica.record.retries) {
    replica.podState = 'failed';
    // Left uncharged, that restart is news to every pass until one has acted on it.
    replica.chargedRestarts--;
  }
}

function withProgress(replica: Replica, pod: Pod, job: Job, ledger: Ledger): ReplicaRecord {
  const { record, podState, group, chargedRestarts, failedWithPeer, failureHeld } = replica;
  // A pod carries its replica's retries at its birth, so this sum can be taken any number of times.
  const retries = chargedRestarts > 0 ? pod.earlierRetries + chargedRestarts : 0;
  const learnt = retries > record.retries ? { ...record, retries } : record;
  if (podState === 'succeeded') return { ...withoutPod(learnt), outcome: 'Succeeded' };
  if (podState === 'failed' && !failedWithPeer && !failureHeld && consequenceOf(pod, job, group) === 'tolerate') {
    return { ...withoutPod(learnt), outcome: 'Failed', exitCode: pod.crash?.code, peerLostAt: learnt.peerLostAt };
  }
  if (podState !== 'running' || !learnt.replacing) return learnt;
  const shown = pod.restarts?.free.length ? pod.restarts.free : undefined;
  const freeRestarts = hasComeBack(pod, ledger) ? learnt.freeRestarts : shown;
  return { ...learnt, replacing: undefined, notBefore: undefined, freeRestarts };
}

/** A pod that is older than the loss of its name is no replacement: it had only left our sight. */
function hasComeBack({ name, createdAt = Infinity }: Pod, { disruptions }: Ledger): boolean {
  const loss = disruptions?.findLast(({ pod }) => pod === name);
  return loss !== undefined && createdAt + CLOCK_MARGIN_MS < loss.at;
}
