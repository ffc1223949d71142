// Upstream's own example manifests, read from its checkout and applied as they are.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import type { Kind } from '../../machines/job/model/kind.js';
import { KINDS } from '../../machines/kinds/kinds.js';
import { Job, Namespace, type TFJobObject } from '../kit/real/harness.js';
import { startOurs } from './operators.js';
import { need, peer } from './peers.js';
import { privateCluster } from './private-cluster.js';

/** The files whose first object is a job of one of our kinds. */
function findExamples(directory: string) {
  const files = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((file) => /\.ya?ml$/.test(file));
  return files.flatMap((file) => {
    const path = join(directory, file);
    const manifest = parseAllDocuments(readFileSync(path, 'utf8'))[0]?.toJS() as TFJobObject | undefined;
    const kind = KINDS.find(({ name }) => name === manifest?.kind);
    return kind && manifest?.apiVersion === 'kubeflow.org/v1' ? [{ file, path, kind, manifest }] : [];
  });
}

test("upstream's examples of every kind apply unchanged, get their pods and run", async (context) => {
  const { expect } = context;
  need(context, 'PEER_OPERATOR_EXAMPLES', 'PEER_OPERATOR_CRD');
  const examples = findExamples(peer('PEER_OPERATOR_EXAMPLES'));
  const [cluster, theirs] = await Promise.all([privateCluster(context, 'our'), privateCluster(context, 'their')]);
  await startOurs(cluster);
  for (const name of new Set(examples.flatMap(({ manifest }) => manifest.metadata.namespace ?? []))) {
    await Promise.all([cluster.createNamespace(name), theirs.createNamespace(name)]);
  }
  // An example may have fields that upstream's own CRD does not know.
  const isBroken = (path: string) =>
    theirs.kubectl(['create', '--dry-run=server', `--filename=${path}`]).then(
      () => false,
      (error: unknown) => String(error).includes('unknown field'),
    );

  const ran = new Set<Kind>();
  const problems: string[] = [];
  for (const { file, path, kind, manifest } of examples) {
    // Several examples share a name, so those that name no namespace get one each.
    const own = manifest.metadata.namespace;
    const namespace = own ? new Namespace(cluster, own) : await cluster.createNamespace();
    try {
      const create = ['create', `--filename=${path}`, '--output=jsonpath={.metadata.name}'];
      const { stdout, stderr } = await namespace.kubectl(create);
      if (stderr) problems.push(`${file}: ${stderr}`);
      await new Job(namespace.of(kind), stdout).runAll();
      ran.add(kind);
    } catch (error) {
      if (!(await isBroken(path))) problems.push(`${file}: ${String(error)}`);
    }
  }
  expect(problems).toEqual([]);
  expect(ran).toEqual(new Set(KINDS));
});
