// Carries out the Dockerfile with a directory for each stage's root, and this machine's Node for its base image.
import { cpSync, existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../kit/real/index.js';
import { scratch } from '../containers.js';
import { readText, readYaml } from '../files.js';
import { copySources, expectWorkingOperator } from './installed.js';

const linesOf = (path: string) =>
  readText(path)
    .split('\n')
    .filter((line) => line !== '' && !line.startsWith('#'));

async function buildContext(): Promise<string> {
  const [first, ...exceptions] = linesOf('.dockerignore');
  expect(first).toBe('*');
  const context = scratch();
  await copySources(context, (path) => exceptions.includes(`!${path.split('/')[0]}`));
  return context;
}

async function build() {
  const context = await buildContext();
  const PATH = process.env
    .PATH!.split(':')
    .filter((directory) => !directory.endsWith('node_modules/.bin'))
    .join(':');
  const roots = new Map<string, string>();
  const newStage = () => ({ root: scratch(), cwd: '', env: {}, user: 'root', ENTRYPOINT: [], CMD: [] });
  let stage;
  for (const line of linesOf('Dockerfile')) {
    const [instruction, ...words] = line.split(' ');
    if (instruction === 'FROM') roots.set(words[2], (stage = newStage()).root);
    else if (instruction === 'WORKDIR') mkdirSync((stage.cwd = join(stage.root, words[0])), { recursive: true });
    else if (instruction === 'ENV') Object.assign(stage.env, Object.fromEntries(words.map((word) => word.split('='))));
    else if (instruction === 'USER') stage.user = words[0];
    else if (instruction === 'ENTRYPOINT' || instruction === 'CMD') stage[instruction] = JSON.parse(words.join(' '));
    else if (instruction === 'RUN') {
      await run('sh', ['-c', words.join(' ')], { cwd: stage.cwd, env: { PATH, NODE_ENV: undefined, ...stage.env } });
    } else if (instruction === 'COPY') {
      const from = words[0].startsWith('--from=') ? roots.get(words.shift()!.slice('--from='.length))! : context;
      const target = words.pop()!;
      for (const source of words) {
        const destination = join(stage.cwd, target, target.endsWith('/') ? source : '');
        cpSync(join(from, source), destination, { recursive: true, verbatimSymlinks: true });
      }
    } else if (instruction !== 'EXPOSE') throw new Error(`this check cannot carry out: ${line}`);
  }
  return { ...stage, env: { PATH, ...stage.env } };
}

const fingerprint = (root: string) =>
  readdirSync(root, { recursive: true, encoding: 'utf8' }).map(
    (path) => `${path} ${statSync(join(root, path)).mtimeMs}`,
  );

test("the Dockerfile's steps give an operator that has only production dependencies, and writes no file", async () => {
  const image = await build();
  expect(image.user).toMatch(/^[1-9]\d*(:\d+)?$/);
  for (const name in readYaml('package.json').devDependencies) {
    // Type declarations also come in with production dependencies.
    if (!name.startsWith('@types/')) expect(existsSync(join(image.cwd, 'node_modules', name)), name).toBe(false);
  }

  const before = fingerprint(image.root);
  const command = [...image.ENTRYPOINT, ...image.CMD].map((word) =>
    word.startsWith('/') ? join(image.root, word) : word,
  );
  await expectWorkingOperator(command, { ...image.env, HOME: image.root, TMPDIR: image.root }, image.cwd);
  expect(fingerprint(image.root)).toEqual(before);
});
