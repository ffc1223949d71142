import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { UsageError } from '../usage-error.js';
import type { Logger } from './logger.js';
import type { Metrics } from './metrics.js';

export interface BindAddress {
  /** Empty for every interface. */
  host: string;
  port: number;
}

export interface Listener {
  url: string;
  close(): Promise<void>;
}

interface Page {
  status: number;
  body: string;
  contentType?: string;
}

/** Reads `[HOST]:PORT`. As in controller-runtime, "0" turns the listener off. */
export function parseBindAddress(text: string): BindAddress | undefined {
  if (text.trim() === '0') return undefined;
  const match = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text.trim());
  if (!match || Number(match[3]) > 65_535) {
    throw new UsageError(`"${text}" is not a bind address: write [HOST]:PORT, such as :8080, or 0 to turn it off`);
  }
  return { host: match[1] ?? match[2] ?? '', port: Number(match[3]) };
}

export async function serveMetrics(address: BindAddress, metrics: Metrics, logger: Logger): Promise<Listener> {
  if (!metrics.registry.getSingleMetric('process_cpu_seconds_total')) metrics.includeProcess();
  return serve('metrics', '--metrics-bind-address', address, logger, async (path) =>
    path === '/metrics'
      ? { status: 200, body: await metrics.scrape(), contentType: metrics.registry.contentType }
      : undefined,
  );
}

/** `/healthz` depends on nothing but the event loop. `/readyz` fails with the reason that `whyNotReady` gives. */
export function serveProbes(
  address: BindAddress,
  whyNotReady: () => string | undefined,
  logger: Logger,
): Promise<Listener> {
  return serve('probes', '--health-probe-bind-address', address, logger, async (path) => {
    if (path !== '/healthz' && path !== '/readyz') return undefined;
    const reason = path === '/readyz' ? whyNotReady() : undefined;
    return reason === undefined ? { status: 200, body: 'ok' } : { status: 503, body: reason };
  });
}

async function serve(
  listener: string,
  flag: string,
  address: BindAddress,
  logger: Logger,
  route: (path: string) => Promise<Page | undefined>,
): Promise<Listener> {
  const server = createServer((request, response) => {
    void route((request.url ?? '').split('?')[0] ?? '')
      .catch((err: unknown): Page => {
        logger.error({ err, listener }, 'request failed');
        return { status: 500, body: 'internal error' };
      })
      .then((page = { status: 404, body: 'not found' }) => {
        response.writeHead(page.status, { 'content-type': page.contentType ?? 'text/plain; charset=utf-8' });
        response.end(page.body);
      });
  });
  try {
    await once(server.listen(address.port, address.host || undefined), 'listening');
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code ?? String(error);
    throw new UsageError(`cannot listen on ${address.host}:${address.port} (${cause}): choose another ${flag}`);
  }
  server.on('error', (err) => logger.error({ err, listener }, 'listener failed'));
  const url = urlOf(server.address() as AddressInfo);
  logger.info({ listener, url }, 'listening');
  return {
    url,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

function urlOf({ address, port }: AddressInfo): string {
  if (address === '::' || address === '0.0.0.0') return `http://127.0.0.1:${port}`;
  return `http://${address.includes(':') ? `[${address}]` : address}:${port}`;
}
