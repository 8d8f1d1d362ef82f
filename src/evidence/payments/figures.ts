/** Rows and their totals as people read them. Amounts are exact decimals until `withNumbers` has them. */
import { worthAt, worthOf } from '../../core/grants/caps.ts';
import { getOrInsert } from '../../util/cache.ts';
import { decimalsOf, formatMinor } from '../../util/money.ts';
import { DECIMALS, formatMillionths } from '../../util/quantity.ts';
import { datedBy, type Row } from './rows.ts';
import { dateIn, type Scope } from './scope.ts';

/** Amounts are in major units. Those of an erased payment are missing. */
export interface Payment<Figure = number> {
  /** In the list's time zone: when it was spent, or else when it was asked for. */
  date: string;
  /** The values of its business key, by their names. */
  key: Record<string, string>;
  amount?: Figure | undefined;
  currency?: string | undefined;
  state: Row['state'];
  refunded?: Figure | undefined;
  /** What counts against its budgets, as spent or as held. */
  spent?: Figure | undefined;
  held?: Figure | undefined;
  /** `spent` in the currency of a budget that has a rate for it, or else in its own. */
  budgetSpent?: Figure | undefined;
  budgetCurrency?: string | undefined;
  rate?: Figure | undefined;
  /** What its provider calls it. */
  reference?: string | undefined;
  /** A cost is what a call used up of a currency under `uses`. */
  kind: Row['kind'];
  tool: string;
  resources: readonly string[];
  principal: string;
  actor: string;
  chain: readonly string[];
  approvers: readonly string[];
  requestedAt: string;
  paidAt?: string | undefined;
  updatedAt: string;
  decisionId: string;
  /** Its place in its batch, from 1. */
  item?: number | undefined;
}

export interface Total<Figure = number> {
  currency: string;
  /** It has other currencies in it too, at a budget's rates. */
  atRates: boolean;
  payments: number;
  spent: Figure;
  refunded: Figure;
  held: Figure;
  /** What earlier periods' payments still hold. A budget holds both. */
  heldEarlier: Figure;
}

export const FIGURES = ['amount', 'refunded', 'spent', 'held', 'heldEarlier', 'budgetSpent', 'rate'] as const;

export function withNumbers(exact: Payment<string>): Payment;
export function withNumbers(exact: Total<string>): Total;
export function withNumbers(exact: object): object {
  const isFigure = (name: string) => FIGURES.some((each) => each === name);
  const given = Object.entries(exact).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, isFigure(name) ? Number(value) : value]));
}

/** The rate of the grant that was asked for, or else the one that its decision recorded nearest the root. */
function conversionOf({ decision, currency = '' }: Row, { budgets }: Scope): { to: string; rate: string } {
  const stated = budgets?.find(({ rates }) => rates?.[currency]);
  const found = budgets
    ? stated && { to: stated.currency, rate: stated.rates?.[currency] as string }
    : decision.rates?.find(({ from }) => from === currency);
  return found ?? { to: currency, rate: '1' };
}

const decimalsIn = ({ kind, currency = '' }: Row): number => (kind === 'cost' ? DECIMALS : decimalsOf(currency));

/** With the decimals of its currency, and more only if it needs them. */
function finely(millionths: bigint, currency: string): string {
  const unit = 10n ** BigInt(DECIMALS - decimalsOf(currency));
  return millionths % unit === 0n ? formatMinor(millionths / unit, currency) : formatMillionths(millionths);
}

export function paymentOf(row: Row, approvers: readonly string[], scope: Scope): Payment<string> {
  const { decision, kind, item, key, currency, state, reference, updatedAt } = row;
  const { decisionId, tool, principal = '', actor = '', chain = [], time, items = [], each } = decision;
  const { to, rate } = conversionOf(row, scope);
  const figure = (units: bigint) => currency && (kind === 'cost' ? finely : formatMinor)(units, currency);
  return {
    date: dateIn(scope.timeZone, Date.parse(datedBy(row).time)),
    ...{ key, amount: figure(row.amount), currency, state },
    ...{ refunded: figure(row.refunded), spent: figure(row.spent), held: figure(row.held) },
    ...(currency && {
      budgetSpent: finely(worthOf(row.spent, worthAt(rate, decimalsIn(row), DECIMALS)), to),
      budgetCurrency: to,
      rate,
    }),
    ...{ reference, kind, tool, resources: items[item]?.resources ?? [], principal, actor, chain, approvers },
    ...{ requestedAt: time, paidAt: row.spentIn?.time, updatedAt, decisionId },
    item: each !== undefined && kind === 'payment' ? item + 1 : undefined,
  };
}

/** What one of a budget's meters would have. */
interface Sum {
  readonly worth: ReturnType<typeof worthAt>;
  readonly isForeign: boolean;
  payments: number;
  spent: bigint;
  refunded: bigint;
  held: bigint;
  heldEarlier: bigint;
}

const NOTHING = { payments: 0, spent: 0n, refunded: 0n, held: 0n, heldEarlier: 0n };

/** Adds up as a budget does: each currency's payments and costs apart, converted and rounded up at the end. */
export class Totals {
  readonly #scope: Scope;
  /** By the currency that they count in. */
  readonly #sums = new Map<string, Map<string, Sum>>();

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  add(row: Row): void {
    for (const sum of this.#sumsOf(row)) {
      sum.payments++;
      for (const name of ['spent', 'refunded', 'held'] as const) sum[name] += row[name];
    }
  }

  addEarlier(row: Row): void {
    for (const sum of this.#sumsOf(row)) sum.heldEarlier += row.held;
  }

  #sumsOf(row: Row): Sum[] {
    const { currency, kind } = row;
    if (!currency) return [];
    const converted = conversionOf(row, this.#scope);
    return [{ to: currency, rate: '1' }, ...(converted.to === currency ? [] : [converted])].map(({ to, rate }) =>
      getOrInsert(
        getOrInsert(this.#sums, to, () => new Map()),
        `${kind} ${currency} ${rate}`,
        () => ({ ...NOTHING, worth: worthAt(rate, decimalsIn(row), decimalsOf(to)), isForeign: to !== currency }),
      ),
    );
  }

  /** Each currency by itself, and then each that others are converted to. */
  list(): Total<string>[] {
    const all = [...this.#sums].sort(([a], [b]) => a.localeCompare(b));
    return [false, true].flatMap((atRates) =>
      all.flatMap(([currency, own]) => {
        const sums = [...own.values()].filter(({ isForeign }) => atRates || !isForeign);
        if (!sums.some(({ isForeign }) => isForeign === atRates)) return [];
        const worth = (of: (sum: Sum) => bigint) =>
          sums.reduce((total, sum) => total + worthOf(of(sum), sum.worth), 0n);
        const [spent, taken] = [worth((sum) => sum.spent), worth((sum) => sum.spent + sum.held)];
        return {
          ...{ currency, atRates, payments: sums.reduce((count, { payments }) => count + payments, 0) },
          spent: formatMinor(spent, currency),
          refunded: formatMinor(
            worth((sum) => sum.refunded),
            currency,
          ),
          held: formatMinor(taken - spent, currency),
          heldEarlier: formatMinor(worth((sum) => sum.spent + sum.held + sum.heldEarlier) - taken, currency),
        };
      }),
    );
  }
}
