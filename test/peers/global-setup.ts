import { PACKAGE_ROOT, run } from '../kit/real/harness.js';

export default async function build(): Promise<void> {
  if (!process.env.TFJOB_SKIP_BUILD) await run('npm', ['run', 'build'], { cwd: PACKAGE_ROOT });
}
