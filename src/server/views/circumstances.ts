/** What an approver should know of a request besides its arguments. */
import type { Tenant } from '../../deployment/tenant.ts';
import { type ChangeSinceSeen, changesSinceSeen } from '../../evidence/last-seen.ts';
import { type Approval, itemsOf } from '../../ledger/rows/approvals.ts';
import { boundedCache } from '../../util/cache.ts';
import { factChangesOf, fieldsOf } from './fields.ts';
import type { Decision } from './records.ts';
import { seesAllApprovals, type Viewer } from './viewer.ts';

const KEEP_CHANGES_MS = 20_000;

/** A page asks every two seconds, and what came before a request hardly changes. */
const sinceSeen = boundedCache<ChangeSinceSeen[]>(10_000, ({ length }) => length + 1);

export async function changesFor(tenant: Tenant, viewer: Viewer, approval: Approval) {
  const principal = seesAllApprovals(viewer) ? undefined : approval.principal;
  const key = [tenant.config.tenant, approval.id, principal, Math.floor(Date.now() / KEEP_CHANGES_MS)].join(' ');
  const changes = sinceSeen.get(key) ?? (await changesSinceSeen(tenant, approval, principal));
  sinceSeen.set(key, changes);
  return factChangesOf(approval, changes);
}

/** What else the rules went by, and what the call would bring about. */
export function circumstancesOf(viewer: Viewer, approval: Approval, decision: Decision | undefined) {
  const { hints, claims, seen, confined, uses, obligations, refunds } = decision ?? {};
  const items = itemsOf(approval);
  const effects = items.flatMap((item) => item.effects ?? []);
  return {
    ...{ seen, confined, uses, obligations, refunds, run: approval.run },
    hints: fieldsOf(hints),
    claims: fieldsOf(seesAllApprovals(viewer) ? claims : undefined),
    verbs: decision?.verbs ?? [],
    traits: [...new Set(effects.flatMap(({ traits = [] }) => traits))],
  };
}

export type Circumstances = ReturnType<typeof circumstancesOf>;
