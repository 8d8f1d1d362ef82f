/**
 * Totals that span grants: what a rule's `sum` and `count` read, the instalments of one invoice, and when a fact last
 * changed. Each is one row of a fixed size, under an id that only the deployment's secret can make.
 */
import { inItem, type Reason } from '../util/errors.ts';
import { formatMinor } from '../util/money.ts';
import type { Movement } from './accounts.ts';
import { type Books, byId, type Read } from './books.ts';
import { type Meter, spentAfter, UNUSED, withAmended, withHeld, withSpent } from './meter.ts';
import type { Share, Sighting, Tally } from './rows/payments.ts';

export const tallyReads = (rows: readonly { readonly id: string }[] = []): Read[] =>
  rows.map(({ id }) => byId('tallies', id));

const tallyOf = (books: Books, id: string): Tally => (books.get('tallies', id) as Tally) ?? { id, meter: UNUSED };

/** What is held, and what was spent in the window that ends now. */
export function totalIn(books: Books, id: string, windowMs: number): number {
  const { meter } = tallyOf(books, id);
  return Number(BigInt(meter.held) + spentAfter(meter, books.nowMs - windowMs));
}

function keep(books: Books, { id, windowsMs, upTo }: Share, meter: Meter): void {
  const longestMs = meter.held === '0' ? windowsMs.at(-1) : undefined;
  const dueAtMs = longestMs && Math.max(books.nowMs, meter.spent.at(-1)?.[0] ?? 0) + longestMs;
  books.put('tallies', { id, meter, currency: upTo?.currency, dueAtMs });
}

export function postShares(books: Books, shares: readonly Share[] | undefined, { held, spends }: Movement): void {
  for (const share of shares ?? []) {
    const meter = withHeld(tallyOf(books, share.id).meter, share.amount * (held ?? 0));
    keep(books, share, spends ? withSpent(meter, share.amount, share, books.nowMs) : meter);
  }
}

/** Takes back what a payment added. Once that has left every window, its row may be a newer one. */
export function withdrawShares(books: Books, shares: readonly Share[] | undefined, spentAtMs: number): void {
  for (const share of shares ?? []) {
    if (books.nowMs - spentAtMs >= (share.windowsMs.at(-1) ?? Infinity)) continue;
    keep(books, share, withAmended(tallyOf(books, share.id).meter, -share.amount, spentAtMs));
  }
}

/** Why a call's instalments do not fit what is left of their invoices. */
export function overpaid(books: Books, shares: readonly Share[] = []): Reason[] {
  return shares.flatMap(({ id, amount, upTo, item }): Reason[] => {
    if (!upTo) return [];
    const [paid, { currency = upTo.currency }] = [totalIn(books, id, Infinity), tallyOf(books, id)];
    const left = upTo.minor - paid;
    const refuse = (code: Reason['code'], why: string) => [{ code, detail: inItem(item, why) }];
    if (paid > 0 && currency !== upTo.currency)
      return refuse('AMOUNT_EXCEEDED', `its earlier instalments were in ${currency}`);
    if (paid > 0 && left <= 0) return refuse('DUPLICATE_REQUEST', 'its business key is paid in full');
    const owed = `${formatMinor(left, upTo.currency)} ${upTo.currency}`;
    return amount > left ? refuse('AMOUNT_EXCEEDED', `only ${owed} is left to pay`) : [];
  });
}

/** When a fact that has this value now last changed. Undefined if it has not since it was first seen. */
export function changedAtMs(books: Books, { id, value }: Sighting): number | undefined {
  const last = books.get('tallies', id) as Sighting | undefined;
  return last && last.value !== value ? books.nowMs : last?.changedAtMs;
}

export function noteSightings(books: Books, sightings: readonly Sighting[] = []): void {
  for (const sighting of sightings) {
    const last = books.get('tallies', sighting.id) as Sighting | undefined;
    if (last?.value !== sighting.value)
      books.put('tallies', { ...sighting, changedAtMs: changedAtMs(books, sighting) });
  }
}
