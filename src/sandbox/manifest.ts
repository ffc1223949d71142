// Reads a user's manifest, to refuse before anything starts what could never run, and submits it through kubectl, so
// that it is judged exactly as on a cluster.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import { parseAllDocuments } from 'yaml';
import type { Kind } from '../../machines/job/model/kind.js';
import { KINDS } from '../../machines/kinds/kinds.js';
import { UsageError } from '../usage-error.js';
import { ignoreStatus, type KubeObject } from './admin-api.js';
import type { ControlPlane } from './control-plane.js';

interface ManifestObject extends KubeObject {
  items?: unknown;
  spec?: Record<string, unknown>;
}

type Replicas = Record<string, { template?: V1PodTemplateSpec } | null>;

export interface Manifest {
  name: string;
  text: string;
  objects: ManifestObject[];
  /** Of its jobs. */
  kinds: Kind[];
}

const jobKindNamed = (name: string | undefined): Kind | undefined => KINDS.find((kind) => kind.name === name);

function replicasOf({ kind, spec }: ManifestObject): Replicas {
  const field = jobKindNamed(kind)?.replicaSpecsField;
  return ((field && spec?.[field]) ?? {}) as Replicas;
}

/** `-` is standard input. */
export async function readManifest(path: string): Promise<Manifest> {
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((error: NodeJS.ErrnoException) => {
    const cause = { ENOENT: 'no such file', EISDIR: 'it is a directory' }[error.code ?? ''] ?? error.message;
    throw new UsageError(`cannot read ${path}: ${cause}`);
  });
  return parseManifest(path === '-' ? 'standard input' : path, bytes);
}

export function parseManifest(name: string, bytes: Buffer): Manifest {
  const text = decode(name, bytes);
  const objects = parseAllDocuments(text, { version: '1.1', uniqueKeys: false }).flatMap((document, index) => {
    try {
      if (document.errors[0]) throw document.errors[0];
      return objectsOf(document.toJS({ maxAliasCount: 10_000 }));
    } catch (error) {
      const cause = (error as Error).message.split('\n')[0]?.replace(/:$/, '');
      throw new UsageError(`${name}, document ${index + 1}: ${cause}`);
    }
  });
  const kinds = KINDS.filter((kind) => objects.some((object) => object.kind === kind.name));
  if (kinds.length === 0) {
    const wanted = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(KINDS.map((kind) => kind.name));
    const found = [...new Set(objects.map(({ kind }) => kind))].join(', ');
    throw new UsageError(`${name} holds no ${wanted}${found && `, only ${found}`}`);
  }
  for (const object of objects) requireCommands(name, object);
  return { name, text, objects, kinds };
}

/** Windows PowerShell writes UTF-16 with a byte order mark. */
function decode(name: string, bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes('\0')) return text.replaceAll(/\r\n?/g, '\n');
  } catch {
    // Reported below.
  }
  throw new UsageError(`${name} is not UTF-8 text: save it as UTF-8`);
}

function objectsOf(value: unknown): ManifestObject[] {
  if (value === null || value === undefined) return [];
  const object = value as ManifestObject;
  if (typeof object.kind !== 'string' || typeof object.apiVersion !== 'string') {
    throw new Error('not a Kubernetes object: it needs apiVersion and kind');
  }
  return object.kind.endsWith('List') && Array.isArray(object.items) ? object.items.flatMap(objectsOf) : [object];
}

/** Anything else that is wrong with the job is for the API server and the operator to say. */
function requireCommands(name: string, job: ManifestObject): void {
  for (const [type, replica] of Object.entries(replicasOf(job))) {
    const { initContainers, containers } = replica?.template?.spec ?? {};
    const bare = [initContainers, containers].flat().find((each) => each?.name && !each.command && !each.args);
    if (bare) {
      throw new UsageError(
        `${name}: container ${JSON.stringify(bare.name)} of ${type} has no command. The sandbox ignores images and ` +
          'runs commands on this machine, so give it one, such as command: [python3, train.py]',
      );
    }
  }
}

/** Creates the manifest's objects, and returns the UIDs of its jobs. */
export async function submit(
  manifest: Manifest,
  plane: ControlPlane,
  kubectl: string,
  signal: AbortSignal,
): Promise<string[]> {
  await createPrerequisites(manifest, plane);
  const args = [
    `--kubeconfig=${plane.kubeconfig}`,
    `--cache-dir=${join(plane.directory, 'kubectl')}`,
    'create',
    '--save-config',
    '--filename=-',
    '--output=jsonpath={.kind} {.metadata.uid}{"\\n"}',
  ];
  const created = await new Promise<string>((resolve, reject) => {
    const child = execFile(kubectl, args, { signal }, (error, stdout, stderr) => {
      const cause = stderr.replaceAll(/^error: |error when creating "STDIN": /gm, '').trim();
      if (error) reject(new UsageError(`${manifest.name} was refused: ${cause || error.message}`));
      else resolve(stdout);
    });
    // kubectl takes a stream that opens with a brace for JSON, and would trip over a document marker further on.
    const marker = /^\s*\{[^]*\n---/.test(manifest.text) ? '---\n' : '';
    child.stdin?.on('error', () => {}).end(marker + manifest.text);
  });
  return [...created.matchAll(/^(\S+) (\S+)$/gm)].flatMap(([, kind, uid = '']) => (jobKindNamed(kind) ? uid : []));
}

/** The namespaces and ServiceAccounts that the manifest takes for granted, since its own cluster has them. */
async function createPrerequisites({ objects }: Manifest, { api }: ControlPlane): Promise<void> {
  const ensure = async (kind: string, name: unknown, namespace?: string): Promise<void> => {
    if (typeof name !== 'string' || name === '') return;
    if (objects.some((object) => object.kind === kind && object.metadata?.name === name)) return;
    // A name that cannot be used is reported when the manifest itself is refused.
    await api.create({ apiVersion: 'v1', kind, metadata: { name, namespace } }).catch(ignoreStatus(400, 404, 409, 422));
  };
  for (const object of objects) {
    const namespace = encodeURIComponent(object.metadata?.namespace || 'default');
    await ensure('Namespace', namespace);
    for (const replica of Object.values(replicasOf(object))) {
      await ensure('ServiceAccount', replica?.template?.spec?.serviceAccountName ?? 'default', namespace);
    }
  }
}
