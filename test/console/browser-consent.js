import { expect, onTestFinished } from 'vitest';
import { call, company, PAYING } from '../consent/support.js';
import { connectAsPerson, consentInBrowser } from '../support/consent.js';
import { faultsOf, newProfile, PHONE, press, sees, submit, test } from './browser-site.js';

test('a person consents on a phone and by keyboard, narrows the terms, denies another app, and revokes', async () => {
  const { origin, resource, ran, statement, request, register } = await company();
  const page = await (await newProfile({ ...PHONE, colorScheme: 'dark' })).newPage();
  const { client, provider } = await connectAsPerson(resource, (url) =>
    consentInBrowser(page, url, 'ada', async () => {
      await sees(page, 'An app that calls itself Desk asks to use bank for you, human:ada');
      await sees(page, 'a program on this device');
      expect(await faultsOf(page)).toEqual([]);
      for (const key of ['Tab', 'Space', 'Tab', 'Tab', 'ArrowDown', 'Tab', '9', '0']) await page.keyboard.press(key);
    }),
  );
  onTestFinished(() => client.close());
  const { body: grant } = await statement(provider.saved.tokens);
  expect(grant).toMatchObject({ aars_actions: ['transact'], limits: { budgets: [{ amount: '90' }] } });
  expect(Math.round((Date.parse(grant.expires_at) - Date.now()) / 3_600_000)).toBe(24);
  expect(await call(client, 'pay', 60)).toBe('done');

  const redirect_uri = `${origin}/elsewhere`;
  const { client_id } = (await register({ client_name: '<b>Bank</b>\u202e', redirect_uris: [redirect_uri] })).body;
  await page.emulateMedia({ colorScheme: 'light' });
  await page.goto(request({ client_id, redirect_uri }).url);
  await sees(page, '<b>Bank</b>U+202E');
  await sees(page, '440.00 of 500.00');
  expect(await faultsOf(page)).toEqual([]);
  const denied = page.waitForRequest(`${redirect_uri}?error=access_denied&state=s&iss=*`);
  await press(page, 'Deny');
  await (await denied).response();

  await page.goto(`${origin}/console/grants?view=consents`);
  await page.getByText(/^paying/).click();
  await sees(page, 'Any app');
  expect(await faultsOf(page)).toEqual([]);
  await page.getByRole('link', { name: grant.authority_id }).click();
  await sees(page, 'They consented to this, from the template paying');
  await press(page, 'Revoke');
  await submit(page, 'Revoke');
  await page.getByText('Revoked', { exact: true }).filter({ visible: true }).first().waitFor();
  expect(await call(client, 'pay', 1)).toBe('GRANT_REVOKED');
  expect(ran).toEqual(['pay 60']);
});

test('a template that needs a recent login has the provider ask again', async () => {
  const grant = { ...PAYING.grant, assurance: { freshness_seconds: 300 } };
  const { resource } = await company({ config: { templates: { paying: { ...PAYING, grant } } } });
  const page = await (await newProfile()).newPage();
  const { client } = await connectAsPerson(resource, async (url) => {
    await page.goto(String(url));
    await page.getByLabel('Account', { exact: true }).fill('ada');
    await Promise.all([page.waitForRequest(/max_age=0/), press(page, 'Log in')]);
    await page.getByLabel('Account', { exact: true }).waitFor();
    return consentInBrowser(page, url, 'ada');
  });
  onTestFinished(() => client.close());
  expect(await call(client, 'balance')).toBe('done');
});
