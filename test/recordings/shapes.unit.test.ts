// The played kubelets are made of steps. Each story told in them here must give what the real kubelet wrote.
import { expect, test } from 'vitest';
import * as steps from '../kit/pod-steps.js';
import { recording } from './recordings.js';

const { start, exit, finish, stop, mark, evict, reboot, restart, fallSilent, together } = steps;

const STORIES: Record<string, steps.Step[]> = {
  success: [start(), exit(0), finish()],
  'oom-restarted': [start(), exit(137, { reason: 'OOMKilled' })],
  drain: [start(), mark('EvictionByEvictionAPI'), together(stop(0), finish())],
  'dead-node': [start(), fallSilent(), mark('DeletionByTaintManager'), reboot(), finish()],
  reboot: [start(), fallSilent(), reboot(), finish()],
  'reboot-restarted': [start(), fallSilent(), reboot(), restart()],
  'memory-pressure': [start(), together(steps.loseContainers(), evict('memory'))],
  'storage-limit': [start(), together(steps.loseContainers(), evict('storageLimit')), finish()],
  'storage-limit-exit-0': [start(), evict('storageLimit')],
  'pod-deadline-exit-0': [start(), together(stop(0), evict('deadline'))],
  refusal: [steps.refuse()],
};

/** All that the rules read, but for times and free text. */
function shapeOf({ phase, reason, conditions = [], containerStatuses = [] }: steps.PodStatus) {
  const state = ({ waiting, running, terminated } = {}) =>
    running ? 'running' : (waiting?.reason ?? (terminated && `${terminated.reason} ${terminated.exitCode}`));
  return JSON.stringify({
    phase,
    reason,
    conditions: ['Ready', 'ContainersReady', 'DisruptionTarget'].map((wanted) =>
      conditions.filter(({ type }) => type === wanted).map(({ status, reason }) => [status, reason]),
    ),
    containers: containerStatuses.map((each) => [state(each.state), state(each.lastState), each.restartCount]),
  });
}

test.each(Object.entries(STORIES))('%s is played as it was recorded', (name, story) => {
  const recorded = recording(name).map(({ status }) => shapeOf(status));
  const restartPolicy = name.endsWith('-restarted') ? 'OnFailure' : 'Never';
  let pod = { metadata: {}, spec: { restartPolicy, containers: [{ name: 'tensorflow' }] } };
  const played = story.map((step) => shapeOf((pod = steps.applyStep(pod, step, 0)).status));
  expect([...new Set(recorded)].filter((shape) => played.includes(shape))).toEqual(played);
});
