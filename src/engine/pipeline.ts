/**
 * The path of every call, whichever way it came in. Read it from top to bottom.
 *
 * `admit` (steps 1 to 6) gives a ticket or a refusal, and `settle` (step 9) takes the ticket and the tool's reply.
 * `enforce` sends the call between the two. `entries/remote.ts` lets another process do that.
 */

import { purposeOf } from '../core/grants/chain.ts';
import { readsSeen } from '../core/policy/compile.ts';
import { inputDigestOf, inputOf } from '../core/policy/contract.ts';
import { decide, unauthorised } from '../core/policy/decide.ts';
import { freeze } from '../core/request/freeze.ts';
import { firstLookupOf } from '../core/request/outcome.ts';
import { digestedForm } from '../core/request/request.ts';
import { evadedLimits } from '../core/request/twins.ts';
import { findTool } from '../deployment/config/config.ts';
import { consoleUrl } from '../deployment/config/origin.ts';
import { byId, type Operation } from '../ledger/books.ts';
import { contextOf } from '../ledger/contexts.ts';
import { markDispatched, recheck } from '../ledger/dispatch.ts';
import { type Assessment, type Proposal, reserve, type Stale } from '../ledger/reserve.ts';
import type { Reservation, Ticket } from '../ledger/rows/calls.ts';
import { canHold, isRemote, settlement } from '../ledger/settle.ts';
import { withFacts } from '../resolve/business.ts';
import { loadResolvers, validate } from '../resolve/validate.ts';
import { StoreError } from '../store/store.ts';
import { codesOf, type Reason, refusal } from '../util/errors.ts';
import { digest, type JsonObject } from '../util/json.ts';
import { type Call, claimsOf, type Retriable, type Send } from './call.ts';
import { CallContext } from './context.ts';
import { consult } from './endpoints/decision-point.ts';
import { gatherHints, refuseAgentsHints } from './endpoints/hints.ts';
import { meetConfigured, unmeetable } from './endpoints/obligations.ts';
import type { Engine } from './engine.ts';
import { withHistory } from './history.ts';
import { signReceipt } from './inspection/sign.ts';
import { type Outcome, refused } from './outcome.ts';
import { instalmentKey } from './payments/business-keys.ts';
import { propose } from './proposal.ts';
import { reasonsFor, refusalOf, refuseEarly } from './refusal.ts';
import { neverLeft, type Reply, readReply, replyTermsOf } from './reply.ts';
import { cancelled, digestMismatch, meetObligations, sendAndWait } from './send.ts';
import { refuseIfReadSloppily } from './sloppy.ts';
import { type FinalStatus, type Watched, waitFor } from './stopwatch.ts';

/** How often a call is decided again because something changed under it. */
const MAX_ATTEMPTS = 12;

/** Runs a call if it may run. It never throws: every failure is an outcome. */
export const enforce = <Value>(engine: Engine, call: Call, send: Send<Value>): Promise<Outcome<Value>> =>
  begin(engine, call, 'call', async (ctx) => {
    const ticket = await admit(ctx);
    if ('status' in ticket) return ticket;

    const objections = await compare(ctx, ticket);
    const reply = objections.length > 0 ? neverLeft(objections) : await dispatch(ctx, ticket, send);

    const outcome = await waitFor(ctx.stopwatch, 'store', () => settle(engine, ticket, reply, call.retriable));
    ctx.stopwatch?.('settle');
    if (reply.ended === 'never_left') ctx.stopwatch?.refused?.(reply.reasons);
    return outcome;
  });

/** Gives a call its context and its stopwatch, and counts it as in flight while `steps` run. */
export async function begin<Result extends { status: FinalStatus }>(
  engine: Engine,
  call: Call,
  kind: Watched['kind'],
  steps: (ctx: CallContext) => Promise<Result>,
): Promise<Result | Outcome<never>> {
  const ctx = new CallContext(engine, call);
  const { decisionId } = ctx;
  if (engine.calls.isClosing)
    return refused(decisionId, new StoreError('Procura is closed').reasons, engine.config.explain);
  ctx.stopwatch = engine.startStopwatch?.({ kind, decisionId, tool: call.tool?.action });
  let result: Result | undefined;
  engine.calls.add(decisionId);
  try {
    result = await steps(ctx);
    return result;
  } finally {
    engine.calls.remove(decisionId);
    ctx.stopwatch?.stop?.(result?.status ?? 'outcome_unknown');
  }
}

/** Steps 1 to 6, with the refusal of whichever one stops the call. The reservation is the call's ticket: plain JSON, as the store has it. */
export async function admit(ctx: CallContext): Promise<Reservation | Outcome<never>> {
  try {
    const assessment = await assess(ctx, reserve);
    return assessment.reservation ?? (await refusalOf(ctx, assessment));
  } catch (error) {
    return refuseEarly(ctx, error, 'decision');
  }
}

/** Steps 1 to 6. Step 6 commits `operation`: the ledger's `reserve`, or for a question one that reserves nothing. */
export async function assess<Result extends Assessment>(
  ctx: CallContext,
  operation: (proposal: Proposal) => Operation<Result | Stale>,
): Promise<Result> {
  // This runs before the first await, so the caller cannot change what it passed.
  const loading = ctx.call.tool && !ctx.call.fault && loadResolvers(ctx.call.tool);
  if (loading) await validateOnceLoaded(ctx, loading);
  else {
    validateCall(ctx);
    identify(ctx);
  }
  if (!ctx.engine.background.process) await ctx.engine.background.register();

  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    await resolveChain(ctx);
    await lookUpFacts(ctx);
    await decideCall(ctx);
    if (ctx.hasCachedFacts && ctx.verdict.asks.length > 0) {
      ctx.needsFreshFacts = true;
      continue;
    }
    await gatherObjections(ctx);
    const result = await reserveCall(ctx, operation);
    if (result) return result;
  }
  throw refusal('STORE_UNAVAILABLE', 'what the decision rests on kept changing');
}

/** 1. Validate: copies the arguments, holds them to the schemas, and derives their effects, money and keys. */
export function validateCall(ctx: CallContext, args: unknown = ctx.call.args): void {
  const { call, engine } = ctx;
  if (call.fault) throw call.fault;
  if (!call.tool) throw refusal('TOOL_NOT_DECLARED', 'the tool is not declared in the configuration');
  const workspace = engine.worksites.of(call.tool, call.agent?.actors).workspace(call.agent);
  const known = { memory: call.memory, consoleUrl: () => consoleUrl(engine.config, '') };
  ctx.request = validate(call.tool, args, call.schemas ?? [], engine.config, workspace, known);
  ctx.stopwatch?.('validate');
}

/** Steps 1 and 2 of a call whose resolver is still loading. All that the caller passed is copied before the wait. */
async function validateOnceLoaded(ctx: CallContext, loading: Promise<unknown>): Promise<void> {
  const copy = async () => {
    const args = freeze(ctx.call.args === undefined ? {} : ctx.call.args, ctx.engine.config.limits);
    identify(ctx);
    return args;
  };
  const [args] = await Promise.all([copy(), loading]);
  validateCall(ctx, args);
}

/** 2. Identify: checks and copies the caller's claims. The tenant is the engine's, and step 5 holds the actor to the grant. */
export function identify(ctx: CallContext): void {
  ctx.claims = claimsOf(ctx.call.options);
  ctx.hints = ctx.claims.hints;
  ctx.stopwatch?.('identify');
}

/** 3. Resolve the chain: finds the grant and its ancestors. */
export async function resolveChain(ctx: CallContext): Promise<void> {
  const { engine, request, claims, stopwatch } = ctx;
  // Step 6 checks a cached chain, but that is too late for a call which asks someone else before then.
  const asksOthers = request.tool.hasFacts || decisionPointOf(ctx);
  const { chain, blocks, agentVersion } =
    (asksOthers ? undefined : engine.authorities.cache.get(claims.grant)) ??
    (await waitFor(stopwatch, 'store', () => engine.authorities.read(claims.grant)));
  ctx.chain = chain;
  ctx.blocks = blocks;
  ctx.agentVersion = agentVersion;
  ctx.actor = claims.actor ?? chain.leaf.statement.actor.id;
  ctx.purpose = purposeOf(claims.purpose, chain);
  ctx.requestDigest = digest(digestedForm(request, ctx.purpose, engine.conceal));
  ctx.contextId = contextOf(claims.context, chain);
  refuseAgentsHints(ctx);
  stopwatch?.('resolve');
}

/** 4. Look up facts, but only if the chain covers the call: one without authority makes Procura ask nobody. */
export async function lookUpFacts(ctx: CallContext): Promise<void> {
  const { engine, request, stopwatch } = ctx;
  const isCovered = () => unauthorised(ctx.actor, ctx, engine.tenant.store.nowMs()).length === 0;
  if (request.tool.hasFacts) {
    const found = isCovered()
      ? await waitFor(stopwatch, 'facts', () => ctx.factFinder.lookUp(request, ctx.needsFreshFacts))
      : undefined;
    ctx.facts = found?.values ?? [];
    ctx.missing = found?.missing ?? [];
    ctx.notFound = found?.notFound ?? [];
    ctx.hasCachedFacts = found?.cached ?? false;
  }
  if (request.tool.restsOnFacts && ctx.facts.length > 0) await completeFromFacts(ctx);
  if (request.tool.money?.refund && isCovered())
    ctx.refund = await (await import('./payments/find-refund.ts')).refundOf(ctx);
  stopwatch?.('facts');
}

/** Its money or its business key is in the facts, so only now is the request whole. */
async function completeFromFacts(ctx: CallContext): Promise<void> {
  const { engine, purpose } = ctx;
  ctx.request = withFacts(ctx.request, ctx.facts);
  ctx.requestDigest = digest(digestedForm(ctx.request, purpose, engine.conceal));
  if (ctx.request.tool.once?.up_to)
    ctx.instalmentKeys = await Promise.all(ctx.request.items.map((item) => instalmentKey(engine, item)));
}

/** 5. Decide: a pure function of the context, which the evidence lets anyone run again. */
export async function decideCall(ctx: CallContext): Promise<void> {
  const { engine, request } = ctx;
  ctx.policy = await engine.policies.source.current(request.tool);
  refuseIfReadSloppily(ctx);
  if (engine.config.hints.size > 0) ctx.lackingHints = await gatherHints(ctx);
  ctx.seen = (readsSeen(ctx.policy, request) && engine.seen.get(ctx.contextId)) || [];
  const agent = { id: ctx.actor, version: ctx.agentVersion ?? 'unversioned' };
  ctx.input = inputOf(engine.config.tenant, agent, ctx, engine.tenant.store.nowMs());
  ctx.verdict = decide(ctx.input, ctx);
  ctx.stopwatch?.('decide');
}

/** Step 5 ends with what can only refuse further, and needs more than a pure function has. */
async function gatherObjections(ctx: CallContext): Promise<void> {
  const { engine, chain, request, verdict, stopwatch } = ctx;
  const objections = evadedLimits(chain, request, (action) => findTool(engine.config, action));
  objections.push(...ctx.lackingHints);
  // Observe mode may waive what kept step 4 from completing a call, which must not then run uncounted.
  if (request.tool.restsOnFacts && ctx.facts.length === 0 && ctx.missing.length === 0) objections.push(withoutFacts);
  if (ctx.isRefund && !ctx.refund) objections.push(withoutPayment);
  const point = decisionPointOf(ctx);
  // An outside decision point never hears of a call that is denied already.
  if (point && verdict.decision.effect !== 'deny') {
    objections.push(...(await waitFor(stopwatch, 'decision_point', () => consult(point, ctx))));
    stopwatch?.('decide');
  }
  ctx.receipt = verdict.alternative === 'signed_receipt' ? await signReceipt(ctx) : undefined;

  // Step 7 would stop these, so nothing is reserved for them.
  objections.push(...unmeetable(ctx));
  if (ctx.isCancelled) objections.push(cancelled);
  ctx.objections = objections;
}

const withoutFacts: Reason = { code: 'FACTS_UNAVAILABLE', detail: 'the facts were not looked up' };

const withoutPayment: Reason = { code: 'PAYMENT_NOT_FOUND', detail: 'it refunds no payment that was spent here' };

const decisionPointOf = ({ engine, request }: CallContext) =>
  engine.config.services.get(request.tool.service)?.decision_point;

/**
 * 6. Reserve: one transaction checks that all which the decision assumed is still so, takes the call's budget, keys and
 * approval, and writes the evidence. Undefined if something has changed, so that the call must be decided again.
 */
async function reserveCall<Result extends Assessment>(
  ctx: CallContext,
  operation: (proposal: Proposal) => Operation<Result | Stale>,
): Promise<Result | undefined> {
  const { engine, policy, stopwatch } = ctx;
  const step = () => withHistory(ctx, (traces) => operation(propose(ctx, traces)));
  const commit = () => engine.tenant.commit(engine.policies.whileInForce(policy, step()));
  const result = await waitFor(stopwatch, 'store', commit).catch((error) => {
    if (error instanceof StoreError && error.inDoubt) freeIfReserved(ctx);
    throw error;
  });
  stopwatch?.('reserve');
  if (!('stale' in result)) {
    engine.policies.stored(policy);
    stopwatch?.refused?.(result.reasons);
    return result;
  }
  if (result.stale === 'authority') engine.authorities.cache.delete(ctx.claims.grant);
  if (result.stale === 'erasure') engine.hasErasedKeys = true;
  if (result.stale === 'repeat') ctx.mayRepeat = ctx.needsFreshFacts = true;
  if (result.seen) engine.seen.set(ctx.contextId, result.seen);
  return undefined;
}

/** A commit that was not acknowledged may have gone through, and would hold money for a call that will never leave. */
function freeIfReserved({ engine: { tenant, calls }, decisionId }: CallContext): void {
  void calls.retrying(async () => {
    const reservation = await tenant.commit({
      reads: [byId('reservations', decisionId)],
      apply: (books) => books.get('reservations', decisionId),
    });
    if (reservation) await tenant.commit(settlement(reservation, 'never_left'));
  });
}

/** 7. Compare: why the call may not leave. Its obligations must be met, and what is about to be sent must be what was decided. */
async function compare(ctx: CallContext, ticket: Ticket): Promise<readonly Reason[]> {
  const { engine, request, verdict } = ctx;
  const { store } = engine.tenant;
  const { obligations } = verdict.decision;
  const { id: decisionId, tool, principal, actor, grant, expiresAtMs } = ticket;
  const reasons = wasDecided(ctx, request.args) ? [] : [digestMismatch];
  if (reasons.length === 0 && obligations.length > 0) reasons.push(...(await meetConfigured(ctx)));
  if (reasons.length === 0 && obligations.length > 0) {
    const obliged = { decisionId, tool, principal, actor, grant, args: request.args };
    reasons.push(...(await meetObligations(engine.obligations, obligations, obliged, expiresAtMs - store.nowMs())));
  }
  ctx.stopwatch?.('compare');
  return reasons.length === 0 && ctx.isCancelled ? [cancelled] : reasons;
}

/** Whether the decision was made for exactly these arguments. */
function wasDecided(ctx: CallContext, args: JsonObject): boolean {
  const { engine, request, purpose, input, verdict } = ctx;
  // The request's own arguments are frozen, so they still have the digest that step 3 took.
  const requestDigest =
    args === request.args ? ctx.requestDigest : digest(digestedForm({ ...request, args }, purpose, engine.conceal));
  return inputDigestOf(input, requestDigest) === verdict.decision.inputDigest;
}

/**
 * 8. Dispatch: nothing leaves until the store says `dispatched`. Step 6 has written that already, unless the call had
 * obligations to wait for. Then its chain is checked once more.
 */
async function dispatch<Value>(ctx: CallContext, ticket: Reservation, send: Send<Value>): Promise<Reply<Value>> {
  const { engine, call, decisionId, request, stopwatch } = ctx;
  const { tenant, config, calls } = engine;
  if (ticket.state === 'reserved') {
    const reasons = await waitFor(stopwatch, 'store', () => tenant.commit(markDispatched(ticket))).catch(reasonsFor);
    if (reasons.length > 0) return neverLeft(reasons);
  }
  const reply = await waitFor(stopwatch, 'upstream', () =>
    sendAndWait(send, request.args, {
      decisionId,
      idempotencyKey: ticket.idempotencyKey,
      receipt: ctx.receipt,
      timeoutMs: request.tool.timeoutMs,
      hasExpired: !(tenant.store.nowMs() < ticket.expiresAtMs),
      isCancelled: ctx.isCancelled,
      signal: call.options.signal,
      isDecided: (outgoing) =>
        wasDecided(ctx, freeze(outgoing, { ...config.limits, requestBytes: Infinity }) as JsonObject),
      recheck: () => tenant.commit(recheck(ticket)).catch(reasonsFor).then(codesOf),
      onWait: (stop) => calls.add(decisionId, stop),
      onLateReply: (late) => settle(engine, ticket, late, call.retriable),
    }),
  );
  stopwatch?.('dispatch');
  return reply;
}

/**
 * 9. Settle: reads the tool's reply, spends, frees or holds what the ticket reserved, and gives the outcome. A gateway
 * answers the call only from what the outcome carries. It is safe to repeat.
 */
export async function settle<Value>(
  engine: Engine,
  ticket: Ticket,
  reply: Reply<Value>,
  retriable?: Retriable,
): Promise<Outcome<Value>> {
  const { tenant, config, calls } = engine;
  const tool = findTool(config, ticket.tool);
  const { cause, ending, outcome } = readReply(ticket.id, reply, replyTermsOf(tool, canHold(ticket)), config.explain);
  const commit = () => tenant.commit(settlement(ticket, cause, ending));
  const keeping = retriable?.keep(ticket, outcome, reply.ended);
  // Another process hears of an outage, and tries again itself. A caller in this one gets its tool's result regardless.
  await (isRemote(ticket) ? commit() : calls.retrying(commit));
  if (keeping) await keeping;
  if (outcome.status === 'outcome_unknown' || cause === 'pending') engine.lookups.plan(firstLookupOf(tool?.outcome));
  return outcome;
}
