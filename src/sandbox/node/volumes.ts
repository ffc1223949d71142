// Volumes without mounts: each is a directory on the host, and mount paths in a container's command, arguments,
// environment and working directory are rewritten to it.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { V1KeyToPath, V1Volume } from '@kubernetes/client-node';
import { readReference, type ReadSource } from './environment.js';

export interface VolumePlaces {
  /** Lasts as long as the pod. */
  pod: string;
  /** Holds the namespace's PersistentVolumeClaims, and lasts as long as the node. */
  claims: string;
}

/** Makes a volume's directory and returns its path. Rejects while something it needs is missing. */
export async function prepareVolume(volume: V1Volume, places: VolumePlaces, read: ReadSource): Promise<string> {
  const { hostPath, persistentVolumeClaim: claim, configMap, secret } = volume;
  if (hostPath) {
    if (hostPath.type === 'DirectoryOrCreate') await mkdir(hostPath.path, { recursive: true });
    if (hostPath.type === 'FileOrCreate') await writeFile(hostPath.path, '', { flag: 'a' });
    if (hostPath.type && !existsSync(hostPath.path)) throw new Error(`hostPath ${hostPath.path} does not exist`);
    return hostPath.path;
  }
  // A claim's name, unlike a volume's, is not checked by the API server to be one path segment.
  const path = claim
    ? join(places.claims, `claim-${encodeURIComponent(claim.claimName)}`)
    : join(places.pod, volume.name);
  await mkdir(path, { recursive: true });
  if (configMap) await writeKeys(path, await readReference(read, 'configmap', configMap), configMap);
  if (secret) {
    await writeKeys(
      path,
      await readReference(read, 'secret', { name: secret.secretName, optional: secret.optional }),
      secret,
    );
  }
  return path;
}

async function writeKeys(
  directory: string,
  data: Map<string, Buffer>,
  source: { items?: V1KeyToPath[]; defaultMode?: number; optional?: boolean },
): Promise<void> {
  const items = source.items ?? [...data.keys()].map((key): V1KeyToPath => ({ key, path: key }));
  for (const { key, path, mode = source.defaultMode } of items) {
    const content = data.get(key);
    if (content === undefined) {
      if (source.optional) continue;
      throw new Error(`references non-existent key: ${key}`);
    }
    const file = join(directory, path);
    await mkdir(dirname(file), { recursive: true });
    // Writable by us, since a later attempt writes it again.
    await writeFile(file, content, { mode: (mode ?? 0o644) | 0o600 });
  }
}

/** Replaces each path in `text` that is a mount path, or lies under one. `mounts` maps mount paths to host paths. */
export function rewritePaths(text: string, mounts: ReadonlyMap<string, string>): string {
  const hostPaths = new Map([...mounts].map(([path, host]) => [path.replace(/\/+$/, ''), host]));
  hostPaths.delete('');
  if (hostPaths.size === 0) return text;
  const longestFirst = [...hostPaths.keys()]
    .sort((a, b) => b.length - a.length)
    .map((path) => path.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
  const mountPath = new RegExp(`(?:(?<![\\w./~})-])|(?<=file://))(?:${longestFirst.join('|')})(?![\\w.-])`, 'g');
  return text.replaceAll(mountPath, (path) => hostPaths.get(path) ?? path);
}
