// After the lead's success the verdict is certain, but may be put off: for an injected sidecar to pass on its results,
// and under `evaluator-wait-seconds` for the evaluator.
import { withLedger, type Pass } from '../observe/pass.js';
import { injectedSidecarsDueAt } from '../observe/pod-state.js';
import { isEvaluator, type Replica } from '../observe/replica.js';
import { activeDeadline, evaluatorDeadline, isDue } from './deadlines.js';
import { hasLeadSucceeded } from './success.js';
import { suspendRequested } from './suspension.js';

export function successWaits(pass: Pass): boolean {
  if (suspendRequested(pass) || isDue(activeDeadline(pass.job), pass.now)) return false;
  return (awaitsEvaluator(pass) || awaitsSidecar(pass)) && hasLeadSucceeded(pass);
}

export function awaitsEvaluator(pass: Pass): boolean {
  const { job, inventory, now } = pass;
  if (job.options.evaluatorWaitSeconds === undefined || isDue(evaluatorDeadline(pass), now)) return false;
  const atWork = ({ group, podState }: Replica): boolean =>
    isEvaluator(job, { group }) && podState !== 'succeeded' && podState !== 'failed';
  return inventory.replicas.some(atWork);
}

function awaitsSidecar({ job, inventory, now }: Pass): boolean {
  const isAwaited = ({ pod }: Replica): boolean => !!pod && !pod.gone && (injectedSidecarsDueAt(pod, job) ?? 0) > now;
  return inventory.lead?.replicas.some(isAwaited) ?? false;
}

/** From here on the verdict is certain, so no other replica's failure is retried or held against the job. */
export function noteLeadSuccess(pass: Pass): Pass {
  if (pass.ledger.leadSucceededAt !== undefined) return pass;
  return withLedger(pass, { ...pass.ledger, leadSucceededAt: pass.now });
}
