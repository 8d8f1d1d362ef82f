import { expect, test } from 'vitest';
import { DELEGABLE, ending, endings, guarded, TRANSFER } from '../support/guarded.js';

const [ASKS, DENIED] = ['APPROVAL_REQUIRED', 'POLICY_DENIED'];
const budgetsIn = (...codes) => ({ budgets: codes.map((currency) => ({ amount: '90000', currency })) });
const KWD = { amount: '4000', currency: 'KWD' };
const LARGE = { when: 'money.total > 5000', effect: 'approval_required' };

const paying = (rules, { limits = budgetsIn('EUR', 'KWD'), ...more } = {}) =>
  guarded({
    tools: { many: { ...TRANSFER, each: 'payments' } },
    rules: rules.map((rule, n) => ({ name: `r${n}`, ...rule })),
    grant: { ...DELEGABLE, limits },
    ...more,
  });

test.each([
  [LARGE, 'allow', ASKS],
  [{ when: 'money != null && money["amount"] > 5000', effect: 'deny' }, 'allow', DENIED],
  [{ unless: 'double(args.amount) <= 5000', effect: 'deny' }, 'allow', DENIED],
  [{ when: 'money.total > 5000', effect: 'allow', obligations: ['note'] }, 'allow', 'done'],
  [{ when: 'money.total <= 5000', effect: 'allow' }, 'deny', DENIED],
])('under budgets in two currencies, %j asks below its threshold', async (rule, fallback, above) => {
  const { procura, pay, effects } = await paying([rule], { fallback, host: { obligations: { note() {} } } });
  const asked = await pay({ ...KWD, invoice: 'a' });
  expect(asked).toMatchObject({ reasonCodes: [ASKS], message: expect.stringContaining('not its currency') });
  expect(effects).toEqual([]);
  await procura.approvals.approve(asked.approvalId);
  expect(await endings([pay({ ...KWD, invoice: 'a' }), pay({ amount: '6000' })])).toEqual(['done', above]);
});

test('so does a grant with no budget that lists two', async () => {
  const limits = { tools: ['bank/pay'], args: { 'bank/pay': { currency: { in: ['eur', 'KWD'] } } } };
  expect(await ending((await paying([LARGE], { limits })).pay(KWD))).toBe(ASKS);
});

test('so does a rule that loops over the amounts of a batch', async () => {
  const { call } = await paying([{ ...LARGE, when: 'args.payments.exists(p, double(p.amount) > 5000)' }]);
  expect(await ending(call('many', { payments: [{ supplier: 's', ...KWD }] }))).toBe(ASKS);
});

test.each([
  ['the rule reads the currency', [{ ...LARGE, when: 'money.total > {"EUR": 5000, "KWD": 4500}[money.currency]' }]],
  ['it reads the argument', [{ ...LARGE, unless: 'args.currency == "XXX"' }]],
  ['it is about another supplier', [{ ...LARGE, when: 'money.total > 5000 && args.supplier == "s-2"' }]],
  ['an exception holds', [{ ...LARGE, unless: 'args.supplier == "s-1"' }]],
  [
    'another rule allows it',
    [{ when: 'money.total < 5000', effect: 'allow' }, { effect: 'allow' }],
    { fallback: 'deny' },
  ],
  ['there is one currency', [LARGE], { limits: budgetsIn('KWD') }],
  [
    'a limit leaves one',
    [LARGE],
    {
      limits: { ...budgetsIn('EUR', 'KWD'), tools: ['bank/pay'], args: { 'bank/pay': { currency: { in: ['KWD'] } } } },
    },
  ],
])('nobody is asked when %s', async (_, rules, options) => {
  expect(await ending((await paying(rules, options)).pay(KWD))).toBe('done');
});

test("nobody is asked when the tool's currency is a constant", async () => {
  const { call } = await paying([LARGE]);
  expect(await ending(call('pay_batch', { payments: [{ payee: { id: 's' }, invoice: 'a', cents: 1 }] }))).toBe('done');
});

test('a person can narrow a grant to one currency, an agent gains nothing by it, and each decision replays', async () => {
  const { site, procura, pay, call } = await paying([LARGE]);
  const child = (id) => ({ authority_id: id, actor: `agent:${id}`, limits: budgetsIn('KWD') });
  await procura.grants.delegate('root', child('given'));
  await procura.grants.delegate('root', child('taken'), { actor: 'agent:worker' });
  expect(await endings(['root', 'given', 'taken'].map((grant) => pay(KWD, { grant })))).toEqual([ASKS, 'done', ASKS]);
  await call('pay_batch', { payments: [{ payee: { id: 's' }, invoice: 'a', cents: 1 }] });
  await procura.evidence.export(site.path('log.jsonl'));
  const options = { key: await procura.evidence.key(), replay: true };
  expect(await procura.evidence.verify(site.path('log.jsonl'), options)).toMatchObject({ replay: { same: 4 } });
});
