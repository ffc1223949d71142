// Finds the programs that the sandbox and the tests run: on PATH first, else from conda-forge.
import { UsageError } from '../usage-error.js';
import { condaCommand, findOnPath, type InstallOptions } from './conda.js';

/** Programs whose conda-forge package has another name. */
const PACKAGES: Readonly<Record<string, string>> = {
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  'kube-scheduler': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  helm: 'kubernetes-helm',
};

/**
 * The absolute path of a program. `condaPackage` may carry a version (`prometheus=3`).
 * TFJOB_KUBERNETES_VERSION selects a Kubernetes release from conda-forge, whatever is on PATH.
 */
export async function findTool(
  command: string,
  options: InstallOptions & { condaPackage?: string } = {},
): Promise<string> {
  const env = options.env ?? process.env;
  const spec = options.condaPackage ?? PACKAGES[command] ?? command;
  const version = env.TFJOB_KUBERNETES_VERSION;
  if (version && spec === 'kubernetes-server') {
    if (!/^\d+\.\d+(\.\d+)?$/.test(version)) {
      throw new UsageError(`TFJOB_KUBERNETES_VERSION must look like 1.31 or 1.31.2, not ${JSON.stringify(version)}`);
    }
    return condaCommand(`${spec}=${version}`, command, options);
  }
  return findOnPath(command, env.PATH) ?? condaCommand(spec, command, options);
}
