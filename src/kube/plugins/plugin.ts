// Runs a kubeconfig's `exec` or `auth-provider` through client-node.
import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import type { OutgoingHttpHeaders } from 'node:http';
import { onAbort, pause } from '../abort.js';
import { UsageError } from '../usage-error.js';
import type { ClusterAccess } from './cluster-access.js';

const PLUGIN_TIMEOUT_MS = 60_000;

export interface PluginAnswer {
  authorization?: string;
  cert?: string;
  key?: string;
  /** Epoch milliseconds. Without it, the answer holds until the server refuses it. */
  expiresAt?: number;
}

/** Private parts of client-node's ExecAuth: it offers no way to end a plugin, or to learn when its answer expires. */
interface ExecAuth {
  execFn(command: string, args: string[] | undefined, options: SpawnOptions): ChildProcess;
  tokenCache: { user?: { status: { expirationTimestamp?: string } } };
}

export async function runCredentialPlugin(access: ClusterAccess, signal: AbortSignal): Promise<PluginAnswer> {
  const over = new AbortController();
  try {
    const answer = await Promise.race([ask(access, over.signal), pause(PLUGIN_TIMEOUT_MS, signal, over.signal)]);
    if (answer?.authorization || answer?.cert) return answer;
    throw new Error(answer ? 'it gave no credentials' : `no answer within ${PLUGIN_TIMEOUT_MS / 1000} s`);
  } catch (error) {
    throw failureOf(access, error as Error);
  } finally {
    over.abort();
  }
}

async function ask(access: ClusterAccess, over: AbortSignal): Promise<PluginAnswer> {
  const { KubeConfig } = await import('@kubernetes/client-node');
  over.throwIfAborted();
  // An OIDC refresh writes the next refresh token into `authProvider`, so each run is given the same object.
  const { exec, authProvider } = access.user;
  // A new one each time, since it would answer from its cache even after a 401.
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: access.server.href, skipTLSVerify: true },
    { name: 'user', authProvider, exec: exec && { ...exec, env: [...(exec.env ?? []), execInfo(access)] } },
  );
  const { authenticators } = config as unknown as { authenticators: object[] };
  const execAuth = authenticators.find((each) => 'execFn' in each) as ExecAuth;
  execAuth.execFn = (command, args, options) => spawnUntil(over, command, args ?? [], options);

  const options: { headers?: OutgoingHttpHeaders; cert?: string; key?: string } = {};
  await config.applyToHTTPSOptions(options);
  const authorization = options.headers?.Authorization?.toString();
  const expiry = Date.parse(execAuth.tokenCache.user?.status.expirationTimestamp ?? '');
  const expiresAt = expiry || (exec ? undefined : jwtExpiry(authorization));
  return { authorization, cert: options.cert, key: options.key, expiresAt };
}

/** In a process group of its own, so that what a hung plugin has started ends with it. */
function spawnUntil(over: AbortSignal, command: string, args: string[], options: SpawnOptions): ChildProcess {
  const child = spawn(command, args, { ...options, detached: true });
  const unsubscribe = onAbort(over, () => {
    try {
      if (child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // The group has just ended by itself.
    }
  });
  return child.once('close', unsubscribe);
}

function failureOf({ origin, user: { exec, authProvider } }: ClusterAccess, error: Error): UsageError {
  // A SyntaxError would quote the plugin's output, which may be a secret.
  const unreadable = error instanceof SyntaxError || (exec && error instanceof TypeError);
  const reason = unreadable ? 'it printed no ExecCredential' : error.message.trim() || 'it gave no reason';
  const advice = (reason.includes('ENOENT') && exec?.installHint) || 'check that kubectl works with this kubeconfig';
  const plugin = exec?.command ?? authProvider?.name;
  return new UsageError(
    `${origin}: credential plugin "${plugin}" failed (${reason.slice(0, 300)}): ${advice}`.replace(/\s+/g, ' '),
  );
}

/** client-node leaves this variable out, and plugins read it to choose their output's version. */
function execInfo({ user, cluster }: ClusterAccess): { name: string; value: string } {
  const clusterInfo = {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify,
    'certificate-authority': cluster.caFile,
    'certificate-authority-data': cluster.caData,
    'proxy-url': cluster.proxyUrl,
  };
  const spec = { interactive: false, cluster: user.exec?.provideClusterInfo ? clusterInfo : undefined };
  const value = JSON.stringify({ apiVersion: user.exec?.apiVersion, kind: 'ExecCredential', spec });
  return { name: 'KUBERNETES_EXEC_INFO', value };
}

function jwtExpiry(authorization: string = ''): number | undefined {
  try {
    const claims = Buffer.from(authorization.split('.')[1] ?? '', 'base64url').toString();
    return (JSON.parse(claims) as { exp: number }).exp * 1000 || undefined;
  } catch {
    return undefined;
  }
}
