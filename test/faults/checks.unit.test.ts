// The checks that judge a fault run must themselves be able to fail.
import { describe, expect, test } from 'vitest';
import { type AuditedWrite, writesOutOfTurn } from '../chaos/audit.js';
import { JOB_KINDS } from '../chaos/job-kinds.js';
import { JobRecord } from '../chaos/job-record.js';
import { deviationsOf } from '../chaos/workload.js';
import { shardOf } from '../../machines/sharding/shard-of.js';
import { instanceLease } from '../../src/sharding/lease-format.js';
import type { TFJobObject } from '../kit/real/harness.js';

describe('the audit', () => {
  const shard = shardOf('ns/job');
  const write = (instance: string, resource: string, name: string): AuditedWrite => ({
    at: 0,
    instance,
    verb: 'create',
    resource,
    name,
    accepted: true,
  });
  const pod = (instance: string) => write(instance, 'pods', 'job-worker-0');
  const lease = (by: string, name: string, claims: number[], standing: 'active' | 'released' = 'active') => ({
    ...write(by, 'leases', name),
    lease: instanceLease(
      { metadata: { name } },
      { holder: by, durationMs: 1, wallTime: 0 },
      { standing, claims, revision: 0 },
      0,
    ),
  });
  const contested = [lease('a', 'a-1', [shard]), pod('a'), lease('b', 'b-1', [shard])];

  test.each([
    ['a handover', [pod('a'), lease('a', 'a-1', []), pod('b')], []],
    ['a start before the old owner let go', [pod('b')], [/while a still had shard/]],
    ['a write after a handover', [lease('a', 'a-1', []), pod('a')], [/no claim/]],
    ['a write after an eviction', [lease('b', 'a-1', [], 'released'), pod('b'), pod('a')], [/^a sent .* no claim/]],
  ])('judges %s', (_, writes, expected) => {
    expect(writesOutOfTurn([...contested, ...writes], 'ns')).toEqual(
      expected.map((text) => expect.stringMatching(text)),
    );
  });
});

test.each([
  ['as without faults', 3, 2, ['Succeeded'], []],
  ['a replica that ran once too often', 4, 2, ['Succeeded'], [/had pods for worker-0: 4, not 3/]],
  ['a retry that was missed', 3, 1, ['Succeeded'], [/counts retries: 1, not 2/]],
  ['a verdict that changed', 3, 2, ['Failed', 'Succeeded'], [/"Failed, then Succeeded"/]],
  ['a verdict that was withdrawn for a moment', 3, 2, ['Succeeded', 'Running', 'Succeeded'], [/has the verdict/]],
])('the outcome of a job is judged: %s', (_, pods, retries, states, expected) => {
  const record = new JobRecord('job');
  for (let uid = 0; uid < pods; uid++) record.sawPod({ metadata: { name: 'job-worker-0', uid: String(uid) } });
  for (const type of states) {
    record.sawJob({
      metadata: {},
      status: { conditions: [{ type, status: 'True' }], ledger: { retries } },
    } as unknown as TFJobObject);
  }
  const kind = JOB_KINDS.find(({ name }) => name === 'retried')!;
  const deviations = deviationsOf({ kind, record, shard: 0, submittedAt: 0, done: true, kept: false });
  expect(deviations).toEqual(expected.map((text) => expect.stringMatching(text)));
});
