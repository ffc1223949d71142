// What a replica's pod adds to its record that needs no judgement.
import type { Job } from '../model/job.js';
import { withoutPod, type Ledger, type ReplicaRecord } from '../model/ledger.js';
import type { Pod, Restarts } from '../model/pod.js';
import type { Replica } from './replica.js';
import { countRestarts, mergeFreeRestarts } from './restarts.js';

/** The same record if the pod shows nothing new. */
export function withFacts({ record, podState }: Replica, pod: Pod): ReplicaRecord {
  const { fall, exposedFrom, replacing } = record;
  if (podState === 'succeeded') return { ...withoutPod(record), outcome: 'Succeeded', fall, exposedFrom };
  const hasArrived = podState === 'running' && replacing !== undefined;
  const arrived = hasArrived ? { ...record, replacing: undefined, notBefore: undefined } : record;
  // The record of a pod that vanished is kept, as the pod may only have left our sight. One with no restarts is another.
  const restarts = pod.restarts && record.restarts;
  const freeRestarts = pod.restarts && freeRestartsOf(record, pod);
  const unreachable = pod.unreachable && podState === 'running' ? true : undefined;
  const isKnown =
    restarts === record.restarts && freeRestarts === record.freeRestarts && unreachable === record.unreachable;
  return isKnown ? arrived : { ...arrived, restarts, freeRestarts, unreachable };
}

export function newRestarts({ record, group }: Replica, pod: Pod, job: Job, { run }: Ledger): Replica['restarts'] {
  // A pod of the last run stands only for its success.
  if (!pod.restarts || (pod.run ?? 0) < run) return undefined;
  const counted = countable(pod.restarts, pod, job);
  const free = freeRestartsOf(record, pod);
  const shown = countRestarts(counted, free, job, group);
  // With no counts on record, the retries since the pod was made tell how many of its restarts are paid for.
  const paid = Math.max(0, record.retries - pod.earlierRetries);
  const training = Math.min(shown.training, paid);
  const known = record.restarts ?? { training, helpers: Math.min(shown.helpers, paid - training) };
  if (shown.training <= known.training && shown.helpers <= known.helpers) return undefined;
  const fresh = shown.training - known.training;
  const upTo = counted.containers.find(({ name }) => name === job.kind.container)?.count ?? 0;
  const from = upTo - fresh - (free?.length ?? 0);
  const crashes = pod.crashes?.filter(({ restartCount }) => restartCount >= from && restartCount < upTo) ?? [];
  return { known, shown, crashes: fresh > 0 ? crashes.slice(-fresh) : [] };
}

/** Under `restart: replica` a crash counts as it does upstream, once its container has restarted, unless its code is fatal. */
function countable(restarts: Restarts, { crash }: Pod, { options }: Job): Restarts {
  if (!options.restartReplicasAlone || (crash && options.fatalExitCodes?.has(crash.code))) return restarts;
  return { ...restarts, containers: restarts.containers.map((each) => ({ ...each, count: each.made })) };
}

function freeRestartsOf({ freeRestarts }: ReplicaRecord, { restarts }: Pod): readonly string[] | undefined {
  return restarts?.free.length ? mergeFreeRestarts(freeRestarts, restarts.free) : freeRestarts;
}
