import currencies from 'currency-codes';
import { splitNumber } from 'lossless-json';

const MAX_DIGITS = 15;

const DECIMALS = new Map(currencies.data.map(({ code, digits }) => [code, digits]));
// The Caribbean guilder is newer than the package's list.
DECIMALS.set('XCG', 2);

export interface Money {
  /** An ISO 4217 code. */
  readonly currency: string;
  /** Whole minor units. Fifteen digits always fit a double. */
  readonly minor: number;
}

export const isCurrency = (text: string): boolean => DECIMALS.has(text.toUpperCase());

/** Throws a RangeError that names the cause and, like all errors here, does not quote the value. */
export function parseCurrency(value: unknown): string {
  const code = typeof value === 'string' && /^[a-z]{3}$/i.test(value) ? value.toUpperCase() : '';
  if (!DECIMALS.has(code)) throw new RangeError('must be an ISO 4217 currency code, such as EUR');
  return code;
}

/**
 * Reads a decimal of zero or more, as string or number, into ISO 4217's minor units. Nothing is rounded. `exponent` is
 * how many decimals a value in minor units implies, for a service that counts in other ones than ISO's.
 */
export function parseMinor(value: unknown, currency: string, unit: 'major' | 'minor', exponent?: number): number {
  if (typeof value !== 'string' && typeof value !== 'number') {
    throw new RangeError(`must be a decimal of at most ${MAX_DIGITS} digits, as a string or a number`);
  }
  const text = String(value);
  if (text === '') throw new RangeError('is empty');
  if (text.startsWith('-')) throw new RangeError('is negative; it must be positive');
  if (text.includes(',')) throw new RangeError('has a comma; write a decimal point and no separators, as in 1250.50');
  if (typeof value === 'string' && !/^(0|[1-9]\d*)(\.\d+)?$/.test(text)) {
    throw new RangeError('must be a plain decimal, as in 1250.50');
  }
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('must be a finite number');
  const decimals = decimalsOf(currency);
  const implied = unit === 'minor' ? (exponent ?? decimals) : 0;
  const { digits, exponent: magnitude } = splitNumber(text);
  if (digits === '0') return 0;
  if (unit === 'minor' && digits.length > magnitude + 1) throw new RangeError('must be a whole number of minor units');
  const length = magnitude + 1 + decimals - implied;
  if (digits.length > length) {
    throw new RangeError(
      unit === 'minor'
        ? `must be a multiple of ${10 ** (implied - decimals)}: the service counts ${currency} with ${implied} decimals, and ${currency} has ${decimals}`
        : `has more than the ${decimals} decimals of ${currency}`,
    );
  }
  if (length > MAX_DIGITS) throw new RangeError(`has more than ${MAX_DIGITS} digits`);
  return Number(digits.padEnd(length, '0'));
}

export const decimalsOf = (currency: string): number => DECIMALS.get(currency) ?? 0;

/** Major units as an exact decimal, such as `120.00`. */
export function formatMinor(minor: number | bigint, currency: string): string {
  const decimals = decimalsOf(currency);
  const digits = String(minor).padStart(decimals + 1, '0');
  return decimals === 0 ? digits : `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
}

/** Major units as the nearest double, which is what a literal in a rule is too. */
export const majorUnits = ({ minor, currency }: Money): number => minor / 10 ** decimalsOf(currency);

export interface Amount {
  amount: string;
  currency: string;
}

export const toAmount = ({ minor, currency }: Money): Amount => ({ amount: formatMinor(minor, currency), currency });

export const toMoney = ({ amount, currency }: Amount): Money => ({
  currency,
  minor: parseMinor(amount, currency, 'major'),
});

export const minorOf = ({ amount, currency }: Amount): bigint => BigInt(parseMinor(amount, currency, 'major'));

/** The sum in each currency. */
export function totalsOf(items: readonly { readonly money?: Amount | undefined }[]): Amount[] {
  const totals = new Map<string, bigint>();
  for (const { money } of items)
    if (money) totals.set(money.currency, (totals.get(money.currency) ?? 0n) + minorOf(money));
  return Array.from(totals, ([currency, minor]) => ({ amount: formatMinor(minor, currency), currency }));
}
