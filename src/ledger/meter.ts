import type { Account, Meter } from './rows.ts';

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
  const spent = moments.filter(([atMs], index) => {
    const nextMs = moments[index + 1]?.[0];
    if (nextMs === undefined) return true;
    const windowMs = windowOf(atMs);
    if (windowMs !== windowOf(nextMs)) return true;
    return (
      windowMs !== undefined && Math.floor((atMs * SLICES) / windowMs) !== Math.floor((nextMs * SLICES) / windowMs)
    );
  });
  return { held: meter.held, spent };
}
