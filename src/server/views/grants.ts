/** What the console shows of a grant, and of one that is being drafted. */
import { randomUUID } from 'node:crypto';
import { checkGrant } from '../../analysis/check/check.ts';
import { toolsOf } from '../../analysis/check/target.ts';
import { boundsOn, capsOf } from '../../core/grants/caps.ts';
import { chainOf, type Grant, type Link, linkOf, statusOfChain, unstoredLink } from '../../core/grants/chain.ts';
import { couldCover } from '../../core/grants/covers.ts';
import { childDraft, type Entity, type RootDraft, rootDraft, type Statement } from '../../core/grants/statement.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Config } from '../../deployment/config/config.ts';
import { nameOf } from '../../deployment/config/platform.ts';
import type { Template } from '../../deployment/config/templates.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readDraft, refuseGaps } from '../../engine/admin/draft.ts';
import { stop } from '../../engine/admin/grants.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import { isByHand, isFor, termsOf, widestGrant } from '../../engine/admin/templates.ts';
import { spendingOf, usage } from '../../ledger/accounts.ts';
import { type Books, byId } from '../../ledger/books.ts';
import { blockId, isBlocked, stateReads } from '../../ledger/force.ts';
import { delegate, issue } from '../../ledger/issue.ts';
import { revoke } from '../../ledger/lifecycle.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { formatInstant } from '../../util/time.ts';
import { firstResources } from './fields.ts';
import { blockOf, lastAct } from './stops.ts';
import { isViewer, oversees, seesPrincipal, type Viewer } from './viewer.ts';

export type GrantNode = ReturnType<typeof nodeOf>;
export type GrantRow = ReturnType<typeof rowOf>;
export type GrantStatus = GrantNode['status'];
export type Budget = GrantNode['budgets'][number];
export type GrantDetail = Awaited<ReturnType<typeof grantDetail>>;
export type ToolSummary = ReturnType<typeof summaryOf>;
export type DraftPreview = Awaited<ReturnType<typeof draftPreview>>;
export type TemplateSummary = ReturnType<typeof templateList>[number];

const summaryOf = ({ action, verbs, riskClass, spends }: Tool) => ({ tool: action, verbs, riskClass, spends });

export const declaredTools = (config: Config): ToolSummary[] => toolsOf(config).map(summaryOf);

/** The declared tools that some call under a chain could use. */
function toolsUnder(config: Config, links: readonly Link[]): ToolSummary[] {
  const chain = chainOf(links);
  return toolsOf(config)
    .filter((tool) => couldCover(chain, tool))
    .map(summaryOf);
}

/** Another principal's grant is refused in the same words as one that does not exist. */
async function grantIf(tenant: Tenant, id: string, isVisible: (principal: string) => boolean): Promise<Grant> {
  const grant = await tenant.row('grants', id);
  if (grant && isVisible(grant.statement.principal.id)) return grant;
  throw refusal('GRANT_NOT_FOUND', 'there is no grant of that id');
}

export const visibleGrant = (tenant: Tenant, viewer: Viewer, id: string) =>
  grantIf(tenant, id, (principal) => seesPrincipal(viewer, principal));

export async function grantDetail(tenant: Tenant, viewer: Viewer, id: string) {
  const { path } = await visibleGrant(tenant, viewer, id);
  const books = await booksOf(tenant, path);
  const links = path.map((each) => linkOf(books.need('grants', each), books.need('standings', each)));
  const chain = links.map((link) => rowOf(books, link));
  const { statement } = books.need('grants', id);
  const { statusFrom = id, blocked } = chain.at(-1) as GrantRow;
  const { state } = books.need('standings', statusFrom);
  const isStopped = state !== 'active' && state !== 'expired';
  const blocks = blocked.map(async ({ role, party }) => {
    const row = books.get('blocks', blockId(role, party));
    // The reason for a block may be about another principal.
    return {
      role,
      party,
      isOwn: row !== undefined,
      act: row && oversees(viewer) ? (await blockOf(tenant, row)).act : undefined,
    };
  });
  return {
    chain,
    statement: { ...statement, revocation: { ...statement.revocation, status: statusOfChain(links, books.nowMs) } },
    tools: toolsUnder(tenant.config, links),
    /** What gave it its status, or gave that to `statusFrom`. */
    stop: isStopped
      ? { state, act: await lastAct(tenant, { types: [`grant.${state}`], grant: statusFrom }) }
      : undefined,
    /** One that is not the tenant's own is the platform's. */
    blocks: await Promise.all(blocks),
  };
}

/** One that all tenants share may name the people of another. */
function giversOf({ tenant, ownTenant }: Config, { isShared, people, groups }: Template): string[] | undefined {
  if (isShared && tenant !== ownTenant) return undefined;
  return [...people, ...groups.map((group) => `group:${group.replaceAll('{tenant}', nameOf(tenant))}`)];
}

/** All of them for those who oversee, and for anyone else those that they can give. */
export function templateList({ config, store }: Tenant, viewer: Viewer) {
  return config.templates
    .filter((template) => oversees(viewer) || isFor(config, template, viewer))
    .map((template) => {
      const { name, description, actors } = template;
      const widest = widestGrant(config, template, viewer.id, 'anyone', store.nowMs());
      return {
        ...{ name, description, actors, forMs: template.for },
        givers: oversees(viewer) ? giversOf(config, template) : undefined,
        terms: oversees(viewer) ? template.grant : termsOf(template, viewer.id),
        tools: toolsUnder(config, [unstoredLink(widest, [''], 0)]),
      };
    });
}

/** An operator revokes any grant, and anyone else those in their own name. The evidence says in which capacity. */
export async function revokeGrant(tenant: Tenant, viewer: Viewer, id: string, reason?: string) {
  const isOperator = viewer.roles.includes('operator');
  const grant = await grantIf(tenant, id, (principal) => isOperator || isViewer(viewer, principal));
  const change = { ...changeOf({ by: viewer.id, reason }), as: isOperator ? 'operator' : 'principal' } as const;
  return stop(tenant, [grant], (target) => revoke(target, change));
}

/** Issues or delegates a draft on a copy of the books, and describes what came of it. Send the `draft` that it returns. */
export async function draftPreview(tenant: Tenant, viewer: Viewer, given: object, parentId?: string) {
  const { config } = tenant;
  const issuing = { id: `g-${randomUUID().slice(-12)}`, author: changeOf({ by: viewer.id }) };
  try {
    const above = parentId === undefined ? undefined : (await tenant.authority(parentId)).chain;
    const draft = above ? withinBudgetsOf(above.leaf.statement, given, config) : given;
    const stated = readDraft(draft, above ? childDraft : rootDraft, config);
    const operation = above
      ? delegate(above, stated, issuing, config.limits.chainDepth)
      : issue(stated as RootDraft, issuing, config.permitted);
    const books = await tenant.snapshot(operation.reads);
    const statement = refuseGaps(books.run(operation), stated, config);
    const link = linkOf(books.need('grants', statement.authority_id), books.need('standings', statement.authority_id));
    const tools = toolsUnder(config, [...(above?.links ?? []), link]);
    const findings = checkGrant(statement, { config, live: new Map() }).map(({ place, ...finding }) => finding);
    const warn = (message: string) => findings.push({ severity: 'warning', message });
    if (link.endsAtMs <= books.nowMs) warn('It has expired already, so its calls would be refused.');
    if (tools.length === 0) warn('It covers no declared tool.');
    return { ok: true as const, draft, statement, tools, findings };
  } catch (error) {
    if (!(error instanceof ProcuraError) || error.reasonCodes.includes('STORE_UNAVAILABLE')) throw error;
    return { ok: false as const, reasons: error.reasons.map(({ code, detail }) => ({ code, detail })) };
  }
}

/** A weekly budget could pass a lifetime one above it, unless it lists that too. */
function withinBudgetsOf(parent: Statement, draft: object, config: Config): object {
  const { limits } = readDraft(draft, childDraft, config);
  const [only, ...others] = limits?.budgets ?? [];
  if (!only || others.length > 0) return draft;
  return { ...draft, limits: { ...limits, budgets: [only, ...boundsOn(only, parent.limits?.budgets)] } };
}

const partyOf = ({ id, type, display_name }: Entity) => ({ id, type, displayName: display_name });

/** Whose block would stop it. */
function blockablesOf({ principal, actor, delegation_chain = [] }: Statement) {
  const actors = new Set([...delegation_chain.map(({ delegate }) => delegate.id), actor.id]);
  return [
    { role: 'principal' as const, party: principal.id },
    ...Array.from(actors, (party) => ({ role: 'actor' as const, party })),
  ];
}

/** All that `nodeOf` reads of these grants, among which must be the ancestors of each. */
async function booksOf(tenant: Tenant, ids: readonly string[]): Promise<Books> {
  const reads = ids.map((id) => byId('grants', id));
  const grants = await tenant.rows(...reads);
  const blocks = grants.flatMap(({ statement }) =>
    blockablesOf(statement).map(({ role, party }) => blockId(role, party)),
  );
  return tenant.snapshot([
    ...reads,
    ...stateReads(ids),
    ...grants.map(({ account }) => byId('accounts', account)),
    ...Array.from(new Set(blocks), (id) => byId('blocks', id)),
  ]);
}

function nodeOf(books: Books, grant: Grant) {
  const { id, path, statement } = grant;
  const { nowMs } = books;
  const states = path.map((each) => books.need('standings', each));
  const status = statusOfChain(states, nowMs);
  const source = states.findLast((each) => statusOfChain([each], nowMs).replace('superseded', 'revoked') === status);
  const blocked = blockablesOf(statement).filter(({ role, party }) => isBlocked(books, blockId(role, party)));
  const isEarly = states.some(({ startsAtMs = 0 }) => nowMs < startsAtMs);
  const unusable = blocked.length > 0 ? ('blocked' as const) : isEarly ? ('scheduled' as const) : undefined;
  const metered = { id, statement, ...capsOf(statement.limits) };
  const { calls, budgets, quotas } = usage(metered, books.need('accounts', grant.account), nowMs);
  const { redelegation, max_depth } = statement.delegation;
  return {
    id,
    parent: path.at(-2),
    depth: path.length - 1,
    actor: partyOf(statement.actor),
    principal: partyOf(statement.principal),
    /** As it stands given its ancestors. It is `active` only if it can be used now. */
    status: status === 'active' ? (unusable ?? status) : status,
    /** The ancestor that the status comes from, if it is not its own. */
    statusFrom: status === 'superseded' || source?.id === id ? undefined : source?.id,
    blocked,
    verbs: statement.aars_actions,
    ...firstResources(statement.resources),
    /** Use by its descendants counts too. */
    budgets: budgets.map(({ remaining, ...budget }) => ({ ...budget, free: remaining })),
    quotas,
    calls,
    canDelegate: status === 'active' && blocked.length === 0 && redelegation && max_depth > 0,
    issuedAt: statement.issued_at,
    startsAt: statement.not_before,
    endsAt: formatInstant(Math.min(...states.map(({ endsAtMs }) => endsAtMs))),
  };
}

/** With what only those see who may see the grant itself. An approver sees its node. */
function rowOf(books: Books, grant: Grant) {
  const { id, account, statement, issuedAtSeq } = grant;
  const { state, children = 0 } = books.need('standings', id);
  const template = isByHand(id) ? undefined : String(statement.metadata?.template);
  return {
    ...nodeOf(books, grant),
    seq: issuedAtSeq,
    children,
    spending: spendingOf(books.need('accounts', account)),
    /** Its figures are also those of grants that replaced one another, or of the person's others from its template. */
    sharesAccount: account !== id || state === 'superseded',
    /** The template that it is from, and whether its principal was asked. */
    origin: template === undefined ? undefined : { template, isConsent: id.startsWith('c-') },
  };
}

export async function rowsOf(tenant: Tenant, ids: readonly string[]): Promise<GrantRow[]> {
  const books = await booksOf(tenant, ids);
  return ids.map((id) => rowOf(books, books.need('grants', id))).sort((a, b) => a.seq - b.seq);
}

/** The grants of a path, root first. */
export async function chainNodes(tenant: Tenant, path: readonly string[]): Promise<GrantNode[]> {
  const books = await booksOf(tenant, path);
  return path.map((id) => nodeOf(books, books.need('grants', id)));
}
