// The built dashboard in the test's own process, with a real API server and Redis but no controller, so that a test
// decides which jobs it knows of. It has the rights that the chart gives, so a missing one fails the test.
import { pathToFileURL } from 'node:url';
import type { Kind } from '../../machines/job/model/kind.js';
import { Queues } from '../../src/queue/queues.js';
import { parseRedisUrl } from '../../src/queue/redis-settings.js';
import type { InstanceView } from '../../src/sharding/view.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import {
  type Cluster,
  grantsForKinds,
  PACKAGE_ROOT,
  shippedGrants,
  TFJOB,
  uniqueName,
  waitFor,
} from '../kit/real/harness.js';

const built = (path: string) => import(pathToFileURL(`${PACKAGE_ROOT}/dist/src/${path}`).href);

export async function serveDashboard(
  cluster: Cluster,
  options: { redisUrl?: string; auth?: 'kubernetes'; prefix?: string; kinds?: Kind[]; instances?: InstanceView[] } = {},
) {
  const { createDashboard }: typeof import('../../src/dashboard/dashboard.js') = await built('dashboard/dashboard.js');
  // From the same build, or its errors would be of classes that the dashboard does not know.
  const { connect }: typeof import('../../src/kube/client.js') = await built('kube/client.js');
  const [logger, metrics, prefix] = [
    createLogger({ level: 'error' }),
    new Metrics(),
    options.prefix ?? uniqueName('dashboard'),
  ];
  const kinds = options.kinds ?? [TFJOB];
  const grants = [...grantsForKinds(kinds), ...(options.auth ? shippedGrants('optional/rbac-dashboard.yaml') : [])];
  const kubeconfig = cluster.writeKubeconfig(await cluster.account('default', grants));
  const client = await connect({ kubeconfig, metrics });
  const queues = new Queues({
    redis: parseRedisUrl(options.redisUrl ?? cluster.redisUrl, {}),
    prefix,
    concurrency: 1,
    resyncMs: 600_000,
    logger,
    metrics,
  });
  const dashboard = createDashboard({
    client,
    queues,
    prefix,
    logger,
    kinds,
    auth: options.auth,
    namespace: undefined,
    address: { host: '127.0.0.1', port: 0 },
    shardingView: () => ({
      self: 'old_1',
      leader: null,
      charts: { instance: 'Lapsed', leader: 'Following' },
      running: [],
      inContact: true,
      leaseDurationMs: 10_000,
      tableVersion: 2,
      instances: options.instances ?? [
        {
          id: 'old_1',
          lease: 'old',
          leader: false,
          state: 'silent',
          shards: [0],
          kinds: ['tfjob'],
          leaseAgeMs: 8000,
          redisFault: null,
        },
      ],
      shards: [{ shard: 0, owner: 'new_1', settled: false, attended: false }],
      handovers: [{ shard: 0, from: 'old_1', to: 'new_1' }],
    }),
  });
  const url = (await dashboard.listen())!;
  await waitFor('Redis', () => queues.client.status === 'ready');
  async function stop() {
    await dashboard.close();
    await Promise.all([queues.close(), client.close()]);
  }
  return { ...dashboard, url, queues, prefix, metrics, stop };
}

export type ServedDashboard = Awaited<ReturnType<typeof serveDashboard>>;
