import { expect, onTestFinished, test } from 'vitest';
import { parseBindAddress, serveMetrics, serveProbes } from '../../src/telemetry/listeners.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { UsageError } from '../../src/usage-error.js';

const logger = createLogger({ level: 'silent' });
const loopback = { host: '127.0.0.1', port: 0 };

test.for<[string, object | undefined]>([
  [':8080', { host: '', port: 8080 }],
  ['localhost:0', { host: 'localhost', port: 0 }],
  ['[::1]:81', { host: '::1', port: 81 }],
  ['0', undefined],
])('reads the bind address %s', ([text, expected]) => {
  expect(parseBindAddress(text)).toEqual(expected);
});

test.for(['', '8080', ':65536', 'http://a:1', '::1:80', 'a:'])('refuses the bind address %j', (text) => {
  expect(() => parseBindAddress(text)).toThrow(UsageError);
});

test('refuses an unknown log level, and lists the known ones', () => {
  expect(() => createLogger({ level: 'loud' })).toThrow('debug, info');
});

test('is live even while it is not ready, and says why it is not', async () => {
  let reason: string | undefined = 'no Lease yet';
  const probes = await serveProbes(loopback, () => reason, logger);
  onTestFinished(() => probes.close());
  const get = async (path: string) => {
    const response = await fetch(probes.url + path);
    return [response.status, await response.text()];
  };
  expect(await Promise.all(['/healthz', '/readyz', '/'].map(get))).toEqual([
    [200, 'ok'],
    [503, 'no Lease yet'],
    [404, 'not found'],
  ]);
  reason = undefined;
  expect(await get('/readyz?verbose')).toEqual([200, 'ok']);
});

test('serves gauges counted at scrape time, and names the flag when its port is taken', async () => {
  const metrics = new Metrics();
  metrics.beforeScrape(() => metrics.jobs.set({ state: 'Running' }, 3));
  const listener = await serveMetrics(loopback, metrics, logger);
  onTestFinished(() => listener.close());
  const page = await (await fetch(`${listener.url}/metrics`)).text();
  expect(page).toContain('tfjob_operator_jobs{state="Running"} 3');
  expect(page).toContain('process_resident_memory_bytes');
  const taken = { ...loopback, port: Number(new URL(listener.url).port) };
  await expect(serveMetrics(taken, metrics, logger)).rejects.toThrow(/EADDRINUSE.*--metrics-bind-address/);
});
