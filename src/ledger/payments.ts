/** A payment after it is spent. It can still be reversed, or refunded, and either goes back to the accounts that paid. */
import { type Reason, refusal } from '../util/errors.ts';
import { formatMinor, type Money } from '../util/money.ts';
import { changeMeters, meterOf } from './accounts.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { freeKeys } from './keys.ts';
import { withAmended } from './meter.ts';
import type { Reservation, Ticket } from './rows/calls.ts';
import type { Payment, Refund, Return, Share } from './rows/payments.ts';
import { tallyReads, withdrawShares } from './tallies.ts';
import { type Details, transition } from './transition.ts';

const MAX_REFUNDS = 1000;

/** The rows that settling a call, or reversing its payment, can change. */
export function moneyReads(call: Ticket | Payment): Read[] {
  const { accounts, keys, nonce, shares, refund } = call;
  const reads: Read[] = accounts.map((account) => byId('accounts', account));
  for (const key of keys) reads.push(byId('keys', key));
  if (nonce) reads.push(byId('nonces', nonce));
  if (shares) reads.push(...tallyReads(shares));
  if (refund) reads.push(byId('payments', refund.payment), ...refund.accounts.map((id) => byId('accounts', id)));
  return reads;
}

export function keepPayment(books: Books, reservation: Reservation): void {
  const { id, tool, principal, actor, grant, chain, accounts, keys, nonce } = reservation;
  const { money, items, reference, account, shares, refund } = reservation;
  if (money.length === 0 && !refund && !reference) return;
  // biome-ignore format: every call that pays comes here, and a spread is slow
  books.put('payments', { id, tool, principal, actor, grant, chain, accounts, money, items, keys, nonce, reference, account, shares, refund, spentAtMs: books.nowMs });
}

export const adopt = (payment: Payment): Operation<Payment> => ({
  reads: [byId('payments', payment.id)],
  apply(books) {
    if (!books.get('payments', payment.id)) books.put('payments', payment);
    return books.need('payments', payment.id);
  },
});

const sumOf = (amounts: readonly Money[], currency: string): number =>
  amounts.reduce((sum, each) => (each.currency === currency ? sum + each.minor : sum), 0);

/** What was paid and not reversed, less some of its refunds. Those of an item that was reversed no longer count. */
function leftOf(payment: Payment, currency: string, returns: readonly Return[]): number {
  const { money, items = money, isReversed, reversedItems = [] } = payment;
  const reversed = new Set<number | undefined>(reversedItems);
  const paid = items.filter((_, index) => !reversed.has(index));
  const returned = returns.filter(({ item }) => !reversed.has(item));
  return isReversed ? 0 : Math.max(0, sumOf(paid, currency) - sumOf(returned, currency));
}

/** What still counts against its budgets. */
const outstanding = (payment: Payment, currency: string): number =>
  leftOf(payment, currency, payment.returns?.filter(({ isConfirmed }) => isConfirmed) ?? []);

/** Replaces a payment, and moves its accounts by as much as that changes. */
function amend(books: Books, before: Payment, after: Payment): void {
  books.put('payments', after);
  for (const { currency } of before.money) {
    const change = outstanding(after, currency) - outstanding(before, currency);
    if (change === 0) continue;
    changeMeters(books, before.accounts, 0, (meters, account) => {
      meters[currency] = withAmended(meterOf(account, currency), change, before.spentAtMs);
    });
  }
}

/** What can still be refunded. Refunds that are under way count, so two cannot both take the last of it. */
export function refundable(payment: Payment, { currency, item }: Refund): number {
  const { returns = [], items = [], reversedItems = [] } = payment;
  const left = returns.length < MAX_REFUNDS ? leftOf(payment, currency, returns) : 0;
  if (item === undefined) return left;
  const paid = reversedItems.includes(item) ? [] : items.slice(item, item + 1);
  const returned = returns.filter((each) => each.item === item);
  return Math.max(0, Math.min(left, sumOf(paid, currency) - sumOf(returned, currency)));
}

export function unrefundable(books: Books, { refund }: Ticket): Reason[] {
  if (!refund) return [];
  const payment = books.get('payments', refund.payment);
  const left = payment ? refundable(payment, refund) : 0;
  const amount = `${formatMinor(left, refund.currency)} ${refund.currency}`;
  if (refund.minor <= left) return [];
  return [{ code: 'AMOUNT_EXCEEDED', detail: `only ${amount} of the payment ${refund.payment} can be refunded` }];
}

/** Tells its payment what has become of a refund. The payment of a person who was erased is no longer there. */
export function noteRefund(books: Books, { id, refund }: Ticket | Payment, state: 'open' | 'confirmed' | 'void'): void {
  const payment = refund && books.get('payments', refund.payment);
  if (!payment) return;
  const { currency, minor, item } = refund;
  const own: Return = { id, currency, minor, item, isConfirmed: state === 'confirmed' || undefined };
  const others = payment.returns?.filter((each) => each.id !== id) ?? [];
  amend(books, payment, { ...payment, returns: state === 'void' ? others : [...others, own] });
}

export function freeNonce(books: Books, { id, nonce }: Ticket | Payment): void {
  if (nonce && books.get('nonces', nonce)?.decisionId === id) books.remove('nonces', nonce);
}

/** Undoes a payment that failed after it was spent. The next attempt at its business key gets another idempotency key. */
export function reverse(books: Books, id: string, details: Details): void {
  const payment = books.get('payments', id);
  if (!payment || payment.isReversed) return;
  amend(books, payment, { ...payment, isReversed: true });
  withdrawShares(books, payment.shares, payment.spentAtMs);
  noteRefund(books, payment, 'void');
  freeNonce(books, payment);
  freeKeys(books, payment, 'no_effect');
  // If an operator reconciled it, no late reply may now say that it stands.
  if (books.get('reservations', id)) books.remove('reservations', id);
  transition(books, payment, 'reversed', { reference: payment.reference, ...details });
}

/** Undoes some items of a batch that was spent, while others stand. The sums that rules read keep them. */
export function undoItems(books: Books, call: Ticket | Payment, items: readonly number[], details: Details): void {
  const { id, keys, items: money } = call;
  const payment = money && books.need('payments', id);
  if (payment) {
    const { shares = [], reversedItems = [], spentAtMs } = payment;
    // An instalment that failed is owed again.
    const invoiceOf = (item: number) => books.get('keys', keys[item] ?? '')?.event?.instalment?.of;
    const failedIn = (share: Share) =>
      items.reduce(
        (sum, item) => sum + (share.upTo && invoiceOf(item) === share.id ? (money[item]?.minor ?? 0) : 0),
        0,
      );
    const failed = shares.map((share) => ({ ...share, amount: failedIn(share) })).filter(({ amount }) => amount > 0);
    const left = payment.shares?.map((share) => ({ ...share, amount: share.amount - failedIn(share) }));
    withdrawShares(books, failed, spentAtMs);
    amend(books, payment, { ...payment, shares: left, reversedItems: [...reversedItems, ...items] });
  }
  freeKeys(books, { id, keys: items.flatMap((item) => keys[item] ?? []) }, 'no_effect');
  transition(books, call, 'reversed', { only: items.map((item) => item + 1), ...details });
}

function reverseItems(books: Books, id: string, items: readonly number[], details: Details): void {
  const payment = books.need('payments', id);
  const before = new Set(payment.reversedItems);
  const fresh = [...new Set(items)].filter((item) => !before.has(item));
  if (before.size + fresh.length === (payment.items?.length ?? 1)) reverse(books, id, details);
  else undoItems(books, payment, fresh, { reference: payment.reference, ...details });
}

/** An operator says that it failed, or that those items did. It is safe to repeat, and then gives false. */
export const reversal = (
  payment: Payment,
  items: readonly number[] | undefined,
  change: Details,
): Operation<boolean> => ({
  reads: [byId('payments', payment.id), byId('reservations', payment.id), ...moneyReads(payment)],
  apply(books) {
    const { id } = payment;
    const found = books.get('payments', id);
    if (!found) throw refusal('PAYMENT_NOT_FOUND', `there is no payment ${id}`);
    if (found.isReversed || items?.every((item) => found.reversedItems?.includes(item))) return false;
    const details = { cause: 'reconciled', ...change };
    if (items) reverseItems(books, id, items, details);
    else reverse(books, id, details);
    return true;
  },
});
