// An hour of running ends a row of failures or of evictions, whatever else has happened to the pods.
import { expect, test } from 'vitest';
import { PYTORCHJOB } from '../../machines/kinds/pytorchjob/kind.js';
import { World } from '../kit/fake/world.js';
import { evictForOveruse, exit, finish, mark, restart, stop } from '../kit/pod-steps.js';

const KINDS: [string, () => World][] = [
  ['a TFJob', () => new World({ Worker: 1 }, { policy: 'ExitCode' })],
  ['a PyTorchJob', () => new World({ Master: 1, Worker: 1 }, { kind: PYTORCHJOB })],
];
const started = (world: World) => world.terminate().settle().after(300).settle().spread().run().settle();

function crash(world: World) {
  const inPlace = world.pod('worker-0').spec.restartPolicy !== 'Never';
  return world.play('worker-0', exit(139, { container: world.kind.container }), inPlace ? restart() : finish()).judge();
}

test.each(KINDS)('%s that runs for a day between evictions for its memory is never failed for them', (_, make) => {
  const suspend = (world: World) => world.suspend().judge().terminate().settle().suspend(false).settle();
  for (const interrupt of [crash, suspend]) {
    const world = started(make());
    for (let evictions = 0; evictions < 6; evictions++) {
      started(world.after(600).play('worker-0', stop(137), evictForOveruse()).judge());
      started(interrupt(world.after(86_400)));
    }
    expect(world.decision.state).toBe('Running');
  }
});

test.each(KINDS)('%s adds up the time that it runs between crashes, over its preemptions', (_, make) => {
  const crashesSurvived = (secondsPerPod: number) => {
    const world = started(make());
    for (let crashes = 0; crashes < 8; crashes++) {
      for (let pods = 0; pods < 2; pods++)
        started(world.after(secondsPerPod).play('worker-0', mark('PreemptionByScheduler')).drain('worker-0').judge());
      if (crash(world.after(secondsPerPod)).decision.state === 'Failed') return crashes;
      started(world);
    }
    return Infinity;
  };
  expect([crashesSurvived(1000), crashesSurvived(1300)]).toEqual([5, Infinity]);
});

test('the time that two replicas run side by side counts once', () => {
  const world = started(new World({ Chief: 1, PS: 1, Worker: 1 }, { policy: 'OnFailure' }));
  let failures = 0;
  for (; failures < 12 && world.decision.state !== 'Failed'; failures += 2) {
    crash(world.play('chief-0', exit(139), restart()).judge().after(20));
    if (world.decision.state === 'Failed') continue;
    started(world.after(1900).play('worker-0', mark('PreemptionByScheduler')).drain('worker-0').judge());
    world.after(700).settle();
  }
  expect([world.decision.state, failures]).toEqual(['Failed', 6]);
});
