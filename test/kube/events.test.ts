import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { EventRecorder } from '../../src/kube/events.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { sharedCluster, waitFor } from '../kit/real/index.js';
import { capturedLogs, clientOf, clusterOf, scriptedServer } from './rig.js';

const cluster = sharedCluster();
afterAll(() => cluster.stop());
const { access } = cluster.api;
const source = 'tfjob-controller';
const job = (namespace: string, name: string) => ({
  apiVersion: 'kubeflow.org/v1',
  kind: 'TFJob',
  namespace,
  name,
  uid: 'u',
});
const normal = (message: string) => ({ type: 'Normal', reason: 'Test', message, source }) as const;

test('Events are stored in order, for names of any length, with long messages cut', async () => {
  const namespace = await cluster.createNamespace();
  const client = await clientOf(clusterOf(access), { token: access.token });
  const { logger, logs } = capturedLogs();
  const events = new EventRecorder({ client, logger });
  const longNames = ['a'.repeat(253), `${'a.'.repeat(126)}a`, `b${'-a'.repeat(126)}`, `bb${'.a'.repeat(125)}`];
  for (const name of longNames) events.record(job(namespace.name, name), normal('語'.repeat(5000)));
  const messages = Array.from({ length: 20 }, (_, i) => `step ${i}`);
  for (const message of messages) events.record(job(namespace.name, 'short'), normal(message));
  await events.flush(60_000);
  expect(logs).toEqual([]);
  expect((await namespace.events('short')).map((event) => event.message)).toEqual(messages);
  for (const name of longNames) {
    expect(await namespace.events(name)).toMatchObject([
      { message: `${'語'.repeat(340)}...`, source: { component: source } },
    ]);
  }
});

test('a burst yields to pod writes and is then recorded whole', async () => {
  let recorded = 0;
  const podsAreMade = new AbortController();
  const { client } = await scriptedServer((request, response) => {
    if (request.url !== '/pods') recorded++;
    else if (!podsAreMade.signal.aborted) return podsAreMade.signal.addEventListener('abort', () => response.end());
    return void response.end();
  });
  const createPod = () => client.request({ method: 'POST', path: '/pods', body: {}, lane: 'bulk' });
  const pods = [createPod()];
  // A write that has become slow makes way, so new ones must keep coming.
  const creating = setInterval(() => pods.push(createPod()), 100);
  const events = new EventRecorder({ client, logger: capturedLogs().logger });
  const start = performance.now();
  for (let i = 0; i < 10_000; i++) events.record(job('ns', `job-${i}`), normal('created'));
  await waitFor('a trickle', () => recorded >= 3).finally(() => clearInterval(creating));
  expect(recorded).toBeLessThanOrEqual((performance.now() - start) / 100);
  podsAreMade.abort();
  await Promise.all([...pods, events.flush(120_000)]);
  expect(recorded).toBe(10_000);
});

test('an Event is retried under the same name after a 500, and dropped with one warning after a 403', async () => {
  const names: string[] = [];
  const { client } = await scriptedServer(async (request, response) => {
    const { metadata } = JSON.parse(await text(request));
    if (metadata.namespace === 'forbidden') response.writeHead(403).end();
    else response.writeHead(names.push(metadata.name) === 1 ? 500 : 201).end();
  });
  const { logger, logs } = capturedLogs();
  const metrics = new Metrics();
  const events = new EventRecorder({ client, logger, metrics });
  for (const namespace of ['flaky', 'forbidden', 'forbidden']) events.record(job(namespace, 'a'), normal('m'));
  await events.flush(60_000);
  expect(names).toEqual([names[0], names[0]]);
  expect(logs).toHaveLength(1);
  expect(await metrics.scrape()).toContain('tfjob_operator_events_dropped_total 2');
});

test('an Event whose fence has closed by its turn is not sent', async () => {
  const sent: string[] = [];
  const { client } = await scriptedServer(async (request, response) => {
    sent.push(JSON.parse(await text(request)).message);
    response.end();
  });
  const { logger, logs } = capturedLogs();
  const events = new EventRecorder({ client, logger });
  let held = true;
  events.record(job('ns', 'a'), normal('lost'), () => {
    if (!held) throw new Error('the Lease is lost');
  });
  events.record(job('ns', 'b'), normal('kept'));
  held = false;
  await events.flush(60_000);
  expect([sent, logs]).toEqual([['kept'], []]);
});
