/** Finds a payment: by its decision, for an operator or a provider, and by what a refund calls it. */
import { businessKeysOf } from '../core/records/terms.ts';
import type { Tool } from '../core/request/tool.ts';
import { findTool } from '../deployment/config/config.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { readRecords } from '../evidence/log.ts';
import { referenceId } from '../ledger/aliases.ts';
import { byId } from '../ledger/books.ts';
import { bucketOf } from '../ledger/keys.ts';
import type { Payment, Refund } from '../ledger/payment-rows.ts';
import { adopt, refundable } from '../ledger/payments.ts';
import type { Claim } from '../ledger/rows.ts';
import { keyFrom, keyPartsOf, valueFor } from '../resolve/business.ts';
import { isRandomId } from '../util/id.ts';
import { toMoney, totalsOf } from '../util/money.ts';
import type { CallContext } from './context.ts';
import { instalmentsOf } from './events.ts';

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

/** What a call of a refunding tool gives back. Of several instalments, it takes the latest that has enough left. */
export async function refundOf(ctx: CallContext): Promise<Refund | undefined> {
  const [money] = ctx.request.money;
  let found: Refund | undefined;
  for await (const { decisionId = '', id, event } of namedBy(ctx)) {
    const payment = money && (await paymentOf(ctx.engine.tenant, decisionId));
    if (!payment || payment.money.length === 0) continue;
    const item = payment.items && event ? payment.keys.indexOf(id) : undefined;
    const refund = { ...money, payment: payment.id, accounts: payment.accounts, item };
    if (refundable(payment, refund) >= money.minor) return refund;
    found ??= refund;
  }
  return found;
}

/** The calls of its own service that a refund may mean: by their provider's reference, or by their business key. */
async function* namedBy({ engine, request: { tool, args }, facts: [facts] }: CallContext): AsyncGenerator<Claim> {
  const { tenant, config } = engine;
  const named = tool.money?.payment && keyPartsOf(tool, tool.money.payment, args, facts);
  for (const payer of config.services.get(tool.service)?.tools.values() ?? []) {
    if (!payer.money || payer.money.refund) continue;
    const alias = named?.length === 1 && (await tenant.row('aliases', referenceId(payer.action, named[0] as string)));
    if (alias) yield alias;
    const paths = payer.once?.key ?? [];
    const parts = named ?? paths.flatMap((path) => valueFor(tool, path, args, facts)?.toString() ?? []);
    if (paths.length > 0 && parts.length === paths.length) yield* await claimsOf(tenant, payer, parts);
  }
}
