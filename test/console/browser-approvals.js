import { expect } from 'vitest';
import { records } from '../support/project.js';
import { button, dialog, financeSite, PHONE, press, sees, submit, test } from './browser-site.js';
import { IBANS, LONG_NUMBER, MARKUP, SECRET_MEMO } from './seed.js';

const request = (page) => page.getByRole('article', { name: 'Request' });

test('an approver sees the whole request and approves it, and the repeated call runs once, in Firefox too', async () => {
  const { logIn, repeat, ran } = await financeSite();
  const page = await logIn('human:cfo', 'approvals', { roles: ['approver'] });
  await page.getByRole('link', { name: /office-supply/ }).click();
  await sees(request(page), 'INV-3001');
  const shown = await request(page).innerText();
  const chain = ['human:controller', 'agent:payables', 'agent:invoices-eu'];
  for (const text of [...chain, '6,450.00', SECRET_MEMO, 'money.amount > 5000', IBANS.old, IBANS.changed])
    expect(shown).toContain(text);
  expect(shown).toContain('101,130.00 EUR left after this');

  expect((await repeat.changedIban()).status).toBe('approval_required');
  await button(page, 'Approve').dblclick();
  await sees(page, 'Request approved');
  await page.goBack();
  // The server lacks the host's function for the facts, so it promises nothing.
  for (const text of ['Approved, and not yet used', 'Its facts could not be looked up again']) await sees(page, text);
  expect(ran).toEqual([]);
  const outcomes = await Promise.all([repeat.changedIban(), repeat.changedIban(), repeat.changedIban()]);
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['done', 'duplicate', 'duplicate']);
  expect(ran.map(({ args }) => args.invoice)).toEqual(['INV-3001']);
  await sees(page, 'the agent has made the call');
  await sees(page, '5 pending');
});

test('a new request appears in the inbox, and on a phone is rejected with a note that the agent receives', async () => {
  const { logIn, pay, ran } = await financeSite();
  const page = await logIn('human:cfo', '', { profile: PHONE });
  await sees(page, '6 pending');
  const ask = () => pay('payables', 'caterer', 'INV-4001', '7000.00');
  await ask();
  await page.getByRole('link', { name: /caterer/ }).tap();
  await press(page, 'Reject');
  await submit(page, 'Reject', { Note: 'Ask for an itemised invoice.' });
  await sees(page, 'Request rejected');
  expect(await ask()).toMatchObject({
    status: 'denied',
    message: expect.stringContaining('Ask for an itemised invoice.'),
  });
  expect(ran).toEqual([]);
});

test('a quorum of two takes two of the people whom the rule names', async () => {
  const { logIn, approvals, repeat, ran } = await financeSite();
  const open = (as) => logIn(as, `approvals/${approvals.quorum}`, { roles: ['approver'] });
  const first = await open('human:cfo');
  await press(first, 'Approve');
  await sees(first, 'Your approval is recorded');
  await first.goBack();
  await sees(first, '1 of 2 approvals');
  expect(await button(first, 'Approve').count()).toBe(0);
  expect((await repeat.quorum()).status).toBe('approval_required');

  const unnamed = await open('human:clerk');
  await sees(unnamed, '1 of 2 approvals');
  expect(await button(unnamed, 'Approve').count()).toBe(0);

  await press(await open('human:controller'), 'Approve');
  await sees(first, 'Approved, and not yet used');
  expect((await repeat.quorum()).status).toBe('done');
  expect(ran).toHaveLength(1);
});

test('a standing approval covers similar calls, is listed with its use, and ends when revoked', async () => {
  const { logIn, approvals, pay, procura, ran } = await financeSite({ approval: { standing: '8h' } });
  const page = await logIn('human:cfo', `approvals/${approvals.plain}`);
  await page.getByRole('button', { name: /^Standing/ }).click();
  expect(await dialog(page).getByRole('option').allInnerTexts()).toEqual(['15m', '1h', '8h']);
  await submit(page, 'Approve', { 'Calls at most': '5', 'Wider resources': 'mcp://bank/other/*' });
  await sees(dialog(page), 'covers mcp://bank/suppliers/audit-firm');
  await submit(page, 'Approve', { 'Wider resources': 'mcp://bank/suppliers/*' });
  await sees(page, 'Request approved');
  await page.goBack();
  await sees(request(page), '0 of 5 calls');
  expect((await pay('payables', 'caterer', 'INV-4001', '7000.00')).status).toBe('done');

  await page.getByRole('link', { name: 'Standing', exact: true }).click();
  await sees(page, '1 of 5 used');
  await press(page, 'Revoke');
  await submit(page, 'Revoke', { Reason: 'The run is over.' });
  await sees(page, 'Standing approval revoked');
  expect((await pay('payables', 'caterer', 'INV-4002', '7000.00')).status).toBe('approval_required');
  expect(ran).toHaveLength(1);
  expect((await records(procura)).find(({ type }) => type === 'approval.revoked')).toMatchObject({ by: 'human:cfo' });
});

test('a possible repeat is marked in the inbox and explained, and a malformed standing amount is called so', async () => {
  const { logIn, pay, approvals } = await financeSite({ approval: { standing: '8h' } });
  expect((await pay('payables', 'caterer', 'INV-4001', '70.00')).status).toBe('done');
  expect((await pay('payables', 'caterer', 'INV 004001', '70.00')).status).toBe('approval_required');
  const page = await logIn('human:cfo', `approvals/${approvals.plain}`);
  await page.getByRole('button', { name: /^Standing/ }).click();
  await submit(page, 'Approve', { 'Each call up to, in EUR': '10.000' });
  await sees(dialog(page), 'is malformed for EUR');
  await submit(page, 'Approve', { 'Each call up to, in EUR': '10000' });
  await sees(page, 'Clear closed');

  const marked = page.getByRole('region', { name: 'Inbox' }).getByRole('link', { name: /Possible repeat/ });
  expect(await marked.allInnerTexts()).toEqual([expect.stringContaining('caterer · INV 004001')]);
  await marked.click();
  await sees(request(page), 'This may be a repeat');
  await sees(request(page), 'invoice: INV-4001');
});

test('markup, direction marks and long numbers in arguments are shown as they are', async () => {
  const { logIn, pay } = await financeSite();
  const odd = { note: MARKUP, reference: LONG_NUMBER, payee: 'p\u0430yee', body: 'one\n\ttwo\rthree' };
  const { approvalId } = await pay('payables', 'caterer', 'INV-4001', '7000.00', odd);
  const page = await logIn('human:cfo', `approvals/${approvalId}`);
  await sees(request(page), 'INV-4001');
  const shown = await request(page).textContent();
  expect(shown).toContain('<img src=x onerror="document.title=1"><b>urgent</b> invoice_U+202Efdp.exeU+202C U+200Bpaid');
  expect(shown).toContain(String(LONG_NUMBER));
  expect(shown).toContain('p\u0430yee Mixed alphabets');
  expect(shown).toContain('one↵\n→\ttwoU+000Dthree');
  expect(shown).not.toMatch(/\p{Cf}/u);
  expect(await page.locator('img, b').count()).toBe(0);
});
