/** One business event never runs twice unasked, and a different one always has a way to run. */
import { expect, test } from 'vitest';
import { ASK, captureStderr, codeOf, ending, endings, gate, guarded, PAY } from '../support/guarded.js';
import { records, rootGrant } from '../support/project.js';

const BATCH = { ...PAY, each: 'payments' };
const payment = (invoice, fields) => ({ supplier: 's-1', invoice, amount: '10.00', currency: 'EUR', ...fields });
const fails = (fields) => () => Promise.reject(Object.assign(new Error('no'), fields));
const keyOf = async (send) => (await send((_, { idempotencyKey }) => idempotencyKey)).value;

test('tenants and deployments that pay one invoice give its tool different idempotency keys', async () => {
  const [one, another] = [await guarded(), await guarded()];
  const tenant = await one.worker({ tenant: 'other' });
  await tenant.procura.grants.issue(rootGrant());
  const keys = await Promise.all(
    [one, tenant, another].map(({ pay }) => keyOf((act) => pay({ invoice: 'INV-77' }, {}, act))),
  );
  expect(new Set(keys).size).toBe(3);
});

test.each([
  ['pay', (invoice) => payment(invoice)],
  ['batch', (invoice) => ({ payments: [payment(invoice), payment('second')] })],
])(
  '%s gets a new idempotency key after a definite refusal, and the same after an unknown outcome',
  async (tool, argsOf) => {
    const errors = { 'no-effect': [402] };
    const { procura, call } = await guarded({ tools: { pay: { ...PAY, errors }, batch: { ...BATCH, errors } } });
    const keys = [];
    const send = (status) =>
      call(
        tool,
        argsOf('i-1'),
        {},
        (_, { idempotencyKey }) => keys.push(idempotencyKey) && status && fails({ status })(),
      );
    await send(402);
    await send(402);
    const { decisionId } = await send(500);
    expect(await procura.holds.list()).toMatchObject([{ idempotencyKey: keys[2] }]);
    await procura.holds.release(decisionId, { reason: 'not on the statement' });
    expect(await ending(send())).toBe('done');
    expect([new Set(keys).size, keys[3]]).toEqual([3, keys[2]]);
  },
);

test('a repeat through another money tool needs a person, who sees the earlier payment', async () => {
  const wire = { ...PAY, once: ['invoice', 'supplier'] };
  const { procura, pay, call, effects } = await guarded({ tools: { batch: BATCH, wire } });
  const { decisionId } = await pay({ invoice: 'INV-1' });
  const batch = { payments: [payment('INV-2'), payment('inv 1')] };
  const asked = await call('batch', batch);
  expect([asked.status, await ending(call('wire', payment('INV-1')))]).toEqual([
    'approval_required',
    'APPROVAL_REQUIRED',
  ]);
  expect(effects).toHaveLength(1);
  expect((await procura.approvals.show(asked.approvalId)).precedents).toMatchObject([
    { kind: 'call', item: 2, decisionId, tool: 'bank/pay', key: { invoice: 'INV-1' }, money: { amount: '10.00' } },
  ]);
  expect(asked.message).not.toContain('10.00');

  await procura.approvals.approve(asked.approvalId);
  expect([await ending(call('batch', batch)), await ending(call('batch', batch))]).toEqual([
    'done',
    'DUPLICATE_REQUEST',
  ]);
});

test.each([
  ['the same stated scope', { scope: 'bank/pay' }, 'DUPLICATE_REQUEST'],
  ['another stated scope', { scope: 'refunds' }, 'done'],
  ['its own name as its scope', { scope: 'bank/other' }, 'done'],
  ['other names', { key: ['supplier', 'order'] }, 'done'],
])('a tool with %s is settled without a person', async (_, once, expected) => {
  const other = { ...PAY, once: { key: PAY.once, ...once } };
  const { pay, call } = await guarded({ tools: { other } });
  await pay({ invoice: 'first' });
  expect(await ending(call('other', payment('first', { order: 'first' })))).toBe(expected);
  await call('other', payment('second', { order: 'second' }));
  expect(await ending(pay({ invoice: 'second' }))).toBe(expected);
});

test('a tool that moves no money shares no event with one that does', async () => {
  const { pay, call } = await guarded({ tools: { remind: { verbs: ['read'], once: PAY.once } } });
  expect([await ending(call('remind', payment('i-1'))), await ending(pay({ invoice: 'i-1' }))]).toEqual([
    'done',
    'done',
  ]);
});

test('an invoice stays paid when its tool is given a scope, or is renamed', async () => {
  const { site, pay, worker } = await guarded();
  await pay({ invoice: 'i-1' });
  for (const tools of [{ pay: { ...PAY, once: { key: PAY.once, scope: 'invoices' } } }, { transfer: PAY }]) {
    site.write('procura.yaml', { explain: true, services: { bank: { tools } } });
    expect(await ending((await worker()).call(Object.keys(tools)[0], payment('i-1')))).toBe('APPROVAL_REQUIRED');
  }
});

test('each other spelling of a paid invoice needs a person', async () => {
  const { pay, call, effects } = await guarded();
  await pay({ invoice: 'INV-001' });
  const spellings = [
    'inv 001',
    'INV001',
    'INV–001',
    'INV-001.',
    'INV−001',
    '#INV/001',
    'INV_0001',
    'ÍNV-1',
    'I.N.V. 001',
    '001',
    'Invoice no. INV-001',
  ];
  expect(await endings(spellings.map((invoice) => pay({ invoice })))).toEqual(spellings.map(() => 'APPROVAL_REQUIRED'));
  expect(await ending(pay({ supplier: 'S 1', invoice: 'INV-001' }))).toBe('APPROVAL_REQUIRED');
  const payments = [{ payee: { id: 's-1' }, invoice: 'inv 001', cents: 1000 }];
  expect(await ending(call('pay_batch', { payments }))).toBe('APPROVAL_REQUIRED');
  expect(effects).toHaveLength(1);
});

test.each([
  ['INV-2026-0042', 'INV-2026-42'],
  ['INV-2026-42', 'INV-2026-042'],
  ['2026/007', '2026/7'],
  ['2026-0042', '20260042'],
  ['20260042', '2026 0042'],
])('after %s, %s needs a person', async (first, second) => {
  const { pay } = await guarded();
  expect([await ending(pay({ invoice: first })), await ending(pay({ invoice: second }))]).toEqual([
    'done',
    'APPROVAL_REQUIRED',
  ]);
});

test('a tool whose key has the same names in other words needs a person for a repeat', async () => {
  const { pay, call } = await guarded({ tools: { wire: { ...PAY, once: ['invoice_no', 'vendorId'] } } });
  await pay({ invoice: 'i-1' });
  expect(await ending(call('wire', payment('other', { vendorId: 's-1', invoice_no: 'i-1' })))).toBe(
    'APPROVAL_REQUIRED',
  );
  expect(await ending(call('wire', payment('other', { vendorId: 's-1', invoice_no: 'i-2' })))).toBe('done');
});

test('different invoices run unasked, as do all spellings of an exact key', async () => {
  const { pay, call } = await guarded({
    tools: { exact: { ...PAY, once: { key: PAY.once, exact: true, scope: 'exact' } } },
  });
  for (const invoice of [
    '1-23',
    '12-3',
    '10-23',
    '1-230',
    'A-1',
    'A-10',
    'A-100',
    'A-101',
    'A-11',
    'A-10b',
    '★',
    '☆',
    '--',
    '..',
    'कि',
    'की',
  ])
    expect(await ending(pay({ invoice })), invoice).toBe('done');
  for (const invoice of ['INV-001', 'inv 001', 'INV001'])
    expect(await ending(call('exact', payment(invoice)))).toBe('done');
});

test('of two spellings that come at once, from two workers or in one batch, one at most runs unasked', async () => {
  const { pay, call, worker, effects } = await guarded({ tools: { batch: BATCH } });
  const other = await worker();
  const outcomes = await endings([pay({ invoice: 'INV-5' }), other.pay({ invoice: 'INV 5' })]);
  expect(outcomes.sort()).toEqual(['APPROVAL_REQUIRED', 'done']);
  expect(await ending(call('batch', { payments: [payment('INV-6'), payment('INV6')] }))).toBe('APPROVAL_REQUIRED');
  expect(effects).toHaveLength(1);
});

test('a held payment is a precedent, and one that was released is none', async () => {
  const { procura, pay } = await guarded();
  const { decisionId } = await pay({ invoice: 'INV-1' }, {}, fails());
  expect(await ending(pay({ invoice: 'INV 1' }))).toBe('APPROVAL_REQUIRED');
  await procura.holds.release(decisionId, { reason: 'not on the statement' });
  expect(await ending(pay({ invoice: 'INV 1' }))).toBe('done');
});

test('an approval does not cover a repeat that its approver was not shown, and no standing one covers any', async () => {
  const { procura, pay, effects } = await guarded({ rules: [{ ...ASK, approval: { standing: true } }] });
  const [first, second] = [await pay({ invoice: 'INV-1' }), await pay({ invoice: 'INV 1' })];
  await procura.approvals.approve(second.approvalId);
  await procura.approvals.approve(first.approvalId, { standing: { for: '1h' } });
  expect(await ending(pay({ invoice: 'INV-1' }))).toBe('done');

  const again = await pay({ invoice: 'INV 1' });
  expect(again).toMatchObject({
    status: 'approval_required',
    approvalId: expect.not.stringMatching(second.approvalId),
  });
  expect(await codeOf(procura.approvals.approve(again.approvalId, { standing: { for: '1h' } }))).toBe(
    'STANDING_NOT_ALLOWED',
  );
  expect(effects).toHaveLength(1);
});

test("a possible repeat goes to the grant's approvers, and observe mode does not waive it", async () => {
  captureStderr();
  const { procura, pay } = await guarded({
    config: { observe: true },
    grant: { limits: { approvers: ['human:cfo'] } },
  });
  await pay({ invoice: 'INV-1' });
  const { approvalId } = await pay({ invoice: 'INV 1' });
  expect((await procura.approvals.approve(approvalId, { by: 'human:clerk' })).status).toBe('pending');
  await procura.approvals.approve(approvalId, { by: 'human:cfo' });
  expect(await ending(pay({ invoice: 'INV 1' }))).toBe('done');
});

test('an invoice that a person rejected needs a person in any form, who sees the rejection', async () => {
  const rules = [{ ...ASK, when: 'money.amount > 5000' }];
  const { procura, pay, call, effects } = await guarded({ rules, tools: { batch: BATCH } });
  const fraud = { invoice: 'INV-9', amount: '7200.00' };
  const { approvalId } = await pay(fraud);
  await procura.approvals.reject(approvalId, { by: 'human:cfo', note: 'fraud' });
  expect(await ending(pay(fraud))).toBe('APPROVAL_REJECTED');

  const smaller = { ...fraud, amount: '5000.00' };
  const forms = [
    pay(smaller),
    pay({ ...fraud, memo: 'urgent' }),
    pay({ invoice: 'inv 9' }),
    call('batch', { payments: [payment('INV-9')] }),
  ];
  const outcomes = await Promise.all(forms);
  for (const outcome of outcomes) {
    expect((await procura.approvals.show(outcome.approvalId)).precedents).toMatchObject([
      { kind: 'rejection', approvalId, by: 'human:cfo', note: 'fraud', money: { amount: '7200.00' } },
    ]);
  }
  expect(effects).toEqual([]);
  await procura.approvals.approve(outcomes[0].approvalId);
  expect(await ending(pay(smaller))).toBe('done');
});

test.each([
  ['no-effect', { status: 502 }, 'outcome_unknown'],
  ['no-effect', { statusCode: '503' }, 'outcome_unknown'],
  ['no-effect', { code: 'ERR_BAD_RESPONSE', response: { status: 504 } }, 'outcome_unknown'],
  ['no-effect', { cause: { code: 'ECONNRESET' } }, 'outcome_unknown'],
  ['no-effect', { name: 'TimeoutError', code: 23 }, 'outcome_unknown'],
  ['no-effect', { cause: { code: 'ECONNREFUSED' } }, 'failed'],
  ['no-effect', { code: -32001 }, 'outcome_unknown'],
  ['no-effect', { code: -32000 }, 'outcome_unknown'],
  ['no-effect', { code: -32603 }, 'outcome_unknown'],
  ['no-effect', { code: -32602 }, 'failed'],
  ['no-effect', { status: 402 }, 'failed'],
  [{ 'no-effect': [503] }, { status: 503 }, 'failed'],
])('with errors: %j, the error %j ends as %s', async (errors, fields, status) => {
  const { pay } = await guarded({ tools: { pay: { ...PAY, errors } } });
  expect(await ending(pay({ invoice: 'i-1' }, {}, fails(fields)))).toBe(status);
  expect(await ending(pay({ invoice: 'i-1' }))).toBe(status === 'failed' ? 'done' : 'DUPLICATE_REQUEST');
});

test('a hold has every digit of its invoice', async () => {
  const { site, procura, pay } = await guarded();
  await pay({ invoice: 1234567890123456789n }, {}, fails());
  expect(String((await procura.holds.list())[0].args.invoice)).toBe('1234567890123456789');
  for (const flags of [[], ['--json']])
    expect((await site.cli(['holds', 'list', ...flags])).stdout).toContain('1234567890123456789');
});

test.each([undefined, { calls: 1 }])(
  'an approval (standing: %j) whose call never left can still be used, once',
  async (standing) => {
    let isDown = true;
    const { procura, pay, effects } = await guarded({
      rules: [{ ...ASK, approval: { standing: true }, obligations: ['notify'] }],
      tools: { pay: { ...PAY, once: undefined } },
      host: { obligations: { notify: () => isDown && fails()() } },
    });
    const send = () => pay({ invoice: 'i-1' });
    const { approvalId } = await send();
    await procura.approvals.approve(approvalId, { standing });
    expect(await ending(send())).toBe('OBLIGATION_FAILED');
    isDown = false;
    expect([await ending(send()), await ending(send())]).toEqual(['done', 'APPROVAL_REQUIRED']);
    expect(effects).toHaveLength(1);
    expect(await records(procura)).toContainEqual(expect.objectContaining({ type: 'approval.restored', approvalId }));
  },
);

test('an approval is not given back past a suspension', async () => {
  const notify = gate();
  const { procura, pay } = await guarded({
    rules: [{ ...ASK, obligations: ['notify'] }],
    host: { obligations: { notify: notify.wait } },
  });
  const send = () => pay({ invoice: 'i-1' });
  await procura.approvals.approve((await send()).approvalId);
  const outcome = send();
  await notify.reached;
  await procura.grants.suspend('root');
  await procura.grants.resume('root');
  notify.open();
  expect([await ending(outcome), await ending(send())]).toEqual(['DECISION_EXPIRED', 'APPROVAL_REQUIRED']);
});

test("rejected spellings do not push the payment out of the approver's sight", async () => {
  const { procura, pay } = await guarded();
  const paid = await pay({ invoice: 'INV-1' });
  for (let dots = 1; dots <= 6; dots++)
    await procura.approvals.reject((await pay({ invoice: `INV-1${'.'.repeat(dots)}` })).approvalId);
  const { precedents } = await procura.approvals.show((await pay({ invoice: 'INV 1' })).approvalId);
  expect(precedents.map(({ kind }) => kind)).toEqual(['call', ...Array(5).fill('rejection')]);
  expect(precedents[0].decisionId).toBe(paid.decisionId);
});
