// A replica that the job trains on without must not hide the failures of one that it needs.
import { describe, expect, test } from 'vitest';
import { World, type Given } from '../kit/fake/world.js';

const RAISED = 'Traceback (most recent call last):\n  File "train.py", line 1\nValueError: corrupt record';
const REFUSED = 'Traceback (most recent call last):\n  File "train.py", line 9\nOSError: Connection refused';

const training = (replicas: Record<string, number | object>, given: Given = {}) =>
  new World(replicas, { policy: 'OnFailure', ...given }).startAfresh().after(4000).settle();
const crash = (world: World, name: string, log = RAISED, code = 1) => world.crash(name, code, log);

/** How many turns it takes to fail the job, and who is blamed. */
function ending(world: World, turn: () => unknown) {
  let turns = 0;
  for (; turns < 20 && world.decision.state !== 'Failed'; turns++) turn();
  return [turns, world.status.ledger.culprit];
}

describe('a chief that crash-loops fails the job at its sixth crash', () => {
  test.each([
    ['raises', RAISED],
    ['misses a peer too', REFUSED],
  ])('while a spare worker %s in between', (_, log) => {
    const world = training({ Chief: 1, PS: 1, Worker: 2 });
    const turn = () => crash(crash(world.after(150), 'worker-1', log).judge().after(150), 'chief-0', REFUSED).judge();
    expect(ending(world, turn)).toEqual([6, 'j-chief-0']);
  });

  test.each([
    ['evaluator-0', { Chief: 1, Evaluator: 1 }, 'j-chief-0'],
    ['worker-1', { Chief: 1, PS: 1, Worker: 2 }, 'j-worker-1'],
  ])('while %s raises just before it', (spare, replicas, culprit) => {
    const world = training(replicas);
    const turn = () => crash(crash(world.after(300), spare).after(2), 'chief-0').judge();
    expect(ending(world, turn)).toEqual([6, culprit]);
  });

  test('while the evaluator awaits a new pod', () => {
    const world = training({ Chief: 1, Evaluator: { restartPolicy: 'ExitCode' } });
    const turn = () => world.crash('evaluator-0', 137, '').judge().crash('chief-0', 1, REFUSED).judge().startAfresh();
    expect(ending(world, turn)).toEqual([6, 'j-chief-0']);
  });
});

test('a chief under Never fails the job, though the evaluator raised first', () => {
  const world = training({ Chief: { restartPolicy: 'Never' }, Evaluator: 1 });
  crash(crash(world, 'evaluator-0').after(2), 'chief-0').judge();
  expect([world.decision.state, world.status.ledger.culprit]).toEqual(['Failed', 'j-chief-0']);
});

test.each([2, 60])('a coordinator that dies %i s after a spare worker was killed does not fail the job', (seconds) => {
  const world = crash(training({ Chief: 1, PS: 1, Worker: 2 }, { policy: 'ExitCode' }), 'worker-1', '', 137);
  crash(seconds > 20 ? world.judge().after(seconds) : world.after(seconds), 'chief-0', REFUSED).judge();
  expect([world.startAfresh().decision.state, world.status.ledger.retries]).toEqual(['Running', 1]);
});

test('a lost connection is not held against a worker while the evaluator has fallen too', () => {
  const world = training({ Worker: { replicas: 2, restartPolicy: 'Never' }, Evaluator: 1 });
  crash(crash(world, 'evaluator-0').after(2), 'worker-0', REFUSED).judge();
  expect([world.startAfresh().decision.state, world.status.ledger.retries]).toEqual(['Running', 1]);
});

test('an evaluator that fails after the chief costs nothing', () => {
  const world = training({ Chief: 1, Evaluator: 1 });
  expect(crash(crash(world, 'chief-0').after(2), 'evaluator-0').judge().status.ledger.retries).toBe(1);
});

test('a chief with only an evaluator beside it has no peer to miss', () => {
  const world = crash(training({ Chief: 1, Evaluator: 1 }), 'chief-0').judge();
  expect(crash(world.after(60), 'chief-0', REFUSED).judge().status.ledger.retries).toBe(2);
});
