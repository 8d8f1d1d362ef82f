/** What there is to announce. */
import type { Tenant } from '../../deployment/tenant.ts';
import { stateAt } from '../../ledger/approvals.ts';
import type { News } from '../../ledger/outbox.ts';
import type { Approval } from '../../ledger/rows/approvals.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { reservationKey } from '../../ledger/rows/lookups.ts';
import { logSize, readRecords } from '../log.ts';

/** How many records are searched before their news is stored. */
const PAGE = 1024;

const ABOUT_APPROVALS = [
  'approval.requested',
  'approval.approved',
  'approval.rejected',
  'approval.expired',
  'approval.cancelled',
  'approval.revoked',
] as const;

/** The news in one page of the log. `end` is where the next page begins. */
export async function newsFrom(tenant: Tenant, from: number) {
  const end = Math.max(from, Math.min(from + PAGE, await logSize(tenant)));
  const found: News[] = [];
  for await (const { type, approvalId, seq, by } of readRecords(tenant, { from, end, types: ABOUT_APPROVALS }))
    found.push({ kind: type === 'approval.requested' ? 'approval' : 'answer', id: approvalId as string, seq, by });
  for await (const { decisionId, seq } of readRecords(tenant, { from, end, types: ['transition'], outcome: 'unknown' }))
    found.push({ kind: 'hold', id: decisionId, seq });
  return { found: found.sort((a, b) => a.seq - b.seq), end };
}

/** A payment that its provider calls pending needs nobody yet. */
export const needsOperator = (hold: Reservation | undefined): hold is Reservation =>
  hold?.state === 'unknown' && hold.cause !== 'pending';

export const sinceOf = (row: Approval | Reservation): number => ('asks' in row ? row.createdAtMs : row.sinceMs);

/** The approvals and holds that wait for a person, oldest first. */
export async function waitingIn(tenant: Tenant): Promise<(Approval | Reservation)[]> {
  const approvals = await tenant.approvals({ table: 'approvals', by: 'open' });
  const holds = await tenant.rows({ table: 'reservations', by: 'prefix', key: reservationKey('unknown') });
  const pending = approvals.filter((each) => stateAt(each, tenant.store.nowMs()) === 'pending');
  return [...pending, ...holds.filter(needsOperator)].sort((a, b) => sinceOf(a) - sinceOf(b));
}

/** The same as news, up to the end of the log. */
export async function newsSoFar(tenant: Tenant) {
  const end = await logSize(tenant);
  const found = (await waitingIn(tenant)).flatMap((row): News[] => {
    if (!('asks' in row)) return [{ kind: 'hold', id: row.id, seq: 0 }];
    return row.seq < end ? [{ kind: 'approval', id: row.id, seq: row.seq }] : [];
  });
  return { found, end };
}
