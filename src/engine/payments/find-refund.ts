/** Finds the payment that a refund names. */
import { referenceId } from '../../ledger/aliases.ts';
import { refundable } from '../../ledger/payments.ts';
import type { Claim } from '../../ledger/rows/calls.ts';
import type { Refund } from '../../ledger/rows/payments.ts';
import { keyPartsOf, valueFor } from '../../resolve/business.ts';
import type { CallContext } from '../context.ts';
import { claimsOf, paymentOf } from './find-payment.ts';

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
  const isUnnamed = tool.money?.payment?.some((path) => valueFor(tool, path, args, facts) == null);
  const maySpend = tool.money?.otherwise === 'spend';
  if (isUnnamed && maySpend) return;
  const named = tool.money?.payment && keyPartsOf(tool, tool.money.payment, args, facts);
  for (const payer of config.services.get(tool.service)?.tools.values() ?? []) {
    if (!payer.money || payer.money.refund) continue;
    const alias = named?.length === 1 && (await tenant.row('aliases', referenceId(payer.action, named[0] as string)));
    if (alias) yield alias;
    // An agent could give any payment the key that this refund names, and have money that leaves credited to it.
    const paths = payer.once?.key ?? [];
    const mayBeReference =
      named?.length === 1 && payer.outcome?.reference && tool.money?.payment?.join() !== paths.join();
    if (maySpend || mayBeReference) continue;
    const parts = named ?? paths.flatMap((path) => valueFor(tool, path, args, facts)?.toString() ?? []);
    if (paths.length > 0 && parts.length === paths.length) yield* await claimsOf(tenant, payer, parts);
  }
}
