import fc from 'fast-check';
import { afterEach, expect, inject, test, vi } from 'vitest';
import { spentAfter, UNUSED, withAmended, withSpent } from '../../src/ledger/meter.ts';
import { periodAt } from '../../src/util/calendar.ts';
import { codeOf, DELEGABLE, ending, endings, gate, guarded, moneyOf, PAY, refusalOf } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

afterEach(() => vi.useRealTimers());

const MONTHLY = { amount: '100.00', currency: 'EUR', per: 'month', time_zone: 'Europe/Berlin' };
const ownClock = test.skipIf(inject('onPostgres'));
const FOR_YEARS = { expires_at: '2040-01-01T00:00:00Z' };

ownClock.each([
  ['month', 'Europe/Berlin', '2027-03-31T21:59:59Z', '2027-02-28T23:00:00Z', '2027-03-31T22:00:00Z'],
  ['day', 'America/Santiago', '2027-09-05T12:00:00Z', '2027-09-05T04:00:00Z', '2027-09-06T03:00:00Z'],
  ['week', 'Asia/Kathmandu', '2027-01-03T18:14:59Z', '2026-12-27T18:15:00Z', '2027-01-03T18:15:00Z'],
  ['quarter', 'Pacific/Kiritimati', '2027-12-31T10:00:00Z', '2027-12-31T10:00:00Z', '2028-03-31T10:00:00Z'],
  ['year', 'America/Los_Angeles', '2029-01-01T07:59:59Z', '2028-01-01T08:00:00Z', '2029-01-01T08:00:00Z'],
])('a %s in %s starts and ends with its own clocks', (period, timeZone, ...times) => {
  const [atMs, startMs, endMs] = times.map(Date.parse);
  expect(periodAt({ period, timeZone }, atMs)).toEqual({ startMs, endMs });
});

ownClock('a meter stays small, and knows its period to the unit whatever is spent and given back', () => {
  const calendar = { period: 'week', timeZone: 'Europe/Berlin' };
  const step = fc.record({ afterMs: fc.nat(2e8), amount: fc.nat(1000), undoes: fc.option(fc.nat()) });
  const holds = fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
    let [meter, nowMs] = [UNUSED, Date.UTC(2027, 2, 1)];
    const spent = [];
    for (const { afterMs, amount, undoes } of steps) {
      nowMs += afterMs;
      const [undone] = undoes === null ? [] : spent.splice(undoes % spent.length, 1);
      if (undone) meter = withAmended(meter, -undone.amount, undone.atMs);
      meter = withSpent(meter, amount, { windowsMs: [], calendars: [calendar] }, nowMs);
      spent.push({ atMs: nowMs, amount });
      for (const afterMs of [periodAt(calendar, nowMs).startMs - 1, -Infinity]) {
        const sum = spent.reduce((total, each) => total + (each.atMs > afterMs ? each.amount : 0), 0);
        expect(spentAfter(meter, afterMs)).toBe(BigInt(sum));
      }
      expect(meter.spent.length).toBeLessThanOrEqual(2);
    }
  });
  fc.assert(holds, { seed: 18, numRuns: 40 });
});

ownClock("a month's budget refills at its zone's midnight, and a refund goes back to the month that paid", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2031-01-31T22:59:00Z') });
  const tools = { refund: { verbs: ['transact'], money: { ...PAY.money, refund: true } } };
  const { procura, pay, call } = await guarded({ tools, grant: { limits: { budgets: [MONTHLY] }, ...FOR_YEARS } });
  expect(await ending(pay({ invoice: 'A', amount: '100' }))).toBe('done');
  expect(await ending(pay())).toBe('BUDGET_EXCEEDED');
  expect(await moneyOf(procura)).toMatchObject({ remaining: '0.00', refillsAt: '2031-01-31T23:00:00Z' });
  vi.setSystemTime(Date.parse('2031-01-31T23:00:00Z'));
  expect(await ending(pay({ amount: '70' }))).toBe('done');
  expect(await ending(call('refund', { supplier: 's-1', invoice: 'A', amount: '100', currency: 'EUR' }))).toBe('done');
  expect(await moneyOf(procura)).toMatchObject({ spent: '70.00', refillsAt: '2031-02-28T23:00:00Z' });
});

test('one cap covers several currencies at the rates that the evidence has', async () => {
  const budgets = [{ amount: '100.00', currency: 'EUR', rates: { usd: '0.9', JPY: 0.0061 } }];
  const { procura, pay } = await guarded({ grant: { limits: { budgets } } });
  const paid = (amount, currency) => ending(pay({ amount, currency }));
  expect([await paid('50', 'USD'), await paid('1001', 'JPY'), await paid('1', 'GBP')]).toEqual([
    'done',
    'done',
    'BUDGET_EXCEEDED',
  ]);
  expect(await moneyOf(procura)).toMatchObject({ spent: '51.11', remaining: '48.89' });
  expect([await paid('48.90', 'EUR'), await paid('48.89', 'EUR'), await paid('0.01', 'USD')]).toEqual([
    'BUDGET_EXCEEDED',
    'done',
    'BUDGET_EXCEEDED',
  ]);
  const first = (await records(procura)).find(({ type }) => type === 'decision');
  expect(first.rates).toEqual([{ grant: 'root', from: 'USD', to: 'EUR', rate: '0.9' }]);
});

test('a child narrows periods, rates and quotas, or is refused', async () => {
  const limits = {
    budgets: [{ ...MONTHLY, amount: '310', rates: { USD: '0.5' } }],
    quotas: [{ amount: 60, unit: 'calls', per: '1h' }],
  };
  const { procura } = await guarded({ grant: { limits, ...DELEGABLE } });
  const child = (limits) => procura.grants.delegate('root', { actor: 'subagent:a', limits });
  const budgets = (budget) => ({ budgets: [{ ...MONTHLY, ...budget }] });
  const rolling = (per, amount) => budgets({ per, amount, time_zone: undefined });
  for (const narrower of [
    budgets({ amount: '310' }),
    budgets({ amount: '10', per: 'day' }),
    budgets({ amount: '310', per: 'year' }),
    budgets({ amount: '620', currency: 'USD' }),
    rolling('32d', '310'),
    rolling('7d', '62'),
    {
      quotas: [
        { amount: 1, unit: 'calls', per: '1m' },
        { amount: 5, unit: 'tokens' },
      ],
    },
  ])
    await child(narrower);
  for (const wider of [
    budgets({ amount: '10.01', per: 'day' }),
    budgets({ amount: '310', time_zone: 'UTC' }),
    budgets({ amount: '310', rates: { USD: '0.4' } }),
    budgets({ rates: { GBP: '1' } }),
    rolling('30d', '310'),
    { quotas: [{ amount: 2, unit: 'calls', per: '1m' }] },
  ])
    expect(await codeOf(child(wider))).toBe('CHILD_WIDENS_LIMITS');
  for (const [budget, cause] of [
    [{ time_zone: undefined }, /time_zone.*is required/],
    [{ time_zone: 'IST' }, /name of a time zone/],
    [{ per: '30d' }, /belongs only/],
    [{ per: 'monthly' }, /one of: day/],
    [{ rates: { USD: '0,9' } }, /decimal above zero/],
  ])
    expect(
      (await refusalOf(procura.grants.issue(rootGrant({ authority_id: 'bad', limits: budgets(budget) })))).message,
    ).toMatch(cause);
});

ownClock('calls an hour count across sub-agents, and a hold does not keep its call for longer', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const limits = { quotas: [{ amount: 3, unit: 'calls', per: '1h' }] };
  const { procura, pay, call } = await guarded({ grant: { limits, ...DELEGABLE, ...FOR_YEARS } });
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'subagent:a' });
  await pay({}, {}, () => Promise.reject(new Error('lost')));
  const four = async () => (await endings([1, 2, 3, 4].map(() => call('look', {}, { grant: 'child' })))).sort();
  expect(await four()).toEqual(['CALL_LIMIT_EXCEEDED', 'CALL_LIMIT_EXCEEDED', 'done', 'done']);
  const [{ quotas }] = await procura.grants.usage('root');
  expect(quotas).toMatchObject([{ spent: '3', held: '0', remaining: '0' }]);
  vi.setSystemTime(Date.parse(quotas[0].refillsAt));
  expect(await four()).toEqual(['CALL_LIMIT_EXCEEDED', 'done', 'done', 'done']);
});

test('a cost that only the reply tells is reserved at its most, and settled at what was used', async () => {
  const uses = {
    tokens: { most: 'max_tokens|1000', used: 'usage.out' },
    USD: {
      most: { 'max_tokens|1000': 0.001, 'bytes(prompt)': 0.0001 },
      used: { 'usage.out': 0.001, 'usage.in|0': 0.0001 },
    },
  };
  const limits = { budgets: [{ amount: '2.00', currency: 'USD' }], quotas: [{ amount: 5000, unit: 'tokens' }] };
  const tools = {
    chat: { verbs: ['read'], uses, errors: 'no-effect' },
    mail: { verbs: ['read'], uses: { EUR: 'count(to)' } },
  };
  const { procura, call } = await guarded({ tools, grant: { limits } });
  const chat = (args, act) => call('chat', { prompt: '12345678', ...args }, {}, act);
  const left = async () => {
    const [{ budgets, quotas }] = await procura.grants.usage('root');
    return [budgets[0].remaining, quotas[0].remaining];
  };
  const { wait, reached, open } = gate();
  const running = chat({}, wait);
  await reached;
  expect(await left()).toEqual(['0.99', '4000']);
  expect(await ending(chat({}))).toBe('BUDGET_EXCEEDED');
  open({ usage: { out: 3, in: 2 } });
  await running;
  for (let calls = 0; calls < 2; calls++) await chat({}, () => ({ usage: { out: 3 } }));
  expect(await left()).toEqual(['1.99', '4991']);
  await chat({}, () => Promise.reject(Object.assign(new Error(), { status: 429 })));
  expect(await left()).toEqual(['1.99', '4991']);
  await chat({ max_tokens: 500 }, () => ({ usage: { out: -1 } }));
  expect(await left()).toEqual(['1.48', '4491']);
  expect(await endings([chat({ max_tokens: -5 }), call('mail', { to: ['a'] })])).toEqual([
    'ARGUMENTS_INVALID',
    'BUDGET_EXCEEDED',
  ]);
  const { used } = (await records(procura)).find(({ state }) => state === 'committed');
  expect(used).toEqual([
    { amount: '3', unit: 'tokens' },
    { amount: '0.0032', unit: 'USD' },
  ]);
  expect(await procura.holds.list()).toEqual([]);
});
