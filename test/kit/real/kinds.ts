// What a cluster needs for kinds other than TFJob. A test asks for them: none is installed by default.
import { join } from 'node:path';
import type { Kind } from '../../../machines/job/model/kind.js';
import { API_VERSION } from '../../../machines/job/model/names.js';
import { crdFile } from '../../../src/controller/paths.js';
import type { AdminApi } from '../../../src/sandbox/admin-api.js';
import { type Grant, installCrd, shippedGrants } from '../../../src/sandbox/install.js';
import { PACKAGE_ROOT } from '../../../src/sandbox/package-root.js';

export { JAXJOB } from '../../../machines/kinds/jaxjob/kind.js';
export { PADDLEJOB } from '../../../machines/kinds/paddlejob/kind.js';
export { PYTORCHJOB } from '../../../machines/kinds/pytorchjob/kind.js';
export { TFJOB } from '../../../machines/kinds/tfjob/kind.js';
export { XGBOOSTJOB } from '../../../machines/kinds/xgboostjob/kind.js';

/** For `AdminApi`. */
export const resourceOf = (kind: Kind): string => `${API_VERSION}/${kind.plural}`;
export const AUTOSCALERS = 'autoscaling/v2/horizontalpodautoscalers';

export async function installKinds(api: AdminApi, kinds: readonly Kind[]): Promise<void> {
  await Promise.all(kinds.map((kind) => installCrd(api, join(PACKAGE_ROOT, crdFile(kind)))));
}

/** The shipped rights, with those on TFJobs given on these kinds instead. */
export function grantsForKinds(kinds: readonly Kind[]): Grant[] {
  const renamed = (resource: string) =>
    resource.startsWith('tfjobs') ? kinds.map(({ plural }) => resource.replace('tfjobs', plural)) : resource;
  const grants = shippedGrants().map(({ scope, rules }) => ({
    scope,
    rules: rules.map((rule) => ({ ...rule, resources: rule.resources?.flatMap(renamed) })),
  }));
  if (!kinds.some((kind) => kind.autoscaler !== undefined)) return grants;
  const verbs = ['get', 'list', 'watch', 'create', 'patch', 'delete'];
  const rules = [{ apiGroups: ['autoscaling'], resources: ['horizontalpodautoscalers'], verbs }];
  return [...grants, { scope: 'cluster', rules }];
}
