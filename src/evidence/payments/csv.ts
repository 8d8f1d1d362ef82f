/** Payments for a spreadsheet, which must read the figures as numbers and all else as it was typed. */
import { namedKey, textCell } from '../csv.ts';
import { FIGURES, type Payment, type Total } from './figures.ts';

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
export const paymentsHeader = (keys: readonly string[]): string =>
  [...BEFORE, ...keys.map((name) => `key.${name}`), ...AFTER].map(textCell).join();

export function paymentLine(payment: Payment<string>, keys: readonly string[]): string {
  const key = new Map(Object.entries(payment.key));
  const before = cellsOf({ ...payment, key: namedKey(key) }, BEFORE);
  return [...before, ...keys.map((name) => textCell(key.get(name))), ...cellsOf(payment, AFTER)].join();
}

export const totalsLines = (totals: readonly Total<string>[]): string[] => [
  TOTALS.join(),
  ...totals.map((total) => cellsOf(total, TOTALS).join()),
];
