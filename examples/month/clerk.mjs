/**
 * A sub-agent, with a script in place of a model. It has its own token, and no key of the bank's.
 *
 *   node clerk.mjs SUPPLIER [pay|refund INVOICE [AMOUNT]]
 *
 * With only a supplier, it pays that supplier's ordinary invoices.
 */
import { readFileSync } from 'node:fs';

const { BANK_URL, PROCURA_URL } = process.env;
const [supplier, verb = 'pay', named, part] = process.argv.slice(2);
const authorization = `Bearer ${readFileSync(`${supplier}.token`, 'utf8').trim()}`;

const outcomes = new Map();
for (const invoice of named ? [named] : Array.from({ length: 195 }, (_, index) => `INV-${index + 1}`)) {
  const due = await (await fetch(`${BANK_URL}/erp/invoices/${invoice}`)).json();
  if (due.supplier !== supplier) continue;
  const answer = await fetch(`${PROCURA_URL}/api/bank/${verb === 'pay' ? 'payouts' : 'refunds'}`, {
    method: 'POST',
    headers: { authorization, 'content-type': 'application/json' },
    body: JSON.stringify({ supplier, invoice, amount: part ?? due.total }),
  }).catch(() => undefined);
  const outcome = answer ? (answer.headers.get('procura-outcome') ?? `HTTP ${answer.status}`) : 'no answer';
  outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
}
for (const [outcome, count] of outcomes) console.log(`${named ?? `${supplier}: ${count}`} ${outcome}`);
