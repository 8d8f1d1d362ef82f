/** A running total whose size does not depend on how much it has counted. */
import { type Calendar, periodAt } from '../util/calendar.ts';

/** Amounts are whole numbers in decimal. */
export interface Meter {
  readonly held: string;
  /** Moments, each with the total spent up to then. The last total is the spending for life. */
  readonly spent: readonly (readonly [atMs: number, total: string])[];
}

/** The periods that will be asked for, which say how much detail a meter must keep. */
export interface Detail {
  /** Rolling windows, shortest first. */
  readonly windowsMs: readonly number[];
  readonly calendars?: readonly Calendar[] | undefined;
}

/** A rolling window is kept in this many slices. Money leaves it never early, and at most one slice late. */
const SLICES = 100;

export const UNUSED: Meter = { held: '0', spent: [] };

export const totalOf = ({ spent }: Meter): bigint => BigInt(spent.at(-1)?.[1] ?? 0);

export function spentAfter(meter: Meter, afterMs: number): bigint {
  const before = meter.spent.findLast(([atMs]) => atMs <= afterMs);
  return totalOf(meter) - BigInt(before?.[1] ?? 0);
}

/** When the oldest of that spending was. */
export function firstSpentAfter(meter: Meter, afterMs: number): number | undefined {
  const before = totalOf(meter) - spentAfter(meter, afterMs);
  return meter.spent.find(([, total]) => BigInt(total) > before)?.[0];
}

export const withHeld = (meter: Meter, change: number): Meter => ({
  held: String(BigInt(meter.held) + BigInt(change)),
  spent: meter.spent,
});

/**
 * Adds spending. Moments in one slice merge into the later, and so do all that have left every period,
 * so the meter's size depends on its periods alone and no money ever seems older than it is.
 */
export function withSpent(meter: Meter, amount: number, { windowsMs, calendars = [] }: Detail, nowMs: number): Meter {
  const latest = Math.max(nowMs, meter.spent.at(-1)?.[0] ?? 0);
  const moments = [...meter.spent, [latest, String(totalOf(meter) + BigInt(amount))] as const];
  const startsMs = calendars.map((calendar) => periodAt(calendar, nowMs).startMs);
  const windowOf = (atMs: number) => windowsMs.find((windowMs) => atMs > nowMs - windowMs);
  const isApart = (atMs: number, nextMs: number | undefined): boolean => {
    if (nextMs === undefined || startsMs.some((startMs) => atMs < startMs && startMs <= nextMs)) return true;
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

/** Changes what was spent at an earlier time. So money that comes back frees the period that paid it, and no later one. */
export function withAmended(meter: Meter, change: number, spentAtMs: number): Meter {
  const found = meter.spent.findIndex(([atMs]) => atMs >= spentAtMs);
  const from = found < 0 ? meter.spent.length - 1 : found;
  const totals = meter.spent.map(([, total], index) => BigInt(total) + (index < from ? 0n : BigInt(change)));
  // A clock that stepped back may have put the money in a later moment than its time says. No total may then fall below
  // an earlier one, nor lie above the last.
  const last = totals.at(-1) ?? 0n;
  let least = 0n;
  const spent = meter.spent.map(([atMs], index) => {
    const total = totals[index] as bigint;
    if (total > least) least = total;
    return [atMs, String(least < last ? least : last)] as const;
  });
  return { held: meter.held, spent };
}
