// The `kubectl logs` to run. A pod's name outlives it, so a command is given only while it would show the right log.
import { isOwnedBy } from '../../machines/job/model/child.js';
import type { Failure } from '../../machines/job/model/ledger.js';
import type { Pod } from '../../machines/job/model/pod.js';
import type { Observation } from '../../machines/job/observe/observation.js';
import { logsCommand } from './labels.js';

export interface FailureDiagnosis extends Failure {
  /** Undefined once its log is gone. */
  readonly logsCommand: string | undefined;
}

export function withLogsCommands({ job, pods }: Observation, failures: readonly Failure[]): FailureDiagnosis[] {
  return failures.map((failure) => {
    // A node keeps the log of a container's last failed run, and of none before.
    const isLatest = failures.findLast(({ pod }) => pod === failure.pod) === failure;
    const pod = isLatest ? pods.find((each) => each.name === failure.pod && isOwnedBy(each, job)) : undefined;
    if (!pod || !isPodOf(failure, pod)) return { ...failure, logsCommand: undefined };
    const command = logsCommand(job.namespace, pod.name, pod.crash?.container ?? job.kind.container);
    const runsAgain =
      pod.restarts?.containers.some(({ name }) => name === pod.crash?.container) && !pod.crash?.final && !pod.exit;
    return { ...failure, logsCommand: runsAgain ? `${command} --previous` : command };
  });
}

function isPodOf({ exitCode, at }: Failure, { crash, createdAt = Infinity }: Pod): boolean {
  return exitCode === undefined ? createdAt < at : crash?.code === exitCode;
}
