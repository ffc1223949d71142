// Runs before `npm start` and `npm test`, when there may be no node_modules: so it is plain JavaScript and imports
// nothing but Node. It installs the locked dependencies unless they are all there.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`tfjob-operator needs Node.js 20.19 or later, and this is ${process.version}.`);
  process.exit(1);
}

const locked = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8')).packages;
let installed = {};
try {
  // npm writes this file last, so an interrupted install has none.
  installed = JSON.parse(readFileSync(join(root, 'node_modules', '.package-lock.json'), 'utf8')).packages;
} catch {
  // Nothing is installed.
}

const complete = Object.entries(locked).every(
  ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
);
if (!complete) {
  console.error('Installing npm dependencies');
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  const { status, error } = spawnSync('npm', args, { cwd: root, stdio: 'inherit' });
  if (error) console.error(`Cannot run npm: ${error.message}`);
  process.exit(status ?? 1);
}
