import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadJobDefaults } from '../../src/cli/job-defaults.js';
import { eventually, freshNamespace, launch, sharedCluster, uniqueName } from '../kit/real/index.js';
import { NO_RESYNC } from './settings.js';

function fileWith(text: string) {
  const path = join(sharedCluster().address.directory, uniqueName('defaults'));
  writeFileSync(path, text);
  return path;
}

test('defaults reach the jobs that start under them and no other, and the spec stays as it was', async () => {
  const ns = await freshNamespace();
  const start = (text: string) => ns.startOperator({ args: [...NO_RESYNC, `--job-defaults=${fileWith(text)}`] });
  const first = await start(`namespaces: { ${ns.name}: { runPolicy: { cleanPodPolicy: All } } }`);
  const old = await launch(ns, 'old', { container: { resources: { limits: { 'nvidia.com/gpu': '2' } } } });
  const { spec } = await old.get();
  await first.stop();

  const second = await start('runPolicy: { ttlSecondsAfterFinished: 0 }');
  const gpuSeconds = async () => {
    const text = await (await fetch(new URL('/metrics', second.url('metrics')))).text();
    return Number(new RegExp(`gpu_seconds_total{job_namespace="${ns.name}",use="training"} (\\S+)`).exec(text)?.[1]);
  };
  await eventually(async () => expect(await gpuSeconds()).toBeGreaterThan(0));
  await old.succeed('worker-0');
  await old.hasPods();
  const young = await launch(ns, 'young');
  await young.succeed('worker-0');
  await young.isDeleted();
  const kept = await old.get();
  expect([kept.spec, kept.metadata.generation]).toEqual([spec, 1]);
  await eventually(() => expect(second.lines.join('\n')).toMatch(/\/young".*"state":"Succeeded".*job deleted/));

  await old.scale('Worker', 2);
  expect((await old.event('EditIgnored')).message).toContain('delete the TFJob');
  expect(await old.pods()).toEqual([]);
});

test.each([
  ['runPolicy: [', /: Flow sequence .* at line 1, column \d+$/],
  ['options:\n  restart: job\n  restart: replica\n', /: Map keys must be unique at line 3, column 3$/],
  [
    'options: { stall-seconds: 0, "a\\nb": 1 }',
    /: options.stall-seconds: "0" is not a whole number of seconds, 1 or more; options.a b: unknown option[^\n]*$/,
  ],
  ['#'.repeat(2 ** 20 + 1), /: it is over the limit of 1 MiB$/],
])('a bad file is one line (%#)', async (text, line) => {
  await expect(loadJobDefaults(fileWith(text))).rejects.toThrow(line);
});

test('a missing file is named, and an empty one gives no defaults', async () => {
  await expect(loadJobDefaults('/no/such.yaml')).rejects.toThrow(/^--job-defaults \/no\/such.yaml: ENOENT/);
  expect((await loadJobDefaults(fileWith('# none yet\n'))).cluster).toBeUndefined();
});
