// Every way in which our pods, Services, PodGroups and status are meant to differ from training-operator v1.9.4's.
// Each entry is a row of docs/differences.md, and excuses as little as it can.
import type { Difference } from './compare.js';

export interface Intended {
  name: string;
  /** It comes of a race in upstream, so a run may not show it. */
  byChance?: boolean;
  explains: (difference: Difference) => boolean;
}

/** The fact is ours alone. */
const added =
  (path: RegExp, value = /./) =>
  (difference: Difference) =>
    path.test(difference.path) && difference.theirs === undefined && value.test(difference.ours ?? '');

/** In this scenario from this step on, these facts differ, and ours are exactly these. Undefined means absent. */
const outcome =
  (scenario: string, step: number, ours: Record<string, string | undefined>) => (difference: Difference) =>
    difference.scenario === scenario &&
    difference.step >= step &&
    difference.path in ours &&
    difference.ours === ours[difference.path];

const either =
  (...rules: Intended['explains'][]) =>
  (difference: Difference) =>
    rules.some((rule) => rule(difference));

const isFinished = ({ facts }: Difference) => /(Succeeded|Failed)$/.test(facts.conditions ?? '');

const gone = (...paths: string[]) => Object.fromEntries(paths.map((path) => [path, undefined]));

const failedIn = (step: number) => ({
  conditions: 'Created, not Running, Failed',
  'condition Running.status': 'False',
  'status.completionTime': `step ${step}`,
});

function sparseConfig(type: string, index: number) {
  const address = (replica: string) => `<job>-${replica}.<ns>.svc:2222`;
  const own = type === 'ps' ? {} : { [type]: [address(`${type}-0`)] };
  const config = { cluster: { worker: {}, ps: [address('ps-0'), address('ps-1')], ...own }, task: { type, index } };
  return { [`pod ${type}-${index}.spec.containers.0.env.TF_CONFIG`]: JSON.stringify(config) };
}

export const INTENDED: Intended[] = [
  {
    name: 'Shard label',
    explains: added(/^(pod|service|podgroup)[^.]*\.labels\.tfjob-operator\/shard$/, /^[0-9a-f]$/),
  },
  {
    name: 'Run and attempt',
    explains: either(
      added(/^pod [^.]+\.annotations\.tfjob-operator\/(run|attempt|retries)$/, /^\d+$/),
      added(/^pod [^.]+\.labels\.tfjob-operator\/place$/, /^\d+\.\d+\.\d+$/),
    ),
  },
  {
    name: 'Log excerpt',
    explains: ({ path, ours, theirs }) =>
      /^pod [^.]+\.spec\.containers\.\d+\.terminationMessagePolicy$/.test(path) &&
      theirs === 'File' &&
      ours === 'FallbackToLogsOnError',
  },
  { name: 'More status', explains: added(/^status\.(observedGeneration|reason|message|ledger)\b/) },
  {
    name: 'Default runPolicy',
    explains: added(/^job\.spec\.runPolicy\.suspend$/, /^false$/),
  },
  { name: 'Not-ready addresses', explains: added(/^service [^.]+\.spec\.publishNotReadyAddresses$/, /^true$/) },
  {
    name: 'End of Running',
    explains: (difference) =>
      /^condition Running\.last(Update|Transition)Time$/.test(difference.path) &&
      isFinished(difference) &&
      difference.ours === difference.facts['status.completionTime'],
  },
  {
    name: 'Nothing active after failure',
    explains: (difference) =>
      /^status\.replicaStatuses\.\w+(\.active)?$/.test(difference.path) &&
      difference.facts['condition Failed.status'] === 'True' &&
      difference.ours === (difference.path.endsWith('.active') ? undefined : '{}'),
  },
  {
    name: 'One verdict',
    explains: outcome('success-meets-failure', 2, { conditions: 'Created, not Running, Succeeded' }),
  },
  {
    name: 'A deleted pod',
    explains: outcome('drained', 2, {
      conditions: 'Created, Running',
      'condition Running.status': 'True',
      'status.completionTime': undefined,
      'status.replicaStatuses.Worker.failed': undefined,
    }),
  },
  {
    name: 'A replica that succeeded',
    explains: outcome('succeeded-pod-deleted', 3, {
      'pod worker-1': undefined,
      'status.replicaStatuses.Worker.succeeded': '1',
    }),
  },
  {
    name: 'Suspending',
    explains: outcome('suspended-half-done', 3, {
      'pod worker-1': 'made in step 0',
      'status.replicaStatuses.Worker': undefined,
      'status.replicaStatuses.Worker.succeeded': '1',
    }),
  },
  {
    name: 'backoffLimit',
    explains: outcome('exit-code-past-limit', 4, {
      ...failedIn(4),
      'pod worker-0': 'made in step 2',
      'status.replicaStatuses.Worker': undefined,
      'status.replicaStatuses.Worker.failed': '1',
    }),
  },
  {
    name: 'Deadline',
    explains: outcome('deadline-of-quiet-job', 1, { ...failedIn(1), conditions: 'Created, not Suspended, Failed' }),
  },
  { name: 'TTL', explains: outcome('ttl-finished-and-suspended', 3, { job: undefined }) },
  { name: 'Services of a finished job', explains: outcome('clean-running', 2, { 'service worker-0': undefined }) },
  {
    name: 'Policies under spec',
    explains: either(
      outcome('policies-under-spec', 0, { 'job.spec.cleanPodPolicy': 'All' }),
      outcome('policies-under-spec', 2, gone('pod worker-0', 'pod ps-0', 'service worker-0', 'service ps-0')),
    ),
  },
  {
    name: 'A removed replica type',
    explains: outcome('type-removed', 2, gone('pod ps-0', 'service ps-0', 'status.replicaStatuses.PS.active')),
  },
  { name: 'Dynamic workers that all fail', explains: outcome('dynamic-all-fail', 2, failedIn(2)) },
  {
    name: 'Dynamic TF_CONFIG',
    explains: outcome('dynamic-other-types', 0, {
      ...sparseConfig('ps', 1),
      ...sparseConfig('chief', 0),
      ...sparseConfig('evaluator', 0),
    }),
  },
  {
    name: 'Unnamed ports',
    explains: outcome('own-unnamed-port', 0, {
      conditions: 'Created',
      'status.startTime': 'step 0',
      'status.replicaStatuses.Worker': '{}',
      'service worker-0': 'made in step 0',
      'service worker-1': 'made in step 0',
    }),
  },
  {
    name: 'Port protocols',
    explains: outcome('own-udp-port', 0, {
      'service worker-0.spec.ports.8125.protocol': 'UDP',
      'service worker-1.spec.ports.8125.protocol': 'UDP',
    }),
  },
  { name: 'Nulls in templates', explains: added(/^job\.spec\.tfReplicaSpecs\.\w+\.template\./, /^null$/) },
  {
    name: 'PodGroup resources',
    explains: outcome('gang-gpu-in-limits', 0, { 'podgroup.spec.minResources.nvidia.com/gpu': '2' }),
  },
  {
    name: 'lastReconcileTime',
    byChance: true,
    explains: ({ path, ours, facts }) =>
      path === 'status.lastReconcileTime' && ours === undefined && !('podgroup.spec.queue' in facts),
  },
];
