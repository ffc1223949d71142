// Manifests as people write them, through `kubectl apply`.
import { describe, expect, test, vi } from 'vitest';
import { Job, suiteNamespace, tfConfigOf } from '../kit/real/index.js';
import { NO_RESYNC } from './settings.js';

vi.setConfig({ maxConcurrency: 8 });

const ns = suiteNamespace((namespace) => namespace.startOperator({ args: NO_RESYNC }));
const TEMPLATE = 'template: {spec: {containers: [{name: tensorflow, image: tf}]}}';
const manifest = (metadata: string, spec: string) =>
  `apiVersion: kubeflow.org/v1\nkind: TFJob\nmetadata: {${metadata}}\nspec:\n  ${spec}\n`;

async function apply(name: string, spec: string, ...flags: string[]) {
  await ns().kubectl(['apply', ...flags, '-f', '-'], { input: manifest(`name: ${name}`, spec) });
  return new Job(ns(), name);
}

describe.concurrent('an ordinary manifest', () => {
  test('with no runPolicy, replicas or restartPolicy gives one pod, and can be applied again', async () => {
    const spec = `tfReplicaSpecs: {Worker: {${TEMPLATE}}}`;
    const job = await apply('bare', spec);
    const pod = await job.pod('worker-0');
    expect([pod.spec!.restartPolicy, tfConfigOf(pod)]).toEqual(['Never', undefined]);
    await apply('bare', spec);
    await job.succeed('worker-0');
    await ns().kubectl(['wait', '--for=condition=Succeeded', '--timeout=60s', 'tfjob/bare']);
    expect((await job.get()).metadata.generation).toBe(1);
  });

  test('with MASTER, Ps and worker is counted under the usual spellings', async () => {
    const job = await apply(
      'cases',
      `tfReplicaSpecs: {MASTER: {${TEMPLATE}}, Ps: {${TEMPLATE}}, worker: {${TEMPLATE}}}`,
    );
    await job.runAll();
    await job.succeed('master-0');
    expect(Object.keys((await job.reaches('Succeeded')).replicaStatuses!).sort()).toEqual(['Master', 'PS', 'Worker']);
  });

  test('with policies directly under spec has them honoured, runPolicy first', async () => {
    const job = await apply(
      'legacy',
      `cleanPodPolicy: All
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  runPolicy: {ttlSecondsAfterFinished: 3600}
  tfReplicaSpecs: {Worker: {restartPolicy: ExitCode, ${TEMPLATE}}}`,
    );
    await job.fail('worker-0', 137);
    await job.failsOf('BackoffLimitExceeded');
    await job.hasPods();
    expect((await job.event('PolicyOutsideRunPolicy')).message).toContain('spec.cleanPodPolicy, spec.backoffLimit as');
  });

  test('with generateName runs', async () => {
    const input = manifest('generateName: run-', `tfReplicaSpecs: {Worker: {${TEMPLATE}}}`);
    const { stdout } = await ns().kubectl(['create', '-f', '-', '-o', 'jsonpath={.metadata.name}'], { input });
    await new Job(ns(), stdout).runAll();
  });

  test.for(['client', 'server'])('has its template reach the pod whole, applied on the %s side', async (side) => {
    const job = await apply(
      side,
      `tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        metadata:
          name: ignored
          creationTimestamp: null
          labels: {team: vision, scheduling.x-k8s.io/pod-group: mine, training.kubeflow.org/replica-index: "9"}
          annotations: {sidecar.istio.io/inject: "false"}
        spec:
          schedulerName: yunikorn
          restartPolicy: Always
          tolerations: [{key: gpu, operator: Exists}]
          volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]
          initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]
          containers:
            - {name: logs, image: logs}
            - name: tensorflow
              image: tf
              args: null
              env: [{name: TF_CONFIG, value: "{}"}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
              resources: {limits: {nvidia.com/gpu: 1, cpu: 500m}}
              readinessProbe: {tcpSocket: {port: 2222}}`,
      `--server-side=${side === 'server'}`,
    );
    const pod = await job.pod('worker-1');
    expect(pod.metadata).toMatchObject({
      labels: { team: 'vision', 'scheduling.x-k8s.io/pod-group': 'mine', 'training.kubeflow.org/replica-index': '1' },
      annotations: { 'sidecar.istio.io/inject': 'false' },
    });
    expect(pod.spec).toMatchObject({
      schedulerName: 'yunikorn',
      restartPolicy: 'Never',
      tolerations: expect.arrayContaining([{ key: 'gpu', operator: 'Exists' }]),
      volumes: expect.arrayContaining([{ name: 'shm', emptyDir: { medium: 'Memory', sizeLimit: '1Gi' } }]),
      initContainers: [{ name: 'proxy', restartPolicy: 'Always' }],
    });
    const [logs, training] = pod.spec!.containers;
    expect([logs!.env, logs!.ports]).toEqual([undefined, undefined]);
    expect(training).toMatchObject({
      env: [{ name: 'TF_CONFIG', value: '{}' }, { name: 'NODE' }, { name: 'TF_CONFIG' }],
      resources: { limits: { 'nvidia.com/gpu': '1', cpu: '500m' } },
      readinessProbe: { tcpSocket: { port: 2222 } },
    });
    expect(JSON.parse(tfConfigOf(pod)!).task).toEqual({ type: 'worker', index: 1 });
    expect((await job.event('SetPodTemplateRestartPolicy')).type).toBe('Warning');
  });

  test('with ports of its own, named or not, gets Services that have them', async () => {
    const withPorts = (ports: string) =>
      `{template: {spec: {containers: [{name: tensorflow, image: tf, ports: [${ports}]}]}}}`;
    const job = await apply(
      'ports',
      `tfReplicaSpecs:
    Chief: ${withPorts('{name: tfjob-port, containerPort: 3333}, {containerPort: 6006}')}
    Evaluator: ${withPorts('{containerPort: 2222}')}
    PS: ${withPorts('{name: grpc, containerPort: 2222}')}
    Worker: ${withPorts('{containerPort: 8125, protocol: UDP}')}`,
    );
    await job.hasServices('chief-0', 'evaluator-0', 'ps-0', 'worker-0');
    const ports = (await job.services()).map(({ spec }) => spec!.ports!.map((p) => `${p.port}/${p.protocol}`).sort());
    expect(ports).toEqual([['3333/TCP', '6006/TCP'], ['2222/TCP'], ['2222/TCP'], ['2222/TCP', '8125/UDP']]);
    expect(tfConfigOf(await job.pod('worker-0'))!.match(/svc:\d+/g)).toEqual([
      'svc:3333',
      'svc:2222',
      'svc:2222',
      'svc:2222',
    ]);
  });
});

describe.concurrent('a manifest that cannot work', () => {
  test.for([
    [
      'misspelt',
      `runPolicy: {cleanPodPolicy: Runing}\n  tfReplicaSpecs: {Worker: {${TEMPLATE}}}`,
      /cleanPodPolicy.*Runing/,
    ],
    ['huge', `tfReplicaSpecs: {Worker: {replicas: 2000000000, ${TEMPLATE}}}`, /Worker.*replicas.*10000/],
    ['chiefs', `tfReplicaSpecs: {chief: {${TEMPLATE}}, Master: {${TEMPLATE}}}`, /tfReplicaSpecs.*more than 1 Chief/],
    ['n'.repeat(55), `tfReplicaSpecs: {Worker: {${TEMPLATE}}}`, /metadata.name is too long/],
  ] as const)('%s is refused with the field and the cause', async ([name, spec, message]) => {
    await expect(apply(name, spec)).rejects.toThrow(message);
  });

  test('one whose TF_CONFIG no process could be given fails at once', async () => {
    const job = await apply('wide', `tfReplicaSpecs: {Worker: {replicas: 9000, ${TEMPLATE}}}`);
    await job.failsOf('InvalidSpec', 'TF_CONFIG', '128 KiB');
    expect(await job.pods()).toEqual([]);
  });
});
