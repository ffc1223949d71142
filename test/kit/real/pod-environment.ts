// What a pod is given, for a Node process that runs outside one.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ApiAccess } from '../../../src/sandbox/admin-api.js';

/** The environment that makes a Node process see `source` at `target`. */
export const mount = (source: string, target: string) => ({
  NODE_OPTIONS: `--import=${new URL('mount.mjs', import.meta.url).href}`,
  MOUNT_SOURCE: source,
  MOUNT_TARGET: target,
});

/** Fills `volume` as a ServiceAccount's, and returns the environment in which a process finds it and no kubeconfig. */
export function podEnvironment(volume: string, { server, ca, token }: ApiAccess, namespace: string): NodeJS.ProcessEnv {
  for (const [file, text] of Object.entries({ 'ca.crt': ca, namespace, token }))
    writeFileSync(join(volume, file), text);
  const { hostname, port } = new URL(server);
  return {
    ...mount(volume, '/var/run/secrets/kubernetes.io/serviceaccount'),
    HOME: volume,
    KUBECONFIG: undefined,
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
}
