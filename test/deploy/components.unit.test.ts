import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { findTool, PACKAGE_ROOT, run } from '../kit/real/harness.js';
import { scratch } from './containers.js';
import { readYaml, renderChart } from './files.js';

/** `base` is a directory of deploy/, or objects. */
async function kustomize(base: string | object[], ...components: string[]) {
  const directory = scratch();
  const shipped = (path: string) => relative(directory, join(PACKAGE_ROOT, 'deploy', path));
  writeFileSync(join(directory, 'base.json'), JSON.stringify({ apiVersion: 'v1', kind: 'List', items: base }));
  const kustomization = {
    resources: [typeof base === 'string' ? shipped(base) : 'base.json'],
    components: components.map((name) => shipped(`components/${name}`)),
  };
  writeFileSync(join(directory, 'kustomization.yaml'), JSON.stringify(kustomization));
  const { stdout } = await run(await findTool('kubectl'), ['--kubeconfig=/dev/null', 'kustomize', directory]);
  return parseAllDocuments(stdout).map((document) => document.toJS());
}

const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);

test.each([
  ['the component', () => kustomize('manifests', 'openshift')],
  ["the chart's values", () => renderChart({ podSecurityContext: { runAsUser: null, runAsGroup: null } })],
])('for OpenShift, no pod names a user or a group under %s', async (_, render) => {
  const restricted = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
  const pods = ofKind(await render(), 'Deployment').map(({ spec }) => spec.template.spec);
  expect(pods.map(({ securityContext }) => securityContext)).toEqual([restricted, restricted]);
});

// The parts of training-operator v1.9.4's manifests that the components touch, with an argument of the user's.
const webhook = (kind: string) => ({ name: `validator.${kind}.training-operator.kubeflow.org` });
const upstream = [
  ...['pytorchjobs', 'tfjobs'].map((plural) => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.kubeflow.org` },
  })),
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'kubeflow', name: 'training-operator' },
    spec: { template: { spec: { containers: [{ name: 'operator', command: ['/manager'], args: ['--mine'] }] } } },
  },
  {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'validator.training-operator.kubeflow.org' },
    webhooks: [webhook('pytorchjob'), webhook('tfjob')],
  },
];

test('the first component takes TFJobs from upstream, and marks its CRD as ours is marked', async () => {
  const objects = await kustomize(upstream, 'upstream-without-tfjob');
  const [{ command, args }] = ofKind(objects, 'Deployment')[0].spec.template.spec.containers;
  const others = ['jaxjob', 'mpijob', 'paddlejob', 'pytorchjob', 'xgboostjob'].map((kind) => `--enable-scheme=${kind}`);
  const { annotations } = readYaml('deploy/crd.yaml').metadata;

  expect([...command, ...args]).toEqual(['/manager', ...others, '--mine']);
  expect(ofKind(objects, 'ValidatingWebhookConfiguration')[0].webhooks).toEqual([webhook('pytorchjob')]);
  expect(annotations).toMatchObject({
    'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
    'kustomize.toolkit.fluxcd.io/prune': 'disabled',
  });
  expect(ofKind(objects, 'CustomResourceDefinition').map(({ metadata }) => metadata.annotations)).toEqual([
    undefined,
    annotations,
  ]);
});

test('the second drops that CRD, and no other', async () => {
  const objects = await kustomize(upstream, 'upstream-without-tfjob', 'upstream-without-tfjob-crd');
  expect(ofKind(objects, 'CustomResourceDefinition')).toEqual([upstream[0]]);
});
