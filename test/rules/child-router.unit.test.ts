import { expect, test } from 'vitest';
import { readChild } from '../../machines/job/model/child.js';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { ChildCache } from '../../src/controller/cache/child-cache.js';
import { ChildRouter } from '../../src/controller/cache/child-router.js';
import { Relist } from '../../src/kube/relist.js';

const pod = (name: string, shard: string, version: number) => ({
  metadata: {
    namespace: 'n',
    name,
    uid: name,
    resourceVersion: `${version}`,
    labels: { 'training.kubeflow.org/job-name': 'j', 'tfjob-operator/shard': shard },
  },
});

function rig() {
  const gone: string[] = [];
  const cacheOf = () =>
    new ChildCache({
      kinds: [TFJOB],
      read: (object, { name, kind }) => readChild(object, name, kind),
      onChange() {},
      onGone: (_, { name }) => gone.push(name),
    });
  const caches = new Map([1, 10].map((shard) => [shard, cacheOf()]));
  const names = () => [...caches.values()].map((cache) => cache.of('n/j').map(({ name }) => name));
  return { router: new ChildRouter(caches), caches, gone, names };
}

test('each cache gets the objects with its label, from a list and from the watch', () => {
  const { router, names } = rig();
  expect(router.labelSelector).toBe('tfjob-operator/shard in (1,a)');
  const list = router.beginList();
  list.add(pod('x', '1', 1));
  list.add(pod('y', 'a', 2));
  list.commit('2');
  router.change('ADDED', pod('z', 'a', 3));
  router.change('DELETED', pod('x', '1', 4));
  expect(names()).toEqual([[], ['y', 'z']]);
});

test('a list read beside the watch undoes nothing that the watch has delivered', () => {
  const { router, names, gone } = rig();
  const before = [pod('deleted', '1', 1), pod('moved', '1', 2), pod('kept', '1', 3)];
  for (const each of before) router.change('ADDED', each);
  const [list, relist] = [router.beginList(), new Relist<ReturnType<typeof pod>>()];
  for (const each of before) list.add(each);
  for (const [type, object] of [
    ['DELETED', pod('deleted', '1', 9)],
    ['MODIFIED', pod('moved', 'a', 10)],
    ['ADDED', pod('new', '1', 11)],
  ] as const) {
    relist.noteChange(object, type === 'DELETED');
    router.change(type, object);
  }
  const version = relist.catchUp({ add: (each) => list.add(each), drop: (each) => list.drop!(each) }, '8');
  list.commit(version);
  expect([version, names(), gone]).toEqual(['11', [['kept', 'new'], ['moved']], ['deleted', 'moved']]);
});

test('a list with nothing for a shard empties its cache', () => {
  const { router, gone } = rig();
  router.change('ADDED', pod('x', '1', 1));
  router.beginList().commit('2');
  expect(gone).toEqual(['x']);
});

test('a shard that has left gets nothing more, even from a list under way, and is no longer asked for', () => {
  const { router, names } = rig();
  const list = router.beginList();
  list.add(pod('x', '1', 1));
  router.remove(1);
  list.commit('1');
  router.change('ADDED', pod('y', '1', 2));
  expect(names()).toEqual([[], []]);
  expect(router.labelSelector).toBe('tfjob-operator/shard in (a)');
});

test.for([
  ['another shard of the watch', 'a', [[], ['x']]],
  ['a shard that has left it', 'f', [[], []]],
] as const)('an object whose label is changed to %s is gone from its first cache', ([, label, expected]) => {
  const { router, gone, names } = rig();
  router.change('ADDED', pod('x', '1', 1));
  router.change('MODIFIED', pod('x', label, 2));
  expect(gone).toEqual(['x']);
  expect(names()).toEqual(expected);
});

test('a label that is changed and repaired, again and again, leaves the object in one cache', () => {
  const { router, caches, names } = rig();
  router.change('ADDED', pod('x', '1', 1));
  for (const version of [2, 4]) {
    router.change('MODIFIED', pod('x', 'a', version));
    expect(names()).toEqual([[], ['x']]);
    caches.get(1)!.overlay(pod('x', '1', version + 1));
    router.change('MODIFIED', pod('x', '1', version + 1));
    expect(names()).toEqual([['x'], []]);
  }
});

test('a bookmark reaches every cache, so that none takes a reply from before it', () => {
  const { router, caches, names } = rig();
  router.bookmark('5');
  for (const cache of caches.values()) cache.overlay(pod('x', '1', 4));
  expect(names()).toEqual([[], []]);
});
