// A failure is judged once, on all the facts. docs/failures.md tells these stories.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { JAXJOB } from '../../machines/kinds/jaxjob/kind.js';
import { PADDLEJOB } from '../../machines/kinds/paddlejob/kind.js';
import { PYTORCHJOB } from '../../machines/kinds/pytorchjob/kind.js';
import { XGBOOSTJOB } from '../../machines/kinds/xgboostjob/kind.js';
import { World, type Given } from '../kit/fake/world.js';
import * as steps from '../kit/pod-steps.js';

const { evict, evictForOveruse, fallSilent, finish, mark, refuse, restart, start, stop, together } = steps;
const RAISED = 'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\nValueError: corrupt record';
const RESET =
  'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\nRuntimeError: Connection reset by peer';

const training = (replicas: Record<string, number | object>, given: Given = {}) =>
  new World(replicas, given).settle().spread().run().settle().after(120);
const torch = (given: Given = {}, workers = 3) =>
  training({ Master: 1, Worker: workers }, { kind: PYTORCHJOB, ...given });
const elastic = (minReplicas: number, given: Given = {}) =>
  training({ Worker: 4 }, { kind: PYTORCHJOB, spec: { elasticPolicy: { minReplicas, maxReplicas: 4 } }, ...given });

/** The program exits, and its kubelet does what the pod's policy says. */
const crash = (world: World, names: string, code = 1, log = RAISED) => world.crash(names, code, log);
const preempt = (world: World, name: string) => world.play(name, mark('PreemptionByScheduler')).drain(name);
const uids = (world: World) => [...world.pods.values()].map(({ metadata }) => metadata.uid);
const standing = (world: World) => [world.decision.state, world.status.ledger.retries ?? 0];
/** The old pods go, any delay passes, and the new pods start on nodes of their own. */
function recover(world: World) {
  world.terminate().settle();
  if (world.decision.timer?.purpose === 'retry') world.now = world.decision.timer.at;
  world.deadNodes.clear();
  return world.settle().spread().run().settle().after(120);
}

describe('a node dies, and its peers fail before Kubernetes notices', () => {
  test.each<[string, () => World, string]>([
    ['two TensorFlow workers', () => training({ Worker: 2 }), 'worker-0'],
    ['four PyTorch ranks', () => torch({ runPolicy: { backoffLimit: 2 } }), 'master-0 worker-0 worker-2'],
  ])('%s all get new pods, and no retry is counted', (_, begin, survivors) => {
    for (const away of [false, true]) {
      const world = begin();
      const old = uids(world);
      crash(world.killNodeOf('worker-1').after(5), survivors).judge(45);
      expect([world.state, world.status.reason]).toEqual(['Running.judging', 'JudgingFailure']);
      if (away) world.stopOperator();
      const noticedAt = world.play('worker-1', fallSilent()).now;
      world.settle().terminate().after(1).settle();
      expect([uids(world).length, uids(world).filter((uid) => old.includes(uid))]).toEqual([old.length, []]);
      expect(world.now - noticedAt).toBeLessThan(5000);
      expect([...standing(recover(world)), world.status.ledger.episode]).toEqual(['Running', 0, undefined]);
    }
  });

  test('a pod that was not Ready, and so shows nothing, is known by its Lease alone', () => {
    const world = crash(training({ Worker: 2 }).killNodeOf('worker-1'), 'worker-0').judge();
    expect([...standing(world), world.status.ledger.disruptions[0].reason]).toEqual(['Restarting', 0, 'NodeLost']);
    expect(world.after(60).settle().count('create Pod')).toBe(2);
  });

  test('an instance that takes the episode over late still reads the Leases before it judges', () => {
    const world = crash(training({ Worker: 2 }).killNodeOf('worker-1'), 'worker-0').settle();
    expect(world.stopOperator().after(600).settle().state).toBe('Running.judging');
  });

  test('the new pods prefer other nodes, unless the job says otherwise', () => {
    const affinityUnder = (options: Record<string, string>) => {
      const world = training({ Worker: 2 }, { options }).play('worker-1', stop(137), evict('memory'));
      return JSON.stringify(world.settle().after(1).settle().pod('worker-1').spec.affinity);
    };
    expect(affinityUnder({})).toContain('"operator":"NotIn","values":["node-of-worker-1"]');
    expect(affinityUnder({ 'avoid-failed-nodes': 'false' })).toBeUndefined();
  });
});

describe('a real failure', () => {
  test('among live nodes has its verdict within 20 s, and only the other nodes are asked', () => {
    const world = crash(training({ Worker: 3 }), 'worker-1');
    const failedAt = world.now;
    expect(world.judge().status).toMatchObject({ reason: 'ReplicaFailed', ledger: { culprit: 'j-worker-1' } });
    expect(world.now - failedAt).toBeLessThan(20_000);
    expect([...new Set(world.leasesRead)]).toEqual(['node-of-worker-0', 'node-of-worker-2']);
  });

  test('has it at once if no other pod runs', () => {
    for (const world of [training({ Worker: 1 }), new World({ Worker: 2 }).settle().spread().run('worker-0').settle()])
      expect([crash(world, 'worker-0').settle().decision.state, world.leasesRead]).toEqual(['Failed', []]);
  });

  test('is quoted while it is being judged, and no Lease is read before it', () => {
    const world = training({ Worker: 2 }).settle();
    expect(world.leasesRead).toEqual([]);
    expect(crash(world, 'worker-1').settle().status.message).toMatch(
      /^Pod j-worker-1 failed: .*"ValueError: corrupt record"\. Checking/,
    );
  });

  test('is judged though its pod has gone meanwhile', () => {
    const world = crash(training({ Worker: 2 }), 'worker-1')
      .settle()
      .stopOperator()
      .vanish('worker-1');
    expect([world.judge().status.message, world.count('create')]).toEqual([
      expect.stringContaining('corrupt record'),
      0,
    ]);
  });

  test("gives way to the lead's success, and holds a suspension back", () => {
    const world = crash(training({ Worker: 2 }), 'worker-1')
      .settle()
      .suspend()
      .settle();
    expect([world.state, world.exit('worker-0', 0).settle().decision.state]).toEqual(['Running.judging', 'Succeeded']);
  });

  test('still ends a job on a fleet that loses a pod in every run but one', () => {
    const world = training({ Worker: 2 });
    for (let run = 0; run < 5; run++) recover(crash(preempt(world, 'worker-1').settle(), 'worker-0').judge());
    expect([standing(world), standing(crash(world, 'worker-0').judge())]).toEqual([
      ['Running', 0],
      ['Failed', 0],
    ]);
  });
});

test('a replacement that cannot rejoin gets one free round', () => {
  const world = recover(preempt(training({ Worker: 2 }), 'worker-1').settle());
  expect(standing(crash(world, 'worker-1').settle())).toEqual(['Restarting', 0]);
  expect(standing(crash(recover(world), 'worker-1').judge())).toEqual(['Failed', 0]);
});

test.each([
  [9, 'Restarting'],
  [11, 'Failed'],
])('a failure %i minutes after a lost pod is back leads to %s, however late it is seen', (minutes, state) => {
  for (const awayFor of [0, 3600]) {
    const world = recover(preempt(training({ Worker: 2 }), 'worker-1').settle()).after(minutes * 60 - 120);
    expect(crash(world, 'worker-0').after(awayFor).judge().decision.state).toBe(state);
  }
});

describe.each<[string, Given['kind'], Record<string, number>]>([
  ['PyTorchJob', PYTORCHJOB, { Master: 1, Worker: 2 }],
  ['JAXJob', JAXJOB, { Worker: 3 }],
  ['XGBoostJob', XGBOOSTJOB, { Master: 1, Worker: 2 }],
  ['PaddleJob', PADDLEJOB, { Worker: 3 }],
])('a collective %s', (_, kind, replicas) => {
  const collective = (given: Given = {}) => training(replicas, { kind, policy: 'OnFailure', ...given });
  const head = replicas.Master ? 'master-0' : 'worker-2';
  const kept = (world: World, old: string[]) => uids(world).filter((uid) => old.includes(uid)).length;

  test.each<[string, (world: World) => World]>([
    ['a worker is deleted, and the others block', (world) => world.drain('worker-1')],
    [
      'a node falls silent, and the others block',
      (world) => world.killNodeOf('worker-1').play('worker-1', fallSilent()),
    ],
    [
      'its last rank is evicted as it saves',
      (world) => world.exit('worker-0 worker-1', 0).settle().play(head, stop(137), evict('memory')),
    ],
    ['it is resumed', (world) => world.exit('worker-0', 0).suspend().settle().terminate().settle().suspend(false)],
  ])('starts every rank again for free if %s', (_, play) => {
    const world = collective();
    const old = uids(world);
    const brokeAt = play(world).now;
    expect([...standing(recover(world.judge())), uids(world).length, kept(world, old)]).toEqual(['Running', 0, 3, 0]);
    expect(world.now - brokeAt - 120_000).toBeLessThan(30_000);
  });

  test('blames the rank that raised, and counts one retry for all that fell', () => {
    const world = collective({ runPolicy: { backoffLimit: 3 } });
    const fall = () => crash(crash(world, 'worker-1').settle().after(2), `${head} worker-0`, 1, RESET).judge();
    for (const retries of [1, 2, 3]) {
      expect(standing(fall())).toEqual(['Restarting', retries]);
      recover(world);
    }
    expect(fall().status).toMatchObject({
      reason: 'BackoffLimitExceeded',
      ledger: { retries: 3, culprit: 'j-worker-1' },
    });
    expect(world.status.message).toMatch(/^Pod j-worker-1 failed: .*corrupt record"\. The job has had 3 retries/);
  });

  test('replaces alone a rank that never started, and lets one that waits for it restart in place', () => {
    const world = new World(replicas, { kind, policy: 'OnFailure' }).settle().spread().run(head, 'worker-0').settle();
    const old = uids(world);
    crash(world.play('worker-1', refuse()), 'worker-0').judge().after(1).settle();
    expect([kept(world, old), world.status.ledger.retries]).toEqual([2, 1]);
  });

  test('restarts nothing else under restart: replica', () => {
    const world = collective({ options: { restart: 'replica' } });
    const old = uids(world);
    expect(kept(recover(world.drain('worker-1').judge()), old)).toBe(2);
  });
});

describe('a pod that could train on while cut off is not force-deleted, and the job says what to do:', () => {
  test.each<[string, () => World, string[]]>([
    ['a lone pod', () => training({ Worker: 1 }), ['worker-0']],
    ['an asynchronous worker', () => training({ PS: 1, Worker: 2 }), ['worker-0']],
    ['every rank', () => torch({}, 1), ['master-0', 'worker-0']],
    ['as many as an elastic job needs', () => elastic(2), ['worker-0', 'worker-1']],
  ])('%s', (_, begin, names) => {
    const world = begin();
    const old = names.map((name) => world.pod(name).metadata.uid);
    for (const name of names) world.killNodeOf(name).play(name, fallSilent());
    if (world.pod('worker-1') && !names.includes('worker-1')) crash(world, 'worker-1');
    world.judge().after(300);
    for (const name of names) world.play(name, mark('DeletionByTaintManager')).drain(name);
    world.judge().terminate().after(3600).settle();
    expect([world.status.reason, uids(world)]).toEqual(['NodeLost', expect.arrayContaining(old)]);
    expect(world.status.message).toContain(`kubectl delete pod -n n j-${names[0]} --force`);
    expect(recover(world.remove(...names)).state).toBe('Running.training');
  });
});

describe('an elastic job', () => {
  test.each([false, true])('with a silent node forgives one of eight kills; operator away: %s', (away) => {
    const world = elastic(2, { runPolicy: { backoffLimit: 10 } });
    world.killNodeOf('worker-3').play('worker-3', fallSilent()).settle();
    for (let crashes = 0; crashes < 8; crashes++) if (crash(world.after(20), 'worker-1', 137) && !away) world.judge();
    expect(standing(world.judge())).toEqual(['Running', 7]);
  });

  test('starts again without a pod that is out of reach, even one that it cannot free', () => {
    const world = crash(elastic(1).killNodeOf('worker-3').play('worker-3', fallSilent()).settle(), 'worker-1');
    expect([recover(world.judge()).conditions, world.counts()]).toEqual(['Created, Running', '3/0/0']);
  });

  test('is Running above its minimum, though a replacement cannot be scheduled', () => {
    const world = crash(elastic(2, { policy: 'ExitCode' }), 'worker-3', 137)
      .judge()
      .after(1)
      .settle();
    expect([world.conditions, world.counts()]).toEqual(['Created, Running', '3/0/0']);
  });

  test('that a dead node leaves below its minimum starts again once its survivors have given up', () => {
    const world = crash(elastic(4).killNodeOf('worker-3').play('worker-3', fallSilent()).settle(), 'worker-0');
    expect([recover(world.judge()).state, world.counts()]).toEqual(['Running.training', '4/0/0']);
  });
});

describe('nodes that will not keep a pod', () => {
  /** The job's state after each of so many. */
  const statesAfter = (times: number, world: World, lose: (turn: number) => unknown, runs = true) =>
    Array.from({ length: times }, (_, turn) => {
      lose(turn);
      if (world.judge().decision.state === 'Failed') return 'Failed';
      world.terminate().after(300).settle().spread();
      if (runs) world.run().settle();
      return 'goes on';
    });
  const FIFTH = ['goes on', 'goes on', 'goes on', 'goes on', 'Failed'];

  test('for using far more than it asks fail the job the fifth time in a row, whichever rank it is', () => {
    const world = torch();
    expect(statesAfter(5, world, (turn) => world.play(`worker-${turn % 3}`, stop(137), evictForOveruse()))).toEqual(
      FIFTH,
    );
    expect(world.status.message).toMatch(/was using 250Gi, request is 1Gi.*5 pods in a row/);
  });

  test('for a sysctl do the same', () => {
    const world = new World({ Worker: 1 }).settle();
    const lose = () =>
      world.play('worker-0', refuse('SysctlForbidden', 'forbidden sysctl: "net.core.somaxconn" not allowlisted'));
    expect(statesAfter(5, world, lose, false)).toEqual(FIFTH);
  });

  test.each<[string, (world: World, turn: number) => unknown, boolean?]>([
    [
      'a GPU plugin that is down',
      (world) => world.play('worker-0', refuse('UnexpectedAdmissionError', 'no healthy devices')),
      false,
    ],
    ['a little more than it asks', (world) => world.play('worker-0', stop(137), evictForOveruse('1200Mi'))],
    ['overuse after hours of work', (world) => world.after(7200).play('worker-0', stop(137), evictForOveruse())],
    [
      'overuse with other causes between',
      (world, turn) => world.play('worker-0', stop(137), turn % 3 ? evictForOveruse() : evict('shutdown')),
    ],
  ])('for %s never do', (_, lose, runs = true) => {
    const world = runs ? training({ Worker: 1 }) : new World({ Worker: 1 }).settle();
    expect(statesAfter(12, world, (turn) => lose(world, turn), runs)).not.toContain('Failed');
  });
});

describe('under Volcano', () => {
  const settings = { gangScheduler: 'volcano' };

  test('a preemption is no lost node', () => {
    const world = training({ Worker: 2 }).play('worker-1', steps.evictByVolcano()).settle();
    expect(world.status.reason).toBeUndefined();
    expect(world.drain('worker-1').settle().status).toMatchObject({
      reason: 'WaitingForOldPods',
      ledger: { disruptions: [{ reason: 'Evict', message: 'Pod is evicted, because of preempt' }] },
    });
  });

  test('a PodGroup that is Pending again asks for nothing while its pods hold room', () => {
    const containers = [{ name: 'pytorch', image: 'i', resources: { limits: { 'nvidia.com/gpu': 8 } } }];
    const world = new World({ Master: 1, Worker: 2 }, { kind: PYTORCHJOB, settings, podSpec: { containers } }).settle();
    const inPhase = (phase: string) => ((world.podGroup.status = { phase }), world.settle().podGroup.spec.minResources);
    expect(inPhase('Inqueue')).toEqual({ 'nvidia.com/gpu': '24' });
    world.spread().remove('master-0');
    expect([inPhase('Pending'), inPhase('Inqueue')]).toEqual([undefined, { 'nvidia.com/gpu': '24' }]);
    expect(world.pod('master-0')).toBeDefined();
  });
});

test('the same endings in any order give the same verdict, count and culprit', () => {
  const NAMES = ['master-0', 'worker-0', 'worker-1', 'worker-2'];
  const ENDINGS = {
    raises: steps.exit(1, { container: 'pytorch', log: RAISED }),
    losesPeer: steps.exit(1, { container: 'pytorch', log: RESET }),
    isKilled: steps.exit(137, { container: 'pytorch', reason: 'OOMKilled' }),
    isEvicted: together(stop(143), evict('memory')),
    fallsSilent: fallSilent(),
    runsOn: start(),
  };
  const ending = fc.record({ how: fc.constantFrom(...Object.keys(ENDINGS)), second: fc.nat(3) });
  const order = fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 });
  const given = fc.record({
    policy: fc.constantFrom('Never', 'OnFailure', 'ExitCode'),
    runPolicy: fc.record({ backoffLimit: fc.nat(2) }),
    options: fc.constantFrom({}, { restart: 'job' }),
  });
  const judged = (job: Given, endings, shown: number[], restartsOperator: boolean) => {
    const world = torch(job);
    const began = world.now;
    const first = uids(world);
    for (const index of shown) {
      const { how, second } = endings[index];
      const [name, pod] = [NAMES[index]!, world.pod(NAMES[index]!)];
      if (how === 'runsOn' || !first.includes(pod?.metadata.uid) || pod.metadata.deletionTimestamp) continue;
      const after = !['raises', 'losesPeer', 'isKilled'].includes(how)
        ? []
        : [pod.spec.restartPolicy === 'Never' ? finish() : restart()];
      world.set(name, together(ENDINGS[how], ...after)(pod, began + second * 1000));
      (restartsOperator ? world.stopOperator() : world).settle();
    }
    const { decision, status } = world.judge();
    return [decision.state, status.ledger.retries, status.ledger.culprit ?? status.ledger.failures?.[0]?.pod];
  };
  fc.assert(
    fc.property(
      given,
      fc.tuple(ending, ending, ending, ending),
      order,
      fc.boolean(),
      (job, endings, shown, restarts) => {
        expect(judged(job, endings, shown, restarts)).toEqual(judged(job, endings, [0, 1, 2, 3], false));
      },
    ),
    { seed: 21, numRuns: 100 },
  );
});

describe('peers that follow a failure after it has been judged', () => {
  test.each([4, 15, 90])('cost no retry, if they come %i s apart', (seconds) => {
    const world = training({ Worker: 8 }, { policy: 'OnFailure', runPolicy: { backoffLimit: 2 } });
    crash(world, 'worker-7').settle();
    for (const index of [6, 5, 4, 3, 2, 1]) crash(world.after(seconds).settle(), `worker-${index}`, 1, RESET).settle();
    expect([...standing(world.judge()), world.status.ledger.crashLoop.count]).toEqual(['Running', 1, 1]);
  });

  test('are replaced, though their exit code would end the job, but only once', () => {
    const world = recover(crash(training({ Worker: 2 }, { policy: 'ExitCode' }), 'worker-1', 137).judge());
    expect(standing(recover(crash(world, 'worker-0', 1, RESET).judge()))).toEqual(['Running', 1]);
    expect(crash(world, 'worker-0', 1, RESET).judge().decision.state).toBe('Failed');
  });

  test.each([
    ['has an error of its own', 30, RAISED],
    ['loses a connection an hour later', 3600, RESET],
  ])('do not include one that %s', (_, seconds, log) => {
    const world = crash(training({ Worker: 2 }, { policy: 'OnFailure' }), 'worker-1').judge();
    expect(standing(crash(world.after(seconds), 'worker-0', 1, log).judge())).toEqual(['Running', 2]);
  });
});

test.each(['RuntimeError: CUDA-capable device(s) is/are busy or unavailable', 'ClientError: 503 Service Unavailable'])(
  'a rank that raises %s is blamed before the peers that NCCL aborts',
  (exception) => {
    const world = crash(torch({ policy: 'ExitCode' }), 'worker-1', 1, RAISED.replace(/ValueError.*/, exception));
    crash(world.settle().after(4), 'master-0 worker-0 worker-2', 134, 'NCCL error: remote process exited').judge();
    expect([world.decision.state, world.status.ledger.culprit]).toEqual(['Failed', 'j-worker-1']);
  },
);

describe('a parameter-server job with a pod on a dead node', () => {
  const without = (name: string) => {
    const world = training({ Chief: 1, PS: 1, Worker: 3, Evaluator: 1 }, { policy: 'OnFailure' }).killNodeOf(name);
    return world
      .play(name, fallSilent())
      .judge()
      .after(300)
      .play(name, mark('DeletionByTaintManager'))
      .drain(name)
      .judge();
  };

  test.each(['worker-2', 'evaluator-0'])('trains on without %s, and a crash hours later is like any other', (name) => {
    const world = crash(without(name).after(3 * 3600), 'worker-1').judge();
    expect([...standing(world), world.count('delete Pod')]).toEqual(['Running', 1, 0]);
  });

  test('does not wait for the evaluator, if it has to start again', () => {
    const world = crash(without('evaluator-0'), 'worker-1').judge();
    expect([...standing(recover(world.terminate().settle())), world.pods.size]).toEqual(['Running', 0, 6]);
  });

  test('excuses the workers for as long as its server is away', () => {
    const world = crash(without('ps-0').after(3 * 3600), 'worker-1').judge();
    expect(standing(world)).toEqual(['Restarting', 0]);
  });
});

test('a crash that the ranks recovered from hours ago, while no operator ran, costs its retry and restarts nothing', () => {
  const world = crash(crash(torch({}, 1).stopOperator(), 'worker-0').after(2), 'master-0', 1, RESET);
  const old = uids(world);
  expect([...standing(world.after(5 * 3600).judge()), uids(world)]).toEqual(['Running', 1, old]);
});

test("a suspension does not force the job's last pod off a dead node, since it could train by itself", () => {
  const world = training({ Chief: 1, Worker: 1 }).exit('worker-0', 0).settle().killNodeOf('chief-0');
  world.play('chief-0', fallSilent()).judge().suspend().judge().settle();
  expect([world.decision.state, world.pods.has('j-chief-0')]).toEqual(['Suspended', true]);
});

test('a job that is about to start again by itself tells nobody to force a pod', () => {
  const world = torch().killNodeOf('worker-1').play('worker-1', fallSilent());
  const said = [...world.settle().events, ...world.judge().events].map(({ message }) => message);
  expect(said.filter((message) => message.includes('--force'))).toEqual([]);
  expect(said).toContain('job j is restarting because a replica was lost.');
});

test('a server that restarts in place and misses the workers that are being replaced costs no second retry', () => {
  const world = training({ PS: { replicas: 1, restartPolicy: 'OnFailure' }, Worker: 2 });
  crash(crash(world, 'ps-0', 137).after(1), 'worker-0 worker-1', 1, RESET).judge();
  expect(crash(world, 'ps-0', 1, RESET).judge().status.ledger.retries).toBe(1);
});

test('an elastic job under Never gives up the worker that failed, and not those that lost it', () => {
  const world = crash(elastic(2, { policy: 'Never' }), 'worker-3');
  crash(world.after(1), 'worker-0 worker-1 worker-2', 1, RESET).judge();
  expect([...standing(recover(world)), world.status.replicaStatuses.Worker]).toMatchObject([
    'Running',
    0,
    { active: 3, failed: 1 },
  ]);
});

test('a crash is known by its own time and words, though its container has since run to its end', () => {
  const world = training({ Chief: 1, Worker: { replicas: 1, restartPolicy: 'OnFailure' } }).stopOperator();
  crash(crash(world, 'worker-0').after(2), 'chief-0', 1, RESET).after(5).exit('worker-0', 0).judge();
  expect([...standing(world), world.status.ledger.failures[0].line]).toEqual([
    'Restarting',
    1,
    'ValueError: corrupt record',
  ]);
});

describe('an instance finds a failed pod, and no sign that its peer ever had one', () => {
  const found = (log: string) => {
    const world = new World({ Worker: 2 });
    world.pass();
    crash(world.stopOperator().run().after(5).vanish('worker-1'), 'worker-0', 1, log).extra.isFirstLook = true;
    world.pass();
    world.extra.isFirstLook = false;
    return world.judge();
  };

  test('a pod that has only missed that peer starts again for free, and answers for its next failure', () => {
    const world = recover(found(RESET));
    expect([...standing(world), world.pods.size]).toEqual(['Running', 0, 2]);
    expect(standing(crash(world, 'worker-0', 1, RESET).judge())).toEqual(['Failed', 0]);
  });

  test('one with an error of its own fails the job', () => {
    expect(standing(found(RAISED))).toEqual(['Failed', 0]);
  });
});

test("a rank that ends with no time to it restarts all, however far its peers' clocks are ahead of ours", () => {
  const world = Object.assign(new World({ Master: 1, Worker: 1 }, { kind: PYTORCHJOB }), { nodeSkewMs: 25_000 });
  world.settle().spread().run().settle().after(5);
  world.play('worker-0', together(steps.loseContainers(), evict('storageLimit'))).judge();
  expect([...standing(world), world.status.ledger.rounds]).toEqual(['Restarting', 1, 1]);
});

describe('what a pod no longer shows', () => {
  const mixed = () =>
    training({ Master: { restartPolicy: 'Never' }, Worker: { restartPolicy: 'OnFailure' } }, { kind: PYTORCHJOB });

  test('a rank that has failed twice unseen may be the cause, though its last words miss a peer', () => {
    const world = crash(mixed().stopOperator(), 'worker-0');
    crash(crash(world.after(1), 'master-0', 1, RESET).after(10), 'worker-0', 1, RESET).judge();
    expect([...standing(world), world.status.ledger.failures[0].pod]).toEqual(['Restarting', 1, 'j-worker-0']);
  });

  test('a fatal code that the watch has told of stands, though a complaint overwrites it before the next pass', () => {
    const world = crash(torch({ options: { 'fatal-exit-codes': '99' } }), 'worker-0', 99);
    const { reason, ledger } = crash(world.after(10), 'worker-0', 1, RESET).judge().status;
    expect([reason, ledger.failures]).toMatchObject(['ReplicaFailed', [{ pod: 'j-worker-0', exitCode: 99 }]]);
  });

  test.each([
    ['each in a pass of its own', (world: World) => world, (world: World) => world.settle()],
    ['both in one pass', (world: World) => world, (world: World) => world],
    ['only the second', (world: World) => world.stopOperator(), (world: World) => world],
  ])('a crash, and the complaint that follows it, are one retry when the operator sees %s', (_, begin, between) => {
    const world = begin(training({ Chief: 1, Worker: 1 }, { policy: 'OnFailure' }));
    between(crash(world, 'chief-0').after(1));
    crash(crash(world, 'worker-0', 1, RESET).after(1), 'chief-0', 1, RESET).judge();
    expect([...standing(world), world.status.ledger.failures[0].pod]).toEqual(['Running', 1, 'j-chief-0']);
  });

  describe.each([true, false])('a container has ended twice before a pass, watched (%s) or not', (isWatched) => {
    const pair = (given: Given = {}) => training({ Chief: 1, Worker: 1 }, { policy: 'OnFailure', ...given });
    const away = (world: World) => (isWatched ? world : world.stopOperator());
    /** The pass finds it `terminated`, which is no restart yet. */
    const endAgain = (world: World, log: string) =>
      world
        .after(3)
        .play('worker-0', steps.exit(1, { log }))
        .settle()
        .after(2)
        .play('worker-0', steps.backOff())
        .judge();

    test('its exception is blamed, and not the peer that followed it', () => {
      const world = crash(crash(away(pair()), 'worker-0').after(2), 'chief-0', 1, RESET);
      expect(endAgain(world, RESET).status.ledger).toMatchObject({
        retries: 1,
        failures: [{ pod: 'j-worker-0', line: 'ValueError: corrupt record' }],
      });
    });

    test('its fatal code stands', () => {
      const world = crash(away(pair({ options: { 'fatal-exit-codes': '42' } })), 'worker-0', 42);
      world
        .after(3)
        .play('worker-0', steps.exit(1, { log: RESET }))
        .judge();
      expect(standing(world)).toEqual(['Failed', 0]);
    });

    test('an exception after an excused complaint is charged once, in its own words', () => {
      const world = crash(away(crash(pair(), 'chief-0', 137).judge().after(30)), 'worker-0', 1, RESET);
      const { retries, failures } = endAgain(world, RAISED).status.ledger;
      expect([retries, failures.at(-1).line]).toEqual([2, 'ValueError: corrupt record']);
    });

    test('restart: replica charges every complaint', () => {
      const world = crash(away(pair({ options: { restart: 'replica' } })), 'worker-0', 1, RESET);
      expect(standing(crash(world.after(20), 'worker-0', 1, RESET).judge())).toEqual(['Running', 2]);
    });
  });

  test('containers that miss a crashed peer twice cost nothing, until that crash is 10 minutes old', () => {
    const world = training({ PS: 1, Worker: 2 }, { policy: 'OnFailure' });
    crash(crash(world, 'ps-0', 137).settle().after(2), 'worker-0 worker-1', 1, RESET).judge();
    expect(standing(crash(world.after(20), 'worker-0 worker-1', 1, RESET).judge())).toEqual(['Running', 1]);
    expect(standing(crash(world.after(600), 'worker-0 worker-1', 1, RESET).judge())).toEqual(['Running', 2]);
  });

  test('containers that only ever miss each other still fail the job', () => {
    const world = training({ Worker: 2 }, { policy: 'OnFailure' });
    for (let turn = 0; turn < 12 && world.decision.state !== 'Failed'; turn++)
      crash(world.after(30), `worker-${turn % 2}`, 1, RESET).judge();
    expect(world.decision.state).toBe('Failed');
  });

  test("an evaluator's failure is not blamed for the chief's", () => {
    const world = training({ Chief: 1, Evaluator: { restartPolicy: 'OnFailure' } });
    crash(crash(world, 'evaluator-0').judge().after(80), 'chief-0').judge();
    expect([world.decision.state, world.status.ledger.culprit]).toEqual(['Failed', 'j-chief-0']);
  });

  test.each([
    [1800, undefined],
    [20, 1],
  ])('ranks restart in place unseen, and the workers finish %i s later: whole-job restarts %s', (seconds, rounds) => {
    const world = crash(crash(torch({}, 2).stopOperator(), 'worker-0').after(2), 'master-0 worker-1', 1, RESET);
    const { ledger } = world.after(seconds).exit('worker-0 worker-1', 0).after(20).judge().status;
    expect([ledger.retries, ledger.rounds]).toEqual([1, rounds]);
  });

  test('a crash that has been judged is not taken for one that went unseen', () => {
    const world = crash(training({ Chief: 1, Worker: 1 }, { policy: 'OnFailure' }), 'chief-0').judge();
    crash(crash(world.after(600).stopOperator(), 'worker-0').after(5), 'chief-0');
    crash(world.after(5), 'chief-0', 1, RESET).judge();
    expect([...standing(world), world.status.ledger.failures[1].pod]).toEqual(['Running', 2, 'j-worker-0']);
  });

  test.each([true, false])('restart: replica counts the restarts that are made, watched (%s) or not', (isWatched) => {
    const backingOff = (options = {}) => {
      const world = training({ Worker: 1 }, { policy: 'OnFailure', options: { restart: 'replica', ...options } });
      return (isWatched ? world : world.stopOperator()).play('worker-0', steps.exit(9), steps.backOff());
    };
    expect(standing(backingOff().drain('worker-0').terminate().judge())).toEqual(['Running', 0]);
    expect(standing(backingOff().play('worker-0', restart()).judge())).toEqual(['Running', 1]);
    expect(standing(backingOff({ 'fatal-exit-codes': '9' }).judge())).toEqual(['Failed', 0]);
  });

  test('a crash that awaited its restart counts, though the pod ends before the next pass', () => {
    const world = training({ Worker: 1 }, { policy: 'OnFailure' }).play('worker-0', steps.exit(1), steps.backOff());
    expect(world.drain('worker-0').terminate().judge().status.ledger.retries).toBe(1);
  });

  test("a peer may follow the last of a replica's crashes that were judged together", () => {
    const world = new World({ Chief: { restartPolicy: 'OnFailure' }, Worker: 1, PS: 1 }).settle().spread();
    crash(world.run('chief-0', 'ps-0').settle(), 'chief-0').settle();
    crash(world.after(2).run('worker-0').after(2), 'chief-0').judge();
    expect(standing(crash(world.after(1), 'worker-0', 1, RESET).judge())).toEqual(['Running', 2]);
  });

  test('where every rank only misses a peer, one that has restarted must show that its node lives', () => {
    const world = crash(torch({ runPolicy: { backoffLimit: 0 } }, 1).stopOperator(), 'worker-0', 1, RESET);
    crash(world.after(1), 'master-0', 1, RESET).killNodeOf('master-0').judge();
    expect([...standing(world), world.status.ledger.disruptions[0].reason]).toEqual(['Restarting', 0, 'NodeLost']);
  });

  test('a rank that may have gone unseen is taken to have trained, so all start again', () => {
    const world = new World({ Master: 1, Worker: 2 }, { kind: PYTORCHJOB });
    world.pass();
    crash(world.stopOperator().run().after(5).vanish('worker-1'), 'master-0').extra.isFirstLook = true;
    expect([...standing(world.judge()), world.status.ledger.rounds]).toEqual(['Restarting', 1, 1]);
  });
});

test("an elastic job's master that is cut off after its workers have finished may still be saving, and keeps its name", () => {
  const world = torch({ spec: { elasticPolicy: { minReplicas: 3, maxReplicas: 3 } } }, 2)
    .exit('worker-0 worker-1', 0)
    .settle();
  const master = world.pod('master-0').metadata.uid;
  world.killNodeOf('master-0').suspend().settle().play('master-0', fallSilent()).suspend(false).settle();
  expect([world.after(600).settle().pod('master-0').metadata.uid, world.status.reason]).toEqual([master, 'NodeLost']);
});
