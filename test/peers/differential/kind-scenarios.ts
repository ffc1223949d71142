// The jobs of the other kinds that are played through both operators. A name starts with the kind's framework.
import type { Kind } from '../../../machines/job/model/kind.js';
import { JAXJOB, jobOf, PADDLEJOB, PYTORCHJOB, type TFJobOptions, XGBOOSTJOB } from '../../kit/real/harness.js';
import type { Manifest } from './manifests.js';
import { admit, exit, live, restarts, run, runAll, scale, type Scenario, setPolicy } from './steps.js';

type Scenarios = Record<string, Scenario>;

const LED = { Master: 1, Worker: 2 };
const FLAT = { Worker: 2 };

const job = (kind: Kind, options: TFJobOptions): Manifest => ({ kind, spec: jobOf(kind, '', '', options).spec });

const prefixed = (prefix: string, scenarios: Scenarios): Scenarios =>
  Object.fromEntries(Object.entries(scenarios).map(([name, scenario]) => [`${prefix}-${name}`, scenario]));

const suspend = live(setPolicy({ suspend: true }));
const resume = live(setPolicy({ suspend: false }));

/** What may go differently with a master and without one. */
function lives(kind: Kind, replicas: Record<string, number>): Scenarios {
  const shaped = (options: TFJobOptions = {}) => job(kind, { replicas, ...options });
  const lead = replicas.Master ? 'master-0' : 'worker-0';
  const all = [...new Set([lead, 'worker-0', 'worker-1'])];
  const succeed = [runAll, live(exit(0, lead)), live(exit(0, ...all.slice(1)))];
  return prefixed(`${kind.framework}-${replicas.Master ? 'led' : 'flat'}`, {
    succeeds: { ...shaped(), steps: succeed },
    'worker-first': { ...shaped(), steps: [live(run('worker-1')), live(exit(0, 'worker-1')), runAll] },
    'lead-fails': { ...shaped(), steps: [runAll, live(exit(1, lead))] },
    'worker-fails': { ...shaped(), steps: [runAll, live(exit(1, 'worker-1'))] },
    retried: { ...shaped({ restartPolicy: 'ExitCode' }), steps: [runAll, live(exit(137, 'worker-1')), runAll] },
    suspended: { ...shaped(), steps: [runAll, suspend, resume, runAll] },
    resized: { ...shaped(), steps: [runAll, live(scale(3)), runAll] },
    ttl: { ...shaped({ runPolicy: { ttlSecondsAfterFinished: 0 } }), steps: succeed.slice(0, replicas.Master ? 2 : 3) },
  });
}

/** What is played once for each kind. */
function policies(kind: Kind, replicas: Record<string, number>): Scenarios {
  const shaped = (options: TFJobOptions) => job(kind, { replicas, ...options });
  const unset = Object.fromEntries(Object.keys(replicas).map((type) => [type, { restartPolicy: undefined }]));
  const training = { name: kind.container, image: 'trainer', env: [{ name: 'PYTHONUNBUFFERED', value: '0' }] };
  return prefixed(kind.framework, {
    defaults: shaped({ replicas: { ...unset, ...(replicas.Master && { Master: { ...unset.Master, replicas: 1 } }) } }),
    'own-port': shaped({ container: { ports: [{ name: kind.port.name, containerPort: 5005 }] } }),
    sidecars: shaped({
      pod: {
        initContainers: [{ name: 'fetch', image: 'busybox' }],
        containers: [{ name: 'logs', image: 'busybox', ports: [{ containerPort: 24224 }] }, training],
      },
    }),
    'exit-code-permanent': { ...shaped({ restartPolicy: 'ExitCode' }), steps: [runAll, live(exit(1, 'worker-1'))] },
    'pod-fails-on-failure': { ...shaped({ restartPolicy: 'OnFailure' }), steps: [runAll, live(exit(1, 'worker-1'))] },
    'backoff-cleans-up': {
      ...shaped({ restartPolicy: 'OnFailure', runPolicy: { backoffLimit: 2, cleanPodPolicy: 'All' } }),
      steps: [runAll, live(restarts(1, 'worker-1')), live(restarts(2, 'worker-1'))],
    },
    'created-suspended': { ...shaped({ runPolicy: { suspend: true } }), steps: [resume] },
    'managed-elsewhere': shaped({ runPolicy: { managedBy: 'kueue.x-k8s.io/multikueue' } }),
  });
}

const torch = (replicas: Record<string, number>, spec: Record<string, unknown>, options?: TFJobOptions) =>
  job(PYTORCHJOB, { replicas, spec, ...options });
const elastic = (elasticPolicy: object, replicas: Record<string, number> = FLAT) => torch(replicas, { elasticPolicy });
const setElastic = (elasticPolicy: object) => live((stage) => stage.patch({ spec: { elasticPolicy } }));

const BOUNDS = { minReplicas: 1, maxReplicas: 3 };
export const AUTOSCALED = {
  ...BOUNDS,
  metrics: [{ type: 'Resource', resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } } }],
};

const pytorch = prefixed('pytorch', {
  'lone-master': { ...torch({ Master: 1 }, {}), steps: [runAll, live(exit(0, 'master-0'))] },
  'master-ends-first': {
    ...torch(LED, {}),
    steps: [live((stage) => stage.awaitMaster('worker-0')), live(exit(0, 'master-0'))],
  },
  'four-processes': torch(LED, { nprocPerNode: '4' }),
  'process-per-gpu': torch(LED, { nprocPerNode: 'gpu' }),
  'own-variables': torch(FLAT, {}, { container: { envFrom: [{ configMapRef: { name: 'ranks' } }] } }),
  'elastic-succeeds': { ...elastic(BOUNDS), steps: [runAll, live(scale(3)), runAll, live(exit(0, 'worker-1'))] },
  'elastic-worker-fails': { ...elastic(BOUNDS), steps: [runAll, live(exit(1, 'worker-1'))] },
  'elastic-too-few': { ...elastic({ minReplicas: 2 }), steps: [runAll, live(exit(1, 'worker-1'))] },
  'elastic-unbounded': elastic({}),
  'elastic-led': { ...elastic(BOUNDS, LED), steps: [runAll, live(exit(0, 'worker-1')), live(exit(0, 'master-0'))] },
  'elastic-led-unbounded': elastic({}, LED),
  'elastic-standalone': elastic({ standalone: true }),
  'elastic-in-full': elastic({
    maxReplicas: 4,
    rdzvBackend: 'etcd',
    rdzvHost: 'etcd.infra',
    rdzvPort: 2379,
    rdzvId: 'run-7',
    rdzvConf: [
      { key: 'timeout', value: '90' },
      { key: 'protocol', value: 'https' },
    ],
    maxRestarts: 5,
    nProcPerNode: 2,
  }),
  autoscaled: { ...elastic(AUTOSCALED), steps: [runAll, setElastic({ maxReplicas: 5 }), live(exit(0, 'worker-0'))] },
  'autoscaled-suspended': { ...elastic(AUTOSCALED), steps: [runAll, suspend, resume] },
  'autoscaled-no-more': { ...elastic(AUTOSCALED), steps: [setElastic({ metrics: null })] },
});

export const kindScenarios: Scenarios = {
  ...lives(PYTORCHJOB, LED),
  ...lives(PYTORCHJOB, FLAT),
  ...policies(PYTORCHJOB, LED),
  ...pytorch,
  ...lives(XGBOOSTJOB, LED),
  ...policies(XGBOOSTJOB, LED),
  'xgboost-lone-master': { ...job(XGBOOSTJOB, { replicas: { Master: 1 } }), steps: [live(exit(0, 'master-0'))] },
  ...lives(JAXJOB, FLAT),
  ...policies(JAXJOB, FLAT),
  ...lives(PADDLEJOB, LED),
  ...lives(PADDLEJOB, FLAT),
  ...policies(PADDLEJOB, LED),
  'paddle-two-masters': {
    ...job(PADDLEJOB, { replicas: { Master: 2, Worker: 1 } }),
    steps: [runAll, live(exit(0, 'master-0')), live(exit(0, 'master-1'))],
  },
  'paddle-elastic': job(PADDLEJOB, { replicas: FLAT, spec: { elasticPolicy: AUTOSCALED } }),
};

const ganged = (kind: Kind, replicas: Record<string, number>, spec?: Record<string, unknown>): Scenario => ({
  ...job(kind, { replicas, spec, container: { resources: { requests: { cpu: '500m' } } } }),
  steps: [admit, runAll, suspend],
});

export const kindGangScenarios: Scenarios = {
  'pytorch-led-gang': ganged(PYTORCHJOB, LED),
  'pytorch-elastic-gang': ganged(PYTORCHJOB, FLAT, { elasticPolicy: BOUNDS }),
  'xgboost-led-gang': ganged(XGBOOSTJOB, LED),
  'jax-flat-gang': ganged(JAXJOB, FLAT),
  'paddle-led-gang': ganged(PADDLEJOB, LED),
};
