// Clusters for tests, benchmarks and fault runs. Nothing here needs vitest.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { DEFAULT_KIND, kindNamed } from '../../../machines/kinds/kinds.js';
import { AdminApi, type ApiAccess, ignoreStatus } from '../../../src/sandbox/admin-api.js';
import { ControlPlane, type ControlPlaneOptions, writeKubeconfig } from '../../../src/sandbox/control-plane.js';
import { createAccount, type Grant, installCrd, shippedGrants } from '../../../src/sandbox/install.js';
import { type OperatorLaunch, OperatorProcess } from '../../../src/sandbox/operator-process.js';
import { findTool } from '../../../src/sandbox/tools.js';
import { Valkey } from '../../../src/sandbox/valkey.js';
import { grantsForKinds } from './kinds.js';
import { Namespace } from './namespace.js';
import { run, type RunOptions, type RunResult } from './run.js';

/** Enough to reach a cluster from another process. */
export interface ClusterAddress {
  access: ApiAccess;
  kubeconfig: string;
  redisUrl: string;
  /** Scratch space, removed with the cluster. */
  directory: string;
}

export interface OperatorOptions extends Partial<OperatorLaunch> {
  /** The one namespace to watch. Leave it out only on a private cluster, or the operator takes other tests' jobs. */
  namespace?: string;
  /** Names the installation. Default: `namespace`, else `default`. */
  leaseNamespace?: string;
  /** Default: a ServiceAccount with the shipped rights. `cluster.kubeconfig` is an administrator. */
  kubeconfig?: string;
  /** Rights on top of those that the plain manifests give for these `args`. */
  extraGrants?: Grant[];
  /** Reach the API server at this URL, such as a TCP proxy's. */
  server?: string;
  /** Default: true. */
  waitUntilReady?: boolean;
}

export const uniqueName = (prefix: string): string => `${prefix}-${randomBytes(4).toString('hex')}`;

/** The shipped rights, with the optional ones that these flags call for. */
function grantsFor(args: readonly string[] = []): Grant[] {
  const flag = (name: string) => new RegExp(`--${name}[= ](\\S+)`).exec(args.join(' '))?.[1];
  const gang = flag('gang-scheduler-name')?.toLowerCase();
  const kinds = flag('kinds')
    ?.split(',')
    .flatMap((name) => kindNamed(name) ?? []);
  return [
    ...grantsForKinds(kinds ?? [DEFAULT_KIND]),
    ...(gang ? shippedGrants(`optional/rbac-${gang === 'volcano' ? 'volcano' : 'scheduler-plugins'}.yaml`) : []),
    ...(flag('dashboard-auth') === 'kubernetes' ? shippedGrants('optional/rbac-dashboard.yaml') : []),
  ];
}

export class Cluster {
  /** An administrator's. */
  readonly api: AdminApi;
  readonly kubeconfig: string;
  readonly redisUrl: string;
  /** Every operator started here, oldest first. */
  readonly operators: OperatorProcess[] = [];
  readonly #accounts = new Map<string, Promise<ApiAccess>>();

  constructor(readonly address: ClusterAddress) {
    this.api = new AdminApi(address.access);
    this.kubeconfig = address.kubeconfig;
    this.redisUrl = address.redisUrl;
  }

  async createNamespace(name = uniqueName('test')): Promise<Namespace> {
    await this.api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    // Pods are refused until it exists, and the controller may be a moment late.
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: name, name: 'default' } };
    await this.api.create(account).catch(ignoreStatus(409));
    return new Namespace(this, name);
  }

  async kubectl(args: string[], options?: RunOptions): Promise<RunResult> {
    const own = [`--kubeconfig=${this.kubeconfig}`, `--cache-dir=${join(this.address.directory, 'kubectl')}`];
    return run(await findTool('kubectl'), [...own, ...args], options);
  }

  /** Writes a kubeconfig for other credentials or another address, and returns its path. */
  writeKubeconfig(access: Partial<ApiAccess>, namespace?: string): string {
    const path = join(this.address.directory, uniqueName('kubeconfig'));
    writeKubeconfig(path, { ...this.address.access, ...access }, namespace);
    return path;
  }

  /** The credentials of a ServiceAccount in `namespace` that has exactly these rights. */
  account(namespace: string, grants: Grant[] = shippedGrants()): Promise<ApiAccess> {
    const key = JSON.stringify([namespace, grants]);
    if (!this.#accounts.has(key)) {
      this.#accounts.set(key, createAccount(this.api, namespace, uniqueName('tfjob-operator'), grants));
    }
    return this.#accounts.get(key)!;
  }

  /** Starts the built operator as a real process. */
  async startOperator(options: OperatorOptions = {}): Promise<OperatorProcess> {
    const leaseNamespace = options.leaseNamespace ?? options.namespace ?? 'default';
    let { kubeconfig } = options;
    if (kubeconfig === undefined) {
      const access = await this.account(leaseNamespace, [...grantsFor(options.args), ...(options.extraGrants ?? [])]);
      kubeconfig = this.writeKubeconfig({ ...access, server: options.server ?? access.server }, leaseNamespace);
    }
    const operator = new OperatorProcess({
      ...options,
      kubeconfig,
      leaseNamespace,
      redisUrl: options.redisUrl ?? this.redisUrl,
      args: [...(options.namespace ? [`--namespace=${options.namespace}`] : []), ...(options.args ?? [])],
    });
    this.operators.push(operator);
    if (options.waitUntilReady !== false) await operator.ready();
    return operator;
  }

  /** Kills the operators that were started through this object. */
  async stop(): Promise<void> {
    await Promise.all(this.operators.map((operator) => operator.kill()));
    this.api.close();
  }
}

/** A cluster whose servers belong to the caller, who may stop, freeze and restart them. */
export class PrivateCluster extends Cluster {
  constructor(
    readonly controlPlane: ControlPlane,
    readonly valkey: Valkey,
  ) {
    const { api, kubeconfig, directory } = controlPlane;
    super({ access: api.access, kubeconfig, directory, redisUrl: valkey.url });
  }

  override async stop(): Promise<void> {
    await super.stop();
    await Promise.all([this.controlPlane.stop(), this.valkey.stop()]);
  }
}

export interface ClusterOptions extends ControlPlaneOptions {
  /** A CRD file to apply in place of deploy/crd.yaml, or false for none. */
  crd?: string | false;
}

export async function startCluster({ crd, prepare, ...options }: ClusterOptions = {}): Promise<PrivateCluster> {
  const controlPlane = await ControlPlane.start({
    ...options,
    prepare: async (api) => {
      if (crd !== false) await installCrd(api, crd);
      await prepare?.(api);
    },
  });
  try {
    return new PrivateCluster(controlPlane, await Valkey.start());
  } catch (error) {
    await controlPlane.stop();
    throw error;
  }
}
