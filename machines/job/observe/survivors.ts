// Which replicas ran beside a lost peer, and which have died of that.
import { isElastic, type Job } from '../model/job.js';
import type { Pod } from '../model/pod.js';
import { CLOCK_MARGIN_MS } from '../model/time.js';
import { consequenceOf, isNeededLead } from '../policy/restart-policy.js';
import { lastingSilence } from './losses.js';
import { earliestTime, metOwnLimit } from './pod-state.js';
import type { Draft, Group, Loss, Replica } from './replica.js';

/** How long a survivor may take to notice that its peer has gone, and to give up. */
const PEER_LOSS_WINDOW_MS = 10 * 60_000;

/** A replica that has a pod, and no outcome yet. */
export type OpenReplica = Draft<Replica> & { readonly pod: Pod };

/** Sets `peerLostAt` in the records of those that run beside a loss, and `failedWithPeer` on those that it has killed. */
export function markSurvivors(
  open: readonly OpenReplica[],
  all: readonly Replica[],
  departed: readonly Loss[],
  lead: Group | undefined,
  job: Job,
  now: number,
): void {
  const peers = job.options.restartReplicasAlone ? [] : all;
  const gone = job.options.restartReplicasAlone ? [] : departed;
  const losses = distinct([...gone, ...peers.flatMap(({ loss }) => loss ?? [])]);
  // A replica that starts while a peer's node is silent misses that peer as much as one that ran before.
  const lasting = distinct([
    ...gone,
    ...peers.flatMap((replica) => replica.loss ?? lastingSilence(replica, now) ?? []),
  ]);
  // A silence with no time of its own would move the record's time in every pass.
  const dated = [...losses, ...lasting.filter(({ at }) => at < now)];
  for (const replica of open) {
    const news = replica.record.peerLostAt === undefined ? lasting : dated;
    if (news.length > 0) notePeerLoss(replica, replica.pod, news, now);
    // It restarted in place, and has finished since: there is nothing to start again.
    if (replica.podState === 'succeeded' && followsPeerLoss(replica, replica.pod, now)) replica.chargedRestarts = 0;
  }
  const killed = (replica: OpenReplica): boolean =>
    followsPeerLoss(replica, replica.pod, now) && hasCostlyFailure(replica, replica.pod, lead, job);
  if (!open.some(killed)) return;
  // Where the job then starts again as one, whoever fails in the same moment does so for free too.
  const asOne = !isElastic(job) || job.options.restartWholeJob;
  for (const replica of open) {
    // Neither the loss of its own pod nor a round that it takes no part in is a cause of the restarts that it had before.
    const isOver = ['leaving', 'disrupted', 'succeeded'].includes(replica.podState);
    const standsAlone = !asOne || isOver || crashedBeforeReboot(replica);
    const isOwn = standsAlone && !followsPeerLoss(replica, replica.pod, now);
    replica.failedWithPeer = !isOwn && hasNewFailure(replica, replica.pod);
    if (replica.failedWithPeer) replica.chargedRestarts = 0;
  }
}

/** A later crash may be of the reboot itself, and one whose trace the reboot has wiped may be of a peer's loss. */
function crashedBeforeReboot({ loss, pod: { crash, lostRun } }: OpenReplica): boolean {
  return loss?.how === 'restarted' && (crash?.at ?? Infinity) < (lostRun?.at ?? -Infinity);
}

/** Two for each time are enough, as one may be the replica's own. A wide job would otherwise compare all with all. */
function distinct(losses: readonly Loss[]): Loss[] {
  const counts = new Map<string, number>();
  return losses.filter(({ at, feltFrom, how }) => {
    const key = `${at} ${feltFrom} ${how === 'silent'}`;
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    return count <= 2;
  });
}

function notePeerLoss(replica: Draft<Replica>, pod: Pod, losses: readonly Loss[], now: number): void {
  const failed = hasNewFailure(replica, pod);
  if (!failed && (replica.podState !== 'running' || (replica.loss && replica.loss.how !== 'silent'))) return;
  // One whose training is down already was not running when its peer went.
  const isDown = failed || (pod.crash !== undefined && (pod.exit !== undefined || pod.blocker !== undefined));
  const until = isDown ? failedAt(pod, now) : now;
  let at = replica.record.peerLostAt ?? -Infinity;
  for (const loss of losses) {
    // A pod on a silent node may run on, and miss a peer that has gone. A silent peer may be right beside it.
    if (!failed && pod.silence && loss.how === 'silent') continue;
    if (loss.pod !== pod.name && loss.feltFrom <= until && isInWindow(loss.at, until)) at = Math.max(at, loss.at);
  }
  if (at > (replica.record.peerLostAt ?? -Infinity)) replica.record = { ...replica.record, peerLostAt: at };
}

function followsPeerLoss({ record: { peerLostAt } }: Replica, pod: Pod, now: number): boolean {
  const time = failedAt(pod, now);
  return peerLostAt !== undefined && time >= earliestTime('finds', peerLostAt) && isInWindow(peerLostAt, time);
}

export function isInWindow(lostAt: number, time: number): boolean {
  return time <= lostAt + PEER_LOSS_WINDOW_MS + CLOCK_MARGIN_MS;
}

function failedAt({ crash }: Pod, now: number): number {
  return Math.min(crash?.at ?? now, now);
}

/** No peer is to blame for a limit of the job's own. */
function hasNewFailure({ podState, group, record, chargedRestarts }: Replica, pod: Pod): boolean {
  if (podState === 'failed') return !metOwnLimit(pod, group);
  return pod.earlierRetries + chargedRestarts > record.retries;
}

/** A failure that is tolerated costs nothing, unless the job cannot succeed without that replica, or without enough such. */
function hasCostlyFailure(replica: Replica, pod: Pod, lead: Group | undefined, job: Job): boolean {
  const { podState, group, index } = replica;
  const isNeeded = isElastic(job) || (group === lead && isNeededLead(job, group, index));
  const tolerated = podState === 'failed' && !isNeeded && consequenceOf(pod, job, group) === 'tolerate';
  // A helper that restarts in place is no reason to end training that goes on.
  const onlyAHelper = podState !== 'failed' && pod.crash !== undefined && pod.crash.container !== job.kind.container;
  return !tolerated && !onlyAHelper && hasNewFailure(replica, pod);
}
