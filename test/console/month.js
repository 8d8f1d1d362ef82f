/** A tenant with a payment in each state, and the commands that an auditor runs. */
import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { DELEGABLE, guarded, PAY } from '../support/guarded.js';
import { BIN, rootGrant } from '../support/project.js';

const outcome = { field: 'status', reference: 'id', done: ['paid'], pending: ['queued'], failed: ['refused'] };

export const says = (status, id) => () => ({ status, id });
export const lost = () => Promise.reject(new Error('the connection was reset'));
export const batchOf = (...invoices) => ({
  payments: invoices.map((invoice, at) => ({ payee: { id: 'freight' }, invoice, cents: 10_000 * (at + 1) })),
});

export async function month(options) {
  const bank = await guarded({
    tools: { pay: { ...PAY, outcome }, refund: { verbs: ['transact'], money: { ...PAY.money, refund: true } } },
    rules: [{ name: 'large', tools: ['bank/pay'], when: 'money.amount > 1000.0', effect: 'approval_required' }],
    grant: DELEGABLE,
    ...options,
  });
  const { procura, call } = bank;
  await procura.grants.delegate('root', { authority_id: 'clerk', actor: 'subagent:clerk' });
  await procura.grants.issue(rootGrant({ authority_id: 'travel', principal: 'human:ada', actor: "agent:o'travel" }));
  const pay = (invoice, amount, { grant = 'root', status = 'paid', ...args } = {}) =>
    bank.pay({ invoice, amount, ...args }, { grant }, status === 'lost' ? lost : says(status, `po-${invoice}`));

  await procura.approvals.approve((await pay('RENT', '2000.10', { grant: 'clerk' })).approvalId, { by: 'human:cfo' });
  const rent = await pay('RENT', '2000.10', { grant: 'clerk' });
  await call('look', {});
  await pay('=HOTEL', '300.00', { grant: 'travel', supplier: 'Müller', currency: 'USD' });
  await pay('SLOW', '40.00', { status: 'queued' });
  await pay('LOST', '50.00', { status: 'lost' });
  await pay('DECLINED', '60.00', { status: 'refused' });
  await procura.payments.reverse((await pay('BOUNCED', '70.00')).decisionId, { by: 'human:cfo', reason: 'Returned.' });
  for (const [invoice, amount] of Object.entries({ BACK: '80.00', PART: '30.00' })) {
    await pay(invoice, '80.00');
    await call('refund', { supplier: 's-1', invoice, amount, currency: 'EUR' });
  }
  await call('pay_batch', batchOf('RUN-A', 'RUN-B'));
  return { ...bank, pay, rent };
}

/** Runs a command as a page shows it, in a folder that has nothing but downloads. */
export const shell = (command, cwd) =>
  promisify(exec)(`procura() { "${process.execPath}" "${BIN}" "$@"; }\n${command}`, { cwd });
