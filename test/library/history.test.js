import { afterEach, expect, inject, test, vi } from 'vitest';
import { audited } from '../audit/support.js';
import { captureStderr, codeOf, DELEGABLE, ending, endings, guarded, loopback, PAY } from '../support/guarded.js';
import { records } from '../support/project.js';

afterEach(() => vi.useRealTimers());

const SPLIT = { name: 'split', verbs: ['transact'], when: 'sum("7d", "supplier") > 5000', effect: 'approval_required' };
const declined = () => Promise.reject(Object.assign(new Error(), { code: 'NO' }));
const lost = () => Promise.reject(new Error('lost'));
const DECLINING = { ...PAY, errors: { 'no-effect': ['NO'] } };
const count = (all, ending) => all.filter((each) => each === ending).length;

test('a sum spans tools, sub-agents and spellings, counts held money, and mixes no currencies', async () => {
  const tools = { pay: DECLINING, wire: { ...PAY, once: { key: 'invoice', scope: 'wires' } } };
  const { procura, pay, call, exported, verify } = await audited({ tools, rules: [SPLIT], grant: DELEGABLE });
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'subagent:clerk' });
  const wire = (amount) =>
    call('wire', { supplier: 'ACME ', invoice: amount, amount, currency: 'EUR' }, { grant: 'child' });
  const acme = (amount, act, more) => pay({ supplier: 'acme', amount, ...more }, {}, act);
  const first = await acme('2000');
  expect(await ending(acme('3000', declined))).toBe('failed');
  expect(await ending(acme('2000', lost))).toBe('outcome_unknown');
  expect(await endings([acme('4000', undefined, { currency: 'USD' }), pay({ amount: '4000' })])).toEqual([
    'done',
    'done',
  ]);
  const asked = await wire('1000.01');
  expect(asked.status).toBe('approval_required');
  expect(await ending(wire('1000'))).toBe('done');
  await procura.approvals.approve(asked.approvalId);
  expect(await ending(wire('1000.01'))).toBe('done');
  await procura.payments.reverse(first.decisionId, { reason: 'returned' });
  expect(await ending(acme('999.99'))).toBe('done');
  expect(await ending(acme('0.01'))).toBe('APPROVAL_REQUIRED');

  const record = (await records(procura)).find(({ decisionId }) => decisionId === asked.decisionId);
  expect(record.items[0].history).toEqual([{ rule: 'split', of: 'sum("7d", "supplier")', value: 5000.01 }]);
  expect((await verify(await exported(), { replay: true })).replay).toMatchObject({ same: 10, different: 0 });
});

test('parallel calls from several processes cannot slip under a sum or a count', async () => {
  const burst = { name: 'burst', tools: ['bank/look'], when: 'count("1h") + 1 > 8', effect: 'deny' };
  const { worker, effects } = await guarded({ rules: [{ ...SPLIT, effect: 'deny' }, burst] });
  const workers = [await worker(), await worker()];
  const all = (make) => endings(Array.from({ length: 60 }, (_, at) => make(workers[at % 2])));
  const paid = await all(({ pay }) => pay({ amount: '400' }));
  expect([count(paid, 'done'), count(paid, 'POLICY_DENIED')]).toEqual([12, 48]);
  expect(count(await all(({ call }) => call('look', {})), 'done')).toBe(7);
  expect(effects).toHaveLength(19);
});

test('the items of a batch are summed with each other', async () => {
  const { call } = await guarded({ rules: [{ ...SPLIT, when: 'sum("7d", "payee.id") > 5000' }] });
  let invoice = 0;
  const batch = (...ids) =>
    call('pay_batch', { payments: ids.map((id) => ({ payee: { id }, invoice: `b${++invoice}`, cents: 200_000 })) });
  expect(await ending(batch('a', 'a', 'a'))).toBe('APPROVAL_REQUIRED');
  expect(await ending(batch('a', 'b', 'a'))).toBe('done');
  expect(await ending(batch('b', 'a'))).toBe('APPROVAL_REQUIRED');
});

test('a sum that reads no currency asks where the grant has several', async () => {
  const budgets = ['EUR', 'KWD'].map((currency) => ({ amount: '9000', currency }));
  const { pay } = await guarded({ rules: [SPLIT], grant: { limits: { budgets } } });
  expect(await ending(pay({ currency: 'KWD' }))).toBe('APPROVAL_REQUIRED');
});

async function withErp(tools, rules) {
  const erp = { '/suppliers/s-1': { iban: 'DE1' }, '/suppliers/s-2': { iban: 'DE2' } };
  const { url } = await loopback((response, { url }) => {
    const known = erp[url.toLowerCase()];
    response.writeHead(known ? 200 : 404).end(JSON.stringify(known ?? {}));
  });
  const facts = { supplier: { url: `${url}/suppliers/{supplier}` }, invoice: { url: `${url}/invoices/{invoice}` } };
  return { erp, ...(await audited({ tools: tools(facts), rules })) };
}

const MOVED = { name: 'moved', when: 'changed("supplier.iban", "30d")', effect: 'approval_required' };
const bySupplier = ({ supplier }) => ({ pay: { ...PAY, facts: { supplier } } });

test('a fact has changed from when it is first seen to differ, and not on first sight', async () => {
  const { erp, pay, exported, verify } = await withErp(bySupplier, [MOVED]);
  expect(await endings([pay(), pay({ supplier: 's-2' })])).toEqual(['done', 'done']);
  erp['/suppliers/s-1'].iban = 'LT9';
  expect(await ending(pay({ supplier: 'S-1' }))).toBe('APPROVAL_REQUIRED');
  expect(await endings([pay(), pay({ supplier: 's-2' })])).toEqual(['APPROVAL_REQUIRED', 'done']);
  erp['/suppliers/s-1'].iban = 'DE1';
  expect(await ending(pay())).toBe('APPROVAL_REQUIRED');
  expect((await verify(await exported(), { replay: true })).replay).toMatchObject({ same: 6, different: 0 });
});

test.skipIf(inject('onPostgres'))('sums, counts and changes leave their windows', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { erp, pay } = await withErp(bySupplier, [
    { ...MOVED, when: 'changed("supplier.iban", "10m")' },
    { ...SPLIT, when: 'sum("10m", "supplier") > 15 || count("20m", "supplier") > 2' },
  ]);
  const after = (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000) && ending(pay());
  expect([await after(0), await after(9), await after(2)]).toEqual(['done', 'APPROVAL_REQUIRED', 'done']);
  erp['/suppliers/s-1'].iban = 'LT9';
  expect([await after(11), await after(9), await after(2)]).toEqual(['APPROVAL_REQUIRED', 'APPROVAL_REQUIRED', 'done']);
});

test('a supplier that the system of record does not know is denied, unless a rule says otherwise', async () => {
  const blocked = { name: 'blocked', when: 'facts.supplier.iban == "XX"', effect: 'deny' };
  const unknown = (effect) => ({ name: 'unknown', when: '!has(facts.supplier)', effect });
  for (const [rules, expected] of [
    [[], 'FACT_NOT_FOUND'],
    [[blocked], 'FACT_NOT_FOUND'],
    [[{ ...blocked, when: 'facts.supplier == null' }], 'FACT_NOT_FOUND'],
    [[blocked, unknown('deny')], 'POLICY_DENIED'],
    [[unknown('approval_required'), MOVED], 'APPROVAL_REQUIRED'],
  ]) {
    const { pay, effects, exported, verify } = await withErp(bySupplier, rules);
    expect(await ending(pay({ supplier: 'nobody' }))).toBe(expected);
    expect(effects).toEqual([]);
    expect((await verify(await exported(), { replay: true })).replay).toMatchObject({ same: 1 });
  }
});

test("a business key can be the system of record's own id", async () => {
  const { erp, procura, pay } = await withErp(({ invoice }) => ({
    pay: { ...PAY, facts: { invoice }, once: 'facts.invoice.id' },
  }));
  erp['/invoices/march'] = erp['/invoices/0317'] = { id: 4711 };
  erp['/invoices/odd'] = {};
  expect(await ending(pay({ invoice: 'march' }, {}, lost))).toBe('outcome_unknown');
  expect(await ending(pay({ invoice: '0317' }))).toBe('DUPLICATE_REQUEST');
  expect(await endings([pay({ invoice: 'made-up' }), pay({ invoice: 'odd' })])).toEqual([
    'FACT_NOT_FOUND',
    'FACTS_UNAVAILABLE',
  ]);
  expect((await procura.holds.list())[0].args).toEqual({ 'facts.invoice.id': '4711' });
  expect(await records(procura, { key: '4711' })).toHaveLength(2);
});

test('an invoice is paid in instalments up to its amount', async () => {
  const once = { key: ['invoice'], up_to: 'facts.invoice.total' };
  const { erp, procura, pay, call, effects } = await withErp(({ invoice }) => ({
    pay: { ...DECLINING, facts: { invoice }, once },
    part: { ...PAY, facts: { invoice }, once: { ...once, part: 'n', scope: 'parts' } },
    refund: { verbs: ['transact'], money: { ...PAY.money, refund: true } },
  }));
  erp['/invoices/a'] = erp['/invoices/a-'] = erp['/invoices/b'] = { total: '100.00' };
  const keys = [];
  const a = (amount, act, more) =>
    pay({ invoice: 'A', amount, ...more }, {}, (_, { idempotencyKey }) => keys.push(idempotencyKey) && act?.());
  expect(await ending(a('100.01'))).toBe('AMOUNT_EXCEEDED');
  expect([await ending(a('30')), await ending(a('70', declined)), await ending(a('70.01'))]).toEqual([
    'done',
    'failed',
    'AMOUNT_EXCEEDED',
  ]);
  expect(await ending(a('5', undefined, { currency: 'USD' }))).toBe('AMOUNT_EXCEEDED');
  expect(await ending(a('5', undefined, { invoice: 'A-' }))).toBe('APPROVAL_REQUIRED');
  // It may be the first one again.
  await procura.approvals.approve((await a('30')).approvalId);
  expect(await ending(a('30'))).toBe('done');
  expect(count(await endings([a('40'), a('39'), a('38')]), 'done')).toBe(1);
  expect(new Set(keys).size).toBe(4);
  expect(await ending(call('refund', { invoice: 'A', amount: '30', currency: 'EUR' }))).toBe('done');
  expect(await ending(a('10'))).toMatch(/DUPLICATE_REQUEST|AMOUNT_EXCEEDED/);

  const b = (n) => ending(call('part', { supplier: 's-1', invoice: 'B', n, amount: '50', currency: 'EUR' }));
  expect([await b(1), await b(1), await b(2), await b(3)]).toEqual([
    'done',
    'DUPLICATE_REQUEST',
    'done',
    'DUPLICATE_REQUEST',
  ]);
  expect(effects).toHaveLength(7);
});

test.each([
  ['sum(args.window) > 1', /text in quotes/],
  ['sum("supplier") > 1', /bad window/],
  ['count() > 1', /without a window/],
  ['changed("args.iban", "1d")', /needs a fact/],
])('%s is refused with its cause', async (when, cause) => {
  captureStderr();
  const { pay } = await guarded({ rules: [{ ...SPLIT, when }] });
  expect((await pay()).message).toMatch(cause);
});

test('an amount that the agent chooses cannot bound instalments', async () => {
  const pay = { ...PAY, once: { key: 'invoice', up_to: 'total' } };
  expect(await codeOf(guarded({ tools: { pay } }))).toBe('CONFIGURATION_INVALID');
});

test('check passes rules that look back, and fixtures give them a history', async () => {
  const { site, pay } = await withErp(bySupplier, [SPLIT, MOVED]);
  await pay({ amount: '4000' });
  const { decisionId } = await pay({ amount: '4000' });
  const args = { supplier: 's-1', invoice: 'A', amount: '4000', currency: 'EUR' };
  const fixture = (name, expected, more) => ({
    name,
    tool: 'bank/pay',
    args,
    facts: { supplier: {} },
    expect: expected,
    ...more,
  });
  site.write('policy.test.yaml', {
    fixtures: [
      fixture('first', 'allow'),
      fixture('second', 'approval', { history: { "sum('7d','supplier')": 8000 }, rule: 'split' }),
      fixture('moved', 'approval', { history: { [MOVED.when]: true }, rule: 'moved' }),
      fixture('unknown', 'deny', { facts: undefined, facts_not_found: 'supplier', code: 'FACT_NOT_FOUND' }),
    ],
  });
  expect(await site.cli(['policy', 'test', '--save', decisionId])).toMatchObject({ code: 0 });
  const [tested, checked] = await Promise.all([site.cli(['policy', 'test', '--json']), site.cli(['check'])]);
  expect(tested.json).toMatchObject({ passed: 5, failed: 0 });
  expect(checked.stdout + checked.stderr).not.toMatch(/split|moved/);
});
