// A kubeconfig's `exec`. client-node's runner hides the plugin's prompts, gives it no input and cannot end it.
import { isatty } from 'node:tty';
import { readCertificates } from '../certificates.js';
import type { ClusterAccess, ExecEntry } from '../cluster-access.js';
import { bearerAnswer, parseOutput, type PluginAnswer } from './answer.js';
import { runProgram } from './program.js';

interface ExecCredential {
  status?: { token?: string; expirationTimestamp?: string; clientCertificateData?: string; clientKeyData?: string };
}

export async function askExecPlugin(access: ClusterAccess, exec: ExecEntry, over: AbortSignal): Promise<PluginAnswer> {
  const { apiVersion, command, interactiveMode } = exec;
  if (!command) throw new Error('its exec entry names no command');
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive) {
    throw new Error('its interactiveMode is Always, and standard input is not a terminal');
  }
  const spec = { cluster: exec.provideClusterInfo ? clusterInfo(access) : undefined, interactive };
  const env = {
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  const output = await runProgram({ command, args: exec.args ?? [], env, interactive }, over);
  const status = (parseOutput(output, 'ExecCredential') as ExecCredential | null)?.status;
  return {
    ...bearerAnswer(status?.token, status?.expirationTimestamp),
    cert: status?.clientCertificateData || undefined,
    key: status?.clientKeyData || undefined,
  };
}

function clusterInfo(access: ClusterAccess): object {
  const { cluster } = access;
  const { ca } = readCertificates(access);
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName || undefined,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster.proxyUrl || undefined,
    'disable-compression': cluster.disableCompression || undefined,
    config: cluster.execConfig ?? null,
  };
}
