// What docs/guarantees.md promises under a CRD that prunes our status fields and checks next to nothing.
import { describe, expect, test } from 'vitest';
import { conditionOf, waitFor } from '../kit/real/harness.js';
import { installCrds } from './crds.js';
import { settle, startOurs } from './operators.js';
import { need } from './peers.js';
import { privateCluster } from './private-cluster.js';

const PRUNED = 'tfjob_operator_status_pruned';

describe("under the other operator's CRD", () => {
  test('ours warns once, fails bad jobs by their field, and takes to our CRD with no restart', async (context) => {
    need(context, 'PEER_OPERATOR_CRD');
    const cluster = await privateCluster(context, 'their');
    const operator = await startOurs(cluster);
    const namespace = await cluster.createNamespace();

    const mistakes = {
      'spec.runPolicy.cleanPodPolicy': { runPolicy: { cleanPodPolicy: 'Al' } },
      'spec.tfReplicaSpecs.Worker.replicas': { replicas: { Worker: 2_000_000_000 } },
      'spec.tfReplicaSpecs.PS.replicas': { replicas: { Worker: 1, PS: -1 } },
    };
    for (const [index, [path, options]] of Object.entries(mistakes).entries()) {
      await namespace.createJob(`bad-${index}`, options);
      const job = await namespace.waitForState(`bad-${index}`, 'Failed');
      expect(conditionOf(job, 'Failed')?.message?.replace(/\[(\w+)\]/, '.$1')).toContain(path);
    }
    expect(await namespace.pods()).toEqual([]);

    await namespace.createJob('train', { replicas: { Worker: 3 }, spec: { successPolicy: 'AllWorkers' } });
    await namespace.kubelet.run('train-worker-0');
    await namespace.kubelet.succeed('train-worker-1');
    await namespace.kubelet.remove('train-worker-1');
    await settle(cluster);
    expect(await namespace.pod('train-worker-1')).toBeUndefined();
    expect(await operator.metric(PRUNED)).toBe(1);
    expect(operator.logs.filter(({ msg }) => msg?.includes('TFJob CRD prunes'))).toHaveLength(1);

    // What it had kept in memory is stored with the next change, and then outlives it.
    await installCrds(cluster.api, 'our');
    await waitFor('our CRD to be in force', async () => {
      const job = await namespace.patchJob('bad-0', { spec: { backoffLimit: 1 } });
      return job.spec.backoffLimit;
    });
    await namespace.kubelet.succeed('train-worker-2');
    await waitFor('the ledger to be stored', async () => (await namespace.job('train')).status?.ledger);
    // The gauge covers every kind, and each learns of its CRD from a write.
    await settle(cluster);
    await waitFor('the gauge to clear', async () => (await operator.metric(PRUNED)) === 0);
    await operator.stop();
    await startOurs(cluster);
    await namespace.kubelet.succeed('train-worker-0');
    await namespace.waitForState('train', 'Succeeded');
    expect(await namespace.pod('train-worker-1')).toBeUndefined();
  });
});
