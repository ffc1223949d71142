// Runs once, and only when a selected test file is not a *.unit.test.ts.
import type { TestProject } from 'vitest/node';
import { PACKAGE_ROOT } from '../../../src/sandbox/package-root.js';
import { type ClusterAddress, startCluster } from './cluster.js';
import { run } from './run.js';

declare module 'vitest' {
  interface ProvidedContext {
    cluster: ClusterAddress;
  }
}

async function build(): Promise<void> {
  if (!process.env.TFJOB_SKIP_BUILD) await run('npm', ['run', 'build'], { cwd: PACKAGE_ROOT });
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const [cluster] = await Promise.all([startCluster(), build()]);
  project.provide('cluster', cluster.address);
  project.onTestsRerun(build);
  return () => cluster.stop();
}
