// The part of the harness that knows vitest: the shared cluster, and clean-up after each test or file.
import { afterAll, afterEach, beforeAll, inject, onTestFailed, onTestFinished } from 'vitest';
import { Cluster } from './cluster.js';
import type { Namespace } from './namespace.js';

/** A handle on the cluster that all test files share. Its `stop` kills only the operators started through it. */
export function sharedCluster(): Cluster {
  return new Cluster(inject('cluster'));
}

function printOperatorOutput(cluster: Cluster): void {
  for (const { pid, lines } of cluster.operators) console.error(`operator ${pid}:\n${lines.slice(-40).join('\n')}`);
}

/** Call inside a test. When it ends its operators are killed, and their output is shown if it failed. */
export function freshNamespace(name?: string): Promise<Namespace> {
  const cluster = sharedCluster();
  onTestFailed(() => printOperatorOutput(cluster));
  onTestFinished(() => cluster.stop());
  return cluster.createNamespace(name);
}

/**
 * Call at the top of a file or a `describe`: one namespace for all its tests, given by the returned function.
 * An operator takes seconds to start, so tests that can share one should start it in `prepare`.
 */
export function suiteNamespace(prepare?: (namespace: Namespace) => Promise<unknown>): () => Namespace {
  const cluster = sharedCluster();
  let namespace: Namespace;
  beforeAll(async () => {
    namespace = await cluster.createNamespace();
    await prepare?.(namespace);
  });
  afterEach(({ task }) => {
    if (task.result?.state === 'fail') printOperatorOutput(cluster);
  });
  afterAll(() => cluster.stop());
  return () => namespace;
}
