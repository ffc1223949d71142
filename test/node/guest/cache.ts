// What is slow to build is kept in the tool cache, under a name that follows its sources.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cacheDirectory } from '../../../src/sandbox/conda.js';

type Build = (result: string, workspace: string) => Promise<void>;

/** Of some facts, and of the names and contents of files. `paths` are relative to `root`, and may be directories. */
export async function fingerprint(facts: string[], root = '', paths: string[] = []): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify(facts));
  const add = async (path: string): Promise<void> => {
    const file = join(root, path);
    if ((await stat(file)).isFile()) hash.update(path).update(await readFile(file));
    else for (const name of (await readdir(file)).toSorted()) await add(join(path, name));
  };
  for (const path of paths) await add(path);
  return hash.digest('hex').slice(0, 12);
}

/** The cache's directory of this name. On first use `build` fills `result`, which is published by a rename once whole. */
export async function cached(name: string, build: Build): Promise<string> {
  const directory = join(cacheDirectory(process.env), name);
  if (existsSync(directory)) return directory;
  console.error(`Building ${directory}`);
  await mkdir(dirname(directory), { recursive: true });
  const workspace = await mkdtemp(`${directory}@`);
  try {
    const result = join(workspace, 'result');
    await mkdir(result);
    await build(result, workspace);
    await rename(result, directory).catch((error: unknown) => {
      const builtMeanwhile = existsSync(directory);
      if (!builtMeanwhile) throw error;
    });
    return directory;
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}

/** As `cached`, for something big that each edit of the product outdates: it removes the builds of other keys. */
export async function cachedLatest(name: string, key: string, build: Build): Promise<string> {
  const directory = await cached(`${name}-${key}`, build);
  for (const entry of await readdir(dirname(directory))) {
    const isOutdated = new RegExp(`^${name}-\\w+$`).test(entry) && !entry.endsWith(key);
    if (isOutdated) await rm(join(dirname(directory), entry), { recursive: true });
  }
  return directory;
}
