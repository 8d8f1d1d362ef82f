import { AsyncLocalStorage } from 'node:async_hooks';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { chromium, firefox } from 'playwright-core';
import { afterAll, test as anyTest, expect, onTestFinished } from 'vitest';
import { issueLink } from '../../src/server/identity/admin.ts';
import { project } from '../support/project.js';
import { credentials, serve } from '../support/served.js';
import { seed } from './seed.js';

function onPath(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (found) return found;
  const message = `There is no ${names.join(' or ')} on the PATH, so the tests of the console in it`;
  if (process.env.PROCURA_REQUIRE_ALL) throw new Error(`${message} cannot run.`);
  console.warn(`${message} are skipped.`);
}

/** The shell opens a page for a third of what the whole browser takes. */
const CHROMIUM = { executablePath: onPath('chromium-headless-shell', 'chromium') };
/** A stock Firefox, driven through WebDriver BiDi. Without the variable it would still fetch Mozilla's settings. */
const FIREFOX = {
  executablePath: onPath('firefox', 'firefox-esr'),
  channel: 'moz-firefox',
  env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1' },
};

const launched = new Map();
afterAll(() => Promise.all(Array.from(launched.values(), (browser) => browser.close())));
const inFirefox = new AsyncLocalStorage();

async function browser() {
  const [type, options] = inFirefox.getStore() ? [firefox, FIREFOX] : [chromium, CHROMIUM];
  if (!launched.has(type)) launched.set(type, await type.launch(options));
  return launched.get(type);
}

export const hasBrowser = Boolean(CHROMIUM.executablePath);

const SLOW = { timeout: 180_000 };

/**
 * A test whose name ends with "in Firefox too" runs in both. Keep that for what matters most, since it is slow.
 * There, `tap` does nothing, React hears no change from `fill`, and the colours are always light.
 */
export function test(fullName, run) {
  const name = fullName.replace(/, in Firefox too$/, '');
  anyTest.runIf(hasBrowser)(name, SLOW, run);
  if (name !== fullName)
    anyTest.runIf(FIREFOX.executablePath)(`in Firefox, ${name}`, SLOW, () => inFirefox.run(true, run));
}

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** A browser profile of its own. The test fails if a page in it throws, or breaks the content security policy. */
export async function newProfile(options) {
  const context = await (await browser()).newContext({ viewport: { width: 1360, height: 860 }, ...options });
  const faults = [];
  context.on('weberror', (fault) => faults.push(fault.error().message));
  await context.exposeFunction('reportViolation', (violation) => faults.push(violation));
  await context.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) =>
      window.reportViolation(`${event.violatedDirective}: ${event.blockedURI}`),
    ),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return context;
}

/** Serves a project's console. */
export async function siteOf(files) {
  const server = await serve(files);
  const origin = server.url.replace('127.0.0.1', 'localhost');
  const { tenant } = await credentials(files);
  const url = (path) => `${origin}/console/${path}`;
  const link = async (as, roles, path = '') => `${url(path)}#login=${(await issueLink(tenant, as, roles)).secret}`;
  async function visit(address, profile) {
    const page = await (await newProfile(profile)).newPage();
    await page.goto(address);
    return page;
  }
  async function logIn(as, path, { roles, profile } = {}) {
    const page = await visit(await link(as, roles, path), profile);
    await page.getByRole('navigation', { name: 'Pages' }).waitFor();
    return page;
  }
  return { files, server, origin, url, link, visit, logIn };
}

/** Serves the finance tenant of `seed`. */
export async function financeSite(options) {
  const files = project();
  const seeded = await seed(files.folder, { calls: 0, bundles: false, ...options });
  onTestFinished(() => seeded.procura.close());
  return { ...seeded, ...(await siteOf(files)) };
}

/** What axe finds wrong with the page as it stands, and whether it is wider than the screen. */
export async function faultsOf(page) {
  await page.locator('h1').waitFor({ state: 'attached' });
  await page.getByRole('status', { name: 'Loading' }).last().waitFor({ state: 'detached' });
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ['violations'] }));
  const isTooWide = await page.evaluate(() => document.documentElement.scrollWidth > screen.width);
  const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id}: ${target}`));
  return isTooWide ? [...faults, 'it scrolls sideways'] : faults;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const press = (within, name) => button(within, name).click();
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const dialog = (page) => page.getByRole('dialog');

/** Follows a link of the main navigation, without loading the page again. */
export const turnTo = (page, name) => page.getByRole('navigation', { name: 'Pages' }).getByText(name).click();

/** Fills in the open dialog by its labels, and submits it. */
export async function submit(page, action, fields = {}) {
  for (const [label, value] of Object.entries(fields))
    await dialog(page).getByLabel(label, { exact: true }).fill(value);
  await press(dialog(page), action);
}
