// A scenario is one job, named after it, and steps that a user, a kubelet or a scheduler takes. Nothing in one says
// what should happen: the other operator does.
import type { Manifest } from './manifests.js';
import type { Stage } from './stage.js';

export interface Step {
  play: (stage: Stage) => Promise<unknown>;
  /** Played while the operator is stopped, so that it meets all of the step's changes in one pass. */
  atOnce?: boolean;
  /** Time for a timer to fire, before the outcome is recorded. */
  waitMs?: number;
}

export interface Scenario extends Manifest {
  /** Step 0 is the job's creation, so these count from 1. */
  steps?: Step[];
}

export const live = (play: Step['play'], waitMs?: number): Step => ({ play, waitMs });
export const atOnce = (...plays: Step['play'][]): Step => ({
  atOnce: true,
  play: async (stage) => {
    for (const play of plays) await play(stage);
  },
});
export const runAll = live((stage) => stage.runPending());
export const run =
  (...pods: string[]) =>
  (stage: Stage) =>
    Promise.all(pods.map((pod) => stage.run(pod)));
export const exit =
  (code: number, ...pods: string[]) =>
  (stage: Stage) =>
    Promise.all(pods.map((pod) => (code === 0 ? stage.succeed(pod) : stage.fail(pod, code))));
export const remove =
  (...pods: string[]) =>
  (stage: Stage) =>
    Promise.all(pods.map((pod) => stage.removeReplica(pod)));
export const restarts =
  (count: number, ...pods: string[]) =>
  (stage: Stage) =>
    Promise.all(pods.map((pod) => stage.run(pod, count)));
export const setPolicy = (runPolicy: object) => (stage: Stage) => stage.patch({ spec: { runPolicy } });
export const scale = (count: number) => (stage: Stage) => stage.scale('Worker', count);
export const admit = live((stage) => stage.admitGang());
