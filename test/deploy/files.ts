import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { findTool, PACKAGE_ROOT, run } from '../kit/real/harness.js';

export const CHART = join(PACKAGE_ROOT, 'deploy', 'chart');

export const readText = (path: string) => readFileSync(join(PACKAGE_ROOT, path), 'utf8');
export const readYaml = (path: string) => parse(readText(path));
export const schemaOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema;

/** The objects of a release `ops` in namespace `ml`. */
export async function renderChart(values: object = {}, release = 'ops', namespace = 'ml') {
  const args = ['template', release, CHART, `--namespace=${namespace}`, '--kube-version=1.30.0', '--values=-'];
  const { stdout } = await run(await findTool('helm'), args, { input: JSON.stringify(values) });
  return parseAllDocuments(stdout)
    .map((document) => document.toJS())
    .filter(Boolean);
}
