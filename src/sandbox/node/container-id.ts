// A container's processes inherit a variable that names it. It stands in for the namespaces that they would share.
import { existsSync, readdirSync, readFileSync } from 'node:fs';

export const CONTAINER_ID = 'SANDBOX_CONTAINER';

export const containerId = (podUid: string, container: string): string => `${podUid}/${container}`;
export const podUidOf = (id: string): string => id.slice(0, id.indexOf('/'));

/** Launchers such as torchrun start their workers outside their own process group, and a container takes those with it too. */
export function killProcessesOf(id: string): void {
  if (!existsSync('/proc')) return;
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      if (readFileSync(`/proc/${pid}/environ`).includes(`${CONTAINER_ID}=${id}\0`))
        process.kill(Number(pid), 'SIGKILL');
    } catch {
      // It has ended, or is another user's.
    }
  }
}
