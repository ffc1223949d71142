// The least that any operator must do: a pod and a Service per replica, and three status writes per job.
// It keeps nothing, checks nothing and recovers from nothing.
import { connect } from '../../src/kube/client.js';
import { ListWatch } from '../../src/kube/list-watch.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { pathOf } from '../../src/sandbox/admin-api.js';
import type { TFJobObject } from '../kit/real/tfjob.js';

interface Pod {
  metadata: { name: string; labels: Record<string, string> };
  status: { phase: string };
}

const JOB_NAME = 'training.kubeflow.org/job-name';
const PORT = { name: 'tfjob-port', port: 2222 };

const client = await connect({});
const logger = createLogger({ level: 'warn' });
const jobs = new Map<string, { job: TFJobObject; states: string[]; written: Promise<void> }>();

function write(method: 'POST' | 'PATCH', path: string, body: object, fairnessKey: string = ''): Promise<void> {
  return client.request({ method, path, body, lane: 'bulk', fairnessKey, metadataOnly: true, ignoreReply: true });
}

function advance(name: string, state: string): void {
  const entry = jobs.get(name);
  if (!entry || entry.states.includes(state)) return;
  entry.states.push(state);
  const status = { conditions: entry.states.map((type) => ({ type, status: 'True' })), replicaStatuses: {} };
  const path = pathOf('tfjobs', entry.job.metadata.namespace, `${name}/status`);
  entry.written = entry.written.then(() => write('PATCH', path, { status }));
}

function start(job: TFJobObject): void {
  const { name, namespace, uid, annotations } = job.metadata;
  const workers = job.spec.tfReplicaSpecs.Worker;
  if (!workers || job.status || jobs.has(name)) return;
  const perJob = annotations?.['tfjob-operator/service'] === 'per-job';
  const ownerReferences = [{ apiVersion: job.apiVersion, kind: job.kind, name, uid, controller: true }];
  const names = Array.from({ length: workers.replicas ?? 1 }, (_, index) => `${name}-worker-${index}`);
  const worker = names.map((pod) => `${pod}.${perJob ? `${name}.` : ''}${namespace}.svc:${PORT.port}`);
  const create = (resource: string, child: string, labels: object, spec: object): Promise<void> =>
    write('POST', pathOf(resource, namespace), { metadata: { name: child, labels, ownerReferences }, spec }, name);
  const createService = (child: string, selector: object): Promise<void> =>
    create('services', child, selector, { clusterIP: 'None', selector, ports: [PORT] });
  const labelsOf = (index: number): object => ({
    [JOB_NAME]: name,
    'training.kubeflow.org/replica-type': 'worker',
    'training.kubeflow.org/replica-index': String(index),
  });

  const pods = names.map((pod, index) => {
    const cluster = { worker: job.spec.enableDynamicWorker ? { [index]: worker[index] } : worker };
    const env = [{ name: 'TF_CONFIG', value: JSON.stringify({ cluster, task: { type: 'worker', index } }) }];
    const containers = workers.template.spec?.containers.map(({ name, image }) => ({ name, image, env }));
    return create('pods', pod, labelsOf(index), { containers, restartPolicy: 'Never' });
  });
  const services = perJob
    ? [createService(name, { [JOB_NAME]: name })]
    : names.map((pod, index) => createService(pod, labelsOf(index)));
  jobs.set(name, { job, states: [], written: Promise.all([...pods, ...services]).then(() => {}) });
  advance(name, 'Created');
}

function follow<T>(resource: string, fieldSelector: string | undefined, onObject: (object: T) => void): Promise<void> {
  return new ListWatch<T>({
    client,
    logger,
    path: pathOf(resource, client.namespace),
    fieldSelector,
    signal: new AbortController().signal,
    handler: { beginList: () => ({ add: onObject, commit: () => {} }), change: (_, object) => onObject(object) },
  }).sync();
}

await follow<Pod>('pods', 'status.phase!=Pending', ({ metadata, status }) => {
  if (metadata.name.endsWith('-worker-0')) advance(metadata.labels[JOB_NAME] ?? '', status.phase);
});
await follow('tfjobs', undefined, start);
