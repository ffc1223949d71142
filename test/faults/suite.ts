import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { faultNamed, inflict } from '../chaos/faults.js';
import { seededRandom } from '../chaos/random.js';
import { Rig } from '../chaos/rig.js';

/**
 * Does each fault in turn to three real instances with short Leases, under a stream of jobs. A fault is lifted only
 * after every shard has served a new job in spite of it; `npm run chaos` is what measures how long that takes.
 */
export function survives(...names: string[]) {
  let rig: Rig;
  beforeAll(async () => {
    rig = await Rig.start({
      args: ['--lease-duration=5s', '--lease-renew-interval=500ms', '--resync-period=2s'],
      leaseDurationMs: 5000,
      resyncMs: 2000,
      random: seededRandom('tests'),
      jobsPerSecond: 1,
      faultMs: 500,
    });
  });
  // A fault that was not survived is still in place, and would fail every later test for the wrong reason.
  let broken = false;
  beforeEach(({ skip }) => skip(broken, 'an earlier fault was not survived'));
  afterEach(({ task }) => {
    if (task.result?.state !== 'fail') return;
    broken = true;
    for (const { name, process } of rig.installation.instances)
      console.error(`${name}:\n${process.lines.slice(-30).join('\n')}`);
  });
  afterAll(() => rig?.stop());

  test.each(names)('%s: every shard serves new jobs, and three instances share them again', async (name) => {
    const { jobs } = await inflict(rig, faultNamed(name));
    expect(jobs).toBeGreaterThanOrEqual(16);
    expect(rig.installation.violations.splice(0)).toEqual([]);
  });

  test('afterwards every job has the outcome that it has without faults, from one writer, and all is quiet', async () => {
    expect(await rig.verify()).toEqual([]);
  });
}
