import fc from 'fast-check';
import { expect, test } from 'vitest';
import { audited } from '../audit/support.js';
import { budget, codeOf, ending, endings, gate, guarded, moneyOf, PAY, statesOf } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

const OUTCOME = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued', 202], failed: ['refused'] };
const REFUND = { verbs: ['transact'], money: { ...PAY.money, refund: true } };
const tools = {
  pay: { ...PAY, outcome: OUTCOME },
  refund: { ...REFUND, outcome: OUTCOME },
  recall: { ...REFUND, money: { ...REFUND.money, payment: 'payout' }, once: ['payout'] },
};
const options = { tools, grant: { limits: budget('100.00') } };
const says = (status, id) => () => ({ status, id });
const lost = () => Promise.reject(new Error('lost'));
const reporter = (procura) => (state, more) =>
  procura.payments.report({ tool: 'bank/pay', state, source: 'webhook', ...more });
const refunder =
  (call) =>
  (invoice, amount, act = says('paid'), options = {}) =>
    call('refund', { supplier: 's-1', invoice, amount, currency: 'EUR' }, options, act);

test('a reply spends, frees or holds as its declaration reads it', async () => {
  const { procura, pay } = await guarded(options);
  expect(await pay({ amount: '1.00' }, {}, says('paid', 'a'))).toMatchObject({ status: 'done' });
  expect(await pay({ amount: '2.00' }, {}, says('queued', 'b'))).toMatchObject({ status: 'done', pending: true });
  const refused = await pay({ invoice: 'no', amount: '4.00' }, {}, says('refused', 'c'));
  expect(refused).toMatchObject({ status: 'failed', error: { status: 'refused' } });
  expect(await ending(pay({ amount: '8.00' }, {}, says('new-word', 'd')))).toBe('outcome_unknown');
  expect(await ending(pay({ amount: '16.00' }, {}, () => 'no object'))).toBe('outcome_unknown');
  expect(await moneyOf(procura)).toMatchObject({ spent: '1.00', held: '26.00' });
  expect((await procura.holds.list()).map(({ cause, reference }) => [cause, reference]).sort()).toEqual([
    ['pending', 'b'],
    ['unclear_reply', undefined],
    ['unclear_reply', 'd'],
  ]);
  expect(await ending(pay({ invoice: 'no' }, {}, says('paid', 'e')))).toBe('done');
});

test('reports give the same books in any order, however often, and on either side of the reply', async () => {
  const { procura, pay } = await guarded({ tools, grant: { limits: budget('100000.00') } });
  const report = reporter(procura);
  const state = fc.constantFrom('pending', 'done', 'failed');
  const story = fc.record({
    early: fc.array(state, { maxLength: 2 }),
    late: fc.array(state, { maxLength: 4 }),
    reply: fc.constantFrom('queued', 'paid', 'lost'),
    namesKey: fc.boolean(),
  });
  const expected = { spent: 0, held: 0 };
  let count = 0;
  const holds = fc.asyncProperty(story, async ({ early, late, reply, namesKey }) => {
    const reference = `po-${++count}`;
    const invoice = `story-${count}-x`;
    let names;
    await pay({ invoice }, {}, async (_, { idempotencyKey }) => {
      names = namesKey || reply === 'lost' ? { reference, idempotencyKey } : { reference };
      for (const each of early) await report(each, names);
      return reply === 'lost' ? lost() : { id: reference, status: reply };
    });
    for (const each of late) await report(each, names);
    const heard = [...early, ...late, ...(reply === 'paid' ? ['done'] : [])];
    if (!heard.includes('failed')) expected[heard.includes('done') ? 'spent' : 'held'] += 10;
    const { spent, held } = await moneyOf(procura);
    expect({ spent: Number(spent), held: Number(held) }).toEqual(expected);
    const { effect } = await procura.explain(
      'bank/pay',
      { supplier: 's-1', invoice, amount: '1', currency: 'EUR' },
      { grant: 'root' },
    );
    expect(effect).toBe(heard.includes('failed') ? 'allow' : 'deny');
  });
  await fc.assert(holds, { seed: 18, numRuns: 60 });
});

test('a late report of one attempt does not touch the next', async () => {
  const { procura, pay } = await guarded(options);
  const report = reporter(procura);
  const args = { supplier: 's-1', invoice: 'A' };
  const keys = [];
  const attempt = (act) => pay(args, {}, (_, { idempotencyKey }) => keys.push(idempotencyKey) && act());
  const first = await attempt(lost);
  expect(await report('failed', { reference: 'one', args })).toEqual({ decisionId: first.decisionId });
  const second = await attempt(lost);
  await report('failed', { reference: 'one', args });
  await report('pending', { reference: 'two', args });
  await report('failed', { reference: 'unheard-of', args });
  expect(await moneyOf(procura)).toMatchObject({ spent: '0.00', held: '10.00' });
  await report('done', { reference: 'two' });
  expect(await statesOf(procura, second.decisionId)).toEqual(['dispatched', 'unknown', 'pending', 'committed']);
  expect(keys[0]).not.toBe(keys[1]);
});

test("a provider's word corrects an operator's", async () => {
  const { procura, pay } = await guarded(options);
  const report = reporter(procura);
  const [paid, failed] = [await pay({ invoice: 'A' }, {}, says('queued', 'a')), await pay({}, {}, says('queued', 'b'))];
  await procura.holds.release(paid.decisionId, { reason: 'a guess' });
  await procura.holds.commit(failed.decisionId, { reason: 'a guess' });
  await report('done', { reference: 'a' });
  await report('failed', { reference: 'b' });
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
  expect(await ending(pay({ invoice: 'A' }))).toBe('DUPLICATE_REQUEST');
  expect((await statesOf(procura, failed.decisionId)).at(-1)).toBe('reversed');
});

test('a reversal frees the money and the business key, once, and the next attempt has a new idempotency key', async () => {
  const { procura, pay, exported, verify } = await audited({ grant: options.grant });
  const keys = [];
  const attempt = () =>
    pay({ invoice: 'A', amount: '100.00' }, { nonce: 'A' }, (_, { idempotencyKey }) => keys.push(idempotencyKey));
  const { decisionId } = await attempt();
  expect(await codeOf(procura.payments.reverse(decisionId, {}))).toBe('ARGUMENTS_INVALID');
  await Promise.all([1, 2].map(() => procura.payments.reverse(decisionId, { reason: 'returned', by: 'human:ops' })));
  expect(await ending(attempt())).toBe('done');
  await procura.payments.reverse(decisionId, { reason: 'again' });
  expect(await ending(attempt())).toBe('REPLAY_DETECTED,DUPLICATE_REQUEST');
  expect(new Set(keys).size).toBe(2);
  expect(await moneyOf(procura)).toMatchObject({ spent: '100.00' });
  expect((await records(procura)).filter(({ state }) => state === 'reversed')).toMatchObject([
    { decisionId, reason: 'returned', by: 'human:ops' },
  ]);
  expect(await codeOf(procura.payments.reverse('no-such', { reason: 'x' }))).toBe('PAYMENT_NOT_FOUND');
  expect(await verify(await exported(), { replay: true })).toMatchObject({ verified: true });
});

test('a refund goes back to the budget that paid, once it is confirmed, and never more than was paid', async () => {
  const { procura, pay, call, effects } = await guarded(options);
  await procura.grants.issue(rootGrant({ authority_id: 'desk', actor: 'agent:desk', limits: budget('0.00') }));
  const refund = refunder(call);
  const paid = await pay({ invoice: 'A', amount: '100.00' }, {}, says('paid', 'po-1'));
  expect(await ending(refund('B', '1.00'))).toBe('PAYMENT_NOT_FOUND');
  expect(await ending(refund('A', '100.01'))).toBe('AMOUNT_EXCEEDED');
  const first = await refund('a', '60.00', says('queued', 're-1'), { grant: 'desk' });
  expect(await moneyOf(procura)).toMatchObject({ spent: '100.00', held: '0.00' });
  expect((await endings([1, 2, 3].map(() => refund('A', '30.00')))).sort()).toEqual([
    'AMOUNT_EXCEEDED',
    'AMOUNT_EXCEEDED',
    'done',
  ]);
  const report = (state) =>
    procura.payments.report({ tool: 'bank/refund', state, source: 'lookup', reference: 're-1' });
  await report('done');
  await report('done');
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', remaining: '90.00' });
  expect(await moneyOf(procura, 'desk')).toMatchObject({ spent: '0.00', remaining: '0.00' });
  expect(await ending(pay({ invoice: 'A' }))).toBe('DUPLICATE_REQUEST');
  expect(await records(procura)).toContainEqual(
    expect.objectContaining({ decisionId: first.decisionId, refunds: paid.decisionId }),
  );

  await report('failed');
  expect(await moneyOf(procura)).toMatchObject({ spent: '70.00' });
  const recall = (currency) => call('recall', { payout: 'po-1', amount: '20.00', currency });
  expect(await ending(recall('USD'))).toBe('AMOUNT_EXCEEDED');
  expect(await ending(recall('EUR'))).toBe('done');
  expect(await ending(recall('EUR'))).toBe('DUPLICATE_REQUEST');
  await procura.payments.reverse(paid.decisionId, { reason: 'the rest came back' });
  expect(await moneyOf(procura)).toMatchObject({ spent: '0.00' });
  expect(effects).toHaveLength(4);
});

test('a refund that is under way when its payment is reversed gives nothing more', async () => {
  const { procura, pay, call } = await guarded(options);
  await pay({ amount: '40.00' }, {}, says('paid'));
  const { decisionId } = await pay({ invoice: 'A' }, {}, says('paid'));
  const { wait, reached, open } = gate();
  const refunding = refunder(call)('A', '10.00', wait);
  await reached;
  await procura.payments.reverse(decisionId, { reason: 'returned' });
  open({ status: 'paid' });
  expect(await ending(refunding)).toBe('done');
  expect(await moneyOf(procura)).toMatchObject({ spent: '40.00' });
});

test('a refund of one item of a batch is bounded by that item', async () => {
  const { procura, call } = await guarded(options);
  const payments = ['A', 'B'].map((invoice, at) => ({ payee: { id: 's-1' }, invoice, cents: 1000 * (at + 1) }));
  await call('pay_batch', { payments });
  const refund = refunder(call);
  expect(await ending(refund('A', '10.01'))).toBe('AMOUNT_EXCEEDED');
  expect(await ending(refund('A', '10.00'))).toBe('done');
  expect(await ending(refund('A', '0.01'))).toBe('AMOUNT_EXCEEDED');
  expect(await ending(refund('B', '20.00'))).toBe('done');
  expect(await moneyOf(procura)).toMatchObject({ spent: '0.00' });
});

test('a batch is reversed item by item, and whole only if that is said', async () => {
  const { procura, call, pay } = await guarded(options);
  const payments = ['A', 'B', 'C'].map((invoice, at) => ({ payee: { id: 's-1' }, invoice, cents: 1000 * (at + 1) }));
  const { decisionId } = await call('pay_batch', { payments });
  const reverse = (items) => procura.payments.reverse(decisionId, { reason: 'returned', items });
  for (const items of [undefined, [], [0], [4], '2']) expect(await codeOf(reverse(items))).toBe('ARGUMENTS_INVALID');
  await refunder(call)('B', '5.00');
  await reverse([2]);
  expect(await reverse([2, 2])).toMatchObject({ money: [{ amount: '20.00' }] });
  expect(await moneyOf(procura)).toMatchObject({ spent: '40.00' });
  const again = (invoice) => pay({ invoice, amount: '1.00' }, {}, says('paid'));
  expect(await endings([again('A'), again('B')])).toEqual(['DUPLICATE_REQUEST', 'done']);
  await reverse('all');
  expect(await moneyOf(procura)).toMatchObject({ spent: '1.00' });
  expect(await endings([again('A'), again('B')])).toEqual(['done', 'DUPLICATE_REQUEST']);
});
