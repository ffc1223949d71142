// The lead's pods are held until their ending is stored, so none ends and goes unseen.
import { describe, expect, test } from 'vitest';
import { readPod } from '../../machines/job/observe/read-pod.js';
import { JAXJOB } from '../../machines/kinds/jaxjob/kind.js';
import { World } from '../kit/fake/world.js';
import { exit, finish, mark, together } from '../kit/pod-steps.js';

const held = (world: World) =>
  [...world.pods.values()].flatMap(({ metadata }) =>
    metadata.finalizers?.includes('tfjob-operator/tracking') ? metadata.name.slice(2) : [],
  );

test.each<[string, World, string[]]>([
  ['worker 0', new World({ Worker: 2, PS: 1 }), ['worker-0']],
  ['the chief', new World({ Chief: 1, Worker: 2 }), ['chief-0']],
  ['every worker that must succeed', new World({ Worker: 2 }, { kind: JAXJOB }), ['worker-0', 'worker-1']],
])('only what decides the job is held: %s', (_, world, names) => expect(held(world.start())).toEqual(names));

describe('a pod that was made without the finalizer', () => {
  const takenOver = () => {
    const world = new World({ Worker: 2 }).start().spread().stopOperator();
    delete world.pod('worker-0').metadata.finalizers;
    return world;
  };

  test('is given it if it decides the job, so that its success outlasts a later absence of the operator', () => {
    const world = takenOver().settle();
    expect(world.writes).toEqual(['hold Pod j-worker-0']);
    world.stopOperator().exit('worker-0', 0).drain('worker-0').after(86_400).settle();
    expect([world.decision.state, world.count('create')]).toEqual(['Succeeded', 0]);
  });

  test('is asked for again a minute after a refusal', () => {
    const world = takenOver();
    const pod = { ...readPod(world.pod('worker-0'), 'j', world.kind), holdRefusedAt: world.now };
    world.extra.pods = [pod, readPod(world.pod('worker-1'), 'j', world.kind)];
    const asks = (seconds: number) =>
      world
        .after(seconds)
        .pass()
        .intents.some(({ type }) => type === 'hold');
    expect([asks(59), asks(1)]).toEqual([false, true]);
  });

  test.each<[string, (world: World) => World]>([
    ['has ended', (world) => world.exit('worker-0', 0)],
    ['is being deleted', (world) => world.drain('worker-0')],
    ['is of a suspended job', (world) => world.suspend()],
  ])('is not given it if it %s', (_, play) => expect(play(takenOver()).settle().count('hold')).toBe(0));
});

test("a template's own finalizer stays, and ours is lifted only after the verdict is stored", () => {
  const world = new World({ Worker: 1 })
    .edit((spec) => (spec.tfReplicaSpecs.Worker.template.metadata = { finalizers: ['example.com/keep'] }))
    .start();
  expect(world.exit('worker-0', 0).settle().writes).toEqual(['write status', 'release Pod j-worker-0']);
  expect(world.pod('worker-0').metadata.finalizers).toEqual(['example.com/keep']);
});

test.each<[string, (world: World) => World]>([
  ['it is deleted as it runs', (world) => world.drain('worker-0')],
  ['it is force-deleted', (world) => world.remove('worker-0')],
  [
    'it is force-deleted between its exit and its terminal phase',
    (world) => world.play('worker-0', exit(0)).settle().remove('worker-0'),
  ],
  ['the job is suspended', (world) => world.suspend()],
  ['another replica fails the job', (world) => world.exit('worker-1', 1)],
  ['it fails, and is yet to be judged', (world) => world.exit('worker-0', 1)],
])('a pod is let go when %s', (_, play) => {
  const world = new World({ Worker: 2 }).start().spread();
  expect(play(world).judge(world.pod('worker-0').status.phase === 'Failed' ? 0 : 60).writes).toContain(
    'release Pod j-worker-0',
  );
});

describe('while no operator runs', () => {
  const away = () => new World({ Worker: 1 }).start().spread().stopOperator().after(600);
  /** Before Kubernetes 1.34. */
  const withOldKubelet = (world: World) => (delete world.pod('worker-0').status.observedGeneration, world);

  test.each([
    [0, 'Succeeded'],
    [1, 'Failed'],
  ])('a lead that exits with %i and is collected at once has %s', (code, verdict) => {
    for (const marks of [[], [mark('EvictionByEvictionAPI')]]) {
      const world = away()
        .exit('worker-0', code)
        .play('worker-0', ...marks)
        .drain('worker-0')
        .after(86_400)
        .settle();
      expect([world.decision.state, world.pods.size, world.count('create')]).toEqual([verdict, 0, 0]);
    }
  });

  test.each([2, 120])(
    'a lead that exits with 0 for its deletion, which is confirmed %i s later, has not succeeded',
    (seconds) => {
      const world = away()
        .drain('worker-0')
        .after(1)
        .play('worker-0', together(exit(0), finish()))
        .after(seconds)
        .remove('worker-0');
      expect([world.settle().decision.state, world.count('create Pod')]).toEqual(['Running', 1]);
    },
  );

  test.each([
    [10, 'Running'],
    [60, 'Succeeded'],
  ])('with an old kubelet, a success that is collected after %i s leaves the job %s', (seconds, state) => {
    expect(withOldKubelet(away().exit('worker-0', 0)).after(seconds).drain('worker-0').settle().decision.state).toBe(
      state,
    );
  });

  test('with an old kubelet, an interrupted lead whose sandbox was slow to stop has not succeeded', () => {
    const world = away()
      .drain('worker-0')
      .play('worker-0', together(exit(0), finish()))
      .after(45);
    const lastTransitionTime = new Date(world.now).toISOString();
    world
      .pod('worker-0')
      .status.conditions.push({ type: 'PodReadyToStartContainers', status: 'False', lastTransitionTime });
    expect(withOldKubelet(world).after(2).remove('worker-0').settle().decision.state).toBe('Running');
  });
});
