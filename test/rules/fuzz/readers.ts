// Puts a hostile value in each field of a job, a pod or a Lease in turn, and runs all that reads it. Meant for a process
// with a small heap. It names each case before it begins, so the last line tells what killed it.
import { writeSync } from 'node:fs';
import type { Kind } from '../../../machines/job/model/kind.js';
import { PYTORCHJOB } from '../../../machines/kinds/pytorchjob/kind.js';
import { TFJOB } from '../../../machines/kinds/tfjob/kind.js';
import { diagnose } from '../../../src/report/diagnosis.js';
import { summarize } from '../../../src/report/summary.js';
import * as leases from '../../../src/sharding/lease-format.js';
import { World } from '../../kit/fake/world.js';
import * as steps from '../../kit/pod-steps.js';
import { hostileFor, pathsIn, setAt, valueAt } from './hostile.js';

const MAX_MESSAGE = 4000;
const MAX_LEDGER = 40_000;
/** The API server sets or checks these itself. */
const NOT_FREE = /^metadata\.(name|namespace|uid|resourceVersion|generation|ownerReferences)\b|\.uid$/;
/** It holds these fields of a pod to the length of a name. */
const POD_NAMES = /^spec\.nodeName$|^status\..*\.name$/;

/** A job with a history: a retry, a disruption, a success, and a failure that has yet to be seen. */
function scarred(kind: Kind): World {
  const resources = { limits: { 'nvidia.com/gpu': '1', memory: '1Gi' } };
  const ports = [{ name: kind.port.name, containerPort: 1 }];
  const world = new World(
    { Worker: 3 },
    {
      kind,
      policy: 'ExitCode',
      runPolicy: { backoffLimit: 5, activeDeadlineSeconds: 9999, schedulingPolicy: { minAvailable: 2, queue: 'q' } },
      spec: kind === TFJOB ? {} : { nprocPerNode: '2', elasticPolicy: { minReplicas: 1, maxReplicas: 3, rdzvId: 'a' } },
      options: { 'retry-exit-codes': '1-3', 'stall-seconds': '9999', 'avoid-failed-nodes': 'true' },
      settings: { gangScheduler: 'gang' },
      podSpec: {
        containers: [{ name: kind.container, image: 'i', env: [{ name: 'A', value: 'b' }], resources, ports }],
      },
    },
  );
  const crash = steps.exit(1, { container: kind.container, log: 'ValueError: x' });
  world.start().play('worker-1', crash, steps.finish()).settle().after(60).start();
  world.evict('worker-1').settle().after(700).start();
  return world.bind().play('worker-1', steps.together(crash, steps.finish()));
}

function check(world: World): void {
  const pods = [...world.pods.values()];
  diagnose(world.job, world.kind, pods, [], world.now);
  summarize(world.job, world.kind);
  const stored = world.job.status;
  world.stopOperator().settle();
  if (world.job.status === stored) return;
  const { message = '', ledger = {} } = world.status;
  if (message.length > MAX_MESSAGE) throw new Error(`wrote a message of ${message.length} characters`);
  if (JSON.stringify(ledger).length > MAX_LEDGER) throw new Error('wrote a ledger that is too long');
}

function fuzz(fresh: () => object, isTyped: (path: string) => boolean, read: (root: object) => void, skip = NOT_FREE) {
  const sample = structuredClone(fresh());
  for (const path of pathsIn(sample)) {
    const name = path.join('.');
    if (NOT_FREE.test(name) || skip.test(name)) continue;
    for (const value of hostileFor(valueAt(sample, path), isTyped(name))) {
      const title = `${name} = ${JSON.stringify(value).slice(0, 40)}`;
      writeSync(1, `${title}\n`);
      const root = fresh();
      setAt(root, path, value);
      try {
        read(root);
      } catch (error) {
        writeSync(1, `FAULT ${title}: ${(error as Error).message}\n`);
      }
    }
  }
}

function fuzzWorld(kind: Kind, rootOf: (world: World) => object, skip?: RegExp): void {
  const world = scarred(kind);
  const { now, job, pods, services, podGroup, autoscaler } = world;
  const saved = JSON.stringify({ now, job, pods: [...pods], services: [...services], podGroup, autoscaler });
  const fresh = (): object => {
    const { job: savedJob, pods: savedPods, services: savedServices, ...rest } = JSON.parse(saved);
    Object.assign(job, savedJob);
    for (const [stored, entries] of [
      [pods, savedPods],
      [services, savedServices],
    ]) {
      stored.clear();
      for (const [name, child] of entries) stored.set(name, child);
    }
    return rootOf(Object.assign(world, rest, { deleted: false }));
  };
  fuzz(
    fresh,
    (path) => !path.startsWith('status.ledger.'),
    () => check(world),
    skip,
  );
}

function fuzzLease(key: string, record: object): void {
  fuzz(
    () => structuredClone(record),
    () => false,
    (made) => {
      const lease = { metadata: { name: 'a', annotations: { [key]: JSON.stringify(made) } } };
      const read = JSON.stringify([leases.readInstance(lease, 10_000), leases.readTable(lease)]);
      if (read.length > 10_000) throw new Error(`kept ${read.length} characters`);
    },
  );
}

const SUBJECTS: Record<string, () => void> = {
  job: () => fuzzWorld(TFJOB, ({ job }) => job),
  'elastic job': () =>
    fuzzWorld(PYTORCHJOB, ({ job }) => job, /^(?!spec\.(elasticPolicy|nprocPerNode)|spec.*\.(env|replicas))/),
  pod: () => fuzzWorld(TFJOB, (world) => world.pod('worker-1'), POD_NAMES),
  lease() {
    const counts = { format: 1, revision: 1, durationMs: 10_000, sequence: 1 };
    const texts = { standing: 'active', replaces: 'b', kinds: ['tfjob'], redisFault: 'down' };
    fuzzLease(leases.INSTANCE_ANNOTATION, { ...counts, ...texts, claims: [0] });
    fuzzLease(leases.TABLE_ANNOTATION, { format: 1, version: 1, owners: Array(16).fill('a') });
  },
};
SUBJECTS[process.argv[2]!]!();
