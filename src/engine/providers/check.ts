/** Settles one hold by what its provider says of it. */
import { DECISION_TTL_MS } from '../../core/policy/contract.ts';
import type { Lookup } from '../../core/request/lookup.ts';
import { type OutcomeTerms, referenceIn, STATES, type State, stateIn } from '../../core/request/outcome.ts';
import { isOwnUrl } from '../../core/request/source.ts';
import type { Tool } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { referenceId } from '../../ledger/aliases.ts';
import { byId } from '../../ledger/books.ts';
import { absence } from '../../ledger/reports.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { type JsonObject, parseExact } from '../../util/json.ts';
import { whyNoAnswer } from '../../util/response.ts';
import { formatInstant, MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { Payments } from '../admin/payments.ts';
import { type Asker, ask, type Found, fits, type Subject } from './ask.ts';
import { hasMoneyOf } from './events.ts';

/** How far a provider's clock may be from the store's. */
const SKEW_MS = 5 * MINUTE_MS;

/** A call that was only given up on may still be running, and the HTTP gateway keeps its connection for this long. */
const MAY_RUN_ON_MS = 5 * MINUTE_MS;

/** What came of asking about a hold. */
export interface HoldCheck {
  holdId: string;
  tool: string;
  /** It is still a hold while it is `pending` or `unknown`. */
  state: 'committed' | 'released' | 'pending' | 'unknown';
  detail: string;
  /** Why its lookup got no answer, if it got none. */
  problem?: string;
}

type Verdict = Pick<HoldCheck, 'state' | 'detail'>;

const STATE_AFTER = { pending: 'pending', done: 'committed', failed: 'released' } as const;

const unknown = (detail: string): Verdict => ({ state: 'unknown', detail });

/** Takes the first of its tool's lookups that fits the hold and gets an answer. */
export async function check(tenant: Tenant, asker: Asker, hold: Reservation): Promise<HoldCheck> {
  const result = (verdict: Verdict) => ({ holdId: hold.id, tool: hold.tool, ...verdict });
  const tool = findTool(tenant.config, hold.tool);
  if (!tool?.outcome?.lookup) return result(unknown('its tool declares no lookup'));
  const askedAtMs = tenant.store.nowMs();
  const subject = subjectOf(tool, hold, askedAtMs);
  let problem: string | undefined;
  for (const way of tool.outcome.lookup.filter((each) => fits(each, subject))) {
    const found = await ask(asker, way, subject).catch((error: unknown) => {
      problem ??= whyNoAnswer(error);
    });
    if (!found) continue;
    const verdict = await settleBy(found, { tenant, tool, hold, way, ageMs: askedAtMs - hold.sinceMs });
    // A search may show the payment as it was made. Now that it has a reference, it can be asked about directly.
    const named =
      verdict.state === 'pending' && !hold.reference ? await tenant.row('reservations', hold.id) : undefined;
    return named?.reference && named.state === 'unknown' ? check(tenant, asker, named) : result(verdict);
  }
  if (problem === undefined) return result(unknown('it has nothing that its lookup asks by'));
  return { ...result(unknown(`the lookup got no answer: ${problem}`)), problem };
}

function subjectOf(tool: Tool, hold: Reservation, nowMs: number): Subject {
  const { id: decisionId, idempotencyKey, reference, subject, expiresAtMs } = hold;
  const parsed = (text = '{}') => parseExact(text) as JsonObject;
  const args = parsed(subject?.args);
  const [since, now] = [expiresAtMs - DECISION_TTL_MS - SKEW_MS, nowMs + SKEW_MS].map((ms) =>
    Math.floor(ms / SECOND_MS),
  ) as [number, number];
  const times = { since: formatInstant(since * SECOND_MS), now: formatInstant(now * SECOND_MS) };
  return {
    tool,
    call: { decisionId, idempotencyKey, reference, args, since: times.since },
    values: {
      ...(reference && { reference }),
      ...{ idempotency_key: idempotencyKey, since_unix: since, now_unix: now, ...times },
      args: { ...args, ...parsed(subject?.asked) },
    },
  };
}

interface Case {
  readonly tenant: Tenant;
  readonly tool: Tool;
  readonly hold: Reservation;
  readonly way: Lookup;
  /** Of the hold, before the provider was asked. */
  readonly ageMs: number;
}

async function settleBy(found: Found, held: Case): Promise<Verdict> {
  const { tenant, tool, hold, way } = held;
  const said: { state: State | undefined; reference: string | undefined }[] = [];
  for (const payment of found.payments) {
    const each = read(tool.outcome as OutcomeTerms, way, payment, found.status);
    if (!(await isAnothers(each.reference, held))) {
      if (!found.isExact && !hasMoneyOf(tool, hold, payment)) return unknown('the provider has another amount');
      said.push(each);
    } else if (!found.isFromList) return unknown('the provider shows another attempt');
  }
  if (said.length === 0) return settleAbsent(held);
  // Attempts that failed say nothing against one that did not.
  const unfailed = said.filter(({ state }) => state !== 'failed');
  if (unfailed.length > 1) return unknown('the provider has several payments that could be it');
  const { state, reference } = unfailed[0] ?? (said[0] as (typeof said)[number]);
  if (!state) return unknown('the provider gives a state that the declaration does not list');
  if (state === 'failed' && !found.isExact && !hold.reference && (await mayBeEarlier(held)))
    return unknown('the failure that the provider shows may be that of an earlier attempt');
  const isNews = state !== 'pending' || hold.cause !== 'pending' || (reference ?? hold.reference) !== hold.reference;
  if (isNews)
    await new Payments(tenant).report({ tool: tool.action, state, source: 'lookup', reference, decisionId: hold.id });
  return { state: STATE_AFTER[state], detail: `the provider says that it ${state === 'failed' ? '' : 'is '}${state}` };
}

/** The status of an answer is the lookup's and not the payment's, so it counts only in the lookup's own lists. */
function read(outcome: OutcomeTerms, way: Lookup, payment: unknown, status: number | undefined) {
  const { field = outcome.field, reference = outcome.reference, done = [], pending = [], failed = [] } = way;
  const hasOwnLists = STATES.some((state) => way[state]);
  const terms = { ...outcome, field, reference, ...(hasOwnLists && { done, pending, failed }) };
  return { state: stateIn(terms, payment, hasOwnLists ? status : undefined), reference: referenceIn(terms, payment) };
}

async function isAnothers(reference: string | undefined, { tenant, hold }: Case): Promise<boolean> {
  if (reference === undefined || hold.reference) return reference !== undefined && reference !== hold.reference;
  const owner = (await tenant.row('aliases', referenceId(hold.tool, reference)))?.decisionId;
  return owner !== undefined && owner !== hold.id;
}

/** Its business key has been refused before, and this attempt may not have arrived yet. */
async function mayBeEarlier({ tenant, hold, way, ageMs }: Case): Promise<boolean> {
  if (ageMs >= Math.max(way.not_found?.after ?? 0, MAY_RUN_ON_MS)) return false;
  const claims = await tenant.rows(...hold.keys.map((key) => byId('keys', key)));
  return claims.some(({ token }) => token !== undefined);
}

async function settleAbsent({ tenant, hold, way, ageMs }: Case): Promise<Verdict> {
  const absent = 'the provider does not have it';
  if (hold.reference || hold.cause === 'pending' || hold.cause === 'unclear_reply')
    return unknown(`${absent}, though it once accepted it`);
  if (!way.not_found) return unknown(`${absent}, and the lookup has no not_found`);
  if ('url' in way && isOwnUrl(way.url) && hold.subject?.asked === undefined)
    return unknown(`${absent}, but the hold does not say on which account it was made`);
  const { after, until = Infinity } = way.not_found;
  const waitMs = hold.cause === 'timeout' || hold.cause === 'cancelled' ? Math.max(after, MAY_RUN_ON_MS) : after;
  if (ageMs < waitMs)
    return unknown(`${absent}, but it may be on its way until ${formatInstant(hold.sinceMs + waitMs)}`);
  if (ageMs >= until) return unknown(`${absent}, and may have forgotten it`);
  const isFreed = await tenant.commit(absence(hold));
  return isFreed ? { state: 'released', detail: absent } : unknown('other word of it came meanwhile');
}
