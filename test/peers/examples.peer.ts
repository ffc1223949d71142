// Upstream's own example manifests, read from its checkout and applied as they are.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { KINDS } from '../../machines/kinds/kinds.js';
import { ignoreStatus, Job, Namespace, type TFJobObject } from '../kit/real/harness.js';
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
  need(context, 'PEER_OPERATOR_EXAMPLES');
  const examples = findExamples(peer('PEER_OPERATOR_EXAMPLES'));
  expect(new Set(examples.map(({ kind }) => kind))).toEqual(new Set(KINDS));
  const cluster = await privateCluster(context, 'our');
  await startOurs(cluster);

  const problems: string[] = [];
  for (const { file, path, kind, manifest } of examples) {
    const namespace = (await cluster.createNamespace(manifest.metadata.namespace).catch(ignoreStatus(409))) ?? new Namespace(cluster, manifest.metadata.namespace);
    try {
      const { stdout, stderr } = await namespace.kubectl(['create', `--filename=${path}`, '--output=jsonpath={.metadata.name}']);
      expect(stderr).toBe('');
      const job = new Job(namespace.of(kind), stdout);
      await job.runAll();
      // Several examples have one name and one namespace.
      await job.delete();
      await namespace.waitForPods(job.name, 0);
      await job.hasServices();
    } catch (error) {
      problems.push(`${file}: ${String(error)}`);
    }
  }
  expect(problems).toEqual([]);
});
