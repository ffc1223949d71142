// A replica that the job trains on without must not hide the failures of one that it needs.
import { describe, expect, test } from 'vitest';
import { PYTORCHJOB } from '../../machines/kinds/pytorchjob/kind.js';
import { World, type Given } from '../kit/fake/world.js';
import { fallSilent } from '../kit/pod-steps.js';

const RAISED = 'Traceback (most recent call last):\n  File "train.py", line 1\nValueError: corrupt record';
const REFUSED = 'Traceback (most recent call last):\n  File "train.py", line 9\nOSError: Connection refused';

const training = (replicas: Record<string, number | object>, given: Given = {}) =>
  new World(replicas, { policy: 'OnFailure', ...given }).startAfresh().after(4000).settle();
const crash = (world: World, name: string, log = RAISED, code = 1) => world.crash(name, code, log);
const replaced = (world: World) => world.terminate().settle().after(40).settle().spread().run().settle();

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

  test.each([
    ['the evaluator', { Chief: 1, Evaluator: 1 }, () => 'evaluator-0'],
    ['a worker', { Chief: 1, PS: 1, Worker: 8 }, (turn: number) => `worker-${turn % 8}`],
  ])('while %s crashes after an hour of running', (_, replicas, spareAt) => {
    const world = training(replicas);
    let turns = 0;
    const turn = () => {
      if (++turns % 5 === 0) crash(world.after(60), spareAt(turns)).judge();
      crash(world.after(900), 'chief-0').judge();
    };
    expect(ending(world, turn)).toEqual([6, 'j-chief-0']);
  });

  test('while a spare worker is killed a minute before each of its new pods dies', () => {
    const world = training({ Chief: 1, PS: 1, Worker: 2 }, { policy: 'ExitCode' });
    const turn = () => {
      replaced(world.after(100).crash('worker-1', 137).judge());
      crash(world.after(20), 'chief-0', REFUSED).judge();
      if (world.decision.state !== 'Failed') world.startAfresh();
    };
    expect([...ending(world, turn), world.status.ledger.retries]).toEqual([6, 'j-worker-1', 6]);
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

test("an evaluator's loop does not take a worker's excuse away", () => {
  const replicas = { Chief: 1, PS: 1, Worker: 2, Evaluator: { restartPolicy: 'OnFailure' } };
  const world = crash(training(replicas, { policy: 'ExitCode' }), 'ps-0', '', 137).judge();
  replaced(world);
  for (const seconds of [5, 10, 20, 40, 80, 160]) crash(world.after(seconds), 'evaluator-0').judge();
  crash(world.after(30), 'worker-1', REFUSED).judge();
  expect(world.status.ledger.failures.map(({ pod }) => pod)).toEqual(['j-ps-0', ...Array(5).fill('j-evaluator-0')]);
  expect(world.startAfresh().decision.state).toBe('Running');
});

test.each(['OnFailure', 'Never'])('an evaluator under %s that fails after a loss starts again alone', (policy) => {
  const world = training({ Chief: 1, PS: 1, Worker: 2, Evaluator: 1 }, { policy });
  const trainers = () => ['chief-0', 'ps-0', 'worker-0', 'worker-1'].map((name) => world.pod(name).metadata.uid);
  const before = trainers();
  world.drain('evaluator-0').judge().startAfresh();
  crash(world, 'evaluator-0').judge().startAfresh();
  expect([world.decision.state, world.status.ledger.retries ?? 0, trainers()]).toEqual(['Running', 0, before]);
  expect(world.pod('evaluator-0').status.phase).toBe('Running');
});

test("a chief that dies of a dead node adds nothing to a crash loop, though a spare's failure came before", () => {
  const world = training({ Chief: { restartPolicy: 'ExitCode' }, PS: 1, Worker: 2 });
  crash(world, 'worker-1').judge().after(300).settle();
  crash(world.killNodeOf('ps-0').after(5), 'chief-0', REFUSED).judge(45);
  expect(world.decision.substate).toBe('judging');
  world.play('ps-0', fallSilent()).judge();
  expect([world.status.ledger.crashLoop, world.status.ledger.retries]).toEqual([undefined, 1]);
});

describe("a spare's failure counts once towards a crash loop", () => {
  const start = () => training({ Chief: 1, PS: 3, Worker: 2 }, { policy: 'ExitCode' });
  const count = (world: World) => world.status.ledger.crashLoop?.count;
  const killSpare = (world: World) => replaced(world.after(900).settle().crash('worker-1', 137).judge());
  const follow = (world: World, names: string[]) => {
    for (const name of names) replaced(crash(world.after(20), name, REFUSED).judge());
    return count(world);
  };

  test('however many die of it', () => {
    const world = start();
    expect([1, 2, 3].map(() => follow(killSpare(world), ['chief-0', 'ps-0', 'ps-1', 'ps-2']))).toEqual([1, 2, 3]);
  });

  test('though one dies with it and another later', () => {
    const world = start();
    const counts = [1, 2, 3].map(() => {
      world.after(900).settle().crash('worker-1', 137);
      return follow(replaced(crash(world.after(2), 'chief-0', REFUSED).judge()), ['ps-0']);
    });
    expect(counts).toEqual([1, 2, 3]);
  });

  test.each([
    ['chief-0', 'ps-0'],
    ['ps-0', 'chief-0'],
  ])('though %s and then %s died of the one before', (...victims) => {
    const world = start();
    const first = follow(killSpare(world), victims);
    expect([first, follow(killSpare(world), ['chief-0']), follow(killSpare(world), ['ps-0'])]).toEqual([1, 2, 3]);
  });

  test.each([
    ['other spares miss it in between', 0, 20, ['chief-0', 'worker-2', 'ps-0', 'worker-3', 'ps-1']],
    ["the nodes' clocks are ahead", 25_000, 2, ['chief-0', 'ps-0', 'ps-1', 'ps-2']],
  ])('though %s', (_, nodeSkewMs, gap, victims) => {
    const replicas = { Chief: 1, PS: 3, Worker: { replicas: 4, restartPolicy: 'OnFailure' } };
    const world = Object.assign(training(replicas, { policy: 'ExitCode' }), { nodeSkewMs });
    const counts = [1, 2, 3].map(() => {
      world.after(900).settle().crash('worker-1', 137, '').judge();
      for (const name of victims) {
        crash(world.after(gap).settle(), name, REFUSED).judge();
        if (name.startsWith('worker')) continue;
        do world.terminate().settle().after(15).settle().spread().run().settle();
        while (!world.pod(name)?.status && world.decision.state !== 'Failed');
      }
      return count(world);
    });
    expect(counts).toEqual([1, 2, 3]);
  });

  test('after a parameter server has failed by itself', () => {
    const world = start();
    // Both have just started, so neither's next crash ends an hour of running.
    follow(killSpare(world), ['chief-0', 'ps-0']);
    replaced(world.after(60).crash('ps-0', 137).judge());
    expect([count(world), follow(killSpare(world), ['chief-0'])]).toEqual([2, 3]);
  });
});

test.each([
  ['an elastic job', { Worker: 4 }, { kind: PYTORCHJOB, spec: { elasticPolicy: { minReplicas: 2, maxReplicas: 4 } } }],
  ['a job with parameter servers', { PS: 1, Worker: 4 }, { policy: 'ExitCode' }],
])('%s that trains for an hour without the worker that crashed is out of its loop', (_, replicas, given) => {
  const world = new World(replicas, { policy: 'OnFailure', ...given }).startAfresh();
  world
    .after(120)
    .crash('worker-3', 'kind' in given ? 1 : 137, RAISED)
    .judge();
  const others = ['worker-0', 'worker-1', 'worker-2'];
  world.terminate().settle().after(300).settle().spread();
  if ('kind' in given) world.run(...others);
  expect(world.after(3000).settle().status.ledger.crashLoop.count).toBe(1);
  expect(world.after(700).settle().status.ledger.crashLoop).toBeUndefined();
  expect(world.pod('worker-3').status).toBeUndefined();
});
