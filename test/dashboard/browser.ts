// Real Chromium, from PATH or from $CHROMIUM.
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { findOnPath } from '../../src/sandbox/conda.js';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];
const NO_CHROMIUM = 'put Chromium on PATH, or set CHROMIUM to its path';
const PATIENCE_MS = 60_000;

export const PHONE = { width: 390, height: 844 };
export const MARKUP = '<img src=x onerror=alert(1)>';

/** One browser for the file. No conda package has Chromium, so without it the file's tests are skipped, saying so. */
export function suiteBrowser(): () => Browser {
  const executablePath = process.env.CHROMIUM || NAMES.map((name) => findOnPath(name, process.env.PATH)).find(Boolean);
  let browser: Browser | undefined;
  beforeAll(async () => {
    if (executablePath) browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
    else process.stderr.write(`Skipping browser tests: ${NO_CHROMIUM}\n`);
  });
  beforeEach(({ skip }) => skip(!executablePath, NO_CHROMIUM));
  afterAll(() => browser?.close());
  return () => browser!;
}

/**
 * The test fails if the page throws, opens a dialog, breaks its security policy or asks another host for anything.
 * A concurrent test must pass its context's own hook.
 */
export async function openPage(browser: Browser, baseURL: string, whenDone = onTestFinished): Promise<Page> {
  const context = await browser.newContext({
    baseURL,
    viewport: { width: 1360, height: 900 },
    locale: 'en-GB',
    reducedMotion: 'reduce',
    // The TLS proxy's certificate is made by the test.
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(`uncaught: ${error.message}`));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  await context.route(
    (url) => url.hostname !== '127.0.0.1',
    (route) => {
      faults.push(`foreign request: ${route.request().url()}`);
      return route.abort();
    },
  );
  whenDone(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

export const until = <T>(read: () => T) => expect.poll(read, { timeout: PATIENCE_MS, interval: 100 });

/** Saves the page, light and dark, if $TFJOB_SCREENSHOTS names a directory. */
export async function screenshots(page: Page, name: string): Promise<void> {
  const directory = process.env.TFJOB_SCREENSHOTS;
  if (!directory) return;
  await page.evaluate('scrollTo(0, 0)');
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({
      path: join(directory, `${name}-${colorScheme}.png`),
      fullPage: true,
      animations: 'disabled',
    });
  }
}
