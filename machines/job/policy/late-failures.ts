// A job's success counts the replicas that still run as succeeded, since clients expect that. Those that then fail, or
// were failing all along, are counted again. The verdict stands.
import { isOwnedBy } from '../model/child.js';
import type { Job } from '../model/job.js';
import { recordOf } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';
import type { Observation } from '../observe/observation.js';
import { completedAt } from './deadlines.js';
import { ranForMs } from './retry-delay.js';
import { ranBeforeCrashMs } from './running-time.js';

/** The pods whose failure the ledger does not know of. */
export function lateFailures({ job, pods }: Observation): Pod[] {
  const { ledger } = job;
  if (job.state !== 'Succeeded' || !ledger?.edition) return [];
  return pods.filter((pod) => {
    const { outcome, attempt } = recordOf(ledger, pod.label, pod.index);
    const counts = isOwnedBy(pod, job) && !outcome && pod.attempt >= attempt && (pod.run ?? 0) >= ledger.run;
    return counts && !pod.stopping && !pod.deleting && (hasFailed(pod) || wasCrashLooping(pod, job));
  });
}

function hasFailed({ mark, phase, exit, othersRun }: Pod): boolean {
  return mark ? mark.by === 'limit' : phase === 'Failed' || (othersRun && exit?.final === true && exit.code !== 0);
}

/** It is down and waits for a restart, or was only between two crashes at the verdict. */
export function wasCrashLooping(pod: Pod, job: Job): boolean {
  const { crash, exit, blocker, mark } = pod;
  if (mark || (exit?.code === 0 && exit.final)) return false;
  // An exit alone does not tell: a kubelet that evicts a pod shows that first.
  if (crash?.container === job.kind.container && blocker) return true;
  const { ledger } = job;
  const crashes = ledger?.crashLoop?.pod === pod.name ? recordOf(ledger, pod.label, pod.index).restarts?.training : 0;
  const hasGotFurther = ranForMs(pod, completedAt(job) ?? 0) > 2 * ranBeforeCrashMs(pod);
  return crash !== undefined && (crashes ?? 0) > 1 && !hasGotFurther;
}
