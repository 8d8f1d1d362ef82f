/** Finds the call that a provider's verified event is about, and reports it. */
import { accountIn, referenceIn, type State, scalarAt, stateIn } from '../../core/request/outcome.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import type { Payment } from '../../ledger/rows/payments.ts';
import { expand } from '../../util/env.ts';
import type { Json, JsonObject } from '../../util/json.ts';
import { parseMinor } from '../../util/money.ts';
import { fold } from '../../util/text.ts';
import { Payments } from '../admin/payments.ts';

export interface ProviderEvent {
  /** What a tool's `outcome.events` calls it. */
  readonly kind: Json | undefined;
  /** As a tool's reply would show it. */
  readonly payment: JsonObject;
  /** In place of what `payment` has: the state itself, or the provider's word for it, and the reference. */
  readonly state?: State;
  readonly word?: string | undefined;
  readonly reference?: string | undefined;
  readonly idempotencyKey?: string | undefined;
  /** The payment under the names of the request's arguments, if it may be found by its business key. */
  readonly args?: JsonObject | undefined;
  readonly account?: string | undefined;
  readonly isLive?: boolean | undefined;
}

/** Resolves when all that the event changes is durable. One about anything else changes nothing. */
export async function reportEvent(tenant: Tenant, service: Service, event: ProviderEvent): Promise<void> {
  for (const tool of service.tools.values()) {
    const { outcome } = tool;
    if (!outcome || outcome.events?.includes(String(event.kind)) === false) continue;
    const {
      payment,
      word = scalarAt(payment, outcome.field),
      reference: id = scalarAt(payment, outcome.reference),
    } = event;
    const terms = { ...outcome, field: ['word'], reference: ['id'] };
    const [state, reference] = [event.state ?? stateIn(terms, { word }), referenceIn(terms, { id })];
    if (!state) continue;
    // One request can give rise to several objects, which share its keys. The payment is the one of the tool's kind.
    const isOfItsKind = outcome.events !== undefined || tool.route?.segments.at(-1) === `${event.kind}s`;
    const { idempotencyKey, args }: Partial<ProviderEvent> = isOfItsKind ? event : {};
    const fixed = accountIn(outcome, (path) => headerOf(service, path.join('.')));
    await new Payments(tenant).reportIf(
      { tool: tool.action, state, source: 'webhook', reference, idempotencyKey, args },
      (call, by) => {
        const isOnAccount = !outcome.account || (call.account ?? fixed) === (event.account ?? fixed);
        if (by === 'reference') return isOnAccount || event.account === undefined;
        return isOnAccount && (by === 'id' || (hasMoneyOf(tool, call, args) && !wouldFreeEarly(call, state)));
      },
    );
  }
}

/** A failure under the same business key may be that of another attempt, and this one's own reply is still to come. */
const wouldFreeEarly = (call: Reservation | Payment, state: State): boolean =>
  state === 'failed' && 'state' in call && (call.state === 'reserved' || call.state === 'dispatched');

/** False if a payment shows an amount or a currency where its request had one, and it is not the call's. */
export function hasMoneyOf({ money, exponents }: Tool, call: Reservation | Payment, payment: unknown): boolean {
  const [own, ...others] = call.refund ? [call.refund] : call.money;
  if (!money || !own || others.length > 0) return true;
  const currency = Array.isArray(money.currency) ? scalarAt(payment, money.currency) : undefined;
  const amount = scalarAt(payment, money.amount);
  if (currency !== undefined && currency.toUpperCase() !== own.currency) return false;
  try {
    return (
      amount === undefined || parseMinor(amount, own.currency, money.unit, exponents?.[own.currency]) === own.minor
    );
  } catch {
    return false;
  }
}

/** One of the headers that a service is sent. */
export function headerOf({ headers = {} }: Service, name: string): string | undefined {
  const value = Object.entries(headers).find(([each]) => fold(each) === fold(name))?.[1];
  return value && expand(value);
}
