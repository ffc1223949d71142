// Takes the replicas' own endings into the episode. Nothing is judged or charged here.
import { isElastic, type Job } from '../model/job.js';
import { FALLS, isFinal, withRecords, type Fall } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import { failureOf } from '../observe/failure.js';
import { noted, withLedger, type Pass } from '../observe/pass.js';
import { metOwnLimit } from '../observe/pod-state.js';
import { changeOf, hasStarted, isEvaluator, type Replica } from '../observe/replica.js';
import { isFatalCode, toleratesFailure } from '../policy/restart-policy.js';
import { hasElasticQuorum } from '../policy/success.js';
import { MAX_BLAMED, failureOfReplica, fallenReplicas } from './blame.js';
import { RANKS, complaintExplainer, mayHaveGoneUnseen, rankOf } from './complaints.js';
import { MAX_STRIKES, strikesOf } from './strikes.js';

/** A pod as it was when it fell. */
interface End {
  readonly how: Fall['how'];
  readonly pod: Pod;
}

export function collectFalls(pass: Pass): Pass {
  const { job, inventory, now } = pass;
  const fallen = inventory.replicas.flatMap((replica) => {
    const how = howItFell(replica, pass);
    return how && replica.pod ? { replica, last: { how, pod: replica.pod } } : [];
  });
  if (fallen.length === 0) return pass;
  const lastStart = whenAllHadStarted(pass);
  const isExplained = complaintExplainer(pass);
  /** The pods whose words are now the ones that explain their replica's fall. */
  const speakers = new Map<string | undefined, Pod>();
  const changes = fallen.map(({ replica, last }) => {
    const { record, restarts } = replica;
    const { ends, unseen } = newEnds(replica, last, job);
    let { fall } = record;
    // One by one, so that it makes no difference how many of them a pass finds.
    for (const [index, end] of ends.entries()) {
      const hidden = index === 0 ? unseen : 0;
      const fresh = fallOf(end, replica, lastStart, pass);
      const inPlace = end.how === 'restarted';
      const complains = fresh.rank === RANKS.lostAPeer && (inPlace || end.how === 'failed');
      // After a crash of its own, the peers that it misses have followed it.
      const hasCause = complains && (hidden > 0 || Boolean(fall?.times) || isExplained(replica, end.pod, inPlace));
      const follows = hasCause && !job.options.restartReplicasAlone;
      const rank = complains && hidden > 0 ? RANKS.hidden : fresh.rank;
      const next = together(fall, { ...fresh, rank, times: hidden + Number(!follows) }, job);
      if (next.how !== fall?.how || next.code !== fall.code || (!fall.times && !follows))
        speakers.set(end.pod.name, end.pod);
      fall = next;
    }
    const taken = restarts ? { ...restarts.known, training: restarts.shown.training } : record.restarts;
    return changeOf(replica, { ...record, fall, restarts: taken });
  });
  const next = withLedger(pass, withRecords(pass.ledger, changes));
  const failures = fallenReplicas(next)
    .filter(({ record }) => record.fall.how !== 'lost')
    .slice(0, MAX_BLAMED)
    .map((replica) => {
      const speaker = speakers.get(replica.pod?.name);
      return speaker ? failureOf(speaker, now) : failureOfReplica(next, replica);
    });
  return noted(next, 'episode', { ...next.ledger.episode, failures });
}

function howItFell(replica: Replica, { job, now }: Pass): Fall['how'] | undefined {
  const { pod, podState, record, loss, group } = replica;
  if (!pod || isFinal(record.fall) || record.outcome === 'Failed') return undefined;
  if (podState === 'failed') return metOwnLimit(pod, group) ? 'overLimit' : 'failed';
  if (loss && strikesOf(replica, now) >= MAX_STRIKES) return 'unfit';
  // A fatal code does not wait for a sidecar to end the pod.
  const hasExited = podState === 'running' && !pod.mark && pod.exit?.final && pod.othersRun;
  if (hasExited && isFatalCode(pod.exit?.code, job)) return 'failed';
  // Under `Always` a program that has exited with 0 is restarted too. That counts as a helper's restart does.
  return restartsOf(replica) > 0 && (pod.crash || group.restartPolicy !== 'Always') ? 'restarted' : undefined;
}

function restartsOf({ restarts }: Replica): number {
  return restarts ? Math.max(0, restarts.shown.training - restarts.known.training) : 0;
}

/** Those that the ledger has yet to take in, oldest first, and how many came before them that no sight of the pod has shown. */
function newEnds(replica: Replica, last: End, { kind }: Job): { ends: End[]; unseen: number } {
  const { pod, how } = last;
  // The latest may be in the words of its log.
  const latest = pod.crash?.container === kind.container ? pod.crashes?.at(-1) : undefined;
  const ends = (replica.restarts?.crashes ?? []).map((crash): End => ({
    how: 'restarted',
    pod: crash === latest ? pod : { ...pod, crash },
  }));
  if (how !== 'restarted' || ends.length === 0) ends.push(last);
  return { ends, unseen: restartsOf(replica) + Number(how !== 'restarted') - ends.length };
}

function fallOf({ how, pod }: End, { record }: Replica, lastStart: number, { job, now }: Pass): Omit<Fall, 'times'> {
  const { exit, crash } = pod;
  return {
    how,
    // If it was seen standing when it was exposed, it fell after that, whatever its node's clock says.
    at: Math.max(crash?.at ?? now, Math.ceil((record.exposedFrom ?? 0) / 1000) * 1000),
    code: how !== 'restarted' ? exit?.code : crash?.container === job.kind.container ? crash.code : undefined,
    rank: rankOf(crash),
    // Our own clock is never read against a node's.
    early: crash?.at === undefined ? lastStart === Infinity : crash.at < lastStart,
  };
}

/** A replica has one fall: its gravest, at the time of the first that counts. */
export function together(first: Fall | undefined, next: Fall, job: Job): Fall {
  if (!first) return next;
  const gravity = ({ how, code }: Fall): number => FALLS.indexOf(how) + (isFatalCode(code, job) ? 0.5 : 0);
  const [main, other] = first.how === 'lost' || (!first.times && next.times) ? [next, first] : [first, next];
  return {
    ...(gravity(other) > gravity(main) ? other : main),
    at: main.at,
    times: first.times + next.times,
    early: first.early && next.early,
  };
}

/** Of those that training needs. Infinity while some have yet to. */
export function whenAllHadStarted(pass: Pass): number {
  const { job, inventory, now } = pass;
  if (isElastic(job) && !hasElasticQuorum(pass) && !inventory.replicas.every(hasStarted)) return Infinity;
  const unseen = new Set(mayHaveGoneUnseen(pass));
  const startOf = (replica: Replica): number => {
    const { pod, podState, group, record } = replica;
    const isNeeded = !isEvaluator(job, replica) && !toleratesFailure(job, group) && !unseen.has(replica);
    // One that has crashed no longer shows when it first started, and one that waits for the head is ready to.
    const awaitsRetry = record.replacing === 'Failure' && (record.notBefore ?? 0) > now;
    if (!isNeeded || awaitsRetry || podState === 'failed' || pod?.restarts || pod?.awaitsHead) return 0;
    return hasStarted(replica) ? (pod?.startedAt ?? 0) : Infinity;
  };
  return inventory.replicas.reduce((latest, replica) => Math.max(latest, startOf(replica)), 0);
}
