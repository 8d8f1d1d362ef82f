/** Periods as people type them. Rows show local times, so a date or a time without a zone is local too. */
import { parseDuration } from '../../../src/util/time.ts';
import { fullTime } from './format.ts';

export interface Period {
  since?: string | undefined;
  until?: string | undefined;
}

const LOCAL = /^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ]\s*(\d\d?):([0-5]\d)(?::([0-5]\d))?)?$/;

/** What is no local time goes to the server as it is, which reads it or says what is wrong. */
function instantOf(typed: string | undefined, isEnd: boolean): string | undefined {
  const [, ...parts] = LOCAL.exec(typed?.trim() ?? '') ?? [];
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0] = parts.map((part) => Number(part ?? 0));
  const time = new Date(year, month - 1, day, hour, minute, second);
  if (parts.length === 0) return typed;
  if (time.getMonth() !== month - 1 || time.getDate() !== day) return `${year}-${month}-${day} ${hour}:00Z`;
  // "Until the 31st" includes the 31st.
  if (isEnd && parts[3] === undefined) time.setDate(day + 1);
  return time.toISOString();
}

/** As the server takes it. */
export const exactPeriod = ({ since, until }: Period): Period => ({
  since: instantOf(since, false),
  until: instantOf(until, true),
});

function inWords(moment: string): string {
  try {
    parseDuration(moment);
    return `${moment} ago`;
  } catch {
    return Number.isNaN(Date.parse(moment)) ? moment : fullTime(moment);
  }
}

export function describePeriod(period: Period): string {
  const { since, until } = exactPeriod(period);
  if (!since) return until ? `Before ${inWords(until)}` : 'All time';
  return `From ${inWords(since)} to ${until ? inWords(until) : 'now'}`;
}
