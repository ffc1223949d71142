// What a program does to find and reach its peers.
import { waitFor } from '../../../src/sandbox/wait-for.js';
import type { Program } from './programs.js';

/** The workers in its TF_CONFIG, each as `nc` takes it: the host, a space and the port. */
export async function workerAddresses(program: Program): Promise<string[]> {
  const { cluster } = JSON.parse(await program.run('echo "$TF_CONFIG"')) as { cluster: { worker: string[] } };
  return cluster.worker.map((address) => address.replace(':', ' '));
}

/** Has it run `command` on each connection to the default port. */
export async function listen(program: Program, command: string): Promise<void> {
  await program.run(`nc -ll -p 2222 -e ${command} >/dev/null 2>&1 &`);
}

/** What the address answers. A name resolves only some time after its pod is ready, so this keeps trying. */
export function call(program: Program, address: string): Promise<string> {
  return waitFor(`${program.pod} to reach ${address}`, async () => {
    const output = await program.run(`nc ${address} </dev/null`);
    if (output === '' || output.startsWith('nc:')) throw new Error(output);
    return output;
  });
}
