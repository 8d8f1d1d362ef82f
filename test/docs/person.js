/** Ada at her browser. She does at each page what the platform tutorial tells her to. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { newProfile, press, submit } from '../console/browser-site.js';
import { consentInBrowser } from '../support/consent.js';

async function visit(page, url) {
  if (url.includes('/authorize')) return consentInBrowser(page, url, 'ada');
  await page.goto(url);
  if (url.includes('/connections')) {
    await press(page, 'Connect');
    await page.getByLabel('Account').fill('ada');
    await press(page, 'Log in');
    return page.getByText('Connected', { exact: true }).waitFor();
  }
  await page.getByRole('link', { name: /^c-/ }).first().click();
  await press(page, 'Revoke');
  await submit(page, 'Revoke');
  return page.getByText('Revoked', { exact: true }).filter({ visible: true }).first().waitFor();
}

/** Resolves to a script for BROWSER, which ends when she is done with the page. */
export async function personAtBrowser() {
  const profile = await newProfile();
  const server = createServer(async (request, response) => {
    const page = await profile.newPage();
    const failure = await visit(page, await text(request)).then(
      () => undefined,
      async (error) => `${error.message}\n${await page.locator('body').innerText()}`,
    );
    response.writeHead(failure ? 500 : 200).end(failure);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `#!/bin/sh\nexec curl -s --fail-with-body --data-raw "$1" http://127.0.0.1:${server.address().port}\n`;
}
