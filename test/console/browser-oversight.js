import { expect } from 'vitest';
import { guarded, PAY } from '../support/guarded.js';
import { records } from '../support/project.js';
import { button, dialog, financeSite, press, sees, siteOf, submit, test, turnTo } from './browser-site.js';

const grantsIn = (within) => within.getByRole('link').allTextContents();
const tree = (page) => page.getByRole('list', { name: 'Delegation tree' });

test('an operator sees what a revocation will reach, and it ends that subtree alone', async () => {
  const { logIn, call, procura, approvals, ran } = await financeSite();
  const page = await logIn('human:operator', 'grants', { roles: ['operator'] });
  const branch = tree(page).locator('li li', { hasText: 'invoices-eu' });
  await branch.waitFor();
  expect(await grantsIn(branch)).toEqual(['invoices-eu', 'utilities', 'matching']);
  await branch.getByRole('link', { name: 'invoices-eu' }).click();
  await press(page, 'Revoke');
  await sees(dialog(page), 'It reaches 3 grants');
  const reach = (await dialog(page).innerText()).replace(/\s+/g, ' ');
  expect(reach).toContain('invoices-eu utilities matching');
  expect(reach).toContain('2 will be cancelled, for 18,000.40 EUR');
  expect(reach).toContain('1 will stay held, for 1,480.00 EUR');
  const read = async (grant) => (await call('erp/read_invoice', { invoice: 'INV-1' }, grant)).status;
  expect(await read('matching')).toBe('done');

  await submit(page, 'Revoke', { Reason: 'The pilot is over.' });
  await branch.getByText('Revoked').nth(2).waitFor();
  expect([await read('matching'), await read('utilities'), await read('payables')]).toEqual([
    'denied',
    'denied',
    'done',
  ]);
  expect(ran).toHaveLength(2);
  expect((await procura.approvals.list()).map(({ approvalId }) => approvalId)).not.toContain(approvals.batch);
});

test('an operator reviews and issues a grant, is stopped from widening it, and suspends and resumes it', async () => {
  const { logIn, pay } = await financeSite();
  const page = await logIn('human:operator', 'grants');
  await press(page, 'Issue a grant');
  await dialog(page).getByLabel('transact').check();
  await submit(page, 'Review', {
    ...{ Principal: 'human:cfo', Agent: 'agent:travel', Resources: 'mcp://bank/suppliers/*', 'Grant id': 'travel' },
    ...{ Budget: '900', Currency: 'EUR', 'Valid for': '7d', 'Delegation depth': '1' },
  });
  await sees(dialog(page), 'bank/pay_batch');
  await submit(page, 'Issue');
  await sees(page, 'agent:travel acts for human:cfo');
  const spend = async (invoice, amount) => (await pay('travel', 'railway', invoice, amount)).status;
  expect([await spend('T-1', '600.00'), await spend('T-2', '600.00')]).toEqual(['done', 'denied']);

  await press(page, 'Delegate');
  await submit(page, 'Review', { Agent: 'agent:hotels', Resources: 'mcp://bank/**' });
  await sees(dialog(page).getByRole('alert'), 'mcp://bank/**');
  await press(page, 'Cancel');

  for (const [action, announced, status] of [
    ['Suspend', 'Grant suspended', 'denied'],
    ['Resume', 'Grant resumed', 'done'],
  ]) {
    await press(page, action);
    await submit(page, action);
    await sees(page, announced);
    expect(await spend('T-3', '10.00')).toBe(status);
  }
});

test('a principal sees and revokes what was granted in their name, and sees who inspected their agents', async () => {
  const { logIn, call } = await financeSite();
  const page = await logIn('human:treasurer', 'grants', { roles: [] });
  await tree(page).waitFor();
  expect(await grantsIn(tree(page))).toEqual(['treasury', 'cash-report']);
  expect(await page.getByRole('link', { name: /Holds|Policy/ }).count()).toBe(0);
  await page.getByRole('link', { name: 'cash-report' }).click();
  await press(page, 'Revoke');
  expect(await button(page, 'Suspend').count()).toBe(0);
  await submit(page, 'Revoke');
  await sees(page, 'Grant revoked');
  expect((await call('bank/balance', {}, 'cash-report')).status).toBe('denied');

  await page.getByRole('link', { name: 'Close' }).click();
  await page.getByRole('link', { name: 'Inspections' }).click();
  const rows = page.getByRole('table', { name: 'Inspections' }).locator('tbody tr');
  await rows.first().waitFor();
  expect(await rows.allInnerTexts()).toEqual([expect.stringMatching(/service:bank-compliance.*agent:treasury/s)]);
});

test('a hold is reconciled with a reason, and only a released payment can be made again, in Firefox too', async () => {
  const { logIn, pay, procura, ran } = await financeSite();
  const page = await logIn('human:operator', 'holds');
  for (const [invoice, outcome] of [
    ['INV-0903', 'It had no effect'],
    ['VAT-Q4', 'It took effect'],
  ]) {
    const row = page.getByRole('row').filter({ hasText: invoice });
    await press(row, 'Reconcile');
    await dialog(page).getByLabel(outcome).check();
    await submit(page, 'Reconcile', { Reason: `The statement, for ${invoice}.` });
    await sees(row, 'Settled');
  }
  expect((await pay('utilities', 'city-gas', 'INV-0903', '1480.00')).status).toBe('done');
  expect((await pay('treasury', 'tax-office', 'VAT-Q4', '4250.00')).status).toBe('duplicate');
  expect(ran).toHaveLength(1);
  expect((await records(procura)).filter(({ type, by }) => type === 'transition' && by)).toMatchObject([
    { state: 'released', by: 'human:operator', reason: 'The statement, for INV-0903.' },
    { state: 'committed', by: 'human:operator', reason: 'The statement, for VAT-Q4.' },
  ]);
});

test('activity is live and filtered, explains a denial, and gives a receipt that verifies', async () => {
  const { logIn, pay, files } = await financeSite();
  const page = await logIn('human:auditor', 'activity', { roles: ['auditor'] });
  await sees(page, 'bank/change_iban');
  await pay('payables', 'closed-account', 'INV-5001', '77.70');
  await sees(page, '77.70');
  await page.getByRole('img', { name: /Allowed 7, Asked 7, Denied 6, Outage 1/ }).waitFor();

  await page.getByRole('navigation', { name: 'Outcome' }).getByText('Denied').click();
  await page.getByLabel('Agent', { exact: true }).fill('agent:payables');
  await press(page, 'Filter');
  const rows = page.getByRole('table', { name: 'Decisions' }).locator('tbody tr');
  await expect.poll(() => rows.allInnerTexts(), { timeout: 30_000 }).toEqual([expect.stringContaining('77.70')]);
  await rows.getByRole('link').click();
  const decision = page.getByRole('region', { name: 'Decision', exact: true });
  await sees(decision, 'Only suppliers in good standing are paid.');
  expect(await decision.locator('.steps > li').allTextContents()).toHaveLength(9);
  await sees(decision, 'Decide: Stopped');

  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Download receipt')]);
  await download.saveAs(files.path('receipt.json'));
  const key = (await files.cli(['evidence', 'key'])).stdout.trim();
  expect(await files.cli(['evidence', 'verify', 'receipt.json', '--key', key])).toMatchObject({ code: 0 });
});

test("the policy page shows the release and the shadow's differences, and rolls back", async () => {
  const { logIn, procura } = await financeSite({ bundles: true });
  const page = await logIn('human:operator', '');
  await turnTo(page, 'Policy');
  await sees(page.getByRole('table', { name: 'Where the shadow differs' }), 'Newly allowed');
  await press(page, 'Roll back');
  await sees(dialog(page), 'No shadow');
  await submit(page, 'Roll back', { Reason: 'Too loose.' });
  await sees(page, 'Rolled back to version 2');
  expect((await records(procura)).at(-1)).toMatchObject({ type: 'policy.rolled_back', reason: 'Too loose.' });
});

test('a large tree starts folded, and says where an ancestor leaves less than a budget has free', async () => {
  const { logIn, procura } = await financeSite();
  const limits = { budgets: [{ amount: '75000.00', currency: 'EUR', per: '7d' }] };
  const delegate = (_, desk) =>
    procura.grants.delegate('treasury', { authority_id: `desk-${desk}`, actor: `agent:desk-${desk}`, limits });
  await Promise.all(Array.from({ length: 100 }, delegate));
  const page = await logIn('human:auditor', 'grants');
  await sees(page, '101 delegated');
  expect(await grantsIn(tree(page))).not.toContain('cash-report');
  await page.getByLabel('Find a grant').fill('desk-99');
  await sees(page, 'treasury has only 70,950.00 EUR free');
  expect(await grantsIn(tree(page))).toEqual(['treasury', 'desk-99']);
});

test('the pages show calendar budgets, rates, quotas, and payments that are pending or reversed', async () => {
  const limits = {
    budgets: [{ amount: '500.00', currency: 'EUR', per: 'month', time_zone: 'Europe/Berlin', rates: { USD: '0.9' } }],
    quotas: [{ amount: 10, unit: 'calls', per: '1h' }],
  };
  const { site, procura, pay } = await guarded({
    tools: { pay: { ...PAY, outcome: { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'] } } },
    rules: [{ name: 'dollars', when: 'money.currency == "USD"', effect: 'approval_required' }],
    grant: { limits },
  });
  await pay({}, {}, () => ({ status: 'queued', id: 'po-1' }));
  const { decisionId } = await pay({}, {}, () => ({ status: 'paid', id: 'po-2' }));
  await procura.payments.reverse(decisionId, { by: 'human:controller', reason: 'returned' });
  const { approvalId } = await pay({ amount: '100.00', currency: 'USD' });

  const { logIn, url } = await siteOf(site);
  const page = await logIn('human:controller', 'grants/root');
  for (const [path, ...texts] of [
    ['grants/root', 'per month in Europe/Berlin', '1 USD counts as 0.9 EUR', '8 of 10 calls per 1h left', 'Refills'],
    ['holds', 'Pending at its provider'],
    [`activity/${decisionId}`, 'human:controller said that it had failed', 'po-2'],
    [`approvals/${approvalId}`, 'This request 90.00', '400.00 EUR left after this'],
  ]) {
    await page.goto(url(path));
    for (const text of texts) await sees(page, text);
  }
});
