/** The console's pages of grants. */
import { randomUUID } from 'node:crypto';
import { checkGrant } from '../../analysis/check/check.ts';
import { toolsOf } from '../../analysis/check/target.ts';
import { capsOf } from '../../core/grants/caps.ts';
import { chainOf, type Grant, type Link, linkOf, statusOfChain } from '../../core/grants/chain.ts';
import { couldCover } from '../../core/grants/covers.ts';
import { childDraft, type Entity, type RootDraft, rootDraft } from '../../core/grants/statement.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readDraft, refuseGaps } from '../../engine/admin/draft.ts';
import { stop } from '../../engine/admin/grants.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import { usage } from '../../ledger/accounts.ts';
import { stateIn } from '../../ledger/approvals.ts';
import { type Books, byId } from '../../ledger/books.ts';
import { blockId, isBlockedEverywhere } from '../../ledger/force.ts';
import { delegate, issue } from '../../ledger/issue.ts';
import { revoke } from '../../ledger/lifecycle.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { pathKey, reservationKey } from '../../ledger/rows/lookups.ts';
import { approvalsUnder } from '../../ledger/upkeep.ts';
import { getOrInsert } from '../../util/cache.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { toAmount, totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { firstResources } from './fields.ts';
import { isViewer, seesPrincipal, type Viewer } from './viewer.ts';

export type GrantNode = ReturnType<typeof nodeOf>;
export type GrantStatus = GrantNode['status'];
export type Budget = GrantNode['budgets'][number];
export type GrantList = Awaited<ReturnType<typeof grantList>>;
export type GrantDetail = Awaited<ReturnType<typeof grantDetail>>;
export type ToolSummary = ReturnType<typeof summaryOf>;
export type OpenCall = ReturnType<typeof callOf>;
export type ReachPreview = Awaited<ReturnType<typeof reachPreview>>;
export type DraftPreview = Awaited<ReturnType<typeof draftPreview>>;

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

const visibleGrant = (tenant: Tenant, viewer: Viewer, id: string) =>
  grantIf(tenant, id, (principal) => seesPrincipal(viewer, principal));

export async function grantList(tenant: Tenant, viewer: Viewer) {
  const tables = ['grants', 'standings', 'accounts', 'blocks'] as const;
  const books = await tenant.snapshot(tables.map((table) => ({ table, by: 'all' })));
  const visible = books.filter('grants', ({ statement }) => seesPrincipal(viewer, statement.principal.id));
  const blocked = blockedIn(books);
  return { now: formatInstant(books.nowMs), grants: depthFirst(visible).map((each) => nodeOf(books, each, blocked)) };
}

export async function grantDetail(tenant: Tenant, viewer: Viewer, id: string) {
  const { path, statement } = await visibleGrant(tenant, viewer, id);
  const { links } = (await tenant.authority(id)).chain;
  const status = statusOfChain(links, tenant.store.nowMs());
  return {
    chain: await chainNodes(tenant, path),
    statement: { ...statement, revocation: { ...statement.revocation, status } },
    tools: toolsUnder(tenant.config, links),
  };
}

function callOf({ id, tool, grant, actor, money, sinceMs }: Reservation) {
  return { decisionId: id, tool, grant, actor, money: money.map(toAmount), since: formatInstant(sinceMs) };
}

export async function reachPreview(tenant: Tenant, viewer: Viewer, id: string) {
  const { path } = await visibleGrant(tenant, viewer, id);
  const root = path[0] as string;
  const books = await tenant.snapshot([
    { table: 'grants', by: 'prefix', key: pathKey(path) },
    { table: 'standings', by: 'lookup', key: root },
    approvalsUnder(path),
    { table: 'reservations', by: 'prefix', key: reservationKey('dispatched', path) },
    { table: 'reservations', by: 'prefix', key: reservationKey('unknown', path) },
  ]);
  const calls = (state: Reservation['state']) =>
    books.filter('reservations', (row) => row.state === state && row.chain.includes(id)).map(callOf);
  const grants = books.filter('grants', (each) => each.path.includes(id));
  return {
    grants: depthFirst(grants, path.at(-2)).map((grant) => outlineOf(books, grant)),
    /** These would be cancelled. */
    approvals: books
      .filter('approvals', (row) => row.chain.includes(id) && ['pending', 'approved'].includes(stateIn(books, row)))
      .map(({ id, tool, grant, actor, items }) => ({
        approvalId: id,
        tool,
        grant,
        actor,
        money: totalsOf(JSON.parse(items)),
      })),
    /** These may still arrive. */
    inFlight: calls('dispatched'),
    /** These stay held until an operator reconciles them. */
    holds: calls('unknown'),
  };
}

/** An operator revokes any grant, and anyone else those in their own name. The evidence says in which capacity. */
export async function revokeGrant(tenant: Tenant, viewer: Viewer, id: string, reason?: string) {
  const isOperator = viewer.roles.includes('operator');
  const grant = await grantIf(tenant, id, (principal) => isOperator || isViewer(viewer, principal));
  const change = { ...changeOf({ by: viewer.id, reason }), as: isOperator ? 'operator' : 'principal' } as const;
  return stop(tenant, [grant], (target) => revoke(target, change));
}

/** Issues or delegates a draft on a copy of the books, and describes what came of it. No id is kept. */
export async function draftPreview(tenant: Tenant, viewer: Viewer, draft: object, parentId?: string) {
  const { config } = tenant;
  const issuing = { id: `g-${randomUUID().slice(-12)}`, author: changeOf({ by: viewer.id }) };
  try {
    const above = parentId === undefined ? undefined : (await tenant.authority(parentId)).chain;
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
    return { ok: true as const, statement, tools, findings };
  } catch (error) {
    if (!(error instanceof ProcuraError) || error.reasonCodes.includes('STORE_UNAVAILABLE')) throw error;
    return { ok: false as const, reasons: error.reasons.map(({ code, detail }) => ({ code, detail })) };
  }
}

const partyOf = ({ id, type, display_name }: Entity) => ({ id, type, displayName: display_name });

function blockedIn(books: Books) {
  const own = new Set(books.filter('blocks', () => true).map(({ id }) => id));
  return { has: (block: string) => own.has(block) || isBlockedEverywhere(books, block) };
}

const statesOf = (books: Books, path: readonly string[]) => path.map((id) => books.need('standings', id));

const outlineOf = (books: Books, { id, path, statement }: Grant) => ({
  id,
  parent: path.at(-2),
  depth: path.length - 1,
  actor: partyOf(statement.actor),
  /** As it stands given its ancestors. */
  status: statusOfChain(statesOf(books, path), books.nowMs),
});

/** `books` must have the grant's account, and the state of each grant on its path. */
function nodeOf(books: Books, grant: Grant, blocked: ReturnType<typeof blockedIn>) {
  const { id, path, statement } = grant;
  const states = statesOf(books, path);
  const outline = outlineOf(books, grant);
  const { status } = outline;
  const source = states.findLast(
    (each) => statusOfChain([each], books.nowMs).replace('superseded', 'revoked') === status,
  );
  const metered = { id, statement, ...capsOf(statement.limits) } as Link;
  const { calls, budgets, quotas } = usage(metered, books.need('accounts', grant.account), books.nowMs);
  return {
    ...outline,
    principal: partyOf(statement.principal),
    /** The ancestor that the status comes from, if it is not its own. */
    statusFrom: status === 'superseded' || source?.id === id ? undefined : source?.id,
    principalBlocked: blocked.has(blockId('principal', statement.principal.id)) || undefined,
    verbs: statement.aars_actions,
    ...firstResources(statement.resources),
    /** Use by its descendants counts too. */
    budgets: budgets.map(({ remaining, ...budget }) => ({ ...budget, free: remaining })),
    quotas,
    calls,
    canDelegate: status === 'active' && statement.delegation.redelegation && statement.delegation.max_depth > 0,
    issuedAt: statement.issued_at,
    startsAt: statement.not_before,
    endsAt: formatInstant(Math.min(...states.map(({ endsAtMs }) => endsAtMs))),
  };
}

/** The grants of a path, root first. */
export async function chainNodes(tenant: Tenant, path: readonly string[]): Promise<GrantNode[]> {
  const grants = await tenant.rows(...path.map((key) => byId('grants', key)));
  const books = await tenant.snapshot(
    grants.flatMap(({ id, account, statement }) => [
      byId('standings', id),
      byId('accounts', account),
      byId('blocks', blockId('principal', statement.principal.id)),
    ]),
  );
  const blocked = blockedIn(books);
  return grants.sort((a, b) => a.path.length - b.path.length).map((grant) => nodeOf(books, grant, blocked));
}

/** Each grant is followed by its descendants, and siblings are oldest first. `top` is the parent of the first level. */
function depthFirst(grants: readonly Grant[], top?: string): Grant[] {
  const children = new Map<string | undefined, Grant[]>();
  for (const grant of grants.toSorted((a, b) => a.issuedAtSeq - b.issuedAtSeq))
    getOrInsert(children, grant.path.at(-2), () => []).push(grant);
  const below = (id: string | undefined): Grant[] =>
    (children.get(id) ?? []).flatMap((each) => [each, ...below(each.id)]);
  return below(top);
}
