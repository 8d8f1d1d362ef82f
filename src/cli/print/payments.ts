/** Prints payments as they are read, so that a list of any length fits in memory. */
import { namedKey } from '../../evidence/csv.ts';
import { statementLines, totalsLines } from '../../evidence/payments/csv.ts';
import { type Payment, withNumbers } from '../../evidence/payments/figures.ts';
import type { Source } from '../../evidence/payments/histories.ts';
import { PaymentList, type Summary } from '../../evidence/payments/list.ts';
import { type PaymentFilter, type Scope, scopeOf } from '../../evidence/payments/scope.ts';
import { stringify } from '../../util/json.ts';
import { visibleLines, warn } from '../../util/text.ts';
import { columns, print, printJson, table, writeLine } from '../output.ts';

interface Form {
  readonly format: 'text' | 'csv' | 'json';
  readonly onlyTotals: boolean;
}

type Payments = AsyncIterable<Payment<string>>;

/** A table's columns line up for this many rows, and then its head comes again. */
const TABLE_ROWS = 1000;

async function* each(list: PaymentList): Payments {
  for await (const { payments } of list.payments()) yield* payments;
}

export async function printPayments(source: Source, filter: PaymentFilter, nowMs: number, form: Form): Promise<void> {
  const { format, onlyTotals } = form;
  const scope = await scopeOf(source, filter, nowMs);
  const list = new PaymentList(source, scope);
  if (onlyTotals) for await (const _ of list.payments());
  else if (format === 'csv')
    for await (const line of statementLines(list.payments(), new PaymentList(source, scope).payments()))
      await writeLine(line);
  else await (format === 'json' ? printArray : printTables)(each(list));

  const summary = await list.summary();
  if (format === 'text') await print(describe(summary, scope));
  else if (onlyTotals && format === 'csv') await writeLine(totalsLines(summary.totals).join('\n'));
  else if (onlyTotals) await printJson({ ...summary, totals: summary.totals.map((total) => withNumbers(total)) });
  for (const gap of summary.incomplete) warn(`this list is incomplete. ${gap}`);
}

async function printArray(payments: Payments): Promise<void> {
  let last: string | undefined;
  for await (const payment of payments) {
    if (last) await writeLine(`${last},`);
    last = (last ? '' : '[') + visibleLines(stringify(withNumbers(payment)));
  }
  await writeLine(`${last ?? '['}]`);
}

async function printTables(payments: Payments): Promise<void> {
  const head = ['DATE', 'KEY', 'AMOUNT', 'STATE', 'SPENT', 'REFERENCE', 'CHAIN', 'APPROVERS', 'DECISION'];
  const rows: string[][] = [];
  const flush = async () => rows.length > 0 && print(`${columns([head, ...rows.splice(0)])}\n`);
  for await (const { date, key, amount, currency, state, spent = '', reference = '', ...who } of payments) {
    const about = namedKey(Object.entries(key)) || who.tool;
    const money = currency ? `${amount} ${currency}` : '[erased]';
    rows.push([
      date,
      about,
      money,
      state,
      spent,
      reference,
      who.chain.join(' > '),
      who.approvers.join(', '),
      who.item ? `${who.decisionId} --item ${who.item}` : who.decisionId,
    ]);
    if (rows.length === TABLE_ROWS) await flush();
  }
  await flush();
}

function describe({ since, until, totals, incomplete }: Summary<string>, { timeZone }: Scope): string {
  const rows = totals.map(({ currency, atRates, payments, spent, refunded, held, heldEarlier }) => [
    atRates ? `${currency}, with others at its rates` : currency,
    ...[String(payments), spent, refunded, held, ...(since ? [heldEarlier] : [])],
  ]);
  const head = ['TOTAL', 'PAYMENTS', 'SPENT', 'REFUNDED', 'HELD', ...(since ? ['HELD FROM EARLIER'] : [])];
  const period = [since && `from ${since}`, until && `before ${until}`].filter(Boolean).join(' and ');
  const verdict = incomplete.length > 0 ? ' This list is incomplete.' : '';
  return `${table(head, rows, 'No payments.')}\n\nDates are in ${timeZone}.${period && ` It covers the time ${period}.`}${verdict}`;
}
