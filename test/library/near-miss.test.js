import { expect, test } from 'vitest';
import { ASK, guarded, PAY } from '../support/guarded.js';
import { rootGrant } from '../support/project.js';

const ARGS = { element: 'Submit button', ref: 'e7', pin: '1234' };

async function approved() {
  const tools = { click: { verbs: ['read'], secret: ['pin'] } };
  const made = await guarded({ tools, rules: [{ name: 'ask', effect: 'approval_required' }] });
  const click = (args, options) => made.call('click', { ...ARGS, ...args }, options);
  const { approvalId } = await click();
  expect((await click({ ref: 'e9' })).message).not.toContain('differs');
  await made.procura.approvals.approve(approvalId);
  return { ...made, click, approvalId };
}

test('an agent that rewords an approved call is told which arguments differ, by any worker', async () => {
  const { click, worker, approvalId, effects } = await approved();
  const { message } = await (await worker()).call('click', { ref: 'e7', pin: '1234', element: 'Submit', wait: 1 });
  expect(message).toContain(
    `Your request ${approvalId} is approved, but this call differs from it in "element", "wait".`,
  );
  expect(message).not.toContain('Submit');
  expect([(await click()).status, effects]).toEqual(['done', [ARGS]]);
  expect((await click({ element: 'Send' })).message).not.toContain('differs');
});

test("it learns nothing of a secret, or of another tool's, grant's or context's request", async () => {
  const { click, call, procura } = await approved();
  await procura.grants.issue(rootGrant({ authority_id: 'other' }));
  const outcomes = await Promise.all([
    click({ pin: '0000' }),
    click({ ref: 'e8' }, { grant: 'other' }),
    click({ ref: 'e8' }, { context: 'other' }),
    call('look', ARGS),
  ]);
  for (const outcome of outcomes)
    expect(outcome).toMatchObject({ status: 'approval_required', message: expect.not.stringContaining('differs') });
  expect((await click({ pin: '0000', ref: 'e8' })).message).toContain('differs from it in "ref".');
});

test('the operator, and never the agent, is told which field of a fact voided an approval', async () => {
  let clock = 0;
  const supplier = () => ({ name: 'Acme', bank: { iban: 'DE02', checked_at: clock }, synced_at: clock });
  const toolsWith = (fields) => ({ pay: { ...PAY, facts: { supplier: { function: 'supplier', fields } } } });
  const rules = [{ ...ASK, approval: { standing: true } }];
  async function askedAgain(fields, options, again = { invoice: 'A-1' }) {
    const made = await guarded({ rules, tools: toolsWith(fields), host: { facts: { supplier } } });
    const { approvalId } = await made.pay({ invoice: 'A-1' });
    await made.procura.approvals.approve(approvalId, options);
    clock++;
    return { ...made, approvalId, outcome: await made.pay(again) };
  }

  const { procura, pay, site, approvalId, outcome } = await askedAgain();
  expect(JSON.stringify(outcome)).not.toMatch(/synced|checked|supplier|differs/);
  expect((await procura.approvals.show(approvalId)).status).toBe('cancelled');
  await pay({ invoice: 'B-7' });
  const changedFacts = {
    approvalId,
    fields: ['supplier.bank.checked_at', 'supplier.synced_at'],
    advice: expect.stringContaining('give the fact "supplier" of bank/pay "fields: [name, bank.iban]"'),
  };
  expect((await procura.approvals.list()).map((each) => each.changedFacts)).toEqual([changedFacts, undefined]);
  expect((await procura.approvals.show(outcome.approvalId)).changedFacts).toEqual(changedFacts);
  expect((await site.cli(['approvals', 'list'])).stdout).toContain(`supplier.synced_at changed since ${approvalId}`);

  const stood = await askedAgain(undefined, { standing: { for: '1h' } }, { invoice: 'B-7' });
  expect((await stood.procura.approvals.show(stood.outcome.approvalId)).changedFacts.fields).toEqual(
    changedFacts.fields,
  );
  expect((await askedAgain(['name', 'bank.iban'])).outcome.status).toBe('done');
});
