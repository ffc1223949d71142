import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../kit/real/harness.js';
import { readYaml, schemaOf } from './files.js';

const UPSTREAM = '../shared/data/upstream-v1.9.4-tfjob-crd.yaml';
const MUST_MATCH = [
  'type',
  'format',
  'pattern',
  'enum',
  'minimum',
  'maximum',
  'x-kubernetes-int-or-string',
  'x-kubernetes-list-map-keys',
];

/** Where our schema would drop or refuse something that theirs takes. */
function* narrowings(theirs, ours, path: string): Generator<string> {
  if (!ours) return yield `${path} is missing`;
  for (const key of MUST_MATCH) {
    if (JSON.stringify(theirs[key]) !== JSON.stringify(ours[key])) yield `${path} differs in ${key}`;
  }
  for (const key of ['x-kubernetes-list-type', 'x-kubernetes-map-type']) {
    // Under server-side apply, two writers conflict over an atomic value that they could otherwise share.
    const isAtomic = (schema) =>
      (schema[key] ?? (key.includes('list') && schema.type === 'array' && 'atomic')) === 'atomic';
    if (isAtomic(ours) && !isAtomic(theirs)) yield `${path} is atomic`;
  }
  for (const name of ours.required ?? []) if (!theirs.required?.includes(name)) yield `${path}.${name} is required`;
  for (const name in theirs.properties) {
    const keptUnchecked = ours['x-kubernetes-preserve-unknown-fields'] && !ours.properties?.[name];
    if (keptUnchecked) continue;
    yield* narrowings(theirs.properties[name], ours.properties?.[name], `${path}.${name}`);
  }
  for (const key of ['items', 'additionalProperties']) {
    if (theirs[key]) yield* narrowings(theirs[key], ours[key], `${path}[]`);
  }
}

test("the CRD has every name, column and field of upstream's", ({ skip }) => {
  if (!existsSync(join(PACKAGE_ROOT, UPSTREAM))) skip(`${UPSTREAM} is not there to compare with`);
  const [theirs, ours] = [readYaml(UPSTREAM), readYaml('deploy/crd.yaml')];

  expect([...narrowings(schemaOf(theirs), schemaOf(ours), '')]).toEqual([]);

  const { schema: _, additionalPrinterColumns, ...version } = theirs.spec.versions[0];
  expect(ours.metadata.name).toBe(theirs.metadata.name);
  expect(ours.spec).toMatchObject({ ...theirs.spec, versions: [version] });
  expect(ours.spec.versions[0].additionalPrinterColumns.slice(0, 2)).toEqual(additionalPrinterColumns);
});
