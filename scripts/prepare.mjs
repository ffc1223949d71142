// npm runs this after `npm install` in a checkout, before `npm pack`, and in its own clone when it installs from git.
// There may be no node_modules yet, so it is plain JavaScript and imports nothing but Node.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('..', import.meta.url);
const isGlobal = process.env.npm_config_global === 'true' || process.env.npm_config_location === 'global';

// In this case npm links the global folder to its temporary clone, and then deletes the clone: nothing built here would last.
const isGitClone = Boolean(process.env._PACOTE_NO_PREPARE_);
if (isGlobal && isGitClone && process.env.npm_config_install_links !== 'true') {
  console.error('npm cannot install tfjob-operator globally from git this way. Add --install-links to the command.');
  process.exit(1);
}

// npm hands its own settings down, and they would send our dependencies to the global folder, or nowhere.
const env = { ...process.env, npm_config_global: 'false', npm_config_location: 'project', npm_config_dry_run: 'false' };

function run(command, ...args) {
  // Standard output stays npm's: `npm pack` prints the tarball's name there.
  const { status } = spawnSync(command, args, { cwd: fileURLToPath(root), env, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!existsSync(new URL('node_modules/typescript', root))) {
  if (!isGlobal && process.env.npm_command !== 'pack' && process.env.npm_command !== 'publish') {
    console.error('Not building tfjob-operator: its devDependencies were left out.');
    process.exit(0);
  }
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error');
}
run('npm', 'run', '--silent', 'build');
