/** Budgets and quotas in the ledger's units. */
import { type Calendar, DAYS_IN, isPeriod, PERIODS } from '../../util/calendar.ts';
import { decimalsOf, formatMinor, parseMinor } from '../../util/money.ts';
import { DECIMALS, ONE } from '../../util/quantity.ts';
import { DAY_MS, HOUR_MS, parseDuration } from '../../util/time.ts';
import type { Budget, Limits, Quota } from './statement.ts';

/** A payment counts on the meter that its currency names, in minor units. A quantity counts on this one, in millionths. */
export const meterFor = (unit: string): string => `unit ${unit}`;

type Fraction = readonly [numerator: bigint, denominator: bigint];

export interface Cap<Stated = Budget | Quota> {
  /** In minor units for a budget, and in millionths for a quota. */
  readonly most: bigint;
  /** For each meter that counts against it, what one on that meter is worth. */
  readonly worth: ReadonlyMap<string, Fraction>;
  /** Infinite unless it is a rolling window. */
  readonly windowMs: number;
  readonly calendar: Calendar | undefined;
  readonly stated: Stated;
}

const periodOf = ({ per, time_zone = 'UTC' }: Budget | Quota) => ({
  windowMs: per === undefined || isPeriod(per) ? Infinity : parseDuration(per),
  calendar: isPeriod(per) ? { period: per, timeZone: time_zone } : undefined,
});

export const currenciesIn = ({ currency, rates = {} }: Budget): string[] => [currency, ...Object.keys(rates)];

/** What one unit with `from` decimals is worth in units with `to` decimals. */
export function worthAt(rate: string, from: number, to: number): Fraction {
  const [whole, fraction = ''] = rate.split('.');
  return [BigInt(whole + fraction) * 10n ** BigInt(to), 10n ** BigInt(fraction.length + from)];
}

function capOfBudget(stated: Budget): Cap<Budget> {
  const worth = new Map<string, Fraction>();
  for (const currency of currenciesIn(stated)) {
    const rate = stated.rates?.[currency] ?? '1';
    worth.set(currency, worthAt(rate, decimalsOf(currency), decimalsOf(stated.currency)));
    worth.set(meterFor(currency), worthAt(rate, DECIMALS, decimalsOf(stated.currency)));
  }
  return { most: BigInt(parseMinor(stated.amount, stated.currency, 'major')), worth, stated, ...periodOf(stated) };
}

const capOfQuota = (stated: Quota): Cap<Quota> => ({
  most: BigInt(stated.amount) * BigInt(ONE),
  worth: new Map([[meterFor(stated.unit), [1n, 1n]]]),
  stated,
  ...periodOf(stated),
});

export interface Caps {
  /** Undefined if any money may be spent. */
  readonly caps: readonly Cap<Budget>[] | undefined;
  readonly quotas: readonly Cap<Quota>[];
}

export const capsOf = ({ budgets, quotas = [] }: Limits = {}): Caps => ({
  caps: budgets?.map(capOfBudget),
  quotas: quotas.map(capOfQuota),
});

/** Rounds up, so that many small amounts cannot pass for none. */
export const worthOf = (amount: bigint, [numerator, denominator]: Fraction): bigint =>
  (amount * numerator + denominator - 1n) / denominator;

export function describeBudget(stated: Budget | Quota): string {
  const { amount, per, time_zone } = stated;
  if ('unit' in stated) return `${amount} ${stated.unit}${describePeriod(per, time_zone)}`;
  const rates = Object.entries(stated.rates ?? {}).map(([currency, rate]) => `${currency} at ${rate}`);
  return `${amount} ${stated.currency}${describePeriod(per, time_zone)}${rates.length > 0 ? ` (${rates.join(', ')})` : ''}`;
}

const describePeriod = (per?: string, zone?: string): string => (per ? ` per ${per}${zone ? ` in ${zone}` : ''}` : '');

// How a child's caps could be wider than its parent's. Every call is held to each ancestor's own all the same.

export function* widerBudgets(parent: readonly Budget[], child: readonly Budget[]): Generator<string> {
  const [outer, inner] = [parent.map(capOfBudget), child.map(capOfBudget)];
  for (const currency of new Set(child.flatMap(currenciesIn))) {
    if (!outer.some(({ worth }) => worth.has(currency))) yield `budgets: the parent has none in ${currency}`;
    for (const { stated } of passable(outer, inner, currency))
      yield `budgets: the child could pass the parent's ${describeBudget(stated)}. Lower it, or list that budget too.`;
  }
}

/** The parent's budgets of other periods that a child's could pass, in the child's currency. Listing them keeps it within. */
export function boundsOn(child: Budget, parent: readonly Budget[] = []): Budget[] {
  const { currency } = child;
  return passable(parent.map(capOfBudget), [capOfBudget(child)], currency)
    .filter(({ stated }) => stated.per !== child.per || stated.time_zone !== child.time_zone)
    .map(({ most, worth, stated: { per, time_zone } }) => {
      const [numerator, denominator] = worth.get(currency) as Fraction;
      return { amount: formatMinor((most * denominator) / numerator, currency), currency, per, time_zone };
    });
}

export function* widerQuotas(parent: readonly Quota[], child: readonly Quota[]): Generator<string> {
  const [outer, inner] = [parent.map(capOfQuota), child.map(capOfQuota)];
  for (const unit of new Set(child.map((quota) => quota.unit))) {
    for (const { stated } of passable(outer, inner, meterFor(unit)))
      yield `quotas: the child could pass the parent's ${describeBudget(stated)}. Lower it, or list that quota too.`;
  }
}

/** The outer caps on a meter within which no inner one keeps it. */
const passable = (outer: readonly Cap[], inner: readonly Cap[], meter: string): Cap[] =>
  outer.filter((cap) => cap.worth.has(meter) && !inner.some((each) => staysWithin(each, cap, meter)));

/** Whether spending on one meter as fast as `inner` permits can never pass `outer`. */
function staysWithin(inner: Cap, outer: Cap, meter: string): boolean {
  const [own, theirs] = [inner.worth.get(meter), outer.worth.get(meter)];
  if (!own || !theirs) return false;
  const times = inner.most === 0n ? 1 : refillsWithin(inner, outer);
  return times !== Infinity && inner.most * BigInt(times) * own[1] * theirs[0] <= outer.most * own[0] * theirs[1];
}

/** How often all of `inner` can be spent in one period of `outer`. */
function refillsWithin(inner: Cap, outer: Cap): number {
  if (!inner.calendar && inner.windowMs === Infinity) return 1;
  const [own, theirs] = [inner.calendar, outer.calendar];
  if (own && theirs && own.timeZone.toLowerCase() === theirs.timeZone.toLowerCase()) {
    const nests = own.period === theirs.period || theirs.period !== 'week';
    if (nests && PERIODS.indexOf(own.period) >= PERIODS.indexOf(theirs.period)) return 1;
    if (own.period === 'day') return DAYS_IN[theirs.period][1];
    if (nests && own.period !== 'week') return Math.floor(DAYS_IN[theirs.period][1] / (DAYS_IN[own.period][1] - 1));
  }
  // Summer time adds an hour, or takes one. A calendar period can also end just after the outer one has begun.
  const longestMs = theirs ? DAYS_IN[theirs.period][1] * DAY_MS + HOUR_MS : outer.windowMs;
  if (!own) return Math.ceil(longestMs / inner.windowMs);
  return Math.ceil(longestMs / (DAYS_IN[own.period][0] * DAY_MS - HOUR_MS)) + 1;
}
