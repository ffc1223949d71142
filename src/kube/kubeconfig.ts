// Finds the cluster and the user as kubectl does: --kubeconfig, KUBECONFIG, the pod's service account, ~/.kube/config.
// client-node's loader is not used for this: it ignores `tokenFile`, refuses lists whose files repeat a name, and falls
// back on localhost:8080. It does run the credential plugins (plugin-credentials.ts).
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { UsageError } from '../usage-error.js';

const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The kubeconfig's own field names, with paths made absolute. */
export interface ClusterEntry {
  server?: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
}

export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  exec?: {
    apiVersion?: string;
    command?: string;
    args?: string[];
    env?: { name: string; value: string }[] | null;
    installHint?: string;
    provideClusterInfo?: boolean;
  };
  'auth-provider'?: { name?: string; config?: Record<string, string> };
}

interface ContextEntry {
  cluster?: string;
  user?: string;
  namespace?: string;
}

export interface ClusterAccess {
  /** Where this came from, for messages. */
  origin: string;
  server: URL;
  proxy: URL | undefined;
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string | undefined;
}

interface KubeconfigFile {
  path: string;
  content: Record<string, unknown>;
}

export async function findClusterAccess(
  kubeconfig: string | undefined,
  env: NodeJS.ProcessEnv,
  serviceAccountDirectory: string = SERVICE_ACCOUNT_DIRECTORY,
): Promise<ClusterAccess> {
  const home = env.HOME || homedir();
  const expand = (path: string): string => resolve(path.replace(/^~(?=\/)/, () => home));
  if (kubeconfig) return fromFiles([expand(kubeconfig)]);
  if (env.KUBECONFIG) {
    const present = env.KUBECONFIG.split(delimiter).filter(Boolean).map(expand).filter(existsSync);
    if (present.length > 0) return fromFiles(present);
    throw new UsageError(`KUBECONFIG names no file that exists (${env.KUBECONFIG}): correct it, or pass --kubeconfig`);
  }
  const inPod = Boolean(env.KUBERNETES_SERVICE_HOST);
  if (inPod && existsSync(join(serviceAccountDirectory, 'token'))) return fromPod(env, serviceAccountDirectory);
  const usual = join(home, '.kube', 'config');
  if (existsSync(usual)) return fromFiles([usual]);
  throw new UsageError(
    inPod
      ? 'this pod has no service account token: set automountServiceAccountToken to true, or pass --kubeconfig FILE'
      : `no kubeconfig found: pass --kubeconfig FILE, set KUBECONFIG, or create ${usual}`,
  );
}

function fromPod(env: NodeJS.ProcessEnv, directory: string): ClusterAccess {
  const host = env.KUBERNETES_SERVICE_HOST ?? '';
  const namespaceFile = join(directory, 'namespace');
  return {
    origin: "the pod's service account",
    server: new URL(`https://${host.includes(':') ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT || '443'}`),
    proxy: undefined,
    cluster: { 'certificate-authority': join(directory, 'ca.crt') },
    user: { tokenFile: join(directory, 'token') },
    namespace: existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : undefined,
  };
}

/** Among several files, the first to set a value or to define a name wins. */
async function fromFiles(paths: string[]): Promise<ClusterAccess> {
  const files = await Promise.all(paths.map(readKubeconfig));
  const origin = `kubeconfig ${paths.join(delimiter)}`;
  const current = files.map((file) => file.content['current-context']).find(Boolean);
  if (typeof current !== 'string') {
    throw new UsageError(`${origin} has no current-context: choose one with "kubectl config use-context NAME"`);
  }
  const context = findEntry<ContextEntry>(files, 'context', current, origin);
  if (!context.cluster) throw new UsageError(`${origin}: context "${current}" names no cluster; add one`);
  const cluster = findEntry<ClusterEntry>(files, 'cluster', context.cluster, origin);
  const user = context.user ? findEntry<UserEntry>(files, 'user', context.user, origin) : {};
  const where = `${origin}: cluster "${context.cluster}"`;
  const proxy = cluster['proxy-url'];
  return {
    origin,
    server: parseUrl(cluster.server ?? '', ['https', 'http'], `${where} needs a server`),
    proxy: proxy ? parseUrl(proxy, ['http', 'https', 'socks5'], `${where} needs a proxy-url`) : undefined,
    cluster,
    user,
    namespace: context.namespace || undefined,
  };
}

async function readKubeconfig(path: string): Promise<KubeconfigFile> {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new UsageError(`cannot read kubeconfig ${path} (${code}): check --kubeconfig or KUBECONFIG`);
  }
  // Loaded late: a pod has no use for the parser's memory.
  const { parseAllDocuments } = await import('yaml');
  const [document] = parseAllDocuments(decodeText(bytes).replace(/\r\n?/g, '\n'), {
    // Every scalar but these stays text, so that a namespace "2024" or a token "0123" is read as written.
    schema: 'failsafe',
    customTags: ['null', 'bool'],
    merge: true,
  });
  // The parser's message quotes the line, which may hold a secret.
  const [fault] = document?.errors ?? [];
  if (fault) {
    const line = fault.linePos?.[0].line ?? 1;
    throw new UsageError(`kubeconfig ${path} is not valid YAML (${fault.code}): correct line ${line}`);
  }
  let content: unknown;
  try {
    content = document?.toJS() ?? {};
  } catch {
    throw new UsageError(`kubeconfig ${path} is not valid YAML (BAD_ALIAS): quote any value that starts with *`);
  }
  if (!isRecord(content)) {
    throw new UsageError(`${path} is not a kubeconfig: expected a file with clusters, users and contexts`);
  }
  return { path, content };
}

/** Windows PowerShell's `>` writes UTF-16. The decoder drops a byte order mark. */
function decodeText(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return new TextDecoder().decode(bytes);
}

const PATH_FIELDS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];
const NON_TEXT_FIELDS =
  /^(insecure-skip-tls-verify|disable-compression|as-groups|as-user-extra|exec|auth-provider|extensions)$/;

function findEntry<Entry>(files: KubeconfigFile[], kind: string, name: string, origin: string): Entry {
  for (const { path, content } of files) {
    const list = content[`${kind}s`];
    const named = (Array.isArray(list) ? list : []).filter(isRecord).find((item) => item.name === name);
    if (!named) continue;
    const entry = isRecord(named[kind]) ? named[kind] : {};
    for (const [field, value] of Object.entries(entry)) {
      if (value === null || value === '') delete entry[field];
      else if (typeof value === 'string' && PATH_FIELDS.includes(field)) entry[field] = resolve(dirname(path), value);
      else if (typeof value !== 'string' && !NON_TEXT_FIELDS.test(field)) {
        throw new UsageError(`kubeconfig ${path}: ${field} of ${kind} "${name}" must be text; check its indentation`);
      }
    }
    const { exec } = entry;
    if (isRecord(exec) && typeof exec.command === 'string' && exec.command.includes('/')) {
      exec.command = resolve(dirname(path), exec.command);
    }
    return entry as Entry;
  }
  throw new UsageError(`${origin} defines no ${kind} "${name}": add it, or choose another context`);
}

function parseUrl(text: string, schemes: string[], complaint: string): URL {
  const full = text.includes('://') ? text.trim() : `${schemes[0]}://${text.trim()}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new UsageError(`${complaint} of the form ${schemes.map((scheme) => `${scheme}://HOST:PORT`).join(' or ')}`);
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
