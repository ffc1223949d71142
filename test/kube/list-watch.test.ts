import { afterAll, expect, onTestFinished, test } from 'vitest';
import type { KubeClient, KubeRequest } from '../../src/kube/client.js';
import { ListWatch, type ListWatchOptions } from '../../src/kube/list-watch.js';
import { listAll } from '../../src/kube/list.js';
import { pathOf, sharedCluster, waitFor } from '../kit/real/index.js';
import { capturedLogs, clientOf, clusterOf, configMap, relayTo, scriptedServer } from './rig.js';

const cluster = sharedCluster();
afterAll(() => cluster.stop());
const { access } = cluster.api;

interface Item {
  metadata: { name: string };
}

/** Records what the handler is told. It throws on any object named `poison`. */
function follow(client: KubeClient, path: string, options: Partial<ListWatchOptions<Item>> = {}, drops = true) {
  const told: string[] = [];
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const { logs, logger } = capturedLogs();
  const nameOf = ({ metadata }: Item) => {
    if (metadata.name === 'poison') throw new Error('unreadable');
    return metadata.name;
  };
  const watch = new ListWatch<Item>({
    client,
    path,
    logger,
    signal: stop.signal,
    handler: {
      beginList: () => {
        const names = new Set<string>();
        return {
          add: (item) => void names.add(nameOf(item)),
          ...(drops && { drop: (item: Item) => void names.delete(item.metadata.name) }),
          commit: () => void told.push(`list ${[...names].join()}`),
        };
      },
      change: (type, item) => void told.push(`${type} ${nameOf(item)}`),
    },
    ...options,
  });
  return { watch, told, logs, stop, until: (entry: string) => waitFor(entry, () => told.includes(entry)) };
}

async function setUp() {
  const { name } = await cluster.createNamespace();
  const relay = await relayTo(access.server);
  return {
    relay,
    client: await clientOf({ ...clusterOf(access), server: relay.server }, { token: access.token }),
    path: `/api/v1/namespaces/${name}/configmaps`,
    create: (item: string, data?: Record<string, string>) => cluster.api.create(configMap(name, item, data)),
    remove: (item: string) => cluster.api.delete('configmaps', name, item),
  };
}

/** Makes the next watch start from another version, so that the real server refuses it. */
function withNextWatchFrom(client: KubeClient, resourceVersion: string): KubeClient {
  let used = false;
  return Object.assign(Object.create(null), {
    request: client.request.bind(client),
    streamLines: ((request, onLine) => {
      const query = used ? request.query : { ...request.query, resourceVersion };
      used = true;
      return client.streamLines({ ...request, query }, onLine);
    }) satisfies KubeClient['streamLines'],
  });
}

test.for([
  ['smaller ones when the objects are large', 90, 40_000, [50, 25, 25]],
  ['and gives one up that is too large to parse', 10, 900_000, [50, 1, 2, 2, 2, 2, 2]],
] as const)('lists in pages, %s', async ([, count, length, expected]) => {
  const { client, path, create } = await setUp();
  const names = Array.from({ length: count }, (_, i) => `item-${String(i).padStart(2, '0')}`);
  await Promise.all(names.map((name) => create(name, { text: 'x'.repeat(length) })));
  const limits: number[] = [];
  const spy = Object.assign(Object.create(null), {
    request: ((request) => (
      limits.push(Number(request.query!.limit)),
      client.request(request)
    )) as KubeClient['request'],
  });
  const listed: string[] = [];
  expect(await listAll<Item>(spy, { path }, (item) => listed.push(item.metadata.name))).toMatch(/^\d+$/);
  expect(listed).toEqual(names);
  expect(limits).toEqual(expected);
});

test('a cut watch resumes where it was, with no list and nothing missed or repeated', async () => {
  const { client, path, create, remove, relay } = await setUp();
  await create('a');
  const { watch, told, until } = follow(client, path, { metadataOnly: true });
  expect(watch.healthy).toBe(false);
  await watch.sync();
  await create('b');
  await until('ADDED b');
  relay.hold();
  relay.cut();
  await create('c');
  await remove('a');
  relay.release();
  await until('DELETED a');
  expect(told).toEqual(['list a', 'ADDED b', 'ADDED c', 'DELETED a']);
  expect(watch.healthy).toBe(true);
});

test('a watch that dies silently is replaced at its deadline', async () => {
  const { client, path, create, relay } = await setUp();
  const { watch, until, told } = follow(client, path, { watchSeconds: 1 });
  await watch.sync();
  await create('a');
  await until('ADDED a');
  relay.silence();
  await create('b');
  await until('ADDED b');
  expect(told).toEqual(['list ', 'ADDED a', 'ADDED b']);
});

test('a silent watch is replaced sooner when two other requests in a row time out', async () => {
  const { client, path, create, relay } = await setUp();
  const { watch, until, told } = follow(client, path, { watchSeconds: 3600 });
  await watch.sync();
  await create('a');
  await until('ADDED a');
  relay.silence();
  relay.hold();
  await create('b');
  for (let i = 0; i < 2; i++) {
    await expect(client.request({ method: 'GET', path, timeoutMs: 200 })).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  }
  relay.release();
  await until('ADDED b');
  expect(told).toEqual(['list ', 'ADDED a', 'ADDED b']);
});

test('lists again when the server says that the version has expired', async () => {
  const namespace = await cluster.createNamespace();
  const client = await clientOf(clusterOf(access), { token: access.token });
  // The server's history of a custom resource begins only with its CRD.
  const { watch, told, until } = follow(withNextWatchFrom(client, '1'), pathOf('tfjobs', namespace.name));
  await watch.sync();
  await waitFor('a second list', () => told.length === 2);
  await namespace.createJob('a');
  await until('ADDED a');
  expect(told).toEqual(['list ', 'list ', 'ADDED a']);
});

test('sync lists once however often it is called, and rejects if it is stopped first', async () => {
  const { client, path, create } = await setUp();
  const { watch, told, until } = follow(client, path);
  await Promise.all([watch.sync(), watch.sync()]);
  await watch.sync();
  await create('a');
  await until('ADDED a');
  expect(told).toEqual(['list ', 'ADDED a']);

  const stopped = follow(client, path);
  const pending = stopped.watch.sync();
  stopped.stop.abort(new Error('stopped'));
  await expect(pending).rejects.toThrow('stopped');
});

test.for([true, false])(
  'lists again now and then, past an object that makes the handler throw (drop: %s)',
  async (drops) => {
    const { client, path, create } = await setUp();
    const { watch, until, logs } = follow(client, path, { relistEveryMs: 500 }, drops);
    await watch.sync();
    await create('poison');
    await create('z');
    await until('list z');
    expect(logs.join('')).toContain('unreadable');
  },
);

/** Each list but the first is read from the server, and then waits until the test lets it through or fails it. */
function withHeldLists(client: KubeClient) {
  const held: { pass(): void; fail(error: Error): void }[] = [];
  let lists = 0;
  const request: KubeClient['request'] = async <T>(options: KubeRequest) => {
    const reply = await client.request<T>(options);
    if (lists++ > 0) await new Promise<void>((pass, fail) => held.push({ pass, fail }));
    return reply;
  };
  return {
    client: Object.assign(Object.create(null), { request, streamLines: client.streamLines.bind(client) }),
    next: () => waitFor('a list', () => held.shift()),
  };
}

test('delivers changes while a periodic list hangs or fails, and that list does not undo them', async () => {
  const { client, path, create, remove } = await setUp();
  await Promise.all([create('a'), create('b')]);
  const lists = withHeldLists(client);
  const { watch, told, until, logs } = follow(lists.client, path, { relistEveryMs: 300 });
  await watch.sync();
  (await lists.next()).fail(new Error('too busy'));
  await create('c');
  await until('ADDED c');
  const outdated = await lists.next();
  await remove('a');
  await create('d');
  await until('ADDED d');
  outdated.pass();
  await create('e');
  await until('ADDED e');
  expect(told).toEqual(['list a,b', 'ADDED c', 'DELETED a', 'ADDED d', 'list b,c,d', 'ADDED e']);
  expect([watch.healthy, logs.join('')]).toEqual([true, expect.stringContaining('too busy')]);
});

test('a periodic list makes up for a watch that has stuck', async () => {
  const { client, path, create, relay } = await setUp();
  const direct = await clientOf(clusterOf(access), { token: access.token });
  const split = { request: direct.request.bind(direct), streamLines: client.streamLines.bind(client) };
  const { watch, until, told } = follow(split as KubeClient, path, { relistEveryMs: 300, watchSeconds: 3600 });
  await watch.sync();
  relay.hold();
  relay.silence();
  await create('a');
  await until('list a');
  expect(told).not.toContain('ADDED a');
});

const page = (names: string[], metadata: object = {}) =>
  JSON.stringify({
    items: names.map((name) => ({ metadata: { name } })),
    metadata: { resourceVersion: '7', ...metadata },
  });

test('a list whose later page has expired is never committed', async () => {
  const answers = [page(['stale'], { continue: 'next' }), undefined, page(['fresh'])];
  const { client } = await scriptedServer((request, response) => {
    if (request.url!.includes('watch=')) return response.flushHeaders();
    const answer = answers.shift();
    return void response.writeHead(answer ? 200 : 410).end(answer);
  });
  const { watch, told } = follow(client, '/api/v1/pods');
  await watch.sync();
  expect(told).toEqual(['list fresh']);
});

test('lists again when its version is ahead of the server, as after a restore', async () => {
  const tooLarge = { code: 504, reason: 'Timeout', message: 'Timeout: Too large resource version: 7, current: 3' };
  const { client } = await scriptedServer((request, response) =>
    response.end(
      request.url!.includes('watch=') ? `${JSON.stringify({ type: 'ERROR', object: tooLarge })}\n` : page([]),
    ),
  );
  const { watch, told } = follow(client, '/api/v1/pods');
  await watch.sync();
  await waitFor('more lists', () => told.length >= 2);
  expect(told.slice(0, 2)).toEqual(['list ', 'list ']);
});

test('lists ever less often while each version expires, even after an event', async () => {
  const events = [
    { type: 'BOOKMARK', object: { metadata: { resourceVersion: '8' } } },
    { type: 'ERROR', object: { code: 410, reason: 'Expired' } },
  ];
  const lists: number[] = [];
  const { client } = await scriptedServer((request, response) => {
    if (request.url!.includes('watch=')) return void response.end(events.map((e) => `${JSON.stringify(e)}\n`).join(''));
    lists.push(performance.now());
    return void response.end(page([]));
  });
  const { watch } = follow(client, '/api/v1/pods');
  await watch.sync();
  await waitFor('it to count as failing', () => !watch.healthy);
  await waitFor('more lists', () => lists.length >= 4);
  expect(lists[2]! - lists[1]!).toBeGreaterThan(490);
  expect(lists[3]! - lists[2]!).toBeGreaterThan(990);
});

test.for<[string, number, string]>([
  ['closed at once', 200, ''],
  ['answered with a 500', 500, ''],
  ['ended by an error event', 200, '{"type":"ERROR","object":{"code":500}}\n'],
  ['answered with garbage', 200, '<html>\n'],
])('backs off from watches that are %s, and recovers', async ([, status, body]) => {
  const arrivals: number[] = [];
  let broken = true;
  const { client } = await scriptedServer((request, response) => {
    if (!request.url!.includes('watch=')) return void response.end(page([]));
    arrivals.push(performance.now());
    return broken ? void response.writeHead(status).end(body) : response.flushHeaders();
  });
  const { watch } = follow(client, '/api/v1/pods');
  await watch.sync();
  await waitFor('retries', () => arrivals.length >= 4 && !watch.healthy);
  expect(arrivals[3]! - arrivals[0]!).toBeGreaterThan(170);
  broken = false;
  await waitFor('recovery', () => watch.healthy);
});
