import { describe, expect, test } from 'vitest';
import { formatQuantity, parseQuantity } from '../../machines/job/model/quantity.js';
import { World, template } from '../kit/fake/world.js';

const tfConfig = (world: World, name: string) => world.settle().pod(name).spec.containers[0].env.at(-1).value;

describe('TF_CONFIG', () => {
  test("is upstream's, byte for byte", () => {
    expect(tfConfig(new World({ Worker: 2, Ps: 1, Evaluator: 1 }), 'worker-1')).toBe(
      '{"cluster":{"evaluator":["j-evaluator-0.n.svc:2222"],"ps":["j-ps-0.n.svc:2222"],"worker":["j-worker-0.n.svc:2222","j-worker-1.n.svc:2222"]},"task":{"type":"worker","index":1},"environment":"cloud"}',
    );
  });

  test("uses the cluster domain and each type's port, and follows the user's own", () => {
    const own = template({
      ports: [{ name: 'tfjob-port', containerPort: 5005 }],
      env: [{ name: 'TF_CONFIG', value: '{}' }],
    });
    const world = new World(
      { MASTER: { template: own }, Worker: 1, PS: 0 },
      { settings: { clusterDomain: 'cluster.local' } },
    );
    expect(JSON.parse(tfConfig(world, 'master-0')).cluster).toEqual({
      master: ['j-master-0.n.svc.cluster.local:5005'],
      ps: [],
      worker: ['j-worker-0.n.svc.cluster.local:2222'],
    });
    expect(world.pod('master-0').spec.containers[0].env).toHaveLength(2);
  });

  test.each([
    ['worker-1', '{"worker":{"1":"j-worker-1.n.svc:2222"},"ps":["j-ps-0.n.svc:2222","j-ps-1.n.svc:2222"]}'],
    ['ps-0', '{"worker":{},"ps":["j-ps-0.n.svc:2222"]}'],
    ['ps-1', '{"worker":{},"ps":["j-ps-0.n.svc:2222","j-ps-1.n.svc:2222"]}'],
    ['chief-0', '{"worker":{},"ps":["j-ps-0.n.svc:2222","j-ps-1.n.svc:2222"],"chief":["j-chief-0.n.svc:2222"]}'],
  ])('in a dynamic job holds %s at its own index', (name, cluster) => {
    const [type, index] = name.split('-');
    const world = new World({ Chief: 1, Worker: 2, PS: 2 }, { spec: { enableDynamicWorker: true } });
    expect(tfConfig(world, name)).toBe(`{"cluster":${cluster},"task":{"type":"${type}","index":${index}}}`);
  });
});

test('a pod is its template, with our labels and owner', () => {
  const metadata = {
    name: 'ignored',
    labels: { team: 'a', 'training.kubeflow.org/job-name': 'x' },
    annotations: { note: 'b' },
  };
  const pod = new World({ Worker: { template: { metadata, ...template({}, { newField: 1 }) } } })
    .settle()
    .pod('worker-0');
  expect(pod.metadata).toMatchObject({
    annotations: { note: 'b', 'tfjob-operator/run': '0' },
    ownerReferences: [
      {
        apiVersion: 'kubeflow.org/v1',
        kind: 'TFJob',
        name: 'j',
        uid: 'job-1',
        controller: true,
        blockOwnerDeletion: true,
      },
    ],
  });
  expect(pod.metadata.labels).toEqual({
    team: 'a',
    'training.kubeflow.org/operator-name': 'tfjob-controller',
    'training.kubeflow.org/job-name': 'j',
    'training.kubeflow.org/replica-type': 'worker',
    'training.kubeflow.org/replica-index': '0',
    'training.kubeflow.org/job-role': 'master',
    'tfjob-operator/shard': '0',
  });
  expect(pod.spec.newField).toBe(1);
});

test.each([
  [undefined, [{ name: 'tfjob-port', port: 2222 }]],
  [[{ containerPort: 2222 }], [{ name: 'tfjob-port', port: 2222 }]],
  [[{ name: 'grpc', containerPort: 2222 }], [{ name: 'grpc', port: 2222 }]],
  [
    [{ containerPort: 6006 }],
    [
      { name: 'tfjob-port', port: 2222 },
      { name: 'tcp-6006', port: 6006 },
    ],
  ],
  [
    [{ name: 'log', containerPort: 2222, protocol: 'UDP' }],
    [
      { name: 'log', port: 2222, protocol: 'UDP' },
      { name: 'tfjob-port', port: 2222 },
    ],
  ],
  [
    [{ containerPort: 2222 }, { name: 'tfjob-port', containerPort: 1 }],
    [
      { name: 'tfjob-port', port: 1 },
      { name: 'tcp-2222', port: 2222 },
    ],
  ],
])('ports %j give a valid Service', (ports, expected) => {
  expect(
    new World({ Worker: { template: template({ ports }) } }).settle().services.get('j-worker-0').spec.ports,
  ).toEqual(expected);
});

describe('a PodGroup', () => {
  const gpu = template({ resources: { requests: { cpu: '500m' }, limits: { cpu: 4, 'nvidia.com/gpu': 1 } } });
  const server = template(
    { resources: { requests: { memory: '1Gi' } } },
    { priorityClassName: 'high', initContainers: [{ resources: { requests: { memory: '2Gi' } } }] },
  );
  const gang = (schedulingPolicy = {}) => {
    const world = new World(
      { Worker: { replicas: 3, template: gpu }, PS: { template: server } },
      {
        settings: { gangScheduler: 'plugins' },
        runPolicy: { schedulingPolicy },
        spec: { successPolicy: 'AllWorkers' },
      },
    );
    world.extra = { priorities: new Map([['high', 9]]) };
    return world.start();
  };

  test('sums requests, falling back on limits, and is written only on change', () => {
    const world = gang();
    expect(world.podGroup.spec).toEqual({
      minMember: 4,
      minResources: { memory: '2Gi', cpu: '1500m', 'nvidia.com/gpu': '3' },
    });
    expect(world.settle().writes).toEqual([]);
    expect(world.exit('worker-1', 0).settle().podGroup.spec.minMember).toBe(3);
    expect(world.suspend().settle().podGroup).toBeUndefined();
  });

  test('takes the first minAvailable pods by priority', () => {
    expect(gang({ minAvailable: 2 }).podGroup.spec.minResources).toEqual({
      memory: '2Gi',
      cpu: '500m',
      'nvidia.com/gpu': '1',
    });
  });

  test.each([
    ['1.5Gi', '1536Mi'],
    ['0.1', '100m'],
    ['2e3', '2000'],
    ['1M', '1000000'],
    ['100u', '1m'],
    [3, '3'],
    ['lots', '0'],
  ])('reads the quantity %s as %s', (given, expected) => expect(formatQuantity(parseQuantity(given))).toBe(expected));
});
