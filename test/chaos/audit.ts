// Checks who wrote what against the API server's audit log.
import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { readInstance, ROLE_LABEL } from '../../src/sharding/lease-format.js';
import type { Lease } from '../../src/sharding/lease-store.js';

export interface AuditedWrite {
  /** When the API server received it, in microseconds since 1970. */
  at: number;
  instance: string;
  verb: string;
  resource: string;
  name: string;
  accepted: boolean;
  /** The body, for a write of a Lease. */
  lease?: Lease | undefined;
}

interface AuditEvent {
  verb: string;
  userAgent?: string;
  requestReceivedTimestamp: string;
  objectRef?: { resource: string; name?: string };
  responseStatus?: { code: number };
  requestObject?: Lease;
}

/** Writes a policy that records every write of a ServiceAccount, and returns the API server's flags for it. */
export function auditFlags(directory: string): string[] {
  const writes = {
    userGroups: ['system:serviceaccounts'],
    verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'],
  };
  const rules = [
    { ...writes, level: 'Request', resources: [{ group: 'coordination.k8s.io' }] },
    { ...writes, level: 'Metadata' },
  ];
  const policy = join(directory, 'audit-policy.json');
  writeFileSync(
    policy,
    JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'], rules }),
  );
  return [
    `--audit-policy-file=${policy}`,
    `--audit-log-path=${join(directory, 'audit.log')}`,
    '--audit-log-maxsize=10000',
  ];
}

/** Oldest first. */
export async function readAudit(directory: string): Promise<AuditedWrite[]> {
  const writes: AuditedWrite[] = [];
  for await (const line of createInterface({ input: createReadStream(join(directory, 'audit.log')) })) {
    // A server that is killed can leave half a line, to which its successor appends.
    const whole = line.slice(line.lastIndexOf('{"kind":"Event","apiVersion":"audit.k8s.io'));
    if (!whole.endsWith('}}')) continue;
    const {
      verb,
      userAgent = '',
      requestReceivedTimestamp: time,
      objectRef,
      responseStatus,
      requestObject,
    } = JSON.parse(whole) as AuditEvent;
    writes.push({
      at: Date.parse(time) * 1000 + Number(time.slice(-4, -1)),
      instance: userAgent.split(' ').at(-1) ?? '',
      verb,
      resource: objectRef?.resource ?? '',
      name: objectRef?.name ?? '',
      accepted: (responseStatus?.code ?? 500) < 300,
      lease: requestObject?.metadata && requestObject,
    });
  }
  return writes.sort((a, b) => a.at - b.at);
}

export function describeWrite({ instance, verb, resource, name, at }: AuditedWrite): string {
  return `${instance} sent ${verb} ${resource}/${name} at ${new Date(at / 1000).toISOString()}`;
}

/**
 * Replays the Leases beside the other writes, refused ones included. Each must come from an instance that claims the
 * job's shard, and the shard's previous writer must have stopped claiming it by then.
 */
export function writesOutOfTurn(writes: readonly AuditedWrite[], namespace: string): string[] {
  const latestLease = new Map<string, string>();
  const claimsByLease = new Map<string, readonly number[]>();
  const lastWriter = new Map<number, string>();
  const claims = (instance: string, shard: number): boolean =>
    claimsByLease.get(latestLease.get(instance) ?? '')?.includes(shard) ?? false;
  const violations: string[] = [];
  for (const write of writes) {
    const { instance, resource, name, lease } = write;
    if (resource === 'leases') {
      if (!write.accepted || lease?.metadata.labels?.[ROLE_LABEL] !== 'instance') continue;
      const record = readInstance(lease, 0);
      if (record.standing !== 'released') latestLease.set(instance, name);
      claimsByLease.set(name, record.claims);
    } else if (['tfjobs', 'pods', 'services'].includes(resource) && name !== '') {
      const shard = shardOf(`${namespace}/${resource === 'tfjobs' ? name : name.replace(/-[a-z]+-\d+$/, '')}`);
      const previous = lastWriter.get(shard) ?? instance;
      if (!claims(instance, shard)) {
        violations.push(`${describeWrite(write)} with no claim on shard ${shard}`);
      } else if (previous !== instance && claims(previous, shard)) {
        violations.push(`${describeWrite(write)} while ${previous} still had shard ${shard}`);
      }
      lastWriter.set(shard, instance);
    }
  }
  return violations;
}
