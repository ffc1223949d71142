// A list beside a watch that lags. What became of a pod is read from the order of its states, which a list cannot tell.
import { expect, onTestFinished, test } from 'vitest';
import type { KubeObject, PodObject } from '../../machines/job/model/api.js';
import type { Pod } from '../../machines/job/model/pod.js';
import { readPod } from '../../machines/job/observe/read-pod.js';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { ChildCache } from '../../src/controller/cache/child-cache.js';
import type { KubeClient } from '../../src/kube/client.js';
import { ListWatch } from '../../src/kube/list-watch.js';
import { waitFor } from '../kit/real/harness.js';
import { capturedLogs } from './rig.js';

const pod = (version: number, status: object, metadata: object = {}) => ({
  metadata: {
    namespace: 'n',
    name: 'j-worker-0',
    uid: 'a',
    resourceVersion: `${version}`,
    labels: { 'training.kubeflow.org/job-name': 'j' },
    ...metadata,
  },
  status,
});
const EVICTED = { type: 'DisruptionTarget', status: 'True', reason: 'TerminationByKubelet' };
const DELETED = { deletionTimestamp: '2026-01-01T00:00:00Z', deletionGracePeriodSeconds: 0 };
const evicted = [pod(10, { phase: 'Running', conditions: [EVICTED] }), pod(11, { phase: 'Succeeded' })];
const finished = [pod(10, { phase: 'Succeeded' }), pod(11, { phase: 'Succeeded' }, DELETED)];

test.for([
  { what: 'was evicted, then exited with 0', states: evicted, delivered: 2, seenEnded: false },
  { what: 'was evicted, with its exit still to come', states: evicted, delivered: 1, seenEnded: false },
  { what: 'succeeded, then was deleted', states: finished, delivered: 2, seenEnded: true },
])(
  'a list keeps what the watch tells, after its page, of a pod that $what',
  async ({ states, delivered, seenEnded }) => {
    const cache = new ChildCache<Pod>({
      kinds: [TFJOB],
      read: (object, { name, kind }, earlier) => readPod(object as PodObject, name, kind, earlier),
      onChange: () => {},
    });
    let send: (line: string) => void;
    const watchedFrom: string[] = [];
    const pages = [
      () => ({ items: [pod(9, { phase: 'Running' })], metadata: { resourceVersion: '9' } }),
      () => ({ items: [states.at(-1)], metadata: { resourceVersion: '12', continue: 'more' } }),
      () => {
        for (const object of states.slice(0, delivered)) send(JSON.stringify({ type: 'MODIFIED', object }));
        return { items: [], metadata: { resourceVersion: '12' } };
      },
    ];
    const client = {
      request: async () => pages.shift()?.() ?? new Promise(() => {}),
      streamLines: (({ query, signal }, onLine) => {
        send = onLine;
        watchedFrom.push(query!.resourceVersion!);
        return new Promise((_, reject) => signal!.addEventListener('abort', reject));
      }) satisfies KubeClient['streamLines'],
    } as unknown as KubeClient;
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const options = { client, path: '/pods', handler: cache, logger: capturedLogs().logger, signal: stop.signal };
    await new ListWatch<KubeObject>({ ...options, relistEveryMs: 1 }).sync();
    await waitFor('the second list', () => watchedFrom.includes('12'));
    expect(cache.of('n/j')).toMatchObject([{ resourceVersion: '11', phase: 'Succeeded', seenEnded }]);
  },
);
