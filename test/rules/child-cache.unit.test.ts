// The races between a watch and the replies to our own writes.
import { expect, test } from 'vitest';
import { readChild } from '../../machines/job/model/child.js';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { ChildCache } from '../../src/controller/cache/child-cache.js';

const object = (uid: string, version: number) => ({
  metadata: {
    namespace: 'n',
    name: 'j-worker-0',
    uid,
    resourceVersion: `${version}`,
    labels: { 'training.kubeflow.org/job-name': 'j' },
  },
});
function rig() {
  const woken: string[] = [];
  const gone: string[] = [];
  const cache = new ChildCache({
    kinds: [TFJOB],
    read: (object, { name, kind }) => readChild(object, name, kind),
    onChange: (key) => woken.push(key),
    onGone: (_, { uid }) => gone.push(uid),
  });
  const list = (version: number, ...objects) => {
    const listing = cache.beginList();
    for (const item of objects) listing.add(item);
    listing.commit(`${version}`);
  };
  list(8);
  return { cache, woken, gone, list, uids: () => cache.of('n/j').map(({ uid }) => uid) };
}

test('a reply shows at once, and its echo wakes nobody', () => {
  const { cache, woken, uids } = rig();
  cache.overlay(object('a', 10));
  expect(uids()).toEqual(['a']);
  cache.change('ADDED', object('a', 10));
  expect(woken).toEqual([]);
});

test('a late reply does not bring back what the watch saw deleted', () => {
  const { cache, uids } = rig();
  cache.change('ADDED', object('a', 9));
  cache.change('DELETED', object('a', 10));
  cache.overlay(object('a', 9));
  expect(uids()).toEqual([]);
});

test("a late deletion spares the name's new holder", () => {
  const { cache, gone, uids } = rig();
  cache.change('ADDED', object('a', 9));
  cache.overlay(object('b', 20));
  cache.change('DELETED', object('a', 10));
  expect([uids(), gone]).toEqual([['b'], ['a']]);
});

test('a list older than a reply spares it, once', () => {
  const { cache, list, uids } = rig();
  cache.overlay(object('a', 20));
  list(15);
  expect(uids()).toEqual(['a']);
  list(16);
  expect(uids()).toEqual([]);
});

test('a list tells a name that has changed hands from one that has not', () => {
  const { list, gone, woken } = rig();
  list(10, object('a', 9));
  list(11, object('a', 9));
  expect(woken).toEqual(['n/j']);
  list(13, object('b', 12));
  expect(gone).toEqual(['a']);
});

test('an accepted delete is not undone by older news', () => {
  const { cache } = rig();
  cache.change('ADDED', object('a', 9));
  cache.markDeleting('n', cache.of('n/j')[0]!);
  cache.change('MODIFIED', object('a', 10));
  expect(cache.of('n/j')).toMatchObject([{ deleting: true }]);
});
