import { DECISION_KINDS } from '../core/records/terms.ts';
import { messageOf, refusal } from '../util/errors.ts';
import { suggest } from '../util/text.ts';
import { parseDuration, parseInstant } from '../util/time.ts';
import type { Query } from './log.ts';

export const EFFECTS = ['allow', 'deny', 'approval_required'] as const;
/** How a call was decided, or how one that was allowed has ended. */
export const OUTCOMES = [
  ...DECISION_KINDS,
  'committed',
  'released',
  'unknown',
  'ended',
  'pending',
  'reversed',
] as const;

/** A record passes if it meets all that are given. */
export interface LogFilter {
  /** A decision's id, for all the records of that call. */
  decision?: string | undefined;
  /** This grant, and those delegated from it. */
  grant?: string | undefined;
  actor?: string | undefined;
  principal?: string | undefined;
  /** `service/tool`. */
  tool?: string | undefined;
  effect?: (typeof EFFECTS)[number] | undefined;
  /** The name of a rule that matched. */
  rule?: string | undefined;
  outcome?: (typeof OUTCOMES)[number] | undefined;
  /** The value of any one argument of a business key, such as an invoice's number. */
  key?: string | undefined;
  /** One run of a coding agent. */
  run?: string | undefined;
  /** Decisions that have each of these words, whole or in part: an id, a party, a tool, a rule, a reason, a resource or an argument. */
  find?: string | undefined;
  /** A time with a zone, a date in UTC, or a duration back from now. `since` includes it and `until` does not. */
  since?: string | Date | undefined;
  until?: string | Date | undefined;
}

export function queryOf(filter: LogFilter, nowMs: number): Query {
  const { decision, grant, actor, principal, tool, rule, key, run } = filter;
  return {
    ...{ decisionId: decision, under: grant, actor, principal, tool, rule, run, key: key?.toString() },
    find: filter.find?.toString(),
    effect: oneOf('effect', EFFECTS, filter.effect),
    outcome: oneOf('outcome', OUTCOMES, filter.outcome),
    sinceMs: momentOf('since', filter.since, nowMs),
    untilMs: momentOf('until', filter.until, nowMs),
  };
}

export function oneOf(name: string, known: readonly string[], given: string | undefined): string | undefined {
  if (given === undefined || known.includes(given)) return given;
  throw refusal('ARGUMENTS_INVALID', `there is no ${name} "${given}".\n${suggest(String(given), known)}`);
}

export function momentOf(name: string, given: string | Date | undefined, nowMs: number): number | undefined {
  if (given === undefined) return undefined;
  try {
    const text = given instanceof Date ? given.toISOString() : given.trim();
    if (/^\d{4}-\d\d-\d\d$/.test(text)) return parseInstant(`${text}T00:00:00Z`);
    if (!/^\d/.test(text)) throw new Error('write a date such as 2027-01-31, or a duration such as 8h');
    return /^\d+[-/]/.test(text) ? parseInstant(text) : nowMs - parseDuration(text);
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', `${name}: ${messageOf(error)}`);
  }
}
