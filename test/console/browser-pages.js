import { expect } from 'vitest';
import { project } from '../support/project.js';
import { faultsOf, financeSite, PHONE, press, sees, siteOf, test } from './browser-site.js';

/** Each stop is an address, text that shows once it is drawn, and perhaps a button that opens a dialog. */
async function tour(page, stops) {
  const faults = [];
  for (const [path, text, opener] of stops) {
    await page.evaluate((to) => {
      history.pushState(null, '', to);
      dispatchEvent(new PopStateEvent('popstate'));
    }, `/console/${path}`);
    await sees(page, text);
    const found = await faultsOf(page);
    if (opener) {
      await page.getByRole('button', { name: opener }).first().click();
      found.push(...(await faultsOf(page)));
      await press(page, 'Cancel');
    }
    faults.push(...found.map((fault) => `${path} ${fault}`));
  }
  return faults;
}

for (const [name, profile] of [
  ['on a laptop in light colours, in Firefox too', {}],
  ['on a phone in dark colours', { ...PHONE, colorScheme: 'dark' }],
]) {
  test(`every page passes axe and fits the screen, ${name}`, async () => {
    const { logIn, approvals, decisions } = await financeSite({ bundles: true, approval: { standing: true } });
    const page = await logIn('human:controller', '', { profile });
    const stops = [
      ['approvals', '6 pending'],
      [`approvals/${approvals.changedIban}`, 'Facts differ', 'Standing'],
      ['grants', '8 grants', 'Issue a grant'],
      ['grants/invoices-eu', 'What it allows', 'Revoke'],
      ['grants?view=blocks', 'blocked nobody', 'Block someone'],
      ['grants?view=inspections', 'The ceiling is'],
      ['activity', 'bank/change_iban'],
      [`activity/${decisions.denied}`, 'Written at'],
      ['holds', '2 holds', 'Reconcile'],
      ['policy', 'In shadow', 'Roll back'],
      ['account', 'You have none yet'],
    ];
    expect(await tour(page, stops)).toEqual([]);
  });
}

test('an empty tenant says what each page is for, under the banner of observe mode', async () => {
  const { logIn, visit, url } = await siteOf(project({ 'procura.yaml': { observe: true, services: {} } }));
  const page = await logIn('human:controller', '');
  const stops = [
    ['approvals', 'Nothing is waiting'],
    ['approvals?view=standing', 'No standing approvals'],
    ['grants', 'No grants yet'],
    ['activity', 'No decisions yet'],
    ['holds', 'Nothing is on hold'],
    ['policy', '0 rules'],
    ['approvals/unknown', 'This cannot be shown'],
    ['unknown', 'There is no such page'],
  ];
  expect(await tour(page, stops)).toEqual([]);
  await sees(page.getByRole('alert'), 'Observe mode');
  expect(await faultsOf(await visit(url('')))).toEqual([]);
});
