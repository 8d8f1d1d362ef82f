/** Which payments a list is of, and in whose terms. */
import type { Budget, Statement } from '../../core/grants/statement.ts';
import type { Terms } from '../../core/records/terms.ts';
import { mentions, partsOf } from '../../core/records/words.ts';
import { parseTimeZone, periodAt } from '../../util/calendar.ts';
import { messageOf, refusal } from '../../util/errors.ts';
import { isName } from '../../util/text.ts';
import { DAY_MS, parseInstant } from '../../util/time.ts';
import { momentOf, oneOf } from '../filter.ts';
import type { Source } from './histories.ts';
import { PAYMENT_STATES, type Row } from './rows.ts';

export interface PaymentFilter {
  /** A time with a zone, a duration back from now, or a date or a month, which counts from its start. */
  since?: string | Date | undefined;
  /** Likewise. A date or a month counts to its end, and a time is itself left out. */
  until?: string | Date | undefined;
  /** Where dates start. The default is the zone of the grant's budget, or of the newest that has one, or else UTC. */
  timeZone?: string | undefined;
  /** Only what counts against this grant: its own, its descendants', and that of the grants which it replaced. */
  grant?: string | undefined;
  actor?: string | undefined;
  principal?: string | undefined;
  tool?: string | undefined;
  /** The value of any one argument of its business key. */
  key?: string | undefined;
  state?: Row['state'] | undefined;
  /** Words that its decision has, whole or in part. */
  find?: string | undefined;
}

export interface Scope {
  readonly sinceMs: number | undefined;
  readonly untilMs: number | undefined;
  readonly timeZone: string;
  /** What every record of its calls has. */
  readonly terms: Pick<Terms, 'under' | 'actor' | 'principal' | 'tool'>;
  readonly key: string | undefined;
  readonly state: string | undefined;
  readonly find: string | undefined;
  /** Those of the grant that was asked for. */
  readonly budgets: readonly Budget[] | undefined;
}

const invalid = (why: string) => refusal('ARGUMENTS_INVALID', why);

export async function scopeOf(source: Source, filter: PaymentFilter, nowMs: number): Promise<Scope> {
  const { under, budgets } = filter.grant === undefined ? {} : await lineageOf(source, filter.grant);
  const timeZone =
    filter.timeZone === undefined ? (zoneOf(budgets) ?? (await newestZone(source))) : given(filter.timeZone);
  const [sinceMs, untilMs] = (['since', 'until'] as const).map((name) => edgeOf(name, filter[name], timeZone, nowMs));
  if ((sinceMs ?? -Infinity) >= (untilMs ?? Infinity)) throw invalid('since must be before until');
  const { actor, principal, tool, find } = filter;
  const [key, state] = [filter.key?.toString(), oneOf('state', PAYMENT_STATES, filter.state)];
  return { sinceMs, untilMs, timeZone, terms: { under, actor, principal, tool }, key, state, find, budgets };
}

export const isWanted = ({ key, state, find }: Scope, row: Row): boolean =>
  (!state || row.state === state) &&
  (key === undefined || Object.values(row.key).includes(key)) &&
  (find === undefined || mentions(row.decision, partsOf(find)));

function given(zone: string): string {
  try {
    return parseTimeZone(zone);
  } catch (error) {
    throw invalid(`the time zone ${messageOf(error)}`);
  }
}

const budgetsIn = (record: object) => (record as { statement: Statement }).statement.limits?.budgets ?? [];

const zoneOf = (budgets: readonly Budget[] = []) => budgets.find(({ time_zone }) => time_zone)?.time_zone;

async function newestZone(source: Source): Promise<string> {
  for await (const record of source.read({ types: ['grant.issued'], backwards: true })) {
    const zone = zoneOf(budgetsIn(record));
    if (zone) return zone;
  }
  return 'UTC';
}

async function lineageOf(source: Source, grant: string) {
  const under: string[] = [];
  let budgets: readonly Budget[] | undefined;
  for (let id: unknown = grant; isName(id) && !under.includes(id); ) {
    under.push(id);
    for await (const record of source.read({ types: ['grant.issued', 'grant.delegated'], grant: id })) {
      budgets ??= budgetsIn(record);
      id = 'replaces' in record && record.replaces;
      break;
    }
  }
  if (!budgets)
    throw refusal('GRANT_NOT_FOUND', `the evidence has no grant${isName(grant) ? ` ${grant}` : ' of that id'}`);
  return { under, budgets };
}

function edgeOf(name: 'since' | 'until', value: PaymentFilter['since'], timeZone: string, nowMs: number) {
  if (value !== undefined && typeof value !== 'string' && !(value instanceof Date))
    throw invalid(`${name} must be text or a Date`);
  const [, year, month, day] =
    (typeof value === 'string' && /^\s*(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?\s*$/.exec(value)) || [];
  if (!year) return momentOf(name, value, nowMs);
  const date = `${year}-${month?.padStart(2, '0')}-${day?.padStart(2, '0') ?? '01'}`;
  let noonMs: number;
  try {
    noonMs = parseInstant(`${date}T12:00:00Z`);
  } catch {
    throw invalid(`${name}: "${date}" is not a date that exists`);
  }
  // At noon in UTC, the zones furthest east have begun the next day.
  const withinMs = dateIn(timeZone, noonMs) === date ? noonMs : noonMs - DAY_MS / 2;
  const { startMs, endMs } = periodAt({ period: day ? 'day' : 'month', timeZone }, withinMs);
  return name === 'since' ? startMs : endMs;
}

/** As year-month-day. */
export function dateIn(timeZone: string, ms: number): string {
  if (format?.zone !== timeZone) {
    const options = { timeZone, year: 'numeric', month: '2-digit', day: '2-digit' } as const;
    format = { zone: timeZone, of: new Intl.DateTimeFormat('en-US', options) };
  }
  const [month, day, year] = format.of.format(ms).split('/');
  return `${year}-${month}-${day}`;
}

let format: { zone: string; of: Intl.DateTimeFormat } | undefined;
