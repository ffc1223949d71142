// What a job's GPUs are held for. A pod holds them from when it has a node until it has ended or gone.
import { isOwnedBy } from '../model/child.js';
import { NO_GPUS, holding } from '../model/gpu-time.js';
import { hasEnded, type Pod } from '../model/pod.js';
import type { Observation } from '../observe/observation.js';
import { hasStarted, isEvaluator, type Replica } from '../observe/replica.js';
import { noted, type Pass } from '../observe/pass.js';
import { crashLoopingReplica } from './crash-loop.js';
import { toleratesFailure } from './restart-policy.js';

export function holders({ job, pods }: Observation): Pod[] {
  return pods.filter((pod) => pod.gpus > 0 && pod.node && !pod.gone && !hasEnded(pod) && isOwnedBy(pod, job));
}

export function gpusOf(pods: readonly Pod[]): number {
  return pods.reduce((sum, { gpus }) => sum + gpus, 0);
}

export function meterGpus(pass: Pass): Pass {
  const held = gpusOf(holders(pass));
  if (held === 0 && !pass.ledger.gpu) return pass;
  const training = gpusOf(trainingPods(pass));
  return noted(pass, 'gpu', holding(pass.ledger.gpu, { ...NO_GPUS, training, waiting: held - training }, pass.now));
}

/** While a replica that the others need is not at work, none of them trains. */
function trainingPods(pass: Pass): Pod[] {
  const {
    job,
    inventory: { replicas },
    ledger,
  } = pass;
  if (ledger.silentSince !== undefined) return [];
  const looping = crashLoopingReplica(pass);
  const isAtWork = ({ pod, podState }: Replica): boolean =>
    podState === 'running' && pod?.node !== undefined && !pod.exit && !pod.blocker && !pod.unreachable;
  const isMissed = (replica: Replica): boolean =>
    !isEvaluator(job, replica) &&
    !toleratesFailure(job, replica.group) &&
    (!hasStarted(replica) ||
      replica === looping ||
      replica.record.fall !== undefined ||
      Boolean(replica.pod?.blocker ?? replica.pod?.unreachable));
  const able =
    ledger.leadSucceededAt !== undefined
      ? replicas.filter((replica) => isEvaluator(job, replica))
      : replicas.some(isMissed)
        ? []
        : replicas;
  return able.flatMap((replica) => (replica.pod && isAtWork(replica) && replica !== looping ? replica.pod : []));
}

/** What a finished job holds that `cleanPodPolicy` will not free. */
export function gpusLeftHeld(observation: Observation): number {
  if (observation.job.spec.cleanPodPolicy !== 'None') return 0;
  return gpusOf(holders(observation).filter(({ deleting }) => !deleting));
}
