// Opens one connection to the API server: TCP, or a tunnel through the kubeconfig's proxy-url, and then TLS.
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect as tcpConnect, isIP, type Socket } from 'node:net';
import { checkServerIdentity, connect as tlsConnect, type SecureContext } from 'node:tls';
import { onAbort } from '../abort.js';
import { ConnectionError } from './errors.js';
import type { ClusterAccess } from './kubeconfig.js';

const CONNECT_TIMEOUT_MS = 10_000;

export interface TlsState {
  readonly secureContext: SecureContext;
  /** From the last verified connection. Resuming it spares both ends the certificates. */
  session: Buffer | undefined;
}

export async function dial(access: ClusterAccess, tls: TlsState, closed: AbortSignal): Promise<Socket> {
  const { server, proxy, cluster } = access;
  const host = hostOf(server);
  const port = Number(server.port || (server.protocol === 'https:' ? 443 : 80));
  const attempt = new AbortController();
  const { signal } = attempt;
  const timer = setTimeout(() => attempt.abort(), CONNECT_TIMEOUT_MS);
  const unsubscribe = onAbort(closed, () => attempt.abort());
  let socket: Socket | undefined;
  try {
    if (proxy) {
      socket = await (proxy.protocol === 'socks5:'
        ? socksTunnel(proxy, host, port)
        : httpTunnel(proxy, host, port, signal));
    } else {
      socket = tcpConnect({ host, port });
      await once(socket, 'connect', { signal });
    }
    socket.setNoDelay(true).setKeepAlive(true, 15_000);
    if (server.protocol === 'http:') return socket;

    const name = cluster['tls-server-name'] ?? host;
    socket = tlsConnect({
      socket,
      ...tls,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
      rejectUnauthorized: cluster['insecure-skip-tls-verify'] !== true,
      ALPNProtocols: ['http/1.1'],
    }).on('session', (session) => (tls.session = session));
    await once(socket, 'secureConnect', { signal });
    return socket;
  } catch (error) {
    socket?.destroy();
    tls.session = undefined;
    throw signal.aborted ? new ConnectionError('no connection could be made in time', 'ETIMEDOUT') : error;
  } finally {
    clearTimeout(timer);
    unsubscribe();
  }
}

async function httpTunnel(proxy: URL, host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const target = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const request = (proxy.protocol === 'https:' ? httpsRequest : httpRequest)({
    host: hostOf(proxy),
    port: proxy.port,
    // Else Node takes the name to verify from the Host header, which here is the target's.
    servername: isIP(hostOf(proxy)) ? '' : hostOf(proxy),
    method: 'CONNECT',
    path: target,
    headers: {
      host: target,
      ...(proxy.username && { 'proxy-authorization': `Basic ${Buffer.from(login).toString('base64')}` }),
    },
    agent: false,
    signal,
  });
  const [response, socket] = (await once(request.end(), 'connect')) as [IncomingMessage, Socket];
  if (response.statusCode === 200) return socket;
  socket.destroy();
  throw new ConnectionError(`the proxy ${proxy.host} answered ${response.statusCode}`, 'EPROXY');
}

async function socksTunnel(proxy: URL, host: string, port: number): Promise<Socket> {
  const { SocksClient } = await import('socks');
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    destination: { host, port },
    timeout: CONNECT_TIMEOUT_MS,
    proxy: {
      type: 5,
      host: hostOf(proxy),
      port: Number(proxy.port || 1080),
      userId: decodeURIComponent(proxy.username),
      password: decodeURIComponent(proxy.password),
    },
  });
  return socket;
}

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}
