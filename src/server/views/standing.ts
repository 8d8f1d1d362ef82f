/** Standing approvals: those in force, and what a request could stand for. */
import { joinUri, splitUri } from '../../core/grants/resource.ts';
import { ALWAYS_MS } from '../../core/policy/rules.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { standingView } from '../../engine/admin/approvals.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { isAsked } from '../../ledger/approvers.ts';
import { type Approval, itemsOf } from '../../ledger/rows/approvals.ts';
import { agreed, longestStandingMs, ownResources } from '../../ledger/standing.ts';
import { totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { firstResources } from './fields.ts';
import { seesApproval, type Viewer } from './viewer.ts';

const MAX_LISTED = 500;
const MAX_PATTERNS = 100;

export const mayRevoke = (viewer: Viewer, approval: Approval): boolean =>
  viewer.roles.includes('operator') || isAsked(viewer, approval);

export type StandingList = Awaited<ReturnType<typeof standingList>>;

export async function standingList(tenant: Tenant, viewer: Viewer) {
  const open = await tenant.approvals({ table: 'approvals', by: 'open' });
  const inForce = open
    .filter((row) => row.standing && stateAt(row, tenant.store.nowMs()) === 'approved' && seesApproval(viewer, row))
    .sort((a, b) => b.seq - a.seq);
  const approvals = inForce.slice(0, MAX_LISTED).map((row) => {
    const { resources, amount, ...terms } = standingView(row) as NonNullable<ReturnType<typeof standingView>>;
    return {
      ...{ approvalId: row.id, tool: row.tool, actor: row.actor, ...terms, ...firstResources(resources) },
      upTo: amount ? [amount] : totalsOf(itemsOf(row)),
      givenBy: row.answers.map(({ by }) => by),
      expiresAt: formatInstant(row.expiresAtMs),
      canRevoke: mayRevoke(viewer, row),
    };
  });
  return { approvals, total: inForce.length };
}

/** The pattern for all that lies beside a resource. None is offered for a whole disk. */
function around(uri: string, isFolder: boolean): string | undefined {
  const [scheme = '', host = '', ...path] = splitUri(uri) ?? [];
  if (/^https?:$/.test(scheme)) return joinUri([scheme, host, '**']);
  const parent = isFolder ? path : path.slice(0, -1);
  if (parent.length === 0) return undefined;
  return joinUri([scheme, host, ...parent, scheme === 'file:' ? '**' : '*']);
}

/** One step wider than the request. A command or a statement is what its approver read, so it has none. */
function widerThan(approval: Approval) {
  const folders = new Set(itemsOf(approval).flatMap((item) => item.folders ?? []));
  const own = ownResources(approval);
  const patterns = new Set(own.map((uri) => around(uri, folders.has(uri))));
  if (approval.scope || patterns.has(undefined) || patterns.size > MAX_PATTERNS) return undefined;
  const areAll = (start: RegExp) => own.every((uri) => start.test(uri));
  const kind = areAll(/^file:/) ? 'folder' : areAll(/^https?:/) ? 'host' : 'siblings';
  return { kind, resources: [...patterns] as string[] } as const;
}

export type Standable = NonNullable<ReturnType<typeof standable>>;

/** Undefined if a rule that asks permits none, or an approver has agreed to the one call alone. */
export function standable(approval: Approval) {
  const maxMs = longestStandingMs(approval);
  const { answers } = approval;
  if (maxMs === 0 || answers.some(({ standing }) => !standing)) return undefined;
  const terms = answers.length > 0 ? agreed(approval, answers) : undefined;
  return {
    maxMs,
    scope: ownResources(approval),
    wider: widerThan(approval),
    /** What those who have answered would all let stand. */
    offer: terms && { ...terms, always: terms.forMs === ALWAYS_MS, by: answers.map(({ by }) => by) },
  };
}
