// The tests' control plane, with all that a real node needs beside it: the node controllers, a scheduler and CoreDNS.
import { writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { type PrivateCluster, startCluster } from '../../kit/real/cluster.js';
import { findTool, freePort, type OwnedProcess, run, startServer } from '../../kit/real/harness.js';
import { Namespace } from '../../kit/real/namespace.js';
import { findGuest, findKubelet } from '../guest/build.js';
import { startBystanderNode } from './bystander-node.js';
import { ProgramServer } from './programs.js';
import { RealNode } from './real-node.js';
import { VirtualMachine } from './virtual-machine.js';

export interface NodeCluster {
  ns: Namespace;
  node: RealNode;
  programs: ProgramServer;
  /** Whether this release of Kubernetes has `restartPolicyRules`. */
  hasRestartRules: boolean;
}

type Stop = () => unknown;

const CONTROLLER_MANAGER_ARGS = [
  '--controllers=nodelifecycle,taint-eviction-controller,podgc,endpoint,endpointslice',
  '--node-monitor-period=2s',
  '--node-monitor-grace-period=30s',
];

/** Call at the top of a file: one cluster, with its node and an operator, for all its tests. */
export function suiteCluster(): () => NodeCluster {
  const stops: Stop[] = [];
  let cluster: NodeCluster;
  beforeAll(async () => {
    cluster = await start((stop) => stops.push(stop));
  });
  afterAll(async () => {
    for (const stop of stops.toReversed()) await stop();
  });
  return () => cluster;
}

async function start(atEnd: (stop: Stop) => void): Promise<NodeCluster> {
  if (Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('These tests need a network namespace that has only lo. Run them with npm run test:node');
  }
  const hasRestartRules = (await kubernetesMinorVersion()) >= 34;
  const cluster = await startCluster({
    apiServerArgs: hasRestartRules ? ['--feature-gates=ContainerRestartRules=true'] : [],
    controllerManagerArgs: CONTROLLER_MANAGER_ARGS,
  });
  atEnd(() => cluster.stop());
  atEnd(await startBystanderNode(cluster.api));
  for (const startOne of [startScheduler, startCoreDns]) {
    const server = await startOne(cluster);
    atEnd(() => server.stop());
  }
  const programs = await ProgramServer.start();
  atEnd(() => programs.stop());

  const machine = await VirtualMachine.create(await findGuest(), cluster.address.directory);
  atEnd(() => machine.powerOff());
  const node = new RealNode(machine, cluster.api, hasRestartRules ? { ContainerRestartRules: true } : {});
  const ns = new Namespace(cluster, 'default');
  await Promise.all([node.start(), ns.startOperator()]);
  return { ns, node, programs, hasRestartRules };
}

async function kubernetesMinorVersion(): Promise<number> {
  const { stdout } = await run(await findKubelet(), ['--version']);
  return Number(/v1\.(\d+)/.exec(stdout)?.[1]);
}

function startScheduler(cluster: PrivateCluster): Promise<OwnedProcess> {
  // It has no listener to ask, but takes its Lease only once it has read the cluster.
  const leads = async () => (await cluster.api.find('leases', 'kube-system', 'kube-scheduler')) !== undefined;
  const patientLease = ['--leader-elect-lease-duration=10m', '--leader-elect-renew-deadline=5m'];
  return serve(
    cluster,
    'kube-scheduler',
    [`--kubeconfig=${cluster.kubeconfig}`, '--secure-port=0', ...patientLease],
    leads,
  );
}

async function startCoreDns(cluster: PrivateCluster): Promise<OwnedProcess> {
  const probes = `127.0.0.1:${await freePort()}`;
  const corefile = `.:53 {
    bind 127.0.0.1
    ready ${probes}
    kubernetes cluster.local {
      kubeconfig ${cluster.kubeconfig} sandbox
    }
  }`;
  writeFileSync(join(cluster.address.directory, 'Corefile'), corefile);
  return serve(cluster, 'coredns', ['-conf', 'Corefile'], async () => (await fetch(`http://${probes}/ready`)).ok);
}

async function serve(
  { address: { directory } }: PrivateCluster,
  name: string,
  args: string[],
  ready: () => Promise<boolean>,
): Promise<OwnedProcess> {
  const logFile = join(directory, `${name}.log`);
  return startServer({ command: await findTool(name), args, cwd: directory, logFile, ready });
}
