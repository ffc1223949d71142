// The operator's instances as real processes, each behind a fault proxy of its own.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { SHARD_COUNT } from '../../machines/sharding/shards.js';
import { readInstance, ROLE_LABEL } from '../../src/sharding/lease-format.js';
import type { Lease } from '../../src/sharding/lease-store.js';
import { type Namespace, type OperatorProcess, waitFor } from '../kit/real/harness.js';
import { FaultProxy } from './fault-proxy.js';

export interface Instance {
  readonly name: string;
  readonly process: OperatorProcess;
  readonly proxy: FaultProxy;
}

export interface Post {
  readonly instance: Instance;
  readonly shards: readonly number[];
  readonly leads: boolean;
}

export interface InstallationOptions {
  readonly args: readonly string[];
  readonly random: () => number;
  /** Where each instance's output is kept. */
  readonly logDirectory?: string | undefined;
}

export class Installation {
  /** Those that should be running, oldest first. */
  readonly instances: Instance[] = [];
  readonly violations: string[] = [];
  readonly #proxies: FaultProxy[] = [];

  constructor(
    private readonly namespace: Namespace,
    private readonly options: InstallationOptions,
  ) {}

  /** Resolves when the new instance is ready. */
  async add(): Promise<Instance> {
    const { cluster } = this.namespace;
    const { args, random, logDirectory } = this.options;
    const name = `instance-${this.#proxies.length + 1}`;
    const proxy = new FaultProxy(cluster.address.access, name, random);
    this.#proxies.push(proxy);
    const process = await this.namespace.startOperator({
      args,
      server: await proxy.listen(),
      onLine: logDirectory ? (line): void => appendFileSync(join(logDirectory, `${name}.log`), `${line}\n`) : undefined,
    });
    const instance = { name, process, proxy };
    this.instances.push(instance);
    void process.exited.then((code) => {
      if (this.instances.includes(instance)) this.#blame(instance, `exited by itself with code ${code}`);
    });
    return instance;
  }

  /** SIGTERM. */
  async terminate(instance: Instance): Promise<void> {
    this.#dismiss(instance);
    const code = await instance.process.stop();
    if (code !== 0) this.#blame(instance, `exited with code ${code} on SIGTERM`);
  }

  async kill(instance: Instance): Promise<void> {
    this.#dismiss(instance);
    await instance.process.kill();
  }

  leases(): Promise<Lease[]> {
    return this.namespace.api.list('leases', this.namespace.name);
  }

  /** Waits until there is a leader, and the running instances, and only they, share all shards evenly. */
  balanced(): Promise<Post[]> {
    return waitFor('the instances to share the shards', async () => {
      const leases = await this.leases();
      const posts = this.instances.map((instance) => postOf(instance, leases));
      const counts = posts.map((post) => post.shards.length);
      const all = posts.flatMap((post) => post.shards);
      const shared = all.length === SHARD_COUNT && new Set(all).size === SHARD_COUNT;
      const even = Math.max(...counts) - Math.min(...counts) <= 1;
      if (shared && even && leases.length === posts.length + 1 && posts.some((post) => post.leads)) return posts;
      throw new Error(JSON.stringify(leases.map(({ metadata }) => [metadata.name, metadata.annotations])));
    });
  }

  close(): void {
    this.instances.length = 0;
    for (const proxy of this.#proxies) proxy.close();
  }

  #dismiss(instance: Instance): void {
    this.instances.splice(this.instances.indexOf(instance), 1);
  }

  #blame({ name, process }: Instance, what: string): void {
    this.violations.push(`${name} ${what}:\n${process.lines.slice(-10).join('\n')}`);
  }
}

function postOf(instance: Instance, leases: readonly Lease[]): Post {
  const holder = instance.process.logs.findLast((line) => line.msg === 'membership changed')?.instance;
  const held = (role: string): Lease | undefined =>
    leases.find((lease) => lease.spec?.holderIdentity === holder && lease.metadata.labels?.[ROLE_LABEL] === role);
  const own = held('instance');
  return { instance, shards: own ? readInstance(own, 0).claims : [], leads: held('leader') !== undefined };
}
