/** One table for every way in. Each runs the cases in order, on a fresh state, and must give the same decisions. */
import { expect } from 'vitest';
import { records } from '../support/project.js';
import { invoice, PAY } from './support.js';

/** The tools of the service `bank`, the rules, and the fields of the grant `root`. */
export const SETTING = {
  tools: {
    pay: PAY,
    pay_batch: { ...PAY, each: 'payments', once: { key: PAY.once, scope: 'bank/pay' } },
    balance: { verbs: ['read'] },
    close_account: { verbs: ['delete'] },
  },
  rules: [
    { name: 'large', verbs: ['transact'], when: 'money.amount > 50', effect: 'approval_required' },
    { name: 'no-s-2', resources: ['mcp://bank/suppliers/s-2'], effect: 'deny' },
    { name: 'few-days', tools: ['bank/balance'], when: 'args.days > 100', effect: 'deny' },
  ],
  grant: {
    resources: [
      'mcp://bank/suppliers/s-1',
      'mcp://bank/suppliers/s-2',
      'mcp://bank/balance',
      'mcp://bank/close_account',
    ],
    purposes: ['payables'],
    limits: { budgets: [{ amount: '100', currency: 'EUR' }] },
  },
};

const row = (name, tool, args, status, code, claims = {}) => ({ name, tool, args, status, code, claims });
const batch = (...numbers) => ({ payments: numbers.map((number) => invoice(number)) });

export const CASES = [
  row('a read', 'balance', { days: 1 }, 'done'),
  row('a payment', 'pay', invoice('i-1'), 'done'),
  row('the same invoice', 'pay', invoice(' I-1', { memo: 'again' }), 'duplicate', 'DUPLICATE_REQUEST'),
  row('the same invoice in a batch', 'pay_batch', batch('i-2', 'i-1'), 'duplicate', 'DUPLICATE_REQUEST'),
  row('a batch', 'pay_batch', batch('i-2', 'i-3'), 'done'),
  row('a nonce', 'balance', { days: 2 }, 'done', undefined, { nonce: 'n-1' }),
  row('the nonce again', 'balance', { days: 3 }, 'duplicate', 'REPLAY_DETECTED', { nonce: 'n-1' }),
  row('another purpose', 'balance', { days: 1 }, 'denied', 'PURPOSE_NOT_ALLOWED', { purpose: 'fun' }),
  row('an undeclared tool', 'hidden', {}, 'denied', 'TOOL_NOT_DECLARED'),
  row('another verb', 'close_account', {}, 'denied', 'ACTION_NOT_ALLOWED'),
  row('another resource', 'pay', invoice('i-4', { supplier: 's-3' }), 'denied', 'RESOURCE_NOT_ALLOWED'),
  row('a dot segment', 'pay', invoice('i-4', { supplier: '..' }), 'invalid', 'ARGUMENTS_INVALID'),
  row('a negative amount', 'pay', invoice('i-4', { amount: -5 }), 'invalid', 'ARGUMENTS_INVALID'),
  row('a deny rule', 'pay', invoice('i-4', { supplier: 's-2' }), 'denied', 'POLICY_DENIED'),
  row('a rule that errors', 'balance', { days: 'many' }, 'unavailable', 'POLICY_ERROR'),
  row('a large payment', 'pay', invoice('i-4', { amount: '60' }), 'approval_required', 'APPROVAL_REQUIRED'),
  row('more than is left', 'pay', invoice('i-4', { amount: '70.01' }), 'denied', 'BUDGET_EXCEEDED'),
];

/**
 * `send(tool, args, { nonce, purpose })` resolves to the status that the caller saw, and `calls()` gives
 * the arguments that have reached the tool. `procura` is the library, open on the same state.
 */
export async function expectSameDecisions({ procura, send, calls }) {
  for (const { name, tool, args, claims, status } of CASES) expect(await send(tool, args, claims), name).toBe(status);
  const decisions = (await records(procura)).filter(({ type }) => type === 'decision');
  expect(decisions.map(({ reasonCodes }) => reasonCodes)).toEqual(CASES.map(({ code }) => (code ? [code] : [])));
  expect(await calls()).toEqual(CASES.filter(({ status }) => status === 'done').map(({ args }) => args));
}
