// Preloaded with `node --import`, it stands in for a volume mount: reads under MOUNT_TARGET go to MOUNT_SOURCE.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { MOUNT_SOURCE: source, MOUNT_TARGET: target } = process.env;
const redirect = (path) =>
  typeof path === 'string' && path.startsWith(target) ? source + path.slice(target.length) : path;

for (const [module, name] of [
  [fs, 'existsSync'],
  [fs, 'readFileSync'],
  [fs.promises, 'readFile'],
]) {
  const original = module[name];
  module[name] = (path, ...rest) => original(redirect(path), ...rest);
}
syncBuiltinESMExports();
