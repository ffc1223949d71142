// CPU time and memory of process groups, as the kernel counts them.
import { readdirSync, readFileSync } from 'node:fs';

/** Linux reports CPU time to user space in these, whatever its own clock rate. */
const TICKS_PER_SECOND = 100;

interface Member {
  pid: string;
  cpuSeconds: number;
}

/** With that of the children that the group has waited for. */
export function cpuSeconds(group: number): number {
  return membersOf(group).reduce((sum, member) => sum + member.cpuSeconds, 0);
}

export function peakMebibytes(group: number): number {
  const peakKib = ({ pid }: Member): number => Number(/VmHWM:\s+(\d+)/.exec(read(`/proc/${pid}/status`))?.[1] ?? 0);
  return membersOf(group).reduce((sum, member) => sum + peakKib(member), 0) / 1024;
}

function membersOf(group: number): Member[] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const stat = read(`/proc/${pid}/stat`);
      // What follows the command's name, which may hold spaces: state, parent, group, ..., then four CPU times.
      const fields = stat
        .slice(stat.lastIndexOf(')') + 2)
        .split(' ')
        .map(Number);
      if (fields[2] !== group) return [];
      return [{ pid, cpuSeconds: fields.slice(11, 15).reduce((a, b) => a + b) / TICKS_PER_SECOND }];
    });
}

/** Empty if the process has just ended. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
