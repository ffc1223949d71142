// Finds the programs that the sandbox and the tests run: on PATH first, else from conda-forge.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { UsageError } from '../usage-error.js';
import { cachedCommand, condaCommand, findOnPath, type InstallOptions } from './conda.js';

/** What a job's Python must be able to import, and the conda-forge package that brings it. */
export interface Framework {
  module: string;
  condaPackage: string;
  title: string;
}

const TENSORFLOW: Framework = { module: 'tensorflow', condaPackage: 'tensorflow-cpu', title: 'TensorFlow' };
const TF_KERAS: Framework = { module: 'tf_keras', condaPackage: 'tf-keras', title: 'tf_keras' };

/** tf_keras brings its own TensorFlow, so only a manifest that names it pays for it. */
export function frameworkFor(manifestText: string): Framework {
  return /\b(tf_keras|TF_USE_LEGACY_KERAS)\b/.test(manifestText) ? TF_KERAS : TENSORFLOW;
}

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

/** A Python interpreter that has TensorFlow. Undefined only if there is none yet and `install` is false. */
export async function findTensorFlow(
  options: InstallOptions & { install?: boolean; framework?: Framework } = {},
): Promise<string | undefined> {
  const env = options.env ?? process.env;
  const { module, condaPackage, title } = options.framework ?? TENSORFLOW;
  // Asks where the module is, since importing it takes seconds.
  const check = `import importlib.util, sys; sys.exit(importlib.util.find_spec("${module}") is None)`;
  for (const name of ['python3', 'python']) {
    const python = findOnPath(name, env.PATH);
    if (python === undefined) continue;
    try {
      await promisify(execFile)(python, ['-c', check], { env, signal: options.signal });
      return python;
    } catch {
      options.signal?.throwIfAborted();
    }
  }
  if (options.install === false) return cachedCommand(condaPackage, 'python', env);
  return condaCommand(condaPackage, 'python', { ...options, missing: `a Python with ${title}` });
}
