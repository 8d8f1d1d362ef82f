import { isSameParty } from '../../core/grants/party.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Approver, isAsked } from '../../ledger/approvers.ts';
import type { Approval } from '../../ledger/rows/approvals.ts';
import { refusal } from '../../util/errors.ts';

/** The person who looks, within one tenant. Every view takes one, and shows no more than these rules allow. */
export type Viewer = Approver;

export const oversees = ({ roles }: Viewer): boolean => roles.includes('operator') || roles.includes('auditor');

export const isViewer = (viewer: Viewer, id: string | undefined): boolean =>
  id !== undefined && isSameParty(id, viewer.id);

/** Whether the viewer may see the grants, decisions and inspections of a principal. */
export const seesPrincipal = (viewer: Viewer, principal: string | undefined): boolean =>
  oversees(viewer) || isViewer(viewer, principal);

export const seesAllApprovals = (viewer: Viewer): boolean => oversees(viewer) || viewer.roles.includes('approver');

export const seesApproval = (viewer: Viewer, approval: Approval): boolean =>
  seesAllApprovals(viewer) || isAsked(viewer, approval);

export async function visibleApproval(tenant: Tenant, viewer: Viewer, id: string): Promise<Approval> {
  const approval = await tenant.approval(id);
  if (approval && seesApproval(viewer, approval)) return approval;
  throw refusal('APPROVAL_NOT_FOUND', 'there is no approval of that id');
}
