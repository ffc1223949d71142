// Ends the collecting: by its ruling if the job goes on, and with no restart if it does not.
import {
  PEER_DISRUPTED,
  isFinal,
  withRecords,
  withoutPod,
  type Disruption,
  type ReplicaRecord,
} from '../model/ledger.js';
import { describeDisruption, describeFailure } from '../model/words.js';
import { noted, withDisruptions, withFailures, withLedger, type Pass } from '../observe/pass.js';
import { changeOf, type Replica } from '../observe/replica.js';
import { RESIZED, wasResized } from '../policy/resize.js';
import { charge, restart } from '../policy/restart.js';
import { MAX_BLAMED, failureOfReplica, fallenReplicas, followsLoss, replicasAtFault } from './blame.js';
import { awaitsRuling } from './close.js';
import { whatIsLeft } from './collect.js';
import { rulingOf, type Ruling } from './decide.js';

/** Pods start again that the job cannot train without. */
export function rulingRestartsJob(pass: Pass): boolean {
  if (!awaitsRuling(pass)) return false;
  const { scope, bill } = rulingOf(pass);
  return typeof scope === 'string' || (scope.length > 0 && bill.length > 0);
}

export function carryOut(pass: Pass): Pass {
  if (!awaitsRuling(pass)) return pass;
  const ruling = rulingOf(pass);
  const { scope, bill, givenUp, excused, crashLoop } = ruling;
  const blamed = [...bill.map(({ replica }) => replica), ...givenUp];
  const recorded = withDisruptions(
    settle(pass, blamed, givenUp),
    excused.slice(0, 1).map((first) => peerDisrupted(pass, first)),
  );
  const restarted = restart(recorded, scope, bill, describeCause(pass, ruling));
  const next = crashLoop ? noted(restarted, 'crashLoop', crashLoop) : restarted;
  const type = blamed[0]?.group.type ?? pass.job.kind.workerType;
  return rulingRestartsJob(pass) ? { ...next, restart: blamed.length > 0 ? { type } : 'loss' } : next;
}

/** For a job that has its verdict, or is sure of it. A failure that it ends on is final, and its exposure is over. */
export function conclude(pass: Pass, { fatal, bill = [] }: Partial<Pick<Ruling, 'fatal' | 'bill'>> = {}): Pass {
  if (!pass.ledger.episode) return pass;
  const own = replicasAtFault(pass);
  const isNew = fatal !== undefined && fatal.replica.record.outcome !== 'Failed';
  const blamed = [...own.slice(0, 1), ...(isNew ? [fatal.replica] : []), ...own];
  const failed = fallenReplicas(pass).filter(
    (replica) => isFinal(replica.record.fall) || (replica === fatal?.replica && fatal.rule === 'fatalCode'),
  );
  const settled = settle(pass, blamed, failed, { isOver: true });
  return withLedger(settled, charge(settled.ledger, bill));
}

/** Takes the falls out of the ledger, and puts the blame in. A loss excuses each replica once. */
function settle(pass: Pass, blamed: readonly Replica[], failed: readonly Replica[], { isOver = false } = {}): Pass {
  const excused = new Set<Replica>(fallenReplicas(pass).filter(followsLoss));
  const settled = (replica: Replica): ReplicaRecord => {
    const { record, restarts } = replica;
    if (failed.includes(replica))
      return { ...withoutPod(record), outcome: 'Failed', exitCode: failureOfReplica(pass, replica).exitCode };
    const exposedFrom = isOver || excused.has(replica) ? undefined : record.exposedFrom;
    return { ...record, fall: undefined, exposedFrom, restarts: restarts?.shown ?? record.restarts };
  };
  const changes = pass.inventory.replicas.map((replica) => changeOf(replica, settled(replica)));
  const ledger = withRecords(pass.ledger, changes);
  const episode = isOver ? undefined : whatIsLeft(ledger, { ...ledger.episode, collectingSince: undefined });
  const failures = [...new Set(blamed)].slice(0, MAX_BLAMED).map((replica) => failureOfReplica(pass, replica));
  return withFailures({ ...pass, ledger: { ...ledger, episode } }, failures);
}

/** One entry stands for all the survivors, who would otherwise push the cause itself out of the record. */
function peerDisrupted(pass: Pass, survivor: Replica): Disruption {
  const { pod, node, container, exitCode } = failureOfReplica(pass, survivor);
  const loss = pass.ledger.episode?.loss;
  const exit = container ? `container ${container} exited with code ${exitCode}` : 'it failed';
  const message = `${exit} after ${loss ? `pod ${loss.pod}` : 'a peer'} was lost`;
  return { at: pass.now, pod, node, exitCode, reason: PEER_DISRUPTED, message };
}

function describeCause(pass: Pass, { bill: [charged], excused: [survivor] }: Ruling): string {
  if (charged?.replica.record.fall) return describeFailure(failureOfReplica(pass, charged.replica));
  if (wasResized(pass)) return RESIZED;
  const follower = fallenReplicas(pass).find(({ record: { fall } }) => fall.how !== 'lost');
  if (follower && !survivor)
    return `${describeFailure(failureOfReplica(pass, follower))} after a peer's failure, which costs no retry`;
  const loss = pass.ledger.episode?.loss ?? pass.ledger.disruptions?.at(-1);
  const lost = loss ? describeDisruption(loss) : 'A replica was lost';
  return survivor ? `${lost}. ${describeFailure(failureOfReplica(pass, survivor))}, which costs no retry` : lost;
}
