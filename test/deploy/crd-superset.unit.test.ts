import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { singularOf } from '../../machines/job/model/kind.js';
import { KINDS } from '../../machines/kinds/kinds.js';
import { crdFile } from '../../src/controller/paths.js';
import { PACKAGE_ROOT } from '../kit/real/harness.js';
import { readYaml, schemaOf } from './files.js';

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

test.for(KINDS)("$name's CRD has every name, column and field of upstream's", (kind, { skip }) => {
  const file = `../shared/data/upstream-v1.9.4-${singularOf(kind)}-crd.yaml`;
  if (!existsSync(join(PACKAGE_ROOT, file))) skip(`${file} is not there to compare with`);
  const [theirs, ours] = [readYaml(file), readYaml(crdFile(kind))];

  expect([...narrowings(schemaOf(theirs), schemaOf(ours), '')]).toEqual([]);

  const { schema: _, additionalPrinterColumns, ...version } = theirs.spec.versions[0];
  expect(ours.metadata.name).toBe(theirs.metadata.name);
  expect(ours.spec).toMatchObject({ ...theirs.spec, versions: [version] });
  expect(ours.spec.versions[0].additionalPrinterColumns.slice(0, 2)).toEqual(additionalPrinterColumns);
});
