// Jobs with the types that upstream's CRD asks for, and any value that it lets in.
import fc from 'fast-check';
import { tfjob, type TFJobObject } from '../kit/real/index.js';

/** Most values are right, so that some jobs get past the first checks. */
const mostly = <T>(right: T, ...wrong: T[]) =>
  fc.oneof({ weight: 6, arbitrary: fc.constant(right) }, fc.constantFrom(...wrong));
const ODD_TEXT = ['', ' ', '__proto__', 'constructor', 'a/b,c=d', '"\n', 'ÿ😀', 'x'.repeat(300)];
const text = (right?: string) => mostly<string | undefined>(right, undefined, ...ODD_TEXT);
const count = (right?: number) => mostly<number | undefined>(right, undefined, 0, 2, -1, -(2 ** 31), 2 ** 31 - 1);
const container = fc.record({
  name: text('tensorflow'),
  image: text('tf'),
  ports: fc.array(fc.record({ name: text('tfjob-port'), containerPort: count(2222), protocol: text() }), {
    maxLength: 2,
  }),
  env: fc.array(fc.record({ name: text('TF_CONFIG'), value: text() }), { maxLength: 2 }),
});
const template = fc.record({
  metadata: fc.record({ labels: fc.dictionary(text('team').map(String), text('a').map(String), { maxKeys: 1 }) }),
  spec: fc.record({
    containers: fc.oneof({ weight: 6, arbitrary: fc.tuple(container) }, fc.array(container, { maxLength: 2 })),
  }),
});
const replicaSpec = fc.record({
  replicas: count(1),
  restartPolicy: text('ExitCode'),
  template: fc.option(template, { nil: undefined }),
});
const replicaType = mostly('Worker', 'worker', 'PS', 'Chief', 'MASTER', ...ODD_TEXT);
const runPolicy = fc.record({ cleanPodPolicy: text(), backoffLimit: count(), activeDeadlineSeconds: count() });
const spec = fc.record({
  tfReplicaSpecs: fc.dictionary(replicaType, replicaSpec, { minKeys: 1, maxKeys: 2 }),
  runPolicy,
  successPolicy: text(),
  enableDynamicWorker: fc.boolean(),
});
export const malformedJob = fc
  .option(spec, { nil: undefined, freq: 30 })
  .map((spec) => ({ ...tfjob('', ''), spec }) as TFJobObject);
