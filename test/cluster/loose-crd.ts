import { waitFor, type AdminApi } from '../kit/real/index.js';

export const ANYTHING = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

/** A CRD that validates nothing but what `properties` says. */
export async function installLooseCrd(
  api: AdminApi,
  apiVersion: string,
  kind: string,
  properties: object,
  subresources = {},
) {
  const [group, version] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', properties } };
  await api.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources, schema }],
    },
  });
  await waitFor(`${plural} to be served`, () => api.list(`${apiVersion}/${plural}`));
}
