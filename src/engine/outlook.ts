/** What would become of a request's call if it were approved and made again now. The pipeline says, and writes nothing. */
import { recordedItems } from '../core/records/decision.ts';
import type { DecisionEntry, RecordedItem } from '../core/records/record.ts';
import { findTool } from '../deployment/config/config.ts';
import { differences, type FactChange } from '../evidence/changed-facts.ts';
import { readRecords } from '../evidence/log.ts';
import { causeOf, stateAt } from '../ledger/approvals.ts';
import { forceReads, whyUnusable } from '../ledger/force.ts';
import type { Assessment } from '../ledger/reserve.ts';
import { type Approval, type CancelCause, itemsOf } from '../ledger/rows/approvals.ts';
import type { Reason, ReasonCode } from '../util/errors.ts';
import { stringify } from '../util/json.ts';
import { wholeArguments } from './admin/approvals.ts';
import type { Call } from './call.ts';
import { CallContext } from './context.ts';
import type { Engine } from './engine.ts';
import { look } from './explain.ts';
import { assess } from './pipeline.ts';
import { reasonsFor } from './refusal.ts';

export type Outlook =
  /** With `run_anyway`, it needs this approval no longer. */
  | { readonly would: 'run' | 'run_anyway' }
  | { readonly would: 'be_refused'; readonly reasons: readonly Reason[] }
  | { readonly would: 'ask_again'; readonly cause: CancelCause; readonly changes: readonly FactChange[] }
  /** This process lacks something that the agent's own way in has. */
  | { readonly would: 'unknown'; readonly reasons: readonly Reason[] };

const ABOUT_ASKING: readonly ReasonCode[] = ['APPROVAL_REQUIRED', 'APPROVAL_LIMIT_EXCEEDED'];

/** These can be this process's own, and say nothing of the agent's. */
const LOCAL: readonly ReasonCode[] = [
  'HINT_UNAVAILABLE',
  'DECISION_POINT_UNAVAILABLE',
  'OBLIGATION_UNSUPPORTED',
  'SETUP_NOT_ACCEPTED',
];

/** Undefined for a request that covers no call, and for one that stands. */
export async function outlookOf(engine: Engine, row: Approval): Promise<Outlook | undefined> {
  const { tenant } = engine;
  const state = stateAt(row, tenant.store.nowMs());
  if (row.standing || (state !== 'pending' && state !== 'approved')) return undefined;
  const unusable = whyUnusable(await tenant.snapshot(forceReads(row)), row);
  if (unusable.length > 0) return { would: 'be_refused', reasons: unusable };
  try {
    const query = { types: ['decision'], decisionId: row.decisionId, end: row.seq, backwards: true } as const;
    for await (const decision of readRecords(tenant, query)) return await rehearse(engine, row, decision);
    return { would: 'unknown', reasons: [] };
  } catch (error) {
    const reasons = reasonsFor(error);
    // A gateway makes up the tools that are new, and those that stand for a server's other requests.
    const wasDeclared = !row.asks.some(({ change }) => change) && row.tool.split('/').length === 2;
    return { would: wasDeclared && reasons[0]?.code === 'TOOL_NOT_DECLARED' ? 'be_refused' : 'unknown', reasons };
  }
}

/** The call as it came, with a login as fresh as it was then. */
function callOf({ tenant, worksites }: Engine, row: Approval, decision: DecisionEntry): Call {
  const { grant, actor, actors, purpose, context, run } = row;
  const { authentication, claims, hints, confined, obligations = [] } = decision;
  const tool = findTool(tenant.config, row.tool);
  const hides = tool && confined ? worksites.hiddenFrom(tool, actors) : undefined;
  const waitedMs = tenant.store.nowMs() - row.createdAtMs;
  return {
    action: row.tool,
    tool,
    args: wholeArguments(tenant, row),
    options: { grant, actor, purpose, context, hints: hints as Call['options']['hints'] },
    authentication: authentication && { ...authentication, claims, atMs: authentication.atMs + waitedMs },
    isVouchedFor: true,
    remote: { obligations },
    agent: run === undefined ? undefined : { run, actors, hides },
  };
}

const effectsOf = (items: readonly RecordedItem[]): string =>
  stringify(items.map(({ resources, effects }) => ({ resources, effects })));

async function rehearse(engine: Engine, row: Approval, decision: DecisionEntry): Promise<Outlook> {
  const ctx = new CallContext(engine, callOf(engine, row, decision));
  const items = itemsOf(row);
  let missing: readonly Reason[] = [];
  // Where the facts cannot be had, those of the request still show what the rules and the budgets say.
  ctx.factFinder = {
    async lookUp(request) {
      const found = await engine.facts.lookUp(request, true);
      ({ missing } = found);
      if (missing.length === 0) return found;
      const values = items.map(({ facts = {} }) => facts);
      return { values, cached: false, notFound: decision.factsNotFound ?? [], missing: [] };
    },
  };
  const assessed = await assess(ctx, look);

  // What a call does can turn on what only its own way in knows, such as the page that a browser shows.
  if (effectsOf(recordedItems(ctx)) !== effectsOf(items)) return { would: 'unknown', reasons: [] };
  const reasons = assessed.reasons.filter(({ code }) => !ABOUT_ASKING.includes(code));
  if (reasons.length > 0)
    return { would: reasons.every(({ code }) => LOCAL.includes(code)) ? 'unknown' : 'be_refused', reasons };
  const outlook = coverOf(ctx, row, assessed);
  return missing.length > 0 && outlook.would === 'run' ? { would: 'unknown', reasons: missing } : outlook;
}

/** Nothing refuses the call, so all turns on which approval the ledger would take for it. */
function coverOf({ request, facts }: CallContext, row: Approval, { reasons, approval, asking }: Assessment): Outlook {
  if (approval?.id === row.id) return { would: 'run' };
  if (reasons.length === 0 || !asking) return { would: 'run_anyway' };
  const cause = causeOf(row, asking.request);
  const changes = itemsOf(row).flatMap((item, index) => differences(index, item.facts ?? {}, facts[index] ?? {}));
  if (cause) return { would: 'ask_again', cause, changes };
  // An approved request keeps no secret, so the ledger could not know it by its digest.
  return request.tool.secret.length > 0 && row.state === 'approved'
    ? { would: 'run' }
    : { would: 'unknown', reasons: [] };
}
