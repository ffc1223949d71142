// Runs a kubeconfig's `exec` or `auth-provider` through client-node's KubeConfig. Importing that package takes 77 MB for
// good, so it is done in a child process that ends once it has answered.
import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { UsageError } from '../usage-error.js';
import type { ClusterAccess, UserEntry } from './kubeconfig.js';

const PLUGIN_TIMEOUT_MS = 60_000;

export interface PluginAnswer {
  authorization?: string;
  cert?: string;
  key?: string;
  /** Epoch milliseconds. Without it, the answer holds until the server refuses it. */
  expiresAt?: number;
  /** An OIDC refresh replaces the refresh token, and the next one needs it. */
  authProvider?: UserEntry['auth-provider'];
}

const CHILD_SCRIPT = `
  import { json } from 'node:stream/consumers';
  const { library, server, user } = await json(process.stdin);
  const { KubeConfig } = await import(library);
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name: 'cluster', server, skipTLSVerify: true }, user);
  try {
    const options = {};
    await config.applyToHTTPSOptions(options);
    const expiry = config.authenticators.find((each) => each.tokenCache)?.tokenCache.user?.status.expirationTimestamp;
    const { headers, cert, key } = options;
    const expiresAt = Date.parse(expiry) || undefined;
    console.log(JSON.stringify({ authorization: headers.Authorization, cert, key, expiresAt, authProvider: user.authProvider }));
  } catch (error) {
    // A SyntaxError would quote the plugin's output, which may be a secret.
    const unreadable = error instanceof SyntaxError || (user.exec && error instanceof TypeError);
    console.log(JSON.stringify({ failure: unreadable ? 'it printed no ExecCredential' : error.message || 'it gave no reason' }));
  }`;

export async function runCredentialPlugin(
  access: ClusterAccess,
  authProvider: UserEntry['auth-provider'],
  signal: AbortSignal,
): Promise<PluginAnswer> {
  const { exec } = access.user;
  const library = pathToFileURL(createRequire(import.meta.url).resolve('@kubernetes/client-node')).href;
  const user = { name: 'user', authProvider, exec: exec && { ...exec, env: [...(exec.env ?? []), execInfo(access)] } };

  // In a process group of its own, so that a hung plugin ends with it.
  const child = spawn(process.execPath, ['--input-type=module', '--eval', CHILD_SCRIPT], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
    detached: true,
  });
  const kill = (): void => {
    if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) {
      process.kill(-child.pid, 'SIGKILL');
    }
  };
  const timer = setTimeout(kill, PLUGIN_TIMEOUT_MS);
  signal.addEventListener('abort', kill);
  // Either error shows below as a missing answer.
  child.on('error', () => {});
  child.stdin.on('error', () => {}).end(JSON.stringify({ library, server: access.server.href, user }));
  const output = await text(child.stdout).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener('abort', kill);
  });

  const answer = (
    output ? JSON.parse(output) : { failure: `no answer within ${PLUGIN_TIMEOUT_MS / 1000} s` }
  ) as PluginAnswer & { failure?: string };
  if (answer.authorization || answer.cert) {
    return { ...answer, expiresAt: answer.expiresAt ?? (exec ? undefined : jwtExpiry(answer.authorization)) };
  }
  const reason = (answer.failure ?? 'it gave no credentials').trim();
  const advice = (reason.includes('ENOENT') && exec?.installHint) || 'check that kubectl works with this kubeconfig';
  const plugin = exec?.command ?? authProvider?.name;
  throw new UsageError(
    `${access.origin}: credential plugin "${plugin}" failed (${reason.slice(0, 300)}): ${advice}`.replace(/\s+/g, ' '),
  );
}

/** client-node leaves this variable out, and plugins read it to choose their output's version. */
function execInfo({ user, cluster }: ClusterAccess): { name: string; value: string } {
  const spec = { interactive: false, cluster: user.exec?.provideClusterInfo ? cluster : undefined };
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
