import { readFileSync } from 'node:fs';
import { expect, vi } from 'vitest';
import { guarded } from '../support/guarded.js';
import { faultsOf, financeSite, PHONE, sees, siteOf, test } from './browser-site.js';

const rowsOf = (page) => page.getByRole('table', { name: 'Decisions' }).locator('tbody tr');
const listed = (page) => expect.poll(() => rowsOf(page).allInnerTexts(), { timeout: 30_000 });
const totals = (page) => page.getByRole('navigation', { name: 'Outcome' });
const counted = (page) => expect.poll(() => totals(page).locator('strong').allInnerTexts(), { timeout: 30_000 });

async function enter(page, label, text) {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press('Enter');
}

test("a call is found by part of anything, and its page gives the rule's line, the values and the item", async () => {
  const { logIn, call, files, decisions } = await financeSite();
  const item = (supplier, invoice) => ({ supplier, invoice, amount: '20.00', currency: 'EUR' });
  const payments = [item('freight', 'INV-7101'), item('closed-account', 'INV-7102'), item('hosting', 'INV-7103')];
  await call('bank/pay_batch', { payments }, 'payables');
  const page = await logIn('human:auditor', 'activity', { roles: ['auditor'], profile: PHONE });
  for (const [search, ...texts] of [
    [decisions.denied.slice(-12, -4), '310.00'],
    ['change_ib', 'bank/change_iban'],
    ['MIGRAT', 'Grant revoked'],
    ['budget exceeded', '4,999.00'],
    ['suppliers-only', '60.00', '310.00'],
    ['7102', 'INV-7101 and 2 more'],
  ]) {
    await enter(page, 'Find a call', search);
    await listed(page).toEqual(texts.map((text) => expect.stringContaining(text)));
  }
  await counted(page).toEqual(['0', '0', '1', '0']);
  expect(await faultsOf(page)).toEqual([]);

  await rowsOf(page).getByRole('link').click();
  const why = page.locator('section.section', { has: page.getByRole('heading', { name: 'Why' }) });
  const line = readFileSync(files.path('policy.yaml'), 'utf8').split('\n').indexOf('  - name: active-suppliers-only');
  await sees(why, `policy.yaml:${line + 1}`);
  expect((await why.innerText()).replace(/\s+/g, ' ')).toMatch(/Item 2 facts.supplier.status is "blocked"$/);
  expect(await page.locator('.drawer').innerText()).toContain('payments, item 2');
  expect(await faultsOf(page)).toEqual([]);
});

test('the totals and the list have one filter, with what is typed, and dates are local', async () => {
  const { site, pay } = await guarded({ rules: [{ name: 'no', when: 'money.amount > 50', effect: 'deny' }] });
  const midnightMs = Math.floor(Date.now() / 86_400_000 - 3) * 86_400_000;
  // In Los Angeles, the first two are on the day before this one in UTC.
  for (const [hours, amount] of [
    [-4, '11.00'],
    [4, '62.00'],
    [12, '13.00'],
  ]) {
    const clock = vi.spyOn(Date, 'now').mockReturnValue(midnightMs + hours * 3_600_000);
    await pay({ amount }).finally(() => clock.mockRestore());
  }
  await pay({ amount: '64.00' });
  const page = await (await siteOf(site)).logIn('human:a', 'activity', {
    profile: { timezoneId: 'America/Los_Angeles' },
  });
  await listed(page).toHaveLength(4);

  const day = new Date(midnightMs - 1).toISOString().slice(0, 10);
  await page.getByLabel('Since', { exact: true }).fill(day);
  await sees(page, 'Not applied yet');
  await enter(page, 'Until', day);
  await listed(page).toEqual([expect.stringContaining('62.00'), expect.stringContaining('11.00')]);
  await sees(page, /From .*00:00:00 P[SD]T to .*00:00:00 P[SD]T/);
  await page.getByRole('navigation', { name: 'Range' }).getByText('24h').click();
  await listed(page).toEqual([expect.stringContaining('64.00')]);
  await counted(page).toEqual(['0', '0', '1', '0']);

  await page.getByLabel('Agent', { exact: true }).fill('agent:other');
  await totals(page).getByText('Denied').click();
  await sees(page, 'No decision matches');
  await counted(page).toEqual(['0', '0', '0', '0']);
  await enter(page, 'Since', 'yesterday');
  await sees(page, /^Since: write a date/);
});

test('a row says what became of its request and of its payment, while it is being read', async () => {
  const { logIn, procura, approvals, decisions } = await financeSite();
  const page = await logIn('human:controller', 'activity', { roles: [], profile: PHONE });
  const row = (text) => rowsOf(page).filter({ hasText: text }).last();
  await sees(row('9,800.00'), 'Needs approval');
  await sees(row('1,480.00'), 'On hold');
  await sees(row('6,200.00'), 'Approved by human:controller');
  await procura.approvals.reject(approvals.plain, { by: 'human:cfo', note: 'No order was placed.' });
  await procura.payments.reverse(decisions.allowed, { by: 'human:cfo', reason: 'returned' });
  await sees(row('9,800.00'), 'Rejected by human:cfo: No order was placed.');
  await sees(row('840.00'), 'Reversed');
  expect(await row('9,800.00').innerText()).not.toMatch(/Needs approval|required/i);

  await row('9,800.00').getByRole('link').click();
  const decision = page.getByRole('region', { name: 'Decision', exact: true });
  await sees(decision, 'It asked for approval, and was rejected.');
  await sees(decision, /^The rule "/);
  await sees(decision.getByRole('list', { name: 'Answers' }), 'No order was placed.');
});
