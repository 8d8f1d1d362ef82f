import { expect, onTestFinished } from 'vitest';
import { records } from '../support/project.js';
import { button, dialog, financeSite, press, sees, submit, test } from './browser-site.js';
import { startProvider } from './oidc.js';

test("the link in an agent's refusal shows nothing before a login, and the request after it", async () => {
  const { visit, link, repeat } = await financeSite();
  const { approvalUrl } = await repeat.plain();
  const first = await visit(approvalUrl);
  await sees(first, 'Log in to see the request');
  expect(await first.content()).not.toContain('audit-firm');

  const oneTime = await link('human:cfo');
  const second = await first.context().newPage();
  await second.goto(oneTime);
  for (const page of [second, first]) await sees(page, 'INV-3002');
  expect(second.url()).toBe(approvalUrl);
  await sees(await visit(oneTime), 'This link has been used');

  await second.getByRole('link', { name: /Account of/ }).click();
  await press(second, 'Log out');
  await sees(first, 'Log in to see the request');
});

test('single sign-on leads to the request that was linked, and a person has their own roles in each tenant, in Firefox too', async () => {
  const provider = await startProvider({ cfo: { groups: ['finance'] }, visitor: {} });
  onTestFinished(() => provider.close());
  const access = [
    { groups: 'finance', roles: 'approver' },
    { groups: 'finance', tenants: 'globex', roles: 'auditor' },
  ];
  const { visit, origin, repeat, ran } = await financeSite({ config: { console: { oidc: provider.oidc, access } } });
  provider.admit(origin);
  const page = await visit((await repeat.plain()).approvalUrl);
  async function logInAs(account) {
    await page.getByRole('link', { name: 'Log in with single sign-on' }).click();
    await page.getByLabel('Account').fill(account);
    await press(page, 'Log in');
  }
  await logInAs('visitor');
  await sees(page, 'Your account has no access');
  await page.context().clearCookies();

  await logInAs('cfo');
  await sees(page, 'INV-3002');
  await press(page, 'Approve');
  await sees(page, 'Request approved');
  expect((await repeat.plain()).status).toBe('done');
  expect(ran).toHaveLength(1);

  await page.getByLabel('Tenant').selectOption('globex');
  await sees(page, 'Nothing is waiting');
  await page.getByRole('link', { name: 'Holds' }).click();
  await page.reload();
  await sees(page, 'Nothing is on hold');
  expect(await page.getByRole('link', { name: /Account of/ }).textContent()).toBe('Account of human:cfoauditor');
});

test('a rule that demands a passkey is met by one that verifies its user, and the assertion is kept', async () => {
  const { logIn, approvals, repeat, procura, ran } = await financeSite();
  const page = await logIn('human:cfo', `approvals/${approvals.passkey}`);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('WebAuthn.enable');
  const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
  const device = await devtools.send('WebAuthn.addVirtualAuthenticator', {
    options: { protocol: 'ctap2', transport: 'internal', ...abilities },
  });
  const verifies = (isUserVerified) => devtools.send('WebAuthn.setUserVerified', { ...device, isUserVerified });

  await button(page, 'Add a passkey').waitFor();
  expect(await button(page, 'Approve').count()).toBe(0);
  await press(page, 'Add a passkey');
  await submit(page, 'Add', { Name: 'Laptop' });
  await dialog(page).waitFor({ state: 'detached' });

  await verifies(false);
  await press(page, 'Approve');
  await sees(page, 'The passkey was not confirmed');
  expect((await repeat.passkey()).status).toBe('approval_required');
  await verifies(true);
  await press(page, 'Approve');
  await sees(page, 'Request approved');
  expect((await repeat.passkey()).status).toBe('done');
  expect(ran).toHaveLength(1);
  expect((await records(procura)).findLast(({ type }) => type === 'approval.approved')).toMatchObject({
    by: 'human:cfo',
    passkey: { signature: expect.any(String) },
    passkeyName: 'Laptop',
  });
  await page.goBack();
  await sees(page, 'with the passkey “Laptop”');

  await page.getByRole('link', { name: /Account of/ }).click();
  await press(page.getByRole('row', { name: /Laptop/ }), 'Remove');
  await submit(page, 'Remove');
  await sees(page, 'You have none yet');
});

test("the command's link is enough to approve alone, and the page says when its server has gone", async () => {
  const { files, server, visit, repeat } = await financeSite();
  const page = await visit((await files.cli(['console'])).stdout.trim());
  await sees(page, 'INV-3001');
  await expect.poll(() => page.title(), { timeout: 30_000 }).toMatch(/^\(\d\) Approvals/);
  await press(page, 'Approve');
  await sees(page, 'Request approved');
  expect((await repeat.changedIban()).status).toBe('done');

  await sees(page, 'INV-3002');
  await server.close();
  await press(page, 'Approve');
  await sees(page, 'Look whether the change was made');
  await sees(page, 'The server is not answering');
  expect((await repeat.plain()).status).toBe('approval_required');
});
