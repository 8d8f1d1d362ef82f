/** The events of a webhook. */

import { bareUrl } from '../../core/records/abridge.ts';
import { consoleUrl } from '../../deployment/config/origin.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { stateAt } from '../../ledger/approvals.ts';
import { itemsOf } from '../../ledger/rows/approvals.ts';
import type { Notice } from '../../ledger/rows/messages.ts';
import { digest } from '../../util/json.ts';
import { toAmount, totalsOf } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';

const MAX_RESOURCES = 10;
const MAX_RESOURCE_LENGTH = 1024;

export interface Message {
  /** The same for each attempt, by any process. */
  readonly id: string;
  readonly body: string;
}

/** What the receiver is told, or undefined if somebody has seen to it meanwhile. It has no argument and no fact. */
export async function messageFor(tenant: Tenant, { kind, id }: Notice): Promise<Message | undefined> {
  const event = await (kind === 'approval' ? pendingApproval : newHold)(tenant, id);
  return event && { id: `msg_${digest([tenant.config.tenant, kind, id]).slice(-32)}`, body: JSON.stringify(event) };
}

async function pendingApproval(tenant: Tenant, id: string) {
  const approval = await tenant.approval(id);
  if (!approval || stateAt(approval, tenant.store.nowMs()) !== 'pending') return undefined;
  const { decisionId, tool, principal, actor, grant, asks } = approval;
  const items = itemsOf(approval);
  return {
    type: 'approval.requested',
    timestamp: formatInstant(approval.createdAtMs),
    data: {
      tenant: tenant.config.tenant,
      approvalId: id,
      url: consoleUrl(tenant.config, `approvals/${id}`),
      ...{ decisionId, tool, principal, actor, grant },
      resources: some(items.flatMap(({ resources }) => resources)),
      money: totalsOf(items),
      rules: asks.flatMap(({ rule }) => rule ?? []),
      expiresAt: formatInstant(approval.expiresAtMs),
    },
  };
}

async function newHold(tenant: Tenant, id: string) {
  const hold = await tenant.row('reservations', id);
  if (hold?.state !== 'unknown') return undefined;
  const { tool, principal, actor, grant, cause } = hold;
  return {
    type: 'hold.created',
    timestamp: formatInstant(hold.sinceMs),
    data: {
      tenant: tenant.config.tenant,
      holdId: id,
      url: consoleUrl(tenant.config, 'holds'),
      ...{ decisionId: id, tool, principal, actor, grant },
      resources: some(hold.subject?.resources ?? []),
      money: hold.money.map(toAmount),
      cause,
    },
  };
}

const some = (resources: readonly string[]): string[] =>
  [...new Set(resources)].slice(0, MAX_RESOURCES).map((each) => bareUrl(each).slice(0, MAX_RESOURCE_LENGTH));
