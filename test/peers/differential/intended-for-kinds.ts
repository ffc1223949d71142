// The intended differences that only the kinds other than TFJob have.
import { added, either, gone, type Intended, outcome, reports, within } from './excuses.js';

const MASTERLESS = /^pytorch-flat-/;
const WAIT = /^pod worker-\d\.spec\.initContainers\.\d\./;
const PLACE = 'MASTER_PORT,PET_MASTER_PORT,MASTER_ADDR,PET_MASTER_ADDR,WORLD_SIZE,RANK,PET_NODE_RANK';

/** Of a job of two workers that may grow to three. */
function placeOf(rank: number): Record<string, string> {
  const container = `pod worker-${rank}.spec.containers.0`;
  const values = ['23456', '23456', '<job>-worker-0', '<job>-worker-0', rank < 2 ? '2' : '3', `${rank}`, `${rank}`];
  return {
    ...Object.fromEntries(PLACE.split(',').map((name, index) => [`${container}.env.${name}`, values[index]!])),
    [`${container}.envOrder`]: `PYTHONUNBUFFERED,${PLACE},PET_NPROC_PER_NODE,PET_NNODES`,
  };
}

const variable = (name: string, value: string, ...pods: string[]) =>
  Object.fromEntries(pods.map((pod) => [`pod ${pod}.spec.containers.0.env.${name}`, value]));

export const INTENDED_FOR_KINDS: Intended[] = [
  {
    name: 'Restarting',
    explains: either(
      outcome(/-(led-retried|flat-retried|pod-fails-on-failure)$/, 2, { conditions: 'Created, Restarting' }),
      outcome(/-(led|flat)-retried$/, 3, {
        'condition Running.lastTransitionTime': 'step 3',
        'condition Running.lastUpdateTime': 'step 3',
      }),
    ),
  },
  {
    name: 'A permanent exit code',
    explains: either(
      outcome(/-exit-code-permanent$/, 2, { 'status.completionTime': 'step 2' }),
      reports(/-exit-code-permanent$/, 2, { ours: /failed as/, theirs: /\w+Restarting|restarted as/ }),
    ),
  },
  {
    name: 'Scaling',
    explains: either(
      within(/^(pytorch|jax|paddle)-/, added(/^pod [^.]+\.annotations\.tfjob-operator\/size$/, /^\d$/)),
      within(/-defaults$/, added(/^job\.spec\.\w+ReplicaSpecs\.Worker\.replicas$/, /^1$/)),
      reports(/-resized$/, 3, { ours: /SizeChanged/ }),
    ),
  },
  {
    name: 'Worker selector',
    byChance: true,
    explains: (difference) =>
      difference.facts['status.replicaStatuses.Master.succeeded'] !== undefined &&
      (added(/^status\.replicaStatuses\.Worker\.selector$/, /replica-type=worker$/)(difference) ||
        (difference.path === 'status.replicaStatuses.Worker' && difference.theirs === '{}')),
  },
  {
    name: 'Wait for the master',
    explains: within(/^pytorch-/, ({ path, ours }) => {
      const expected: Record<string, string> = {
        'command.2': "trap 'exit 143' TERM; until nslookup <job>-master-0; do echo waiting for master; sleep 2; done",
        'securityContext.allowPrivilegeEscalation': 'false',
        'securityContext.capabilities.drop.0': 'ALL',
      };
      return WAIT.test(path) && ours !== undefined && ours === expected[path.replace(WAIT, '')];
    }),
  },
  {
    name: 'A worker that still waits',
    explains: either(
      outcome('pytorch-master-ends-first', 2, gone('pod worker-0')),
      reports('pytorch-master-ends-first', 2, { ours: /SuccessfulDeletePod: .*worker-0$/ }),
    ),
  },
  {
    name: 'No Master',
    explains: either(
      outcome(MASTERLESS, 0, { ...placeOf(0), ...placeOf(1), ...placeOf(2) }),
      outcome(/^paddle-(flat-|elastic$)/, 0, { 'pod worker-0.labels.training.kubeflow.org/job-role': 'master' }),
    ),
  },
  {
    name: 'Elastic variables',
    explains: either(
      outcome('pytorch-elastic-led-unbounded', 0, variable('PET_NNODES', '3:3', 'master-0', 'worker-0', 'worker-1')),
      outcome('pytorch-elastic-standalone', 0, variable('PET_STANDALONE', '1', 'worker-0', 'worker-1')),
    ),
  },
  {
    name: 'A failed elastic worker',
    explains: either(
      outcome('pytorch-elastic-worker-fails', 2, {
        conditions: 'Created, Running',
        'condition Running.status': 'True',
        'status.completionTime': undefined,
      }),
      reports('pytorch-elastic-worker-fails', 2, { theirs: /PyTorchJobFailed|failed as/ }),
    ),
  },
  {
    name: 'Autoscaler',
    explains: either(
      added(/^autoscaler\.annotations\.tfjob-operator\/metrics$/),
      within(/^pytorch-autoscaled/, added(/^event Normal Successful(Create|Delete)HorizontalPodAutoscaler:/)),
      outcome('pytorch-autoscaled', 3, gone('autoscaler')),
      outcome('pytorch-autoscaled-no-more', 1, gone('autoscaler')),
    ),
  },
  {
    name: 'Ignored or deprecated fields',
    explains: either(
      reports('paddle-elastic', 0, { ours: /ElasticPolicyIgnored/ }),
      reports('pytorch-elastic-in-full', 0, { ours: /DeprecatedField/ }),
    ),
  },
  {
    name: 'A failed XGBoost pod',
    explains: either(
      outcome('xgboost-pod-fails-on-failure', 2, {
        'pod worker-1': 'made in step 2',
        ...gone('status.completionTime', 'status.replicaStatuses.Worker.failed'),
      }),
      reports('xgboost-pod-fails-on-failure', 2, { theirs: /XGBoostJobFailed|failed as/ }),
    ),
  },
  {
    name: "A JAXJob's managedBy",
    explains: either(
      outcome('jax-managed-elsewhere', 0, {
        conditions: '',
        ...gone('pod worker-0', 'pod worker-1', 'service worker-0', 'service worker-1'),
        ...gone('status.startTime', 'status.replicaStatuses.Worker.selector'),
      }),
      reports('jax-managed-elsewhere', 0, { theirs: /SuccessfulCreate(Pod|Service)/ }),
    ),
  },
];
