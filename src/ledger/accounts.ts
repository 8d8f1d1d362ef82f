/** What a grant and its descendants have used, held against its limits. */
import { type Cap, type Caps, capsOf, describeBudget, meterFor, worthAt, worthOf } from '../core/grants/caps.ts';
import type { Link } from '../core/grants/chain.ts';
import type { Budget, Limits, Quota } from '../core/grants/statement.ts';
import { periodAt } from '../util/calendar.ts';
import type { Reason } from '../util/errors.ts';
import { decimalsOf, formatMinor, isCurrency } from '../util/money.ts';
import { CALLS, DECIMALS, formatMillionths, type Quantity } from '../util/quantity.ts';
import { formatInstant } from '../util/time.ts';
import type { Books } from './books.ts';
import { type Detail, firstSpentAfter, type Meter, spentAfter, totalOf, UNUSED, withHeld, withSpent } from './meter.ts';
import type { Account, Ticket } from './rows/calls.ts';

/** Other grants may still count in an account, so it keeps the periods that it had. */
export function detailFor(limits: Limits | undefined, before?: Detail): Detail {
  const { caps = [], quotas } = capsOf(limits);
  const all = [...caps, ...quotas];
  const windowsMs = new Set([...(before?.windowsMs ?? []), ...all.map(({ windowMs }) => windowMs)]);
  const stated = [...(before?.calendars ?? []), ...all.flatMap(({ calendar }) => calendar ?? [])];
  const calendars = [...new Map(stated.map((each) => [`${each.period} ${each.timeZone}`, each])).values()];
  return {
    windowsMs: [...windowsMs].filter(Number.isFinite).sort((a, b) => a - b),
    calendars: calendars.length > 0 ? calendars : undefined,
  };
}

export const meterOf = ({ meters }: Account, name: string): Meter => meters[name] ?? UNUSED;

type Charged = Pick<Ticket, 'money' | 'uses'>;

/** Each limit of each ancestor that one more call would pass. */
export function exceeded(books: Books, links: readonly Link[], { money, uses = [] }: Charged): Reason[] {
  const charges = new Map<string, number>();
  for (const { currency, minor } of money) charges.set(currency, minor);
  for (const { unit, millionths } of uses) charges.set(meterFor(unit), millionths);
  const currencies = [...money.map(({ currency }) => currency), ...uses.map(({ unit }) => unit).filter(isCurrency)];

  const reasons: Reason[] = [];
  for (const { id: grant, account: accountId, caps, quotas, statement } of links) {
    const account = books.need('accounts', accountId);
    const refuse = (code: Reason['code'], why: string) => reasons.push({ code, grant, detail: `${grant} ${why}` });
    const calls = statement.limits?.calls;
    if (calls !== undefined && account.calls >= calls)
      refuse('CALL_LIMIT_EXCEEDED', `has used all of its ${calls} calls`);
    for (const currency of caps ? currencies : [])
      if (!caps?.some(({ worth }) => worth.has(currency))) refuse('BUDGET_EXCEEDED', `has no budget in ${currency}`);
    for (const cap of [...(caps ?? []), ...quotas] as Cap[]) {
      if (!isCharged(cap, charges) || takenOf(account, cap, books.nowMs, charges) <= cap.most) continue;
      const { stated } = cap;
      const code = 'unit' in stated && stated.unit === CALLS ? 'CALL_LIMIT_EXCEEDED' : 'BUDGET_EXCEEDED';
      refuse(code, `has ${usageOf(account, cap, books.nowMs).remaining} left of ${describeBudget(stated)}`);
    }
  }
  return reasons;
}

function isCharged({ worth }: Cap, charges: ReadonlyMap<string, number>): boolean {
  for (const meter of charges.keys()) if (worth.has(meter)) return true;
  return false;
}

/** The last moment whose spending no longer counts. */
const countsAfterMs = ({ calendar, windowMs }: Cap, nowMs: number): number =>
  calendar ? periodAt(calendar, nowMs).startMs - 1 : nowMs - windowMs;

/** What was spent in the cap's period. With `charges`, also those and what is held, at any age. */
function takenOf(account: Account, cap: Cap, nowMs: number, charges?: ReadonlyMap<string, number>): bigint {
  const afterMs = countsAfterMs(cap, nowMs);
  let taken = 0n;
  for (const [name, worth] of cap.worth) {
    if (!account.meters[name] && !charges?.has(name)) continue;
    const meter = meterOf(account, name);
    const open = charges ? BigInt(meter.held) + BigInt(charges.get(name) ?? 0) : 0n;
    taken += worthOf(spentAfter(meter, afterMs) + open, worth);
  }
  return taken;
}

/** The most that one more call could put on a meter of the cap. */
export function roomIn(account: Account, cap: Cap, meter: string, nowMs: number): bigint {
  const takenOn = (worth: Cap['worth']) => takenOf(account, { ...cap, worth }, nowMs, new Map());
  const [numerator = 1n, denominator = 1n] = cap.worth.get(meter) ?? [];
  const others = takenOn(new Map([...cap.worth].filter(([name]) => name !== meter)));
  const room = ((cap.most - others) * denominator) / numerator - takenOn(new Map([[meter, [1n, 1n]]]));
  return room > 0n ? room : 0n;
}

/** Infinite if nothing will leave its period. */
export function refillOf(account: Account, { calendar, windowMs, worth }: Cap, nowMs: number): number {
  if (calendar) return periodAt(calendar, nowMs).endMs;
  const firstMs = (name: string) => firstSpentAfter(meterOf(account, name), nowMs - windowMs) ?? Infinity;
  return Math.min(...Array.from(worth.keys(), firstMs)) + windowMs;
}

/** Amounts are decimals, and money is in major units. */
export interface Used {
  spent: string;
  held: string;
  remaining: string;
  /** When its calendar period ends, or the oldest spending leaves its rolling window. */
  refillsAt?: string | undefined;
}

/** How much of a grant's limits it and its descendants have used. */
export interface Usage {
  grant: string;
  calls: { used: number; limit?: number | undefined };
  budgets: (Budget & Used)[];
  quotas?: (Quota & Used)[] | undefined;
}

function usageOf<Stated extends Budget | Quota>(account: Account, cap: Cap<Stated>, nowMs: number): Stated & Used {
  const { most } = cap;
  const stated: Budget | Quota = cap.stated;
  const format = (amount: bigint) =>
    'unit' in stated ? formatMillionths(amount) : formatMinor(amount, stated.currency);
  const [spent, taken] = [takenOf(account, cap, nowMs), takenOf(account, cap, nowMs, new Map())];
  const refillsMs = refillOf(account, cap, nowMs);
  return {
    ...cap.stated,
    spent: format(spent),
    held: format(taken - spent),
    remaining: format(taken < most ? most - taken : 0n),
    ...(Number.isFinite(refillsMs) && { refillsAt: formatInstant(refillsMs) }),
  };
}

export function usage(link: Pick<Link, 'id' | 'statement'> & Caps, account: Account, nowMs: number): Usage {
  const { id, caps = [], quotas, statement } = link;
  return {
    grant: id,
    calls: { used: account.calls, limit: statement.limits?.calls },
    budgets: caps.map((cap) => usageOf(account, cap, nowMs)),
    ...(quotas.length > 0 && { quotas: quotas.map((cap) => usageOf(account, cap, nowMs)) }),
  };
}

/** In each currency and for life, with or without a budget. Money that was reversed or refunded is not spent. */
export function spendingOf(account: Account) {
  const currencies = new Set(Object.keys(account.meters).map((name) => name.replace(meterFor(''), '')));
  return [...currencies].filter(isCurrency).map((currency) => {
    const metered = worthAt('1', DECIMALS, decimalsOf(currency));
    const sum = (amountOn: (name: string) => bigint) =>
      formatMinor(amountOn(currency) + worthOf(amountOn(meterFor(currency)), metered), currency);
    const spentOn = (name: string) => totalOf(meterOf(account, name));
    return {
      currency,
      spent: sum(spentOn),
      /** Without its descendants'. */
      own: sum((name) => spentOn(name) - BigInt(account.below?.[name] ?? 0)),
      held: sum((name) => BigInt(meterOf(account, name).held)),
    };
  });
}

/** How a reservation's call and money move on every account of its chain. */
export interface Movement {
  readonly calls?: 1 | -1;
  readonly held?: 1 | -1;
  readonly spends?: true;
}

export function post(books: Books, { accounts, money }: Ticket, { calls, held, spends }: Movement): void {
  if (!calls && money.length === 0) return;
  changeMeters(books, accounts, calls ?? 0, (meters, account) => {
    for (const { currency, minor } of money) {
      const meter = withHeld(meterOf(account, currency), minor * (held ?? 0));
      meters[currency] = spends ? withSpent(meter, minor, account, books.nowMs) : meter;
    }
  });
}

/** Holds the most that a call can use. With `used`, it gives that back and spends those in its place. */
export function postUses(books: Books, { accounts, uses }: Ticket, used?: readonly Quantity[]): void {
  if (!uses) return;
  changeMeters(books, accounts, 0, (meters, account) => {
    for (const { unit, millionths } of uses) {
      const meter = withHeld(meterOf(account, meterFor(unit)), used ? -millionths : millionths);
      const spent = used?.find((each) => each.unit === unit)?.millionths;
      meters[meterFor(unit)] = spent ? withSpent(meter, spent, account, books.nowMs) : meter;
    }
  });
}

export function changeMeters(
  books: Books,
  accounts: readonly string[],
  calls: number,
  change: (meters: Record<string, Meter>, account: Account) => void,
): void {
  for (const id of accounts) {
    const account = books.need('accounts', id);
    const { windowsMs, calendars, holds } = account;
    const meters = { ...account.meters };
    change(meters, account);
    const below = id === accounts.at(-1) ? account.below : belowAfter(account.below, account.meters, meters);
    books.put('accounts', { id, calls: account.calls + calls, meters, windowsMs, calendars, holds, below });
  }
}

/** An ancestor's `below`, once a descendant has moved some meters. */
export function belowAfter(below: Account['below'], before: Account['meters'], after: Account['meters']) {
  let sums = below;
  for (const [name, meter] of Object.entries(after)) {
    const old = before[name] ?? UNUSED;
    if (meter.spent !== old.spent)
      sums = { ...sums, [name]: String(BigInt(sums?.[name] ?? 0) + totalOf(meter) - totalOf(old)) };
  }
  return sums;
}
