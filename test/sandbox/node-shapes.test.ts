// The sequences expected here are those that a real kubelet 1.34 wrote, except where a test says otherwise.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1ContainerState, V1Node, V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { connect, type KubeClient } from '../../src/kube/client.js';
import { ListWatch } from '../../src/kube/list-watch.js';
import { CLOCK_SKEW, FAULT } from '../../src/sandbox/node/faults.js';
import { LocalNode, NODE_NAME } from '../../src/sandbox/node/local-node.js';
import { restartRuleFlags } from '../../src/sandbox/node/restart-rules.js';
import { findTool } from '../../src/sandbox/tools.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { type Namespace, pathOf, type PrivateCluster, startCluster, waitFor } from '../kit/real/index.js';
import { isAlive } from './processes.js';

let cluster: PrivateCluster;
let node: LocalNode;
let client: KubeClient;
let ns: Namespace;
let takesRestartRules: boolean;
const watching = new AbortController();
const versions: V1Pod[] = [];
const notices: string[] = [];

beforeAll(async () => {
  const apiServerArgs = await restartRuleFlags(await findTool('kube-apiserver'));
  takesRestartRules = apiServerArgs.length > 0;
  cluster = await startCluster({ controllers: false, crd: false, apiServerArgs });
  node = await LocalNode.start(cluster.controlPlane, { onFault: (who, what) => notices.push(`${who}: ${what}`) });
  ns = await cluster.createNamespace();
  client = await connect({ kubeconfig: cluster.controlPlane.kubeconfig });
  const add = (pod: V1Pod) => void versions.push(pod);
  await new ListWatch<V1Pod>({
    client,
    path: pathOf('pods'),
    handler: { beginList: () => ({ add, commit: () => {} }), change: (_, pod) => add(pod) },
    logger: createLogger({ level: 'silent' }),
    signal: watching.signal,
  }).sync();
});

afterAll(async () => {
  watching.abort();
  await client?.close();
  await node?.stop();
  await cluster?.stop();
});

const versionsOf = (name: string) => versions.filter(({ metadata }) => metadata?.name === name);
const latest = (name: string) => versionsOf(name).at(-1)!;
const main = (pod: V1Pod) => pod.status?.containerStatuses?.[0];
const condition = (pod: V1Pod, type: string) => pod.status?.conditions?.find((each) => each.type === type);
const stateText = ({ waiting, terminated }: V1ContainerState = {}) =>
  terminated ? `${terminated.reason}/${terminated.exitCode}` : (waiting?.reason ?? 'running');

/** Phase, container state, restarts, the Ready condition, and any DisruptionTarget. */
function shapeOf(pod: V1Pod): string {
  const [container, ready] = [main(pod), condition(pod, 'Ready')];
  const words = [
    [pod.status?.phase, pod.status?.reason].filter(Boolean).join('/'),
    container && stateText(container.state),
    container?.restartCount && `r${container.restartCount}`,
    ready && (ready.status === 'True' ? 'ready' : (ready.reason ?? 'unready')),
    condition(pod, 'DisruptionTarget')?.reason,
  ];
  return words.filter(Boolean).join(' ');
}

const STARTING = 'Pending ContainerCreating ContainersNotReady';
const RUNNING = 'Running running ready';

/** Every shape that a pod took, from the node's first write on, once it has taken one that starts with `last`. */
function shapesUntil(name: string, last: string): Promise<string[]> {
  return waitFor(`pod ${name} to be ${last}`, () => {
    const all = versionsOf(name).map(shapeOf);
    const shapes = all.filter((shape, index) => shape !== 'Pending' && shape !== all[index - 1]);
    if (!shapes.some((shape) => shape.startsWith(last))) throw new Error(shapes.join(', '));
    return shapes;
  });
}

interface PodOptions {
  container?: object;
  spec?: object;
  annotations?: Record<string, string>;
}

function createPod(name: string, script: string, { container, spec, annotations }: PodOptions = {}) {
  const containers = [{ name: 'main', image: 'ignored', command: ['sh', '-c', script], ...container }];
  const metadata = { namespace: ns.name, name, annotations };
  return ns.api.create({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { restartPolicy: 'Never', containers, ...spec },
  });
}

const file = (name: string) => join(cluster.address.directory, name);

/** Starts a pod that exits with `codeOnTerm` when told to, and returns its process id. */
async function startPod(name: string, codeOnTerm: number, options?: PodOptions): Promise<number> {
  const script = `trap 'exit ${codeOnTerm}' TERM; echo $$$$ > ${file(name)}; sleep 600 & wait`;
  await createPod(name, script, options);
  await shapesUntil(name, RUNNING);
  return waitFor('its trap', () => (existsSync(file(name)) && Number(readFileSync(file(name), 'utf8'))) || undefined);
}

const setFault = (name: string, fault: string | null) =>
  ns.api.patch('pods', ns.name, name, { metadata: { annotations: { [FAULT]: fault } } });
const secondsAhead = (time: unknown) => (Date.parse(String(time)) - Date.now()) / 1000;

describe.concurrent('a pod of the local node', () => {
  test.for([
    [0, 'Running Completed/0 PodCompleted', 'Succeeded Completed/0 PodCompleted'],
    [1, 'Running Error/1 PodFailed', 'Failed Error/1 PodFailed'],
  ] as const)('shows exit %i before its last phase', async ([code, exited, last], { expect }) => {
    await createPod(`exit-${code}`, `exit ${code}`);
    expect(await shapesUntil(`exit-${code}`, last)).toEqual([STARTING, RUNNING, exited, last]);
  });

  test('never runs if its command cannot start, and dates the start 1970', async ({ expect }) => {
    await createPod('missing', '', { container: { command: ['no-such-program'] } });
    expect(await shapesUntil('missing', 'Failed')).toEqual([
      STARTING,
      'Pending StartError/128 PodFailed',
      'Failed StartError/128 PodFailed',
    ]);
    expect(main(latest('missing'))?.state?.terminated?.startedAt).toBe('1970-01-01T00:00:00Z');
  });

  test('names the init container that failed, while still Pending', async ({ expect }) => {
    const initContainers = [{ name: 'fetch', image: 'ignored', command: ['false'] }];
    await createPod('init', 'true', { spec: { initContainers } });
    expect(await shapesUntil('init', 'Failed')).toEqual([
      'Pending PodInitializing ContainersNotReady',
      'Pending PodInitializing PodFailed',
      'Failed PodInitializing PodFailed',
    ]);
    expect(condition(latest('init'), 'Initialized')).toMatchObject({
      status: 'False',
      reason: 'ContainersNotInitialized',
      message: 'containers with incomplete status: [fetch]',
    });
  });

  test('shows each exit before a restart in place', async ({ expect }) => {
    await createPod('loop', 'exit 3', { spec: { restartPolicy: 'OnFailure' } });
    expect((await shapesUntil('loop', 'Running CrashLoopBackOff')).slice(2, 6)).toEqual([
      'Running Error/3 ContainersNotReady',
      'Running running r1 ready',
      'Running Error/3 r1 ContainersNotReady',
      'Running CrashLoopBackOff r1 ContainersNotReady',
    ]);
    await ns.api.delete('pods', ns.name, 'loop');
  });

  // Not recorded: the rules are off by default in 1.34.
  const onExit = (operator: string, code: number) => ({
    restartPolicy: 'Never',
    restartPolicyRules: [{ action: 'Restart', exitCodes: { operator, values: [code] } }],
  });
  test.for([
    ['in', 'Never', onExit('In', 42), 'Failed Error/1 r1 PodFailed'],
    ['not-in', 'Never', onExit('NotIn', 1), 'Failed Error/1 r1 PodFailed'],
    ['never', 'OnFailure', { restartPolicy: 'Never' }, 'Failed Error/42 PodFailed'],
    ['on-failure', 'Never', { restartPolicy: 'OnFailure' }, 'Running CrashLoopBackOff r1 ContainersNotReady'],
  ] as const)("follows its container's own rule: %s", async ([name, restartPolicy, container, last], context) => {
    context.skip(!takesRestartRules, 'this API server is older than 1.34');
    const script = `[ -e ${file(name)} ] && exit 1; touch ${file(name)}; exit 42`;
    await createPod(name, script, { container, spec: { restartPolicy } });
    context.expect(await shapesUntil(name, last)).toContain(last);
    await ns.api.delete('pods', ns.name, name);
  });

  test.for([
    ['Never', 'Running Unknown/255 PodFailed', 'Failed Unknown/255 PodFailed', undefined],
    ['OnFailure', 'Running Unknown/255 ContainersNotReady', 'Running running r1 ready', 255],
  ] as const)('loses its exit in a reboot, under %s', async ([restartPolicy, found, last, lastExit], { expect }) => {
    const name = `reboot-${restartPolicy.toLowerCase()}`;
    await startPod(name, 0, { spec: { restartPolicy } });
    await setFault(name, 'reboot');
    expect(await shapesUntil(name, last)).toEqual([STARTING, RUNNING, found, last]);
    expect(main(latest(name))?.lastState?.terminated?.exitCode).toBe(lastExit);
  });

  test('stays Running on a dead node, even when deleted, until the node is back', async ({ expect }) => {
    const pid = await startPod('dead', 0);
    await setFault('dead', 'dead');
    await waitFor('its process to die', () => !isAlive(pid));
    await ns.api.delete('pods', ns.name, 'dead', { gracePeriodSeconds: 1 });
    // The node sees pods in order, so by this one's end it has seen the deletion, and a grace period has passed.
    await createPod('after-dead', 'sleep 1');
    await shapesUntil('after-dead', 'Succeeded');
    const pod = (await ns.pod('dead'))!;
    expect([shapeOf(pod), condition(pod, 'ContainersReady')?.status]).toEqual(['Running running unready', 'True']);

    await setFault('dead', null);
    await waitFor('it to go', async () => !(await ns.pod('dead')));
    expect((await shapesUntil('dead', 'Failed')).slice(2)).toEqual([
      'Running running unready',
      'Running Unknown/255 PodFailed',
      'Failed Unknown/255 PodFailed',
    ]);
  });

  // From the kubelet's source, which holds back the condition and the phase until every container has stopped.
  test('shows its exit before any sign of an eviction for memory', async ({ expect }) => {
    await startPod('memory', 0, { spec: { restartPolicy: 'OnFailure' } });
    await setFault('memory', 'memory-pressure');
    expect((await shapesUntil('memory', 'Failed')).slice(2)).toEqual([
      'Running Completed/0 PodFailed',
      'Failed/Evicted Completed/0 PodFailed TerminationByKubelet',
    ]);
    expect(latest('memory').status?.message).toContain('The node was low on resource: memory');
  });

  test('loses the exit of a container that an eviction for memory had to kill', async ({ expect }) => {
    await createPod('hog', `trap '' TERM; touch ${file('hog')}; sleep 600`);
    await waitFor('its trap', () => existsSync(file('hog')));
    await setFault('hog', 'memory-pressure');
    expect((await shapesUntil('hog', 'Failed/Evicted ContainerStatusUnknown')).slice(2)).toEqual([
      'Failed/Evicted ContainerCreating r1 PodFailed TerminationByKubelet',
      'Failed/Evicted ContainerStatusUnknown/137 r1 PodFailed TerminationByKubelet',
    ]);
    expect(stateText(main(latest('hog'))?.lastState)).toBe('ContainerStatusUnknown/137');
  });

  test.for([
    [143, ['Failed/Evicted ContainerCreating r1 PodFailed', 'Failed/Evicted ContainerStatusUnknown/137 r1 PodFailed']],
    [0, ['Succeeded Completed/0 PodCompleted']],
  ] as const)('is Failed at once over its storage limit, and then exits %i', async ([code, rest], { expect }) => {
    const name = `storage-${code}`;
    await startPod(name, code, { spec: { volumes: [{ name: 'd', emptyDir: { sizeLimit: '1Mi' } }] } });
    await setFault(name, 'storage-limit');
    expect((await shapesUntil(name, rest.at(-1)!)).slice(2)).toEqual(['Failed/Evicted running PodFailed', ...rest]);
    expect(latest(name).status?.message).toBe(
      code === 0 ? undefined : 'Usage of EmptyDir volume "d" exceeds the limit "1Mi". ',
    );
  });

  test('is refused with no container status', async ({ expect }) => {
    await createPod('refused', 'true', { annotations: { [FAULT]: 'refuse' } });
    expect(await shapesUntil('refused', 'Failed')).toEqual(['Failed/OutOfcpu']);
  });

  test("is dated by its node's clock, but marked unready by the control plane's", async ({ expect }) => {
    await startPod('skewed', 0, { annotations: { [CLOCK_SKEW]: '-3600' } });
    const pod = latest('skewed');
    const times = [pod.status?.startTime, main(pod)?.state?.running?.startedAt];
    for (const time of [...times, condition(pod, 'Ready')?.lastTransitionTime]) {
      expect(secondsAhead(time)).toBeCloseTo(-3600, -3);
    }
    await setFault('skewed', 'dead');
    await shapesUntil('skewed', 'Running running unready');
    expect(secondsAhead(condition(latest('skewed'), 'Ready')?.lastTransitionTime)).toBeCloseTo(0, -3);
  });

  test('runs as usual under annotations that make no sense, which are named once', async ({ expect }) => {
    await createPod('typo', 'true', { annotations: { [FAULT]: 'rebot', [CLOCK_SKEW]: '3s' } });
    await shapesUntil('typo', 'Succeeded');
    expect(notices.filter((notice) => notice.startsWith('pod typo'))).toEqual([
      expect.stringContaining('rebot: use one of reboot,'),
      expect.stringContaining('3s: use a whole number'),
    ]);
  });
});

describe('a fault on the Node', () => {
  async function annotateNode(key: string, value: string | null): Promise<void> {
    const seen = notices.length;
    await ns.api.patch('nodes', undefined, NODE_NAME, { metadata: { annotations: { [key]: value } } });
    await waitFor('the node to act', () => notices.slice(seen).some((notice) => notice.startsWith('node')));
  }
  const nodeIs = (status: string) =>
    waitFor(`Ready to be ${status}`, async () => {
      return (await ns.api.get<V1Node>('nodes', undefined, NODE_NAME)).status?.conditions?.[0]?.status === status;
    });

  test('strikes the pods that run, and not later ones', async ({ expect }) => {
    await Promise.all([startPod('first', 0), startPod('second', 0)]);
    await annotateNode(FAULT, 'reboot');
    for (const name of ['first', 'second']) await shapesUntil(name, 'Failed Unknown/255');
    await startPod('later', 0);
    await annotateNode(CLOCK_SKEW, '3600');
    await ns.api.delete('pods', ns.name, 'later');
    await shapesUntil('later', 'Succeeded');
    expect(secondsAhead(main(latest('later'))?.state?.terminated?.finishedAt)).toBeCloseTo(3600, -3);
  });

  test('refuses pods for as long as it is set', async ({ expect }) => {
    await annotateNode(FAULT, 'refuse');
    await createPod('unwelcome', 'true');
    expect(await shapesUntil('unwelcome', 'Failed')).toEqual(['Failed/OutOfcpu']);
    await annotateNode(FAULT, null);
    await createPod('welcome', 'true');
    await shapesUntil('welcome', 'Succeeded');
  });

  test('keeps new pods waiting while it is cordoned', async ({ expect }) => {
    await ns.kubectl(['cordon', NODE_NAME]);
    // Changes to the Node arrive in order, so the node has then seen the cordon.
    await annotateNode(CLOCK_SKEW, '0');
    await createPod('drained', 'true');
    const scheduled = await waitFor('a verdict', () => condition(latest('drained'), 'PodScheduled'));
    expect(scheduled).toMatchObject({ reason: 'Unschedulable', message: expect.stringContaining('unschedulable') });
    await ns.kubectl(['uncordon', NODE_NAME]);
    await shapesUntil('drained', 'Succeeded');
  });

  test('keeps new pods waiting while it is dead', async ({ expect }) => {
    await startPod('stranded', 0);
    await annotateNode(FAULT, 'dead');
    await Promise.all([nodeIs('Unknown'), shapesUntil('stranded', 'Running running unready')]);
    await createPod('waiting', 'true');
    const scheduled = await waitFor('a verdict', () => condition(latest('waiting'), 'PodScheduled'));
    expect(scheduled).toMatchObject({ reason: 'Unschedulable', message: expect.stringContaining('unreachable') });
    await annotateNode(FAULT, null);
    await Promise.all([
      nodeIs('True'),
      shapesUntil('stranded', 'Failed Unknown/255'),
      shapesUntil('waiting', 'Succeeded'),
    ]);
  });
});
