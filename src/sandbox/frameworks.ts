// The Python that stands in for the image of each kind of job: one on PATH that has the framework, else one of our own.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Kind } from '../../machines/job/model/kind.js';
import { cachedCommand, condaCommand, findOnPath, type InstallOptions, PYPI } from './conda.js';

/** What a job's Python must be able to import, and the package that brings it. */
export interface Framework {
  module: string;
  spec: string;
  title: string;
}

const TENSORFLOW: Framework = { module: 'tensorflow', spec: 'tensorflow-cpu', title: 'TensorFlow' };
const TF_KERAS: Framework = { module: 'tf_keras', spec: 'tf-keras', title: 'tf_keras' };

/** By a kind's `framework`. Each comes from where its plain package brings no CUDA. */
const FRAMEWORKS: Readonly<Record<string, Framework>> = {
  tensorflow: TENSORFLOW,
  pytorch: { module: 'torch', spec: 'pytorch-cpu', title: 'PyTorch' },
  xgboost: { module: 'xgboost', spec: `${PYPI}xgboost-cpu`, title: 'XGBoost' },
  jax: { module: 'jax', spec: `${PYPI}jax`, title: 'JAX' },
  paddle: { module: 'paddle', spec: `${PYPI}paddlepaddle`, title: 'PaddlePaddle' },
};

/** tf_keras brings its own TensorFlow, so only a manifest that names it pays for it. */
export function frameworkFor(kind: Kind, manifestText: string): Framework {
  const framework = FRAMEWORKS[kind.framework];
  if (!framework) throw new Error(`the sandbox knows no framework for a ${kind.name}`);
  return framework === TENSORFLOW && /\b(tf_keras|TF_USE_LEGACY_KERAS)\b/.test(manifestText) ? TF_KERAS : framework;
}

/** A Python interpreter that has the framework. Undefined only if there is none yet and `install` is false. */
export async function findPython(
  { module, spec, title }: Framework,
  options: InstallOptions & { install?: boolean } = {},
): Promise<string | undefined> {
  const env = options.env ?? process.env;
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
  if (options.install === false) return cachedCommand(spec, 'python', env);
  return condaCommand(spec, 'python', { ...options, missing: `a Python with ${title}` });
}
