// Signing in and out, in Chromium, through a TLS proxy in front of two instances.
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TFJOB } from '../../machines/kinds/tfjob/kind.js';
import { type Grant, type Namespace, pathOf, sharedCluster, uniqueName } from '../kit/real/index.js';
import { createAccount } from '../../src/sandbox/install.js';
import { openPage, screenshots, suiteBrowser, until } from './browser.js';
import { serveDashboard, type ServedDashboard } from './serve.js';
import { tlsProxy } from './tls-proxy.js';

const READER: Grant[] = [
  { scope: 'cluster', rules: [{ apiGroups: ['kubeflow.org'], resources: ['tfjobs'], verbs: ['list'] }] },
];

const cluster = sharedCluster();
const browser = suiteBrowser();
let team: Namespace;
let instances: ServedDashboard[];

beforeAll(async () => {
  team = await cluster.createNamespace();
  const job = await team.createJob('mnist');
  instances = await Promise.all([1, 2].map(() => serveDashboard(cluster, { auth: 'kubernetes' })));
  for (const { jobs } of instances) {
    const list = jobs.beginList(TFJOB);
    list.add(job as never);
    list.commit();
  }
});
afterAll(() => Promise.all(instances.map((instance) => instance.stop())).finally(() => cluster.stop()));

async function account(grants: Grant[]) {
  const name = uniqueName('viewer');
  return { name, token: (await createAccount(cluster.api, team.name, name, grants)).token };
}

async function signIn(token: string) {
  const proxy = await tlsProxy(instances.map(({ url }) => url));
  const page = await openPage(browser(), proxy.url);
  await page.goto('/');
  await page.getByLabel('Kubernetes token').fill(token);
  expect(await page.getByRole('alert').count()).toBe(0);
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
  return { proxy, page };
}

const cookiesOf = async (page: Page) => (await page.context().cookies()).sort((a, b) => a.name.localeCompare(b.name));

test('a token that needs two cookies opens every instance, and Bull Board, until a sign-out that works', async () => {
  const { name, token: short } = await account(READER);
  const { aud } = JSON.parse(Buffer.from(short.split('.')[1]!, 'base64url').toString());
  const { status } = await cluster.api.request<{ status: { token: string } }>(
    'POST',
    pathOf('serviceaccounts', team.name, `${name}/token`),
    { spec: { audiences: [...aud, 'x'.repeat(3500)] } },
  );
  expect(status.token.length).toBeGreaterThan(4096);

  const { proxy, page } = await signIn(status.token);
  await page.getByRole('link', { name: 'mnist' }).waitFor();
  const cookies = await cookiesOf(page);
  const guarded = { secure: true, httpOnly: true, sameSite: 'Strict' };
  expect(cookies).toMatchObject([guarded, guarded]);
  expect(cookies.map(({ value }) => value).join('')).toBe(status.token);
  await until(() => proxy.served.map((all) => all.some((one) => one.startsWith('GET /api/jobs')))).toEqual([
    true,
    true,
  ]);

  await page.goto('/queues');
  await page.getByText('shard-f').first().waitFor();
  await page.getByRole('link', { name: 'Back to the dashboard' }).click();
  await page.getByRole('heading', { name: 'Queues', exact: true }).waitFor();
  await page.getByRole('button', { name: 'Sign out' }).waitFor();

  proxy.down = true;
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByText('You are still signed in. The operator does not answer.').waitFor();
  await screenshots(page, 'sign-out-failed');
  expect(await cookiesOf(page)).toHaveLength(2);
  proxy.down = false;
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Kubernetes token').waitFor();
  expect(await cookiesOf(page)).toEqual([]);
});

test('a token with no rights says so, and so does one that is revoked', async () => {
  const [powerless, revoked] = await Promise.all([account([]), account([])]);
  await cluster.api.delete('serviceaccounts', team.name, revoked.name);
  const { page } = await signIn(powerless.token);
  await page.getByText(`${powerless.name} has no right to list jobs`).waitFor();
  expect(await page.getByText('No TFJobs yet').count()).toBe(0);
  await screenshots(page, 'no-rights');

  // A token that has been used stays good for 40 s, in our memory and the API server's. This one never was.
  await page.context().addCookies([{ ...(await cookiesOf(page))[0]!, value: revoked.token }]);
  await page.getByText(/^You were signed out\. .* revoked/).waitFor();
  await screenshots(page, 'revoked');
});
