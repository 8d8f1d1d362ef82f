/** Payments for a spreadsheet, which must read the figures as numbers and all else as it was typed. */
import { namedKey, textCell } from '../csv.ts';
import { FIGURES, type Payment, type Total } from './figures.ts';
import type { Dated } from './list.ts';

const BEFORE = ['date', 'key'];
const AFTER = [
  ...['amount', 'currency', 'state', 'refunded', 'spent', 'held', 'budgetSpent', 'budgetCurrency', 'rate', 'reference'],
  ...['kind', 'tool', 'resources', 'principal', 'actor', 'chain', 'approvers', 'requestedAt', 'paidAt', 'updatedAt'],
  ...['decisionId', 'item'],
];
const TOTALS = ['currency', 'atRates', 'payments', 'spent', 'refunded', 'held', 'heldEarlier'];

/** Procura wrote these, and a spreadsheet may convert them. */
const OWN: readonly string[] = [
  ...FIGURES,
  'date',
  'requestedAt',
  'paidAt',
  'updatedAt',
  'item',
  'payments',
  'atRates',
];

const cellsOf = (row: object, columns: readonly string[]): string[] =>
  columns.map((name) => (OWN.includes(name) ? String(Reflect.get(row, name) ?? '') : textCell(Reflect.get(row, name))));

/** Each argument of a business key has a column of its own too, such as `key.invoice`. */
const paymentsHeader = (keys: readonly string[]): string =>
  [...BEFORE, ...keys.map((name) => `key.${name}`), ...AFTER].map(textCell).join();

function paymentLine(payment: Payment<string>, keys: readonly string[]): string {
  const key = new Map(Object.entries(payment.key));
  const before = cellsOf({ ...payment, key: namedKey(key) }, BEFORE);
  return [...before, ...keys.map((name) => textCell(key.get(name))), ...cellsOf(payment, AFTER)].join();
}

/** The header depends on every row, so they are read twice. */
export async function* statementLines(
  dated: AsyncIterable<Dated>,
  ahead: AsyncIterable<Dated>,
): AsyncGenerator<string> {
  const names = new Set<string>();
  let isAscii = true;
  for await (const { payments } of ahead) {
    for (const { key } of payments) for (const name in key) names.add(name);
    isAscii &&= /^[ -~]*$/.test(JSON.stringify(payments));
  }
  const keys = [...names];
  // Excel reads UTF-8 only behind a byte order mark, which many programs would take for a part of the first name.
  yield (isAscii ? '' : '\ufeff') + paymentsHeader(keys);
  for await (const { payments } of dated) for (const payment of payments) yield paymentLine(payment, keys);
}

export const totalsLines = (totals: readonly Total<string>[]): string[] => [
  TOTALS.join(),
  ...totals.map((total) => cellsOf(total, TOTALS).join()),
];
