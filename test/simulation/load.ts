// Bundles the simulation with the operator's source and imports it. That is where a mutation is applied, so the
// product needs no switch for it, and a bundle runs faster than modules under a loader.
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { Mutation } from './mutants.js';
import type { simulate } from './simulate.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Inside node_modules, from where the bundle finds its packages. */
const CACHE = join(ROOT, 'node_modules/.cache');

export async function loadSimulation(mutation?: Mutation): Promise<typeof simulate> {
  await mkdir(CACHE, { recursive: true });
  const directory = await mkdtemp(join(CACHE, 'simulation-'));
  const outfile = join(directory, 'simulate.mjs');
  try {
    await build({
      entryPoints: [join(ROOT, 'test/simulation/simulate.ts')],
      outfile,
      bundle: true,
      platform: 'node',
      format: 'esm',
      packages: 'external',
      plugins: mutation ? [await mutate(mutation)] : [],
    });
    return (await import(pathToFileURL(outfile).href)).simulate;
  } finally {
    await rm(directory, { recursive: true });
  }
}

async function mutate(mutation: Mutation): Promise<Plugin> {
  const file = join(ROOT, mutation.file);
  const parts = (await readFile(file, 'utf8')).split(mutation.replace);
  if (parts.length !== 2) {
    throw new Error(`${mutation.file} must hold ${JSON.stringify(mutation.replace)} exactly once: update mutants.ts`);
  }
  const contents = parts.join(mutation.with);
  return {
    name: 'mutate',
    setup: (bundler) =>
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => (path === file ? { contents, loader: 'ts' } : undefined)),
  };
}
