import { expect, test } from 'vitest';
import { Engine } from '../../src/engine/engine.ts';
import { outlookOf } from '../../src/engine/outlook.ts';
import { ASK, guarded, PAY, PAY_BATCH } from '../support/guarded.js';
import { records } from '../support/project.js';
import { credentials } from '../support/served.js';

async function withOutlook(options) {
  const made = await guarded(options);
  const { tenant } = await credentials(made.site);
  const engine = new Engine(tenant, options.host);
  return { ...made, outlook: async (id) => outlookOf(engine, await tenant.approval(id)) };
}

test('an outlook holds without the secrets, writes nothing, and follows a block, a repeat and a standing approval', async () => {
  const rules = [{ ...ASK, approval: { standing: true } }];
  const { procura, pay, outlook } = await withOutlook({ rules, tools: { pay: { ...PAY, secret: ['memo'] } } });
  const asked = [];
  for (const args of [{ invoice: 'A', memo: 'x' }, { invoice: 'A' }, { invoice: 'B' }, { invoice: 'C' }])
    asked.push((await pay(args)).approvalId);
  const [secret, twin, covered, standing] = asked;
  await procura.approvals.approve(secret);
  const size = (await records(procura)).length;
  expect([await outlook(secret), await outlook(twin)]).toEqual([{ would: 'run' }, { would: 'run' }]);
  expect(await records(procura)).toHaveLength(size);

  expect((await pay({ invoice: 'A', memo: 'x' })).status).toBe('done');
  expect(await outlook(secret)).toBeUndefined();
  expect(await outlook(twin)).toMatchObject({ would: 'be_refused', reasons: [{ code: 'DUPLICATE_REQUEST' }] });
  await procura.approvals.approve(standing, { standing: { for: '1h' } });
  expect(await outlook(covered)).toEqual({ would: 'run_anyway' });
  await procura.actors.block('agent:worker');
  expect(await outlook(covered)).toMatchObject({ would: 'be_refused', reasons: [{ code: 'ACTOR_BLOCKED' }] });
});

test('a changed account shows in a fact about the invoice, and for each item of a batch', async () => {
  let changed;
  const invoice = ({ payee, invoice: number }) => ({ number, iban: payee.id === changed ? 'LT' : `DE-${payee.id}` });
  const { procura, call } = await guarded({
    rules: [{ name: 'large', when: 'money.amount > 50', effect: 'approval_required' }],
    tools: { pay_batch: { ...PAY_BATCH, facts: { invoice: { function: 'invoice' } } } },
    host: { facts: { invoice } },
  });
  const batch = (number, cents, ...ids) =>
    call('pay_batch', { payments: ids.map((id) => ({ payee: { id }, invoice: number, cents })) });
  const { approvalId } = await batch('A', 9000, 'one', 'two');
  await procura.approvals.approve(approvalId);
  await batch('A', 9000, 'one', 'two');
  changed = 'one';
  expect((await batch('B', 10, 'one')).status).toBe('done');
  const { changesSinceSeen } = await procura.approvals.show((await batch('C', 9000, 'new', 'two', 'one')).approvalId);
  expect(changesSinceSeen).toMatchObject([
    { item: 3, field: 'invoice.iban', before: 'DE-one', after: 'LT', approvalId },
  ]);
});
