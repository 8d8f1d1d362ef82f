/** Amounts of anything but a payment: calls, tokens, or what a call costs. They are counted in millionths. */
import { isCurrency } from './money.ts';

export const DECIMALS = 6;
export const ONE = 10 ** DECIMALS;

/** Every call uses one. */
export const CALLS = 'calls';

export interface Quantity {
  /** A word, or an ISO 4217 code. */
  readonly unit: string;
  readonly millionths: number;
}

/** Throws a RangeError that names the cause. */
export function parseUnit(text: string): string {
  if (!/^[a-z][\w-]{0,63}$/i.test(text)) throw new RangeError('must be one word, such as tokens');
  return isCurrency(text) ? text.toUpperCase() : text.toLowerCase();
}

/** Rounds up, but not for what a double adds to a product. Undefined if it is no amount that can be counted exactly. */
export function millionthsOf(amount: number): number | undefined {
  const millionths = Math.ceil(Number((amount * ONE).toPrecision(15)));
  return Number.isSafeInteger(millionths) && millionths >= 0 ? millionths : undefined;
}

/** As an exact decimal, with no zeros at its end. */
export function formatMillionths(millionths: number | bigint): string {
  const digits = String(millionths).padStart(DECIMALS + 1, '0');
  return `${digits.slice(0, -DECIMALS)}.${digits.slice(-DECIMALS)}`.replace(/\.?0*$/, '');
}

/** As records and people have it. */
export const toStated = ({ unit, millionths }: Quantity) => ({ amount: formatMillionths(millionths), unit });

export type StatedQuantity = ReturnType<typeof toStated>;
