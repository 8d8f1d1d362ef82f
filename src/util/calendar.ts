/** Calendar periods in a named time zone. A week starts on Monday. */
import { getOrInsert } from './cache.ts';
import { DAY_MS } from './time.ts';

export const PERIODS = ['day', 'week', 'month', 'quarter', 'year'] as const;

export type Period = (typeof PERIODS)[number];

export interface Calendar {
  readonly period: Period;
  readonly timeZone: string;
}

/** The least and the most days that each can have. */
export const DAYS_IN: Record<Period, readonly [least: number, most: number]> = {
  day: [1, 1],
  week: [7, 7],
  month: [28, 31],
  quarter: [90, 92],
  year: [365, 366],
};

export const isPeriod = (text: string | undefined): text is Period => PERIODS.includes(text as Period);

const formats = new Map<string, Intl.DateTimeFormat>();

const formatIn = (timeZone: string) =>
  getOrInsert(formats, timeZone.toLowerCase(), () => new Intl.DateTimeFormat('en-US', { timeZone }));

/** Throws a RangeError that names the cause. An abbreviation such as IST means different zones to different people. */
export function parseTimeZone(text: string): string {
  try {
    if (/\/|^UTC$/i.test(text) && formatIn(text)) return text;
  } catch {}
  throw new RangeError('must be the name of a time zone, such as Europe/Berlin or UTC');
}

/** Numbers the periods in order. */
function indexAt({ period, timeZone }: Calendar, ms: number): number {
  const [month = 0, day = 0, year = 0] = formatIn(timeZone).format(ms).split('/').map(Number);
  const days = Date.UTC(year, month - 1, day) / DAY_MS;
  if (period === 'day') return days;
  // 1 January 1970 was a Thursday.
  if (period === 'week') return Math.floor((days + 3) / 7);
  return Math.floor((year * 12 + month - 1) / { month: 1, quarter: 3, year: 12 }[period]);
}

/** Found by halving, since a day need not start at midnight, nor last 24 hours. */
function startOf(calendar: Calendar, index: number, nearMs: number): number {
  const reachMs = (DAYS_IN[calendar.period][1] + 1) * DAY_MS;
  let [beforeMs, withinMs] = [Math.floor(nearMs) - reachMs, Math.floor(nearMs) + reachMs];
  while (withinMs - beforeMs > 1) {
    const middleMs = Math.floor((beforeMs + withinMs) / 2);
    if (indexAt(calendar, middleMs) < index) beforeMs = middleMs;
    else withinMs = middleMs;
  }
  return withinMs;
}

interface Span {
  readonly startMs: number;
  readonly endMs: number;
}

const latest = new Map<string, Span>();

/** The period that a moment lies in. Its end is the start of the next. */
export function periodAt(calendar: Calendar, ms: number): Span {
  const key = `${calendar.period} ${calendar.timeZone.toLowerCase()}`;
  const known = latest.get(key);
  if (known && known.startMs <= ms && ms < known.endMs) return known;
  const index = indexAt(calendar, ms);
  const span = { startMs: startOf(calendar, index, ms), endMs: startOf(calendar, index + 1, ms) };
  latest.set(key, span);
  return span;
}
