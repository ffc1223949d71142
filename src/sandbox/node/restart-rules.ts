// Whether a container that has exited runs again in its pod.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { V1Container } from '@kubernetes/client-node';

const GATE = 'ContainerRestartRules';

/** The container's first matching rule decides, then its own policy, then the pod's. */
export function restartsAfter(exitCode: number, container: V1Container, podPolicy: string): boolean {
  const matched = container.restartPolicyRules?.some(
    ({ action, exitCodes }) =>
      action === 'Restart' &&
      exitCodes &&
      (exitCodes.values ?? []).includes(exitCode) === (exitCodes.operator === 'In'),
  );
  const policy = container.restartPolicy ?? podPolicy;
  return matched || policy === 'Always' || (policy === 'OnFailure' && exitCode !== 0);
}

/** The flags with which an API server takes such rules. 1.34 needs a gate, and older ones refuse to start with it. */
export async function restartRuleFlags(apiServer: string): Promise<string[]> {
  const { stdout } = await promisify(execFile)(apiServer, ['--help']);
  return stdout.includes(`${GATE}=`) ? [`--feature-gates=${GATE}=true`] : [];
}
