import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { KINDS } from '../../machines/kinds/kinds.js';
import { findOnPath } from '../../src/sandbox/conda.js';
import { findPython, frameworkFor } from '../../src/sandbox/frameworks.js';
import { scratchDirectory } from '../../src/sandbox/processes.js';
import { findTool } from '../../src/sandbox/tools.js';
import { waitFor } from '../../src/sandbox/wait-for.js';
import { JAXJOB, PYTORCHJOB, TFJOB } from '../kit/real/kinds.js';

/** A machine whose only conda tool is a script: it makes the programs, and then runs `afterwards`. */
function machine(tool: string | undefined, afterwards = '') {
  const scratch = scratchDirectory('tfjob-tools');
  onTestFinished(() => scratch.remove());
  const [bin, cache, calls] = ['bin', 'cache', 'calls'].map((name) => join(scratch.path, name)) as [
    string,
    string,
    string,
  ];
  mkdirSync(bin);
  const install = (name: string, script = '') =>
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const installer = (last: string) =>
    `PATH='${process.env.PATH}'; mkdir -p "$5/bin"; for p in etcd kube-apiserver python; do ln -s ${findOnPath('true', process.env.PATH)} "$5/bin/$p"; done; echo "$9" >> ${calls}; ${last}`;
  if (tool) install(tool, installer(afterwards));
  return {
    bin,
    cache,
    install,
    repair: () => install(tool!, installer('')),
    calls: () => (existsSync(calls) ? readFileSync(calls, 'utf8').trim().split('\n') : []),
    options: { env: { PATH: bin, TFJOB_CACHE_DIR: cache }, progress: () => {} },
  };
}

test('prefers PATH', async () => {
  const { install, bin, options, calls } = machine('micromamba');
  install('etcd');
  expect(await findTool('etcd', options)).toBe(join(bin, 'etcd'));
  expect(calls()).toEqual([]);
});

test.each(['micromamba', 'mamba', 'conda'])('installs once with %s, however many ask at once', async (tool) => {
  const { options, calls, cache } = machine(tool);
  const found = await Promise.all([1, 2, 3].map(() => findTool('etcd', options)));
  expect(new Set(found)).toEqual(new Set([join(cache, 'etcd', 'bin', 'etcd')]));
  expect(existsSync(found[0]!)).toBe(true);
  expect(calls()).toEqual(['etcd']);
});

test.each([
  ['import keras', 'tensorflow-cpu', TFJOB],
  ['import tf_keras as keras', 'tf-keras', TFJOB],
  ['{ name: TF_USE_LEGACY_KERAS, value: "1" }', 'tf-keras', TFJOB],
  ['import torch, tf_keras', 'pytorch-cpu', PYTORCHJOB],
])('for a manifest with %s, installs only %s, and only if it may', async (manifest, installed, kind) => {
  const { options, calls } = machine('micromamba');
  const framework = frameworkFor(kind, manifest);
  expect(await findPython(framework, { ...options, install: false })).toBeUndefined();
  expect(await findPython(framework, options)).toContain(installed);
  expect(calls()).toEqual([installed]);
});

test('has a framework of its own for every kind', () => {
  expect(new Set(KINDS.map((kind) => frameworkFor(kind, '').module)).size).toBe(KINDS.length);
});

/** For `afterwards`: replaces the environment's Python with a script. */
const pythonThat = (script: string) =>
  `rm "$5/bin/python"; printf '#!/bin/sh\\n%s\\n' '${script}' > "$5/bin/python"; chmod +x "$5/bin/python"`;

test('installs a package from PyPI with the pip of a Python of its own', async () => {
  const { options, calls } = machine('micromamba', pythonThat('echo "$@" > "$0.arguments"'));
  const python = await findPython(frameworkFor(JAXJOB, ''), options);
  expect(calls()).toEqual([expect.stringMatching(/^python=/)]);
  expect(readFileSync(`${python}.arguments`, 'utf8')).toMatch(/-m pip install .* jax\n$/);
});

test('keeps no Python whose pip failed', async () => {
  const { options, cache } = machine('micromamba', pythonThat('echo no wheel; exit 1'));
  await expect(findPython(frameworkFor(JAXJOB, ''), options)).rejects.toThrow(/could not install .*jax.*no wheel/s);
  expect(readdirSync(cache)).toEqual([]);
});

test('says what to install when there is no conda tool', async () => {
  await expect(findTool('kube-apiserver', machine(undefined).options)).rejects.toThrow(
    /kube-apiserver on PATH.*Install micromamba.*kubernetes-server/,
  );
});

test('never uses an install that failed or was interrupted', async () => {
  const failing = machine('micromamba', 'echo disk full; exit 3');
  await expect(findTool('etcd', failing.options)).rejects.toThrow(/exit 3.*disk full/s);
  expect(readdirSync(failing.cache)).toEqual([]);

  const slow = machine('micromamba', 'exec sleep 600');
  const interrupt = new AbortController();
  const attempt = findTool('etcd', { ...slow.options, signal: interrupt.signal });
  await waitFor('the install to begin', () => slow.calls().length === 1);
  interrupt.abort();
  await expect(attempt).rejects.toThrow('aborted');
  slow.repair();
  await findTool('etcd', slow.options);
  expect(slow.calls()).toEqual(['etcd', 'etcd']);
});

test('keeps an installed package when asked for a program that it lacks', async () => {
  const { options, calls } = machine('micromamba');
  const etcd = await findTool('etcd', options);
  await expect(findTool('other', { ...options, condaPackage: 'etcd' })).rejects.toThrow('holds no other');
  expect([existsSync(etcd), calls()]).toEqual([true, ['etcd']]);
});

test('takes over from an installer that was killed', async () => {
  const { options, cache } = machine('micromamba');
  const dead = `${2 ** 22 + 1}-${Date.now()}`;
  mkdirSync(join(cache, `etcd@${dead}`), { recursive: true });
  symlinkSync(dead, join(cache, 'install.lock'));
  expect(existsSync(await findTool('etcd', options))).toBe(true);
  expect(readdirSync(cache).sort()).toEqual(['etcd', expect.stringContaining(`etcd@${process.pid}-`)]);
});

test('installs the Kubernetes release that was asked for, whatever is on PATH', async () => {
  const { install, options, calls } = machine('micromamba');
  install('kube-apiserver');
  const find = (version: string) =>
    findTool('kube-apiserver', { ...options, env: { ...options.env, TFJOB_KUBERNETES_VERSION: version } });
  await find('1.31');
  expect(calls()).toEqual(['kubernetes-server=1.31']);
  await expect(find('latest')).rejects.toThrow('must look like 1.31');
});
