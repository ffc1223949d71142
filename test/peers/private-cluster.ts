import { onTestFailed, onTestFinished } from 'vitest';
import { type ClusterOptions, type PrivateCluster, startCluster } from '../kit/real/harness.js';

/** Call inside a test: a cluster that ends with it. Our operators' output is shown if it fails. */
export async function privateCluster(options?: ClusterOptions): Promise<PrivateCluster> {
  const cluster = await startCluster(options);
  onTestFailed(() => {
    for (const { lines } of cluster.operators) console.error(lines.slice(-30).join('\n'));
  });
  onTestFinished(() => cluster.stop(), 60_000);
  return cluster;
}
