import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

function findRoot(directory: string): string {
  if (existsSync(join(directory, 'deploy', 'crd.yaml'))) return directory;
  if (dirname(directory) === directory) throw new Error('deploy/crd.yaml is missing from this installation');
  return findRoot(dirname(directory));
}

/** Where deploy/, examples/ and dist/ are, whether this file runs from src/ or from dist/src/. */
export const PACKAGE_ROOT = findRoot(dirname(fileURLToPath(import.meta.url)));

export const CLI_PATH = join(PACKAGE_ROOT, 'dist', 'src', 'cli', 'main.js');
