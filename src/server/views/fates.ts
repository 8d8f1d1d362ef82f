/** What became of calls after they were decided. A page that left this out would show a rejected request as waiting. */
import type { Tenant } from '../../deployment/tenant.ts';
import { type Answers, answersTo } from '../../evidence/answers.ts';
import { readRecords } from '../../evidence/log.ts';
import { isAllowed, refundsOf } from '../../evidence/payments/histories.ts';
import { type CallHistory, type Moved, type Row, rowsOf } from '../../evidence/payments/rows.ts';
import type { Decision } from './records.ts';

export interface Fate {
  /** Of the request that it asked, or that was rejected. */
  request?: Answers | undefined;
  /** Of a call that was allowed: what became of its payments, each state once. `held` and `pending` are also for one with none. */
  states?: Row['state'][] | undefined;
  /** It has left, and has no answer yet. */
  isRunning?: boolean | undefined;
}

const hasAsked = ({ effect, reasonCodes }: Decision) =>
  effect === 'approval_required' || reasonCodes.includes('APPROVAL_REJECTED');

function fateOfCall(call: CallHistory, refunds: readonly CallHistory[] = []): Fate {
  const { state } = call.transitions.at(-1) ?? {};
  if (state === undefined || state === 'reserved' || state === 'dispatched') return { isRunning: true };
  const states = rowsOf(call, refunds).flatMap(({ kind, state }) => (kind === 'payment' ? state : []));
  if (states.length > 0) return { states: [...new Set(states)] };
  return {
    states:
      state === 'committed'
        ? []
        : [state === 'unknown' ? 'held' : state === 'pending' || state === 'reversed' ? state : 'failed'],
  };
}

async function withTransitions(tenant: Tenant, decisions: readonly Decision[]): Promise<CallHistory[]> {
  const calls = new Map(decisions.map((decision) => [decision.decisionId, { decision, transitions: [] as Moved[] }]));
  const query = { decisionId: [...calls.keys()], from: Math.min(...decisions.map(({ seq }) => seq)) };
  if (calls.size > 0)
    for await (const record of readRecords(tenant, { ...query, types: ['transition'] }))
      calls.get(record.decisionId)?.transitions.push(record);
  return [...calls.values()];
}

/** One for each of the decisions, in their order. */
export async function fatesOf(tenant: Tenant, decisions: readonly Decision[]): Promise<Fate[]> {
  const calls = await withTransitions(tenant, decisions.filter(isAllowed));
  const paying = calls.filter(({ decision }) => decision.items?.some(({ money }) => money));
  const refunds = await refundsOf({ read: (query) => readRecords(tenant, query) }, paying);
  const ofCalls = new Map(
    calls.map((call) => [call.decision.decisionId, fateOfCall(call, refunds.get(call.decision.decisionId))]),
  );
  const requests = new Map<string | undefined, Answers | undefined>();
  for (const { approvalId } of decisions.filter(hasAsked))
    if (approvalId && !requests.has(approvalId)) requests.set(approvalId, await answersTo(tenant, approvalId));
  return decisions.map((each) => ofCalls.get(each.decisionId) ?? { request: requests.get(each.approvalId) });
}
