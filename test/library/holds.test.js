import { expect, test } from 'vitest';
import { budget, codeOf, ending, eventually, gate, guarded, moneyOf, PAY, statesOf } from '../support/guarded.js';
import { records } from '../support/project.js';

const grant = { limits: budget('100.00') };
const fails = (fields) => () => Promise.reject(Object.assign(new Error('no reply'), fields));

/** A payment of the invoice i-1 that has timed out, and whose tool has yet to answer. */
async function timedOut() {
  const bank = await guarded({ grant, tools: { pay: { ...PAY, timeout: '30ms' } } });
  const tool = gate();
  const { status, decisionId } = await bank.pay({ invoice: 'i-1' }, {}, tool.wait);
  expect(status).toBe('outcome_unknown');
  return { ...bank, tool, decisionId };
}

test('a payment whose reply is lost is held, and no repeat of its invoice runs', async () => {
  const { procura, pay, call, effects } = await guarded({ grant });
  const lost = await pay({ invoice: 'Inv-7', memo: 'first' }, { nonce: 'a' }, fails());
  expect(lost).toMatchObject({ status: 'outcome_unknown', error: { message: 'no reply' } });

  for (const invoice of ['Inv-7', 'INV-7', ' inv-7 ', 'inv\u200b-7', 'ｉｎｖ-7']) {
    expect(await ending(pay({ invoice, memo: 'again' }, { nonce: 'b' }))).toBe('DUPLICATE_REQUEST');
  }
  const payments = ['other', 'inv-7'].map((invoice) => ({ payee: { id: 's-1' }, invoice, cents: 1000 }));
  expect(await ending(call('pay_batch', { payments }))).toBe('DUPLICATE_REQUEST');
  expect(await ending(pay({ invoice: 'other' }, { nonce: 'b' }))).toBe('done');

  expect(effects.map(({ invoice }) => invoice)).toEqual(['Inv-7', 'other']);
  expect(await procura.holds.list()).toMatchObject([
    {
      holdId: lost.decisionId,
      decisionId: lost.decisionId,
      cause: 'error_reply',
      money: [{ amount: '10.00', currency: 'EUR' }],
      args: { supplier: 's-1', invoice: 'Inv-7' },
    },
  ]);
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '10.00', remaining: '80.00' });
});

test('an exact business key tells letter cases apart', async () => {
  const { pay } = await guarded({ tools: { pay: { ...PAY, once: { key: ['invoice'], exact: true } } } });
  expect(await ending(pay({ invoice: 'a' }))).toBe('done');
  expect(await ending(pay({ invoice: 'A' }))).toBe('done');
  expect(await ending(pay({ invoice: 'a' }))).toBe('DUPLICATE_REQUEST');
});

test('releasing a hold frees its money, key and nonce; committing one spends them', async () => {
  const { procura, pay, effects } = await guarded({ grant });
  const keys = [];
  const send = () =>
    pay({ invoice: 'i-1' }, { nonce: 'n' }, (_, { idempotencyKey }) => {
      keys.push(idempotencyKey);
      throw new Error('no reply');
    });
  const first = await send();
  expect(await codeOf(procura.holds.release(first.decisionId, {}))).toBe('ARGUMENTS_INVALID');
  await procura.holds.release(first.decisionId, { reason: 'not on the statement', by: 'human:clerk' });
  expect(await codeOf(procura.holds.commit(first.decisionId, { reason: 'again' }))).toBe('HOLD_NOT_FOUND');

  const { idempotencyKey } = await procura.holds.commit((await send()).decisionId, { reason: 'on the statement' });
  expect(await ending(send())).toBe('REPLAY_DETECTED,DUPLICATE_REQUEST');
  expect(effects).toHaveLength(2);
  expect(keys).toEqual([idempotencyKey, idempotencyKey]);
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
  expect(await records(procura)).toContainEqual(
    expect.objectContaining({ state: 'released', by: 'human:clerk', reason: 'not on the statement' }),
  );
});

test('a late reply settles its hold', async () => {
  const { procura, tool, decisionId } = await timedOut();
  expect(await procura.holds.list()).toMatchObject([{ cause: 'timeout' }]);
  tool.open();
  await eventually(() => statesOf(procura, decisionId)).toEqual(['dispatched', 'unknown', 'committed']);
  expect(await procura.holds.list()).toEqual([]);
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
});

test.each(['release', 'commit'])('a success that comes after an operator chose %s is spent once', async (choice) => {
  const { procura, pay, tool, decisionId, effects } = await timedOut();
  await procura.holds[choice](decisionId, { reason: 'asked the bank' });
  tool.open();
  await eventually(() => statesOf(procura, decisionId)).toHaveLength(4);
  expect(await moneyOf(procura)).toMatchObject({ spent: '10.00', held: '0.00' });
  expect(await ending(pay({ invoice: 'i-1' }))).toBe('DUPLICATE_REQUEST');
  expect(effects).toHaveLength(1);
});

test('a timeout aborts the signal of the tool, and a call with nothing to hold leaves no hold', async () => {
  const { procura, call } = await guarded({ tools: { look: { verbs: ['read'], timeout: '30ms' } } });
  let signal;
  const outcome = await call('look', {}, {}, (_, dispatch) => {
    ({ signal } = dispatch);
    return gate().wait();
  });
  expect([outcome.status, signal.aborted]).toEqual(['outcome_unknown', true]);
  expect(await ending(call('look', {}, {}, fails()))).toBe('failed');
  expect(await procura.holds.list()).toEqual([]);
});

test('a call cancelled before it leaves takes nothing, and one cancelled after is held', async () => {
  const { procura, pay, effects } = await guarded({ grant });
  expect(await ending(pay({ invoice: 'i-1' }, { signal: AbortSignal.abort() }))).toBe('CALL_CANCELLED');
  expect(effects).toEqual([]);

  const [caller, tool] = [new AbortController(), gate()];
  const outcome = pay({ invoice: 'i-1' }, { signal: caller.signal }, tool.wait);
  await tool.reached;
  caller.abort();
  expect(await ending(outcome)).toBe('outcome_unknown');
  expect(await procura.holds.list()).toMatchObject([{ cause: 'cancelled' }]);
});

test.each([
  ['no-effect', {}, 'failed'],
  [{ 'no-effect': [400, 422] }, { status: 422 }, 'failed'],
  [{ 'no-effect': ['DECLINED'] }, { code: 'DECLINED' }, 'failed'],
  [{ 'no-effect': [400, 422] }, { status: 500 }, 'outcome_unknown'],
  [{ 'no-effect': [400, 422] }, {}, 'outcome_unknown'],
])('with errors: %j, the error %j ends as %s', async (errors, fields, status) => {
  const { pay } = await guarded({ grant, tools: { pay: { ...PAY, errors } } });
  expect(await ending(pay({ invoice: 'i-1' }, {}, fails(fields)))).toBe(status);
  expect(await ending(pay({ invoice: 'i-1' }))).toBe(status === 'failed' ? 'done' : 'DUPLICATE_REQUEST');
});

test('a timeout is held even where error replies have no effect', async () => {
  const { procura, pay } = await guarded({ tools: { pay: { ...PAY, errors: 'no-effect', timeout: '30ms' } } });
  const tool = gate();
  expect(await ending(pay({}, {}, tool.wait))).toBe('outcome_unknown');
  expect(await procura.holds.list()).toHaveLength(1);
  tool.fail(new Error('declined'));
  await eventually(() => procura.holds.list()).toEqual([]);
});

test('held money stays in a rolling window after spent money has left it', async () => {
  const { procura, pay } = await guarded({ grant: { limits: budget('20.00', '100ms') } });
  await pay({}, {}, fails());
  expect(await ending(pay())).toBe('done');
  await eventually(() => moneyOf(procura)).toMatchObject({ spent: '0.00', held: '10.00' });
  expect(await ending(pay({ amount: '10.01' }))).toBe('BUDGET_EXCEEDED');
  expect(await ending(pay())).toBe('done');
});

test('closing holds the call that has no answer, and takes no more', async () => {
  const { procura, pay, effects, worker } = await guarded();
  const tool = gate();
  const outcome = pay({}, {}, tool.wait);
  await tool.reached;
  await procura.close();
  expect([await ending(outcome), await ending(pay())]).toEqual(['outcome_unknown', 'STORE_UNAVAILABLE']);
  expect(effects).toHaveLength(1);
  expect(await (await worker()).procura.holds.list()).toHaveLength(1);
});
