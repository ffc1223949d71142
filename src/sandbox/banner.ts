// What the sandbox prints once it is up.
import type { Kind } from '../../machines/job/model/kind.js';
import type { ControlPlane } from './control-plane.js';
import { userNameOf } from './install.js';
import { nodeArguments, type OperatorLaunch, type OperatorProcess } from './operator-process.js';
import { CLI_PATH } from './package-root.js';
import { shellWord } from './shell-word.js';

export function banner(
  plane: ControlPlane,
  kubectl: string,
  launch: OperatorLaunch,
  operators: readonly OperatorProcess[],
  shown: readonly Kind[],
): string {
  const [first] = operators;
  const resources = [...(first ? shown.map(({ plural }) => plural) : []), 'pods'].join();
  return [
    '',
    'The sandbox is up. Its pods are plain processes on this machine: images are ignored and nothing is isolated.',
    'While a job runs, its framework may listen on every network interface, without authentication.',
    '',
    ...(first ? [`  Dashboard   ${first.url('dashboard')}`] : []),
    `  Kubeconfig  ${plane.kubeconfig}`,
    `  Logs        ${plane.directory}`,
    ...operators.map(instanceLine),
    '',
    'Ctrl-C stops it. In another terminal:',
    `  export KUBECONFIG=${shellWord(plane.kubeconfig)}`,
    `  ${shellWord(kubectl)} get ${resources}`,
    `  node ${shellWord(CLI_PATH)} explain NAME`,
    '',
    first
      ? 'To add an instance:'
      : `Deployments make no pods here. After an install, this runs an instance as ${userNameOf(launch.leaseNamespace)}:`,
    `  REDIS_URL=${shellWord(launch.redisUrl)} node ${nodeArguments(launch).map(shellWord).join(' ')}`,
    '',
  ].join('\n');
}

function instanceLine(operator: OperatorProcess): string {
  const metrics = new URL('/metrics', operator.url('metrics')).href;
  return `  Instance    pid ${operator.pid}, id ${operator.id}, dashboard ${operator.url('dashboard')}, metrics ${metrics}`;
}
