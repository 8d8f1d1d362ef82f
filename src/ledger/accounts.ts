import type { Link } from '../core/grants/chain.ts';
import { type Cap, describeBudget } from '../core/grants/limits.ts';
import type { Reason } from '../util/errors.ts';
import { formatMinor, type Money } from '../util/money.ts';
import type { Books } from './books.ts';
import type { Account, Meter, Ticket } from './rows.ts';

/** Each limit of each ancestor that one more call with this money would pass. */
export function exceeded(books: Books, links: readonly Link[], money: readonly Money[]): Reason[] {
  const reasons: Reason[] = [];
  for (const { id: grant, account: accountId, caps, statement } of links) {
    const account = books.need('accounts', accountId);
    const calls = statement.limits?.calls;
    if (calls !== undefined && account.calls >= calls) {
      reasons.push({ code: 'CALL_LIMIT_EXCEEDED', grant, detail: `${grant} has used all of its ${calls} calls` });
    }
    if (!caps) continue;
    for (const { currency, minor } of money) {
      const applying = caps.filter((cap) => cap.currency === currency);
      if (applying.length === 0)
        reasons.push({ code: 'BUDGET_EXCEEDED', grant, detail: `${grant} has no budget in ${currency}` });
      for (const cap of applying) {
        const { free } = usageOf(account, cap, books.nowMs);
        if (BigInt(minor) <= free) continue;
        const detail = `${grant} has ${formatMinor(free, currency)} left of ${describeBudget(cap.stated)}`;
        reasons.push({ code: 'BUDGET_EXCEEDED', grant, detail });
      }
    }
  }
  return reasons;
}

function usageOf(account: Account, { currency, minor, windowMs }: Cap, nowMs: number) {
  const meter = meterOf(account, currency);
  const spent = spentIn(meter, windowMs, nowMs);
  const held = BigInt(meter.held);
  return { spent, held, free: spent + held < minor ? minor - spent - held : 0n };
}

/** How much of a grant's limits it and its descendants have used. Amounts are in major units. */
export interface Usage {
  grant: string;
  calls: { used: number; limit?: number | undefined };
  budgets: {
    amount: string;
    currency: string;
    per?: string | undefined;
    spent: string;
    held: string;
    remaining: string;
  }[];
}

export function usage({ id, caps = [], statement }: Link, account: Account, nowMs: number): Usage {
  return {
    grant: id,
    calls: { used: account.calls, limit: statement.limits?.calls },
    budgets: caps.map((cap) => {
      const { spent, held, free } = usageOf(account, cap, nowMs);
      const major = (minor: bigint) => formatMinor(minor, cap.currency);
      return { ...cap.stated, spent: major(spent), held: major(held), remaining: major(free) };
    }),
  };
}

/** How a reservation's call and money move on every account of its chain. */
export interface Movement {
  readonly calls?: 1 | -1;
  readonly held?: 1 | -1;
  readonly spends?: true;
}

export function post(books: Books, { accounts, money }: Ticket, { calls, held, spends }: Movement): void {
  if (!calls && money.length === 0) return;
  for (const id of accounts) {
    const account = books.need('accounts', id);
    const { windowsMs, holds } = account;
    const meters = { ...account.meters };
    for (const { currency, minor } of money) {
      const meter = withHeld(meterOf(account, currency), minor * (held ?? 0));
      meters[currency] = spends ? withSpent(meter, minor, windowsMs, books.nowMs) : meter;
    }
    books.put('accounts', { id, calls: account.calls + (calls ?? 0), meters, windowsMs, holds });
  }
}

/** A rolling window is kept in this many slices. Money leaves it never early, and at most one slice late. */
const SLICES = 100;

const UNUSED: Meter = { held: '0', spent: [] };

export const meterOf = ({ meters }: Account, currency: string): Meter => meters[currency] ?? UNUSED;

const totalOf = ({ spent }: Meter): bigint => BigInt(spent.at(-1)?.[1] ?? 0);

/** What was spent in the window that ends now. An infinite window is the grant's life. */
export function spentIn(meter: Meter, windowMs: number, nowMs: number): bigint {
  const before = meter.spent.findLast(([atMs]) => atMs <= nowMs - windowMs);
  return totalOf(meter) - BigInt(before?.[1] ?? 0);
}

export const withHeld = (meter: Meter, change: number): Meter => ({
  held: String(BigInt(meter.held) + BigInt(change)),
  spent: meter.spent,
});

/**
 * Adds spending. Moments in one slice merge into the later, and so do all that have left every window,
 * so the meter's size depends on its windows alone and no money ever seems older than it is.
 */
export function withSpent(meter: Meter, minor: number, windowsMs: readonly number[], nowMs: number): Meter {
  const latest = Math.max(nowMs, meter.spent.at(-1)?.[0] ?? 0);
  const moments = [...meter.spent, [latest, String(totalOf(meter) + BigInt(minor))] as const];
  const windowOf = (atMs: number) => windowsMs.find((windowMs) => atMs > nowMs - windowMs);
  const isApart = (atMs: number, nextMs: number | undefined): boolean => {
    if (nextMs === undefined) return true;
    const windowMs = windowOf(atMs);
    if (windowMs !== windowOf(nextMs)) return true;
    return (
      windowMs !== undefined && Math.floor((atMs * SLICES) / windowMs) !== Math.floor((nextMs * SLICES) / windowMs)
    );
  };
  // Spending in the slice of the last adds no moment, so the older ones can wait to be merged.
  const [lastMs] = meter.spent.at(-1) ?? [];
  const spent =
    lastMs !== undefined && !isApart(lastMs, latest)
      ? moments.toSpliced(-2, 1)
      : moments.filter(([atMs], index) => isApart(atMs, moments[index + 1]?.[0]));
  return { held: meter.held, spent };
}
