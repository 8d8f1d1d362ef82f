/** Finds a payment: by its decision, and by its business key. */
import { businessKeysOf } from '../../core/records/terms.ts';
import type { Tool } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { readRecords } from '../../evidence/log.ts';
import { byId } from '../../ledger/books.ts';
import { adopt } from '../../ledger/payments.ts';
import { bucketOf } from '../../ledger/precedents.ts';
import type { Claim } from '../../ledger/rows/calls.ts';
import type { Payment } from '../../ledger/rows/payments.ts';
import { instalmentsOf, keyFrom } from '../../resolve/business.ts';
import { isRandomId } from '../../util/id.ts';
import { toMoney, totalsOf } from '../../util/money.ts';

/** The payment that a decision spent, if it did. */
export async function paymentOf(tenant: Tenant, decisionId: string): Promise<Payment | undefined> {
  const kept = await tenant.row('payments', decisionId);
  if (kept || !isRandomId(decisionId)) return kept;
  const rebuilt = await rebuiltPayment(tenant, decisionId);
  return rebuilt && tenant.commit(adopt(rebuilt));
}

/** Stores of formats 1 and 2 kept nothing of a payment but its evidence, whose records have version 1. */
async function rebuiltPayment(tenant: Tenant, id: string): Promise<Payment | undefined> {
  const { value: decision } = await readRecords(tenant, { types: ['decision'], decisionId: id }).next();
  const spent = { types: ['transition'], decisionId: id, outcome: 'committed' } as const;
  const { value: transition } = await readRecords(tenant, spent).next();
  const paid = decision?.items ?? [];
  const money = totalsOf(paid).map(toMoney);
  if (!decision || transition?.v !== 1 || money.length === 0) return undefined;
  const { tool: action, principal, actor, grant, chain } = transition;
  const tool = findTool(tenant.config, action);
  const keys = tool?.once ? businessKeysOf(decision).map((parts) => keyFrom(tool, parts.map(String))) : [];
  const accounts = (await tenant.rows(...chain.map((each) => byId('grants', each)))).map(({ account }) => account);
  const spentAtMs = Date.parse(transition.time);
  const items = paid.length > 1 ? paid.flatMap((item) => (item.money ? toMoney(item.money) : [])) : undefined;
  return { id, tool: action, principal, actor, grant, chain, accounts, money, items, keys, spentAtMs, isRebuilt: true };
}

/** The calls that have a tool's business key: one, or its instalments, latest first. */
export async function claimsOf(tenant: Tenant, tool: Tool, parts: readonly string[]): Promise<Claim[]> {
  const key = keyFrom(tool, parts);
  const whole = await tenant.row('keys', key);
  if (whole?.decisionId || !tool.once?.up_to) return whole?.decisionId ? [whole] : [];
  const bucket = bucketOf({ tool: tool.action, key: parts.map((text) => ['', text]) });
  const of = instalmentsOf(tenant.keySecrets, key);
  return (await tenant.rows({ table: 'keys', by: 'lookup', key: bucket }))
    .filter(({ event, rejection }) => event?.instalment?.of === of && !rejection)
    .sort((a, b) => (b.atMs ?? 0) - (a.atMs ?? 0));
}
