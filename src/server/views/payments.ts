import * as z from 'zod';
import { toolsOf } from '../../analysis/check/target.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { archivedUntil } from '../../evidence/archived.ts';
import { logSize } from '../../evidence/log.ts';
import type { Payment } from '../../evidence/payments/figures.ts';
import { type Dated, type Marker, PaymentList } from '../../evidence/payments/list.ts';
import { PAYMENT_STATES, stateOf } from '../../evidence/payments/rows.ts';
import { scopeOf } from '../../evidence/payments/scope.ts';
import { narrowing } from '../../evidence/payments/search.ts';
import { storeSource } from '../../evidence/payments/sources.ts';
import { refusal } from '../../util/errors.ts';
import { name, strict } from '../../util/fields.ts';
import { isCurrency } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import { firstResources, keyInWords } from './fields.ts';
import { oversees, seesPrincipal, type Viewer } from './viewer.ts';

/** A page never ends within a batch. It also ends, short, once it has searched this many windows of this size. */
const [PAGE, PAGE_WINDOWS, WINDOW] = [50, 32, 128];

/** Totals take every payment to be read. So there are none beyond this many records, of which a payment has two. */
const MAX_TOTALLED = 20_000;

const seq = z.coerce.number().int().min(0).optional();

export const paymentFilter = {
  ...{ since: name.optional(), until: name.optional(), timeZone: name.default('UTC') },
  ...{ grant: name.optional(), actor: name.optional(), principal: name.optional(), tool: name.optional() },
  key: z.string().max(1000).optional(),
  state: z.enum(PAYMENT_STATES).optional(),
  /** That of the first answer, so that all are of one moment. */
  asOf: seq,
};

/** `before` is the `older` of the page before. */
export const paymentsQuery = strict({ ...paymentFilter, before: seq });

type Asked = z.output<typeof paymentsQuery>;

export type PaymentPage = Awaited<ReturnType<typeof paymentPage>>;
export type PaymentRow = ReturnType<typeof rowOf>;
export type PaymentTotals = Awaited<ReturnType<typeof paymentTotals>>;

export const moneyTools = (config: Config): string[] =>
  toolsOf(config).flatMap(({ action, spends, uses = [] }) =>
    spends || uses.some(({ unit }) => isCurrency(unit)) ? action : [],
  );

/** Whoever oversees nothing finds only what was paid in their name, and no other principal's grant. */
async function listOf(tenant: Tenant, viewer: Viewer, query: Asked) {
  const grant = query.grant === undefined ? undefined : await tenant.row('grants', query.grant);
  if (query.grant !== undefined && !(grant && seesPrincipal(viewer, grant.statement.principal.id)))
    throw refusal('GRANT_NOT_FOUND', `there is no grant ${query.grant}`);
  const asOf = query.asOf ?? (await logSize(tenant));
  const source = await storeSource(tenant, asOf);
  const principal = query.principal ?? (oversees(viewer) ? undefined : viewer.id);
  const scope = await scopeOf(source, { ...query, principal }, tenant.store.nowMs());
  const within = seesPrincipal(viewer, principal)
    ? await narrowing(tenant, source, scope, moneyTools(tenant.config))
    : { principal: [] };
  return { list: new PaymentList(source, scope), within, scope, asOf };
}

/** Newest first. `older` is null at the end. */
export async function paymentPage(tenant: Tenant, viewer: Viewer, query: Asked) {
  const { list, within, scope, asOf } = await listOf(tenant, viewer, query);
  const payments: PaymentRow[] = [];
  async function fill(): Promise<number | null> {
    let windows = 0;
    for await (const window of list.windows({ ...within, end: query.before, backwards: true }, WINDOW)) {
      for await (const dated of list.paymentsIn(window)) {
        if (payments.length >= PAGE) return dated.seq + 1;
        for (const payment of dated.payments) payments.push(rowOf(payment, dated));
      }
      if (++windows === PAGE_WINDOWS) return (window.at(-1) as Marker).seq;
    }
    return null;
  }
  const older = await fill();
  const { since, until, timeZone } = await list.period();
  return {
    ...{ payments, older, asOf, since, until, timeZone },
    readAt: formatInstant(tenant.store.nowMs()),
    archivedUntil: await archivedUntil(tenant, scope.sinceMs),
  };
}

/** Of all the payments that the pages of the same query list, or else null. */
export async function paymentTotals(tenant: Tenant, viewer: Viewer, query: Asked) {
  const { list, within } = await listOf(tenant, viewer, query);
  const windows: Marker[][] = [];
  let records = 0;
  for await (const window of list.windows(within)) {
    records += window.length;
    if (records > MAX_TOTALLED) return null;
    windows.push(window);
  }
  for (const window of windows) for await (const _ of list.paymentsIn(window));
  return { totals: list.totals.list(), erased: list.erased, undecided: list.undecided };
}

function rowOf(payment: Payment<string>, { call: { decision, transitions }, refunds }: Dated) {
  const { decisionId, item, kind, state, tool, actor, principal, chain, approvers, reference, currency } = payment;
  const money = (amount: string | undefined) => (amount && currency ? { amount, currency } : undefined);
  const reversals = transitions.filter((each) => each.state === 'reversed');
  const own = reversals.find(({ only }) => !only || only.includes(item ?? 1));
  const items = decision.items?.length ?? 1;
  const isPartial = reversals.length > 0 && reversals.every(({ only }) => only);
  const partly = reversals.some(({ cause }) => cause !== 'no_effect') ? 'reversed' : 'paid';
  return {
    ...{ decisionId, item, kind, state, tool, actor, principal, approvers, reference, grant: chain.at(-1) },
    ...{ key: keyInWords(payment.key), ...firstResources(payment.resources) },
    time: payment.paidAt ?? payment.requestedAt,
    /** Undefined if it was erased. */
    money: money(payment.amount),
    refunded: money(payment.refunded),
    isRefunding: refunds.some((refund) => ['held', 'pending'].includes(stateOf(refund))),
    /** A batch is partly paid if some of its items had no effect when its hold was settled. */
    batch: item !== undefined && items > 1 ? { items, partly: isPartial ? partly : undefined } : undefined,
    /** Without `by`, its provider said so. */
    reversal: state === 'reversed' && own ? { time: own.time, by: own.by } : undefined,
  };
}
