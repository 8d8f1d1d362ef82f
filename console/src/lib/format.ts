import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../src/util/time.ts';

/** Groups the thousands of a decimal. It works on the text, so no digit can change. */
export const grouped = (decimal: string | number): string =>
  String(decimal).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${grouped(count)} ${count === 1 ? one : many}`;

/** `GRANT_REVOKED` and `error_reply` as words. It is only for Procura's own codes: an id or a sentence keeps its letters. */
export const inWords = (code: string): string =>
  code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replace(/[_.-]/g, ' ');

/** A length of time in its two largest units, never more than it is. */
export function span(ms: number): string {
  const days = Math.floor(ms / DAY_MS);
  const hours = Math.floor((ms % DAY_MS) / HOUR_MS);
  const minutes = Math.floor((ms % HOUR_MS) / MINUTE_MS);
  if (days > 0) return days < 10 && hours > 0 ? `${days}d ${hours}h` : `${grouped(days)}d`;
  if (hours > 0) return hours < 10 && minutes > 0 ? `${hours}h ${minutes}m` : `${hours}h`;
  return minutes > 0 ? `${minutes}m` : '<1m';
}

const formatter = (options: Intl.DateTimeFormatOptions) => {
  const { format } = new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', ...options });
  return (time: string | number) => format(new Date(time));
};

export const fullTime = formatter({ dateStyle: 'medium', timeStyle: 'long' });
export const dayOf = formatter({ month: 'short', day: 'numeric' });
export const minuteOf = formatter({ timeStyle: 'short' });
export const secondOf = formatter({ timeStyle: 'medium' });

/** The lines of a text field that are not blank. */
export const linesOf = (text: string | undefined): string[] | undefined =>
  text
    ?.split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
