// An hour of running ends a row of failures or of evictions, whatever else has happened to the pods.
import { expect, test } from 'vitest';
import { PYTORCHJOB } from '../../machines/kinds/pytorchjob/kind.js';
import { World } from '../kit/fake/world.js';
import { evictForOveruse, exit, mark, restart, stop } from '../kit/pod-steps.js';

const KINDS: [string, () => World][] = [
  ['a TFJob', () => new World({ Worker: 1 }, { policy: 'ExitCode' })],
  ['a PyTorchJob', () => new World({ Master: 1, Worker: 1 }, { kind: PYTORCHJOB })],
];
const crash = (world: World) => world.crash('worker-0', 139).judge();

test.each(KINDS)('%s that runs for a day between evictions for its memory is never failed for them', (_, make) => {
  const suspend = (world: World) => world.suspend().judge().terminate().settle().suspend(false).settle();
  for (const interrupt of [crash, suspend]) {
    const world = make().startAfresh();
    for (let evictions = 0; evictions < 6; evictions++) {
      world.after(600).play('worker-0', stop(137), evictForOveruse()).judge().startAfresh();
      interrupt(world.after(86_400)).startAfresh();
    }
    expect(world.decision.state).toBe('Running');
  }
});

test.each(KINDS)('%s adds up the time that it runs between crashes, over its preemptions', (_, make) => {
  const crashesSurvived = (secondsPerPod: number) => {
    const world = make().startAfresh();
    for (let crashes = 0; crashes < 8; crashes++) {
      for (let pods = 0; pods < 2; pods++)
        world
          .after(secondsPerPod)
          .play('worker-0', mark('PreemptionByScheduler'))
          .drain('worker-0')
          .judge()
          .startAfresh();
      if (crash(world.after(secondsPerPod)).decision.state === 'Failed') return crashes;
      world.startAfresh();
    }
    return Infinity;
  };
  expect([crashesSurvived(1000), crashesSurvived(1300)]).toEqual([5, Infinity]);
});

test('the time that two replicas run side by side counts once', () => {
  const world = new World({ Chief: 1, PS: 1, Worker: 1 }, { policy: 'OnFailure' }).startAfresh();
  let failures = 0;
  for (; failures < 12 && world.decision.state !== 'Failed'; failures += 2) {
    crash(world.play('chief-0', exit(139), restart()).judge().after(20));
    if (world.decision.state === 'Failed') continue;
    world.after(1900).play('worker-0', mark('PreemptionByScheduler')).drain('worker-0').judge().startAfresh();
    world.after(700).settle();
  }
  expect([world.decision.state, failures]).toEqual(['Failed', 6]);
});
