import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KINDS } from '../../machines/kinds/kinds.js';
import { parseManifest, readManifest } from '../../src/sandbox/manifest.js';
import { PACKAGE_ROOT } from '../../src/sandbox/package-root.js';
import { PYTORCHJOB } from '../kit/real/kinds.js';
import { jobOf, tfjob } from '../kit/real/tfjob.js';

const EXAMPLES = join(PACKAGE_ROOT, 'examples');
const example = readFileSync(join(EXAMPLES, 'multi-worker.yaml'), 'utf8');
const kindsIn = (bytes: Buffer | string) =>
  parseManifest('job.yaml', Buffer.from(bytes)).objects.map(({ kind }) => kind);

test.each(readdirSync(EXAMPLES))('reads the example %s', async (file) => {
  const { objects, kinds } = await readManifest(join(EXAMPLES, file));
  expect(kinds.map(({ name }) => name)).toEqual([objects.at(-1)?.kind]);
});

test('has an example of every kind', async () => {
  const manifests = await Promise.all(readdirSync(EXAMPLES).map((file) => readManifest(join(EXAMPLES, file))));
  expect(new Set(manifests.flatMap(({ kinds }) => kinds))).toEqual(new Set(KINDS));
});

test.each([
  ['a byte order mark', Buffer.from(`\ufeff${example}`)],
  ['CRLF', Buffer.from(example.replaceAll('\n', '\r\n'))],
  ['UTF-16 LE', Buffer.from(`\ufeff${example}`, 'utf16le')],
  ['UTF-16 BE', Buffer.from(`\ufeff${example}`, 'utf16le').swap16()],
])('reads the same text from a file with %s', (_, bytes) => {
  expect(parseManifest('job.yaml', bytes).text).toBe(example);
});

test('skips empty documents, and opens a JSON list', () => {
  expect(kindsIn(`---\n# nothing\n---\n${example}---\n`)).toEqual(['ConfigMap', 'TFJob']);
  const items = [tfjob('n', 'j', { container: { args: ['true'] } })];
  expect(kindsIn(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))).toEqual(['TFJob']);
});

test.each([
  ['', /^job.yaml holds no TFJob, PyTorchJob, XGBoostJob, JAXJob or PaddleJob$/],
  ['apiVersion: v1\nkind: Pod', /holds no TFJob, .*, only Pod/],
  ['hello', /document 1: not a Kubernetes object/],
  [`${example}---\na: [`, /document 3: .* at line \d+/],
  [JSON.stringify(tfjob('n', 'j')), /container "tensorflow" of Worker has no command/],
  [JSON.stringify(jobOf(PYTORCHJOB, 'n', 'j')), /container "pytorch" of Worker has no command/],
  [Buffer.from('# caf\xe9', 'latin1'), /is not UTF-8/],
])('names what is wrong with a manifest (%#)', (content, message) => {
  expect(() => kindsIn(content)).toThrow(message);
});
