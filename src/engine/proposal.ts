import { randomUUID } from 'node:crypto';
import { actorsOf, issuedDigest } from '../core/grants/chain.ts';
import type { Resource } from '../core/grants/resource.ts';
import { readsSeen } from '../core/policy/compile.ts';
import { termsOfApprovers } from '../core/policy/terms.ts';
import { argumentsAt, REDACTED, recordedInputs, recordedItems } from '../core/records/decision.ts';
import { type Parties, partiesOf } from '../core/records/record.ts';
import { COMMAND_SCHEME, commandResource } from '../core/request/command.ts';
import { argumentsOf } from '../core/request/lookup.ts';
import { accountIn, scalarAt } from '../core/request/outcome.ts';
import { digestedForm, replaceSecrets } from '../core/request/request.ts';
import { ACCOUNT_HEADERS } from '../core/request/route.ts';
import { canBeHeld } from '../core/request/tool.ts';
import { memoriesOf } from '../ledger/contexts.ts';
import type { Proposal } from '../ledger/reserve.ts';
import { nonceId } from '../ledger/retries.ts';
import type { ApprovalRequest, Ask } from '../ledger/rows/approvals.ts';
import type { BusinessEvent } from '../ledger/rows/calls.ts';
import { digest, type Json, type JsonObject, mapTexts, stringify } from '../util/json.ts';
import { CALLS, ONE, type Quantity } from '../util/quantity.ts';
import { HOUR_MS } from '../util/time.ts';
import type { CallContext } from './context.ts';
import type { Traces } from './history.ts';
import { eventsOf, instalmentShares } from './payments/business-keys.ts';

const REPEAT: Ask = { repeat: true, digest: 'a possible repeat', ttlMs: 72 * HOUR_MS, quorum: 1 };

const ACCOUNTS = ACCOUNT_HEADERS.map((name) => [name]);

/** Puts a decision in the ledger's terms. */
export function propose(ctx: CallContext, traces: Traces = {}): Proposal {
  const { engine, decisionId, call, claims, request, chain, blocks, agentVersion, input, verdict } = ctx;
  const { tool, money, items } = request;
  const { decision } = verdict;
  const { principal, grant, chain: path } = partiesOf(chain.leaf);
  const parties = { principal, actor: input.agent.id, grant, chain: path };
  const keys = ctx.instalmentKeys ?? items.flatMap(({ key }) => key ?? []);
  const events = eventsOf(ctx);
  const shares = tool.once?.up_to ? [...(traces.shares ?? []), ...instalmentShares(ctx)] : traces.shares;
  const isKeptApart =
    claims.context !== undefined ||
    chain.leaf.statement.authority_context_id !== undefined ||
    call.authentication?.isPersonal;
  return {
    ticket: {
      id: decisionId,
      tool: tool.action,
      ...parties,
      inputDigest: decision.inputDigest,
      policyDigest: decision.policyDigest,
      expiresAtMs: Date.parse(decision.expiresAt),
      actors: actorsOf(chain),
      revisions: chain.links.map(({ revision }) => revision),
      accounts: chain.links.map(({ account }) => account),
      money: ctx.isRefund ? [] : money,
      items: items.length > 1 && money.length > 0 ? items.flatMap((item) => item.money ?? []) : undefined,
      refund: ctx.refund,
      uses: quantitiesOf(ctx),
      shares,
      account: tool.outcome && accountIn(tool.outcome, (path) => scalarAt(request.args, path)),
      keys,
      nonce: claims.nonce && nonceId(chain.root.account, claims.nonce),
      process: call.remote ? 'remote' : (engine.background.process ?? ''),
      remoteTimeoutMs: call.remote && tool.timeoutMs,
      subject: canBeHeld(tool)
        ? {
            resources: request.resources.map(({ uri }) => uri),
            args: stringify(keyArgumentsOf(ctx, events.all)),
            asked:
              tool.outcome?.lookup &&
              stringify(argumentsAt(request, [...ACCOUNTS, ...argumentsOf(tool.outcome.lookup)])),
          }
        : undefined,
    },
    verdict,
    chain,
    blocks,
    agentVersion,
    decidedAtMs: Date.parse(input.context.now),
    context: {
      id: ctx.contextId,
      name: claims.context,
      windowMs: engine.config.seenWindowMs,
      memories: isKeptApart ? [] : memoriesOf(chain, agentVersion !== undefined),
      labels: tool.labels,
      seen: readsSeen(ctx.policy, request) ? ctx.seen : undefined,
    },
    observe: engine.config.observe,
    events,
    firstToken: (key) => engine.conceal(`idempotency ${key}`),
    sightings: traces.sightings,
    awaitsReports: tool.outcome !== undefined,
    mayRepeat: ctx.mayRepeat,
    retriedAs: call.retriable?.request,
    maxHolds: engine.config.limits.holds,
    asking:
      verdict.asks.length > 0 || ctx.mayRepeat
        ? {
            id: `ap-${randomUUID().replaceAll('-', '').slice(-15)}`,
            request: approvalRequest(ctx, parties, events.all),
            resources: (scopeOf(ctx) ?? request.resources).map(({ segments }) => segments),
            maxPending: engine.config.limits.pendingApprovals,
          }
        : undefined,
    objections: ctx.objections,
    shadow: engine.policies.releases?.shadow(ctx),
    leavesNow: (!call.remote || call.remote.leavesAtOnce === true) && decision.obligations.length === 0,
    inputs: {
      context: claims.context,
      remote: call.remote && true,
      run: call.agent?.run,
      askedIn: call.agent?.askedIn,
      refunds: ctx.isRefund ? (ctx.refund?.payment ?? null) : undefined,
      refundsItem: ctx.refund?.item,
      ...recordedInputs(input, ctx, verdict, engine.config.observe),
    },
  };
}

/** Calls are metered only under a grant that has a quota of them. */
function quantitiesOf({ chain, request: { uses } }: CallContext): readonly Quantity[] | undefined {
  const countsCalls = chain.links.some(({ quotas }) => quotas.some(({ stated }) => stated.unit === CALLS));
  return countsCalls ? [...(uses ?? []), { unit: CALLS, millionths: ONE }] : uses;
}

/** For whoever reconciles the call. A part of its key that came from a fact stands under its dotted path. */
function keyArgumentsOf({ request }: CallContext, [event]: readonly BusinessEvent[]): JsonObject {
  const { once, money, restsOnFacts } = request.tool;
  const args = argumentsAt(request, [
    ...(once?.key ?? []),
    ...(once?.part ? [once.part] : []),
    ...(money?.payment ?? []),
  ]);
  if (!restsOnFacts) return args;
  return { ...args, ...Object.fromEntries(event?.key.filter(([name]) => name.startsWith('facts.')) ?? []) };
}

/** Where only a possible repeat asks, the approvers whom the grants name must still be the ones to answer. */
const asksOf = ({ verdict, chain }: CallContext): readonly Ask[] =>
  verdict.asks.length > 0 ? verdict.asks : [REPEAT, ...chain.links.flatMap((link) => termsOfApprovers(link) ?? [])];

/**
 * What an approval of a shell command stands for: the parts that a rule asked about. The rest would have run unasked, and
 * differs each time. One of SQL stands for the statement's form too. Undefined where it stands for all the call's resources.
 */
function scopeOf({ request, verdict: { askedAbout, asks } }: CallContext): Resource[] | undefined {
  const forms = request.items.flatMap((item) => item.forms ?? []);
  if (forms.length > 0) return [...request.resources, ...forms];
  const effects = [...askedAbout];
  if (!effects.some(({ command }) => command) || asks.some(({ rule }) => rule === undefined)) return undefined;
  return effects.flatMap(({ resources, command }) =>
    !command || resources.some(({ segments }) => segments[0] === COMMAND_SCHEME)
      ? resources
      : [...resources, commandResource(command)],
  );
}

function approvalRequest(ctx: CallContext, parties: Parties, events: readonly BusinessEvent[]): ApprovalRequest {
  const { request, chain, facts } = ctx;
  const { tenant, config } = ctx.engine;
  const { tool, args } = request;
  const asks = asksOf(ctx);
  const scope = scopeOf(ctx);
  const shown = withoutSecrets(ctx);
  const bound = digest({
    asks: asks.map((terms) => terms.digest).sort(),
    chain: digest(chain.links.map(issuedDigest)),
    facts,
    request: ctx.requestDigest,
    confined: ctx.isConfined || undefined,
  });
  // An agent's list of approvers only narrows. Otherwise it could pick anyone who has a login to answer for it.
  const agentMade = chain.links.filter(({ isAgentMade }) => isAgentMade).map(({ id }) => id);
  const invited = asks.flatMap(({ grant, approvers = [] }) =>
    grant !== undefined && agentMade.includes(grant) ? [] : approvers,
  );
  return {
    ...parties,
    digest: bound,
    // Its money may come from its facts.
    call: digest({
      ...digestedForm(request, ctx.purpose, ctx.engine.conceal),
      money: undefined,
      confined: ctx.isConfined,
    }),
    tool: tool.action,
    actors: actorsOf(chain),
    purpose: ctx.purpose,
    // A record may cut a long command, but an approver must see all of it.
    items: stringify(recordedItems(ctx).map((item, index) => ({ ...item, summary: request.items[index]?.summary }))),
    args: stringify(shown),
    scope: scope && [...new Set(scope.map(({ uri }) => uri))],
    run: ctx.call.agent?.run,
    context: ctx.claims.context,
    sealedArgs: shown !== args ? tenant.keys.encrypt(stringify(args), `${config.tenant} ${bound}`) : undefined,
    asks,
    events: events.length > 0 ? events : undefined,
    invited: [...new Set(invited)],
  };
}

/** A coding agent's arguments have no declared secrets, so they are found by their look and their value. */
export function withoutSecrets({ request: { tool, args }, engine, call }: CallContext): Json {
  const redacted = tool.secret.length > 0 ? replaceSecrets(tool, args, () => REDACTED) : args;
  if (!call.agent && !tool.resources.some(({ kind }) => kind === 'command' || kind === 'sql')) return redacted;
  const { mask } = engine.worksites.of(tool, call.agent?.actors).workspace();
  const hidden = mapTexts(redacted, mask);
  return stringify(hidden) === stringify(args) ? args : hidden;
}
