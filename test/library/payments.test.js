import { expect, test } from 'vitest';
import { textCell } from '../../src/evidence/csv.ts';
import { codeOf, DELEGABLE, guarded, PAY } from '../support/guarded.js';
import { credentials, serve } from '../support/served.js';

const OUTCOME = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'], failed: ['refused'] };
const tools = {
  pay: { ...PAY, outcome: OUTCOME },
  refund: { verbs: ['transact'], money: { ...PAY.money, refund: true } },
};
const rules = [
  {
    name: 'large',
    tools: ['bank/pay'],
    when: 'money.currency == "EUR" && money.amount > 1000',
    effect: 'approval_required',
  },
];
const budgets = [
  { amount: '9000', currency: 'EUR', per: 'month', time_zone: 'Pacific/Auckland', rates: { USD: '0.92' } },
];
const says = (status, id) => () => ({ status, id });

async function month() {
  const bank = await guarded({ tools, rules, grant: { limits: { budgets }, ...DELEGABLE } });
  const { procura, pay, call } = bank;
  await procura.grants.delegate('root', { authority_id: 'clerk', actor: 'subagent:clerk' });
  const large = () => pay({ invoice: '00123', amount: '2000.10' }, { grant: 'clerk' }, says('paid', '1E5'));
  await procura.approvals.approve((await large()).approvalId, { by: 'human:controller' });
  const { decisionId } = await large();
  await call('look', {});
  await pay({ invoice: '=1+1', supplier: 'Müller', currency: 'USD' }, {}, says('paid', 'po-2'));
  await pay({ invoice: 'slow', amount: '1.00' }, {}, says('queued', 'po-3'));
  await pay({ invoice: 'denied', amount: '999999.00' });
  const payments = ['a', 'b'].map((invoice) => ({ payee: { id: 's-2' }, invoice, cents: 500 }));
  await call('pay_batch', { payments });
  await call('refund', { supplier: 's-2', invoice: 'b', amount: '2.00', currency: 'EUR' });
  return { ...bank, decisionId };
}

test('a row for each payment and each item of a batch, with its key, approvers and what it counts', async () => {
  const { procura, decisionId } = await month();
  const { payments, totals, timeZone, incomplete } = await procura.payments.list();
  expect(payments).toMatchObject([
    {
      ...{ key: { supplier: 's-1', invoice: '00123' }, amount: 2000.1, currency: 'EUR', state: 'paid', spent: 2000.1 },
      ...{ reference: '1E5', chain: ['root', 'clerk'], approvers: ['human:controller'], decisionId },
    },
    { amount: 10, currency: 'USD', budgetSpent: 9.2, budgetCurrency: 'EUR', rate: 0.92, approvers: [] },
    { state: 'pending', spent: 0, held: 1, reference: 'po-3' },
    { key: { invoice: 'a' }, item: 1, state: 'paid', spent: 5 },
    { key: { invoice: 'b' }, item: 2, state: 'partly_refunded', refunded: 2, spent: 3 },
  ]);
  expect(totals).toMatchObject([
    { currency: 'EUR', atRates: false, payments: 4, spent: 2008.1, refunded: 2, held: 1 },
    { currency: 'USD', spent: 10 },
    { currency: 'EUR', atRates: true, payments: 5, spent: 2017.3, held: 1 },
  ]);
  expect({ timeZone, incomplete }).toEqual({ timeZone: 'Pacific/Auckland', incomplete: [] });
  expect((await procura.payments.list({ grant: 'clerk' })).payments).toHaveLength(1);

  const edges = async (filter) => Object.values(await procura.payments.totals(filter)).slice(0, 2);
  expect(await edges({ since: '2020-01', until: '2020-04' })).toEqual(['2019-12-31T11:00:00Z', '2020-04-30T12:00:00Z']);
  const day = { since: '2020-2-29', until: '2020-02-29', timeZone: 'Pacific/Honolulu' };
  expect(await edges(day)).toEqual(['2020-02-29T10:00:00Z', '2020-03-01T10:00:00Z']);
  for (const filter of [
    { since: '2021-02-29' },
    { until: '31.01.2021' },
    { timeZone: 'CET' },
    { since: '1h', until: '2h' },
  ])
    expect(await codeOf(procura.payments.list(filter))).toBe('ARGUMENTS_INVALID');
  expect(await codeOf(procura.payments.list({ grant: 'nobody' }))).toBe('GRANT_NOT_FOUND');
});

test('/v1 gives the same in pages, and only an operator reverses', async () => {
  const { procura, site, decisionId } = await month();
  const [{ url }, { operatorKey, token }] = [await serve(site), await credentials(site)];
  const [operator, auditor] = [await operatorKey('human:op'), await operatorKey('human:audit', ['auditor'])];
  const ask = (key, path, body) =>
    fetch(`${url}/v1/payments${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${key}` },
      body,
    });
  const reverse = (key) => ask(key, `/${decisionId}/reverse`, '{"reason":"returned"}');
  expect((await ask(await token('root', 'bank'), '')).status).toBe(401);
  expect((await reverse(auditor)).status).toBe(403);
  expect(await (await reverse(operator)).json()).toMatchObject({ state: 'reversed' });

  const pages = [];
  for (let next = 0; next !== undefined; next = pages.at(-1).next)
    pages.push(await (await ask(auditor, `?limit=2&from=${next}`)).json());
  const { payments, totals } = await procura.payments.list();
  expect(pages.flatMap((page) => page.payments)).toEqual(payments);
  expect(payments[0]).toMatchObject({ state: 'reversed', amount: 2000.1, spent: 0 });
  expect((await (await ask(auditor, '/totals')).json()).totals).toEqual(totals);
});

test('the CSV is the same from the store and from its files, and says when it is incomplete', async () => {
  const { procura, site, pay, decisionId } = await month();
  const list = (...flags) => site.cli(['payments', 'list', ...flags]);
  const batch = (await procura.payments.list()).payments.at(-1).decisionId;
  const reversed = await site.cli(['payments', 'reverse', batch, '--item', '1', '--reason', 'returned']);
  expect(reversed.stdout).toContain('Reversed 5.00 EUR');
  const [csv, log] = await Promise.all([list('--csv'), site.cli(['log', '--csv'])]);
  const [header, first, second] = csv.stdout.split('\n');
  expect(header).toMatch(/^\ufeffdate,key,key.supplier,key.invoice,key.payee.id,amount,currency,state,/);
  expect(first).toContain(',"supplier: s-1, invoice: 00123",s-1,"00123\t",,2000.10,EUR,paid,0.00,2000.10,0.00,');
  expect(first).toContain(`,"1E5\t",`);
  expect(first).toContain(`,${decisionId},`);
  expect(second).toContain(`,"Müller","'=1+1",`);
  expect(log.stdout).toContain('"supplier: s-1, invoice: 00123"');

  const { file } = await procura.evidence.archive(site.path('old.jsonl'), { before: '2100-01-01' });
  await procura.evidence.export(site.path('new.jsonl'));
  const key = ['--key', await procura.evidence.key()];
  const [both, old] = await Promise.all([
    list('--csv', '--file', 'new.jsonl', '--file', file, ...key),
    list('--json', '--file', file, ...key),
  ]);
  expect(both).toMatchObject({ stdout: csv.stdout, stderr: '' });
  expect(old.json.map(({ state }) => state)).toEqual(['paid', 'paid', 'pending', 'reversed', 'partly_refunded']);
  expect(old.stderr).toMatch(/incomplete\. No file has the records after/);
  expect((await procura.payments.list()).incomplete).toEqual([expect.stringContaining(file)]);

  await pay({}, {}, says('paid', 'po-9'));
  await procura.evidence.erase({ principal: 'human:owner' });
  const { payments, incomplete } = await procura.payments.list();
  expect(payments.at(-1)).toMatchObject({ state: 'paid', key: {} });
  expect(payments.at(-1)).not.toHaveProperty('amount');
  expect(incomplete).toContainEqual(expect.stringContaining('erased'));
});

test('text that a spreadsheet would convert ends in a tab, and no other does', () => {
  for (const text of ['00123', '1E5', '2026-01', '1/2', '12:30', '1,5', '(7)', '50%', '€5', 'MAR1', '1-Okt', 'true'])
    expect(textCell(text)).toBe(`"${text}\t"`);
  for (const text of ['INV-7', '2026-R-7', 'po_1', 'a']) expect(textCell(text)).toBe(text);
  for (const text of ['=A1', '+1', '-1', '@A1', ' =A1']) expect(textCell(text)).toBe(`"'${text}"`);
});
