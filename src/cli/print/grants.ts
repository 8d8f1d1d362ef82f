import { describeBudget } from '../../core/grants/caps.ts';
import { expiryNotice, type Grant, roughly } from '../../core/grants/chain.ts';
import type { ArgumentLimit, Budget, Limits, Quota, Statement } from '../../core/grants/statement.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { GrantTree } from '../../engine/admin/grants.ts';
import type { Usage, Used } from '../../ledger/accounts.ts';
import type { Reason } from '../../util/errors.ts';
import { fields, table } from '../output.ts';

type Line = [label: string, value: string | undefined];

function describeLeft({ spent, held, remaining, refillsAt, ...stated }: (Budget | Quota) & Used): string {
  const refills = refillsAt ? `, refills at ${refillsAt}` : '';
  return `${remaining} of ${describeBudget(stated)} left (${spent} spent, ${held} held)${refills}`;
}

export const describeUsage = ({ grant, calls, budgets, quotas = [] }: Usage): Line[] => [
  [`Calls of ${grant}`, calls.limit === undefined ? undefined : `${calls.used} of ${calls.limit} used`],
  ...budgets.map((budget): Line => [`Budget of ${grant}`, describeLeft(budget)]),
  ...quotas.map((quota): Line => [`Quota of ${grant}`, describeLeft(quota)]),
];

/** An empty list allows nothing, so it must not look like an omitted one. */
const list = (items: readonly string[] | undefined) => items && (items.join(', ') || 'none');

const bounds = ({ in: values, min, max }: ArgumentLimit): string =>
  [
    values && `one of ${JSON.stringify(values)}`,
    min !== undefined && `at least ${min}`,
    max !== undefined && `at most ${max}`,
  ]
    .filter(Boolean)
    .join(', ');

const describeLimits = ({ tools, calls, budgets, quotas, args = {} }: Limits = {}): Line[] => [
  ['Tools', list(tools)],
  ['Calls', calls === undefined ? undefined : `at most ${calls}`],
  ['Budgets', list(budgets?.map(describeBudget))],
  ['Quotas', list(quotas?.map(describeBudget))],
  ...Object.entries(args).flatMap(([tool, limits]) =>
    Object.entries(limits).map(([name, limit]): Line => ['Argument', `${name} of ${tool}: ${bounds(limit)}`]),
  ),
];

function expiry({ expires_at, revocation }: Statement): string {
  const leftMs = Date.parse(expires_at) - Date.now();
  return revocation?.status === 'active' && leftMs > 0 ? `${expires_at} (in ${roughly(leftMs)})` : expires_at;
}

/** The statement's own status says nothing of a block, or of a start that is still to come. */
function statusText({ revocation, not_before }: Statement, isBlocked: boolean): string {
  if (revocation?.status !== 'active') return revocation?.status ?? '';
  if (isBlocked) return 'blocked';
  return not_before !== undefined && Date.parse(not_before) > Date.now() ? 'scheduled' : 'active';
}

/** The ids of the grants that have a blocked principal, or a blocked actor in their chain. */
async function blockedGrants(tenant: Tenant): Promise<Set<string>> {
  const { blockId } = await import('../../ledger/force.ts');
  const { PLATFORM } = await import('../../deployment/config/platform.ts');
  const rows = await Promise.all(
    [tenant, tenant.sibling(PLATFORM)].map((each) => each.rows({ table: 'blocks', by: 'all' })),
  );
  const blocks = new Set(rows.flat().map(({ id }) => id));
  const grants = blocks.size > 0 ? await tenant.rows({ table: 'grants', by: 'all' }) : [];
  const isBlocked = ({ statement }: Grant) =>
    (['principal', 'actor'] as const).some((role) => blocks.has(blockId(role, statement[role].id)));
  const named = new Set(grants.filter(isBlocked).map(({ id }) => id));
  return new Set(grants.filter(({ path }) => path.some((id) => named.has(id))).map(({ id }) => id));
}

export function describeGrant(statement: Statement, blocks: readonly Reason[] = [], usage: Usage[] = []): string {
  const { authority_id, principal, actor, limits, delegation } = statement;
  return fields([
    ['Grant', authority_id],
    ['Status', statusText(statement, blocks.length > 0)],
    ['Block', blocks.map(({ detail }) => detail).join(', ')],
    ['Actor', `${actor.id}, for ${principal.id}`],
    ['Parent', statement.parent_authority_id],
    ['Verbs', statement.aars_actions.join(', ')],
    ...statement.resources.map((resource): Line => ['Resource', resource]),
    ['Purposes', list(statement.purposes)],
    ...describeLimits(limits),
    ['Delegation', delegation.redelegation ? `up to depth ${delegation.max_depth}` : 'none'],
    ['Starts', statement.not_before],
    ['Expires', expiry(statement)],
    ...usage.flatMap(describeUsage),
  ]);
}

type Listed = readonly [lead: string, statement: Statement];

async function grantTable(tenant: Tenant, listed: readonly Listed[]): Promise<string> {
  const blocked = await blockedGrants(tenant);
  return table(
    ['GRANT', 'STATUS', 'ACTOR', 'PRINCIPAL', 'VERBS', 'EXPIRES'],
    listed.map(([lead, statement]) => [
      lead + statement.authority_id,
      statusText(statement, blocked.has(statement.authority_id)),
      statement.actor.id,
      statement.principal.id,
      statement.aars_actions.join(','),
      expiry(statement),
    ]),
    'No grants. Make one with "procura grants issue".',
  );
}

const unindented = (statement: Statement): Listed => ['', statement];

export const describeList = (tenant: Tenant, all: readonly Statement[]) => grantTable(tenant, all.map(unindented));

const branches = ({ statement, children }: GrantTree, lead: string, indent: string): Listed[] => [
  [lead, statement],
  ...children.flatMap((child, index) =>
    index === children.length - 1
      ? branches(child, `${indent}└─ `, `${indent}   `)
      : branches(child, `${indent}├─ `, `${indent}│  `),
  ),
];

const trunk = (root: GrantTree): Listed[] => branches(root, '', '');

export const describeTree = (tenant: Tenant, roots: readonly GrantTree[]) => grantTable(tenant, roots.flatMap(trunk));

/** A notice for each of these grants that is active and will soon lapse, soonest first. */
export async function expiring(tenant: Tenant, statements: readonly Statement[]) {
  const active = new Set(statements.flatMap((each) => (each.revocation?.status === 'active' ? each.authority_id : [])));
  const nowMs = tenant.store.nowMs();
  return [...(await tenant.grants()).values()]
    .filter(({ id }) => active.has(id))
    .sort((a, b) => a.endsAtMs - b.endsAtMs)
    .flatMap((grant) => {
      const notice = expiryNotice(grant, nowMs);
      return notice ? { id: grant.id, notice } : [];
    });
}
