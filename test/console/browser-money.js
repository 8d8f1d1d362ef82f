/** Holds, payments, and what an auditor downloads. */
import { readFileSync } from 'node:fs';
import { expect, vi } from 'vitest';
import { SignedLog } from '../../src/evidence/signed-log.ts';
import { captureStderr, ending } from '../support/guarded.js';
import { project } from '../support/project.js';
import { button, dialog, faultsOf, PHONE, press, sees, siteOf, submit, test, turnTo } from './browser-site.js';
import { batchOf, lost, month, shell } from './month.js';

const rowOf = (page, text) => page.getByRole('row').filter({ hasText: text });
const totalsOn = (page) => expect.poll(() => page.getByRole('region', { name: 'Totals' }).textContent());
const namesOn = (page) => expect.poll(() => page.locator('td.name > a').allTextContents());

test('a held batch reads as its items and is settled item by item, apart from what is pending', async () => {
  const { site, call, pay, effects, procura } = await month();
  await call('pay_batch', batchOf('B-1', 'B-2', 'B-3'), {}, lost);
  const page = await (await siteOf(site)).logIn('human:operator', 'holds', { profile: PHONE });
  await sees(page.getByRole('table', { name: '1 hold pending' }), 'SLOW');
  const batch = rowOf(page.getByRole('table', { name: '2 holds whose outcome is unknown' }), 'A batch of 3 items');
  expect(await batch.textContent()).toMatch(/^[^[{"]*payee id: freightinvoice: B-2 200\.00 EUR[^[{"]*$/);

  await press(batch, 'Reconcile');
  await press(dialog(page), 'All took effect');
  await page.getByRole('group', { name: /B-2/ }).getByLabel('It had no effect').check();
  expect(await faultsOf(page)).toEqual([]);
  await submit(page, 'Reconcile', { Reason: 'The bank returned the second.' });
  await sees(page, '2 items committed, and 1 released');
  effects.length = 0;
  const again = ['B-1', 'B-2', 'B-3'].map((invoice) => ending(pay(invoice, '1.00', { supplier: 'freight' })));
  expect(await Promise.all(again)).toEqual(['DUPLICATE_REQUEST', 'done', 'DUPLICATE_REQUEST']);
  expect(effects).toHaveLength(1);
  const { payments } = await procura.payments.list({ tool: 'bank/pay_batch' });
  expect(payments.slice(-3).map(({ state, spent }) => `${state} ${spent}`)).toEqual([
    'paid 100',
    'failed 0',
    'paid 300',
  ]);

  await Promise.all(Array.from({ length: 60 }, (_, at) => pay(`many-${at}`, '1.00', { status: 'lost' })));
  await page.reload();
  await sees(page, '61 holds whose outcome is unknown');
  await sees(page.getByRole('link', { name: 'Holds' }), '62');
  expect(await button(page, 'Reconcile').count()).toBe(50);
  await page.getByRole('link', { name: 'Next page' }).click();
  await sees(page, 'SLOW');
  expect(await button(page, 'Reconcile').count()).toBe(12);
});

test('each payment reads as it stands, the totals are of what is filtered, and an operator reverses one', async () => {
  const { site, pay, procura, rent } = await month();
  const { logIn, url } = await siteOf(site);
  const page = await logIn('human:operator', '');
  await turnTo(page, 'Payments');
  await totalsOn(page).toMatch(/9 payments.*2,350\.10 EUR.*90\.00 EUR.*110\.00 EUR.*1 payment.*300\.00 USD/);
  for (const [invoice, words] of Object.entries({
    RENT: /Approved by human:cfo.*Paid/,
    SLOW: /Pending/,
    LOST: /On hold/,
    DECLINED: /Failed/,
    BOUNCED: /ReversedBy human:cfo/,
    'invoice: BACK': /Refunded/,
    'invoice: PART': /Partly refunded30\.00 EUR came back/,
  }))
    expect(await rowOf(page, invoice).textContent()).toMatch(words);
  expect(await page.getByRole('link', { name: /RENT/ }).getAttribute('href')).toContain(`activity/${rent.decisionId}`);
  expect(await faultsOf(page)).toEqual([]);

  await press(rowOf(page, 'RUN-B'), 'Reverse');
  await submit(page, 'Reverse', { Reason: 'The account is closed.' });
  await sees(rowOf(page, 'RUN-A'), 'Its batch is partly reversed');
  await totalsOn(page).toContain('2,150.10 EUR');
  await page.goto(url('payments?state=paid'));
  await press(rowOf(page, 'RENT'), 'Reverse');
  await procura.payments.reverse(rent.decisionId, { by: 'human:clerk', reason: 'Returned.' });
  await submit(page, 'Reverse', { Reason: 'Returned.' });
  await rowOf(page, 'RENT').waitFor({ state: 'detached' });
  await sees(dialog(page), 'This was not recorded');
  await press(page, 'Cancel');
  expect(await ending(pay('RUN-B', '5.00', { supplier: 'freight' }))).toBe('done');

  await page.getByLabel('State').selectOption('Reversed');
  await page.getByLabel('Business key').fill('s-1');
  await sees(page, 'Not applied yet');
  await press(page, 'Filter');
  await namesOn(page).toEqual(['supplier: s-1, invoice: BOUNCED', 'supplier: s-1, invoice: RENT']);
  await totalsOn(page).toMatch(/^Total in EUR2 paymentsSpent, after refunds0\.00 EUR/);
  expect(new URL(page.url()).search).toBe('?key=s-1&state=reversed');

  const own = await logIn('human:ada', 'payments', { roles: [], profile: { ...PHONE, colorScheme: 'dark' } });
  await namesOn(own).toEqual(['supplier: Müller, invoice: =HOTEL']);
  expect(await own.getByRole('button', { name: /Reverse|Download/ }).count()).toBe(0);
  expect(await faultsOf(own)).toEqual([]);

  await procura.evidence.erase({ principal: 'human:ada' });
  await page.goto(url('payments?grant=travel'));
  for (const text of ['Erased payment', 'The data of 1 call was erased']) await sees(page, text);
  await procura.evidence.archive(site.path('old.jsonl'), { before: new Date(Date.now() + 1000) });
  await press(page, 'Refresh');
  for (const text of ['were archived', 'None outside the archive']) await sees(page, text);
});

test('an auditor downloads what is filtered, the commands on the page check it, and a broken download fails, in Firefox too', async () => {
  const { site, pay } = await month();
  const { logIn } = await siteOf(site);
  const page = await logIn('human:auditor', 'payments?grant=root', { roles: ['auditor'], profile: PHONE });
  const { folder, path } = project();
  async function download(name) {
    const [started] = await Promise.all([page.waitForEvent('download'), press(dialog(page), name)]);
    if (await started.failure()) return undefined;
    await started.saveAs(path(started.suggestedFilename()));
    return readFileSync(path(started.suggestedFilename()), 'utf8');
  }
  const run = async (name) => shell(await page.getByRole('figure', { name }).textContent(), folder);

  await press(page, 'Download');
  await sees(dialog(page), 'root, and those delegated from it');
  expect(await faultsOf(page)).toEqual([]);
  const evidence = await download('Download evidence');
  await pay('LATER', '9.00');
  const statement = await download('Download statement (CSV)');
  expect(evidence + statement).not.toMatch(/HOTEL|LATER/);
  const [verified, compared] = await Promise.all([run('Verify the evidence'), run('Check the statement')]);
  expect(verified.stdout).toMatch(/^Verified.*the grant root/s);
  expect(compared).toEqual({ stdout: '', stderr: '' });

  const cents = (amounts) => amounts.reduce((sum, amount) => sum + Math.round(amount * 100), 0);
  const [head, ...rows] = statement
    .trimEnd()
    .split('\n')
    .map((line) => line.replace(/"[^"]*"/g, '').split(','));
  const decided = evidence
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const paid = decided.filter(({ effect, tool }) => effect === 'allow' && tool.includes('pay'));
  expect(cents(rows.map((row) => row[head.indexOf('amount')]))).toBe(268_010);
  expect(cents(paid.flatMap(({ items }) => items.map(({ money }) => money.amount)))).toBe(268_010);

  const stderr = captureStderr();
  vi.spyOn(SignedLog.prototype, 'prove').mockRejectedValueOnce(new Error('the store has gone'));
  expect(await download('Download evidence')).toBeUndefined();
  expect(stderr()).toContain('the store has gone');

  await page.goto(new URL('/console/activity?kind=approval&q=rent', page.url()).href);
  await press(page, 'Download');
  await sees(dialog(page), 'Needs approval');
  expect(await button(page, 'Download statement (CSV)').count()).toBe(0);
  expect((await download('Download evidence')).match(/"effect":"\w+","reasonCodes"/g)).toEqual([
    '"effect":"approval_required","reasonCodes"',
  ]);

  await page.goto(new URL('/console/activity?kind=allow&q=run-b&since=1h', page.url()).href);
  await press(page, 'Download');
  expect(await download('Download evidence')).not.toContain('RENT');
  expect((await download('Download statement (CSV)')).trimEnd().split('\n')).toHaveLength(3);
  expect(await run('Check the statement')).toEqual({ stdout: '', stderr: '' });
});
