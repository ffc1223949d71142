import type { TestContext } from 'vitest';
import { type AdminApi, type PrivateCluster, startCluster } from '../kit/real/harness.js';
import { installCrds, type Whose } from './crds.js';

type Prepare = (api: AdminApi) => Promise<void>;

export function clusterOfAllKinds(crds: Whose, prepare?: Prepare): Promise<PrivateCluster> {
  return startCluster({
    crd: false,
    prepare: async (api) => {
      await installCrds(api, crds);
      await prepare?.(api);
    },
  });
}

/** A cluster that ends with the test. Our operators' output is shown if it fails. */
export async function privateCluster(context: TestContext, crds: Whose, prepare?: Prepare): Promise<PrivateCluster> {
  const cluster = await clusterOfAllKinds(crds, prepare);
  context.onTestFailed(() => {
    for (const { lines } of cluster.operators) console.error(lines.slice(-30).join('\n'));
  });
  context.onTestFinished(() => cluster.stop(), 60_000);
  return cluster;
}
