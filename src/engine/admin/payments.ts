import { STATES } from '../../core/request/outcome.ts';
import type { Tool } from '../../core/request/tool.ts';
import { findTool } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { type Payment, withNumbers } from '../../evidence/payments/figures.ts';
import { PaymentList, type Summary } from '../../evidence/payments/list.ts';
import { type PaymentFilter, scopeOf } from '../../evidence/payments/scope.ts';
import { referenceId, sentId } from '../../ledger/aliases.ts';
import { reversal } from '../../ledger/payments.ts';
import { applyReport, type Report } from '../../ledger/reports.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import type { Payment as Spent } from '../../ledger/rows/payments.ts';
import { refusal } from '../../util/errors.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import { type Amount, toAmount, totalsOf } from '../../util/money.ts';
import { type ChangeOptions, changeOf, itemIndexes } from './operator.ts';

/** What a provider has said of a call. It names the call in at least one way, and the first that is known counts. */
export interface PaymentReport extends Report {
  readonly decisionId?: string | undefined;
  readonly idempotencyKey?: string | undefined;
  /** Those of its business key. */
  readonly args?: JsonObject | undefined;
}

/** The call that a report leads to: by its provider's reference, by an id of the one attempt, or by its business key. */
interface Match {
  readonly id: string | undefined;
  readonly by: 'reference' | 'id' | 'key';
}

type IsAbout = (call: Reservation | Spent, by: Match['by']) => boolean;

/** The log is read only for old payments, so it is loaded on first use. */
const finder = () => import('../payments/find-payment.ts');

async function summaryOf(list: PaymentList): Promise<Summary> {
  const { totals, ...period } = await list.summary();
  return { ...period, totals: totals.map((total) => withNumbers(total)) };
}

export class Payments {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** One row a payment, as it stands now, with totals that equal the budgets'. */
  async list(filter: PaymentFilter = {}): Promise<Summary & { payments: Payment[] }> {
    const list = await this.#listOf(filter);
    const payments: Payment[] = [];
    for await (const dated of list.payments()) for (const each of dated.payments) payments.push(withNumbers(each));
    return { ...(await summaryOf(list)), payments };
  }

  /** The same without the rows, in bounded memory. */
  async totals(filter: PaymentFilter = {}): Promise<Summary> {
    const list = await this.#listOf(filter);
    for await (const _ of list.payments());
    return summaryOf(list);
  }

  /** @internal */
  async page(from: number, limit: number, filter: PaymentFilter) {
    const list = await this.#listOf(filter);
    const payments: Payment[] = [];
    let next: number | undefined;
    for await (const dated of list.payments(from)) {
      for (const each of dated.payments) payments.push(withNumbers(each));
      if (payments.length < limit) continue;
      next = dated.seq + 1;
      break;
    }
    return { ...(await list.period()), payments, next };
  }

  async #listOf(filter: PaymentFilter): Promise<PaymentList> {
    const { storeSource } = await import('../../evidence/payments/sources.ts');
    const source = await storeSource(this.#tenant);
    return new PaymentList(source, await scopeOf(source, filter, this.#tenant.store.nowMs()));
  }

  /** Undoes a spent payment that failed later: its money and its business key are free again. It is safe to repeat. */
  async reverse(
    decisionId: string,
    options: ChangeOptions & { reason: string; items?: readonly number[] | 'all' | undefined },
  ): Promise<{ decisionId: string; state: 'reversed'; tool: string; money: Amount[]; isRepeat?: true }> {
    const { reason, ...author } = changeOf(options);
    if (reason === undefined) throw refusal('ARGUMENTS_INVALID', 'give a reason: it is the evidence that it failed');
    const payment = await (await finder()).paymentOf(this.#tenant, decisionId);
    if (!payment) {
      const isHeld = (await this.#tenant.row('reservations', decisionId))?.state === 'unknown';
      const why = isHeld
        ? `${decisionId} is not spent but held.\nRelease that hold.`
        : `${decisionId} has paid nothing`;
      throw refusal('PAYMENT_NOT_FOUND', why);
    }
    const items = chosenItems(payment.items?.length ?? 1, options.items);
    const isNew = await this.#tenant.commit(reversal(payment, items, { reason, ...author }));
    const { tool, money, refund, items: each = refund ? [refund] : money } = payment;
    const undone = each.filter((_, index) => items?.includes(index) ?? true);
    const amounts = totalsOf(undone.map((paid) => ({ money: toAmount(paid) })));
    return { decisionId, state: 'reversed', tool, money: amounts, ...(!isNew && { isRepeat: true }) };
  }

  /**
   * Takes what a provider says, once that is verified. It is safe to repeat, out of order, and before the call's own reply.
   * It resolves when that is durable, to the call's decision if one is known.
   */
  report(report: PaymentReport): Promise<{ decisionId: string | undefined }> {
    return this.reportIf(report, () => true);
  }

  /** @internal The same, where a call that is found must also pass a test. */
  async reportIf(report: PaymentReport, isAbout: IsAbout): Promise<{ decisionId: string | undefined }> {
    const tenant = this.#tenant;
    const tool = findTool(tenant.config, report.tool);
    if (!tool) throw refusal('TOOL_NOT_DECLARED', 'the tool of the report is not declared in the configuration');
    if (!STATES.includes(report.state)) throw refusal('ARGUMENTS_INVALID', `state: give one of ${STATES.join(', ')}`);
    const { state, source, reference } = report;
    while (true) {
      const { id, by } = await this.#callOf(tool, report);
      // A reservation turns into a payment, so in this order no call is missed.
      const found = id ? ((await tenant.row('reservations', id)) ?? (await tenant.row('payments', id))) : undefined;
      if (found && found.tool !== tool.action) return { decisionId: undefined };
      const isAnother = found !== undefined && !isAbout(found, by);
      if ((isAnother && by === 'reference') || ((isAnother || !id) && !reference)) return { decisionId: undefined };
      const said = { tool: tool.action, state, source, reference };
      const result = await tenant.commit(isAnother ? applyReport(said) : applyReport(said, id, found));
      if (result !== 'stale') return { decisionId: result === 'applied' ? id : undefined };
    }
  }

  async #callOf(tool: Tool, { reference, decisionId, idempotencyKey, args }: PaymentReport): Promise<Match> {
    const tenant = this.#tenant;
    const behind = async (alias: string | undefined) => (await tenant.row('aliases', alias))?.decisionId;
    const named = await behind(reference && referenceId(tool.action, reference));
    if (named) return { id: named, by: 'reference' };
    const known = decisionId ?? (await behind(idempotencyKey && sentId(tool.action, idempotencyKey)));
    const parts = tool.once?.key.flatMap((path) => valueAt(args, path)?.toString() ?? []) ?? [];
    if (known || tool.each || parts.length !== tool.once?.key.length) return { id: known, by: 'id' };
    // Where an invoice has several instalments, its key does not say which is meant.
    const claims = await (await finder()).claimsOf(tenant, tool, parts);
    return { id: claims.length === 1 ? claims[0]?.decisionId : undefined, by: 'key' };
  }
}

/** Counted from 0, or undefined for all. To reverse a whole batch by mistake would let its paid invoices be paid again. */
function chosenItems(count: number, given: readonly number[] | 'all' | undefined): number[] | undefined {
  if (given === 'all' || (given === undefined && count === 1)) return undefined;
  const items = itemIndexes(given, count);
  if (items?.length) return items;
  throw refusal(
    'ARGUMENTS_INVALID',
    `it has ${count} ${count > 1 ? 'items' : 'item'}: say which failed, by their numbers from 1, or all`,
  );
}
