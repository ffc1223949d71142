// Writes the generated files under deploy/: the CRD, the chart's copies of it and of the alerts, and the plain manifests.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { DEFAULT_KIND } from '../machines/kinds/kinds.js';
import { ControlPlane } from '../src/sandbox/control-plane.js';
import { findTool } from '../src/sandbox/tools.js';
import { renderCrd } from './crd/definition.js';
import type { OpenApiDocument } from './crd/schema.js';
import { renderManifests } from './manifests.js';

async function write(path: string, text: string): Promise<void> {
  const file = new URL(`../deploy/${path}`, import.meta.url);
  await mkdir(new URL('.', file), { recursive: true });
  await writeFile(file, text);
  process.stdout.write(`deploy/${path}\n`);
}

await write(
  'chart/files/alerts.yaml',
  await readFile(new URL('../deploy/monitoring/alerts.yaml', import.meta.url), 'utf8'),
);
for (const [path, text] of await renderManifests(await findTool('helm'))) await write(`manifests/${path}`, text);

const plane = await ControlPlane.start({ controllers: false });
try {
  const { gitVersion } = await plane.api.request<{ gitVersion: string }>('GET', '/version');
  const crd = renderCrd(
    DEFAULT_KIND,
    await plane.api.request<OpenApiDocument>('GET', '/openapi/v3/api/v1'),
    gitVersion,
  );
  await write('crd.yaml', crd);
  await write('chart/crds/crd.yaml', crd);
} finally {
  await plane.stop();
}
