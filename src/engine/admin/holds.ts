import type { Parties } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import type { Reservation } from '../../ledger/rows/calls.ts';
import { reservationKey } from '../../ledger/rows/lookups.ts';
import { notOnHold, reconcile } from '../../ledger/settle.ts';
import { refusal } from '../../util/errors.ts';
import { type JsonObject, parseExact } from '../../util/json.ts';
import { type Amount, toAmount } from '../../util/money.ts';
import { formatInstant } from '../../util/time.ts';
import type { HoldCheck } from '../providers/check.ts';
import { Lookups } from '../providers/lookups.ts';
import { type ChangeOptions, changeOf, itemIndexes } from './operator.ts';

/** A call that may or may not have taken effect. Its money and business key stay held until an operator says which. */
export interface Hold extends Parties {
  holdId: string;
  decisionId: string;
  state: 'unknown' | 'committed' | 'released';
  /** Why the outcome is unknown: `pending`, `error_reply`, `unclear_reply`, `timeout`, `cancelled`, `lost` or `crash`. */
  cause: string;
  since: string;
  tool: string;
  resources: readonly string[];
  money: Amount[];
  /** For a batch of several, each item in order, with any money of its own. */
  items?: { money?: Amount }[];
  /** The arguments of its business key. */
  args: JsonObject;
  idempotencyKey: string;
  /** What its provider calls it, if a reply has said. */
  reference?: string;
  /** For a refund, the decision of its payment. */
  refunds?: string;
}

type Reconciling = ChangeOptions & { reason: string };

export class Holds {
  readonly #tenant: Tenant;
  readonly #lookups: Lookups | undefined;

  /** @internal */
  constructor(tenant: Tenant, lookups?: Lookups) {
    this.#tenant = tenant;
    this.#lookups = lookups;
  }

  /** Oldest first, with those that a crash has just left. */
  async list(): Promise<Hold[]> {
    return (await this.#all()).map(view);
  }

  /** Asks the provider of one hold, or of each, what became of it, and settles those that it can. Nothing is sent again. */
  async check(id?: string): Promise<HoldCheck[]> {
    const holds = id === undefined ? await this.#all() : [await this.#one(id)];
    const lookups = this.#lookups ?? new Lookups(this.#tenant);
    return lookups.check(holds).finally(() => this.#lookups ?? lookups.close());
  }

  /**
   * The call took effect: its money is spent, and its business key stays used. `except` are the items of a batch that had
   * none, counted from 1. Theirs are free again.
   */
  commit(id: string, options: Reconciling & { except?: readonly number[] | undefined }): Promise<Hold> {
    return this.#reconcile(id, 'committed', options, options?.except);
  }

  /** The call had no effect: its money, business key and nonce are free again. */
  release(id: string, options: Reconciling): Promise<Hold> {
    return this.#reconcile(id, 'released', options);
  }

  async #reconcile(
    id: string,
    state: 'committed' | 'released',
    options: Reconciling,
    except: unknown = [],
  ): Promise<Hold> {
    const { reason, ...author } = changeOf(options);
    if (reason === undefined)
      throw refusal('ARGUMENTS_INVALID', 'give a reason: it is the evidence for what became of the call');
    const hold = await this.#one(id);
    return view(await this.#tenant.commit(reconcile(hold, state, reason, author, exceptedOf(hold, except))));
  }

  async #all(): Promise<Reservation[]> {
    await this.#tenant.recover();
    const held = await this.#tenant.rows({ table: 'reservations', by: 'prefix', key: reservationKey('unknown') });
    return held.sort((a, b) => a.sinceMs - b.sinceMs);
  }

  async #one(id: string): Promise<Reservation> {
    await this.#tenant.recover();
    const hold = await this.#tenant.row('reservations', id);
    if (hold?.state === 'unknown') return hold;
    throw notOnHold(id, hold);
  }
}

/** Counted from 0. */
function exceptedOf(hold: Reservation, given: unknown): number[] {
  const count = itemsIn(hold);
  const items = itemIndexes(given, count);
  if (!items)
    throw refusal('ARGUMENTS_INVALID', `it has ${count} ${count > 1 ? 'items' : 'item'}: give their numbers, from 1`);
  if (items.length === count) throw refusal('ARGUMENTS_INVALID', 'no item is left to commit.\nRelease the hold.');
  return items;
}

const itemsIn = ({ items, keys }: Reservation): number => items?.length ?? Math.max(1, keys.length);

function view(reservation: Reservation): Hold {
  const { id, state, cause = '', sinceMs, tool, principal, actor, grant, chain, money, subject } = reservation;
  const { reference, refund, items, keys } = reservation;
  return {
    holdId: id,
    decisionId: id,
    state: state as Hold['state'],
    cause,
    since: formatInstant(sinceMs),
    tool,
    principal,
    actor,
    grant,
    chain,
    resources: subject?.resources ?? [],
    money: (refund ? [refund] : money).map(toAmount),
    ...(itemsIn(reservation) > 1 && {
      items: items?.map((each) => ({ money: toAmount(each) })) ?? keys.map(() => ({})),
    }),
    args: parseExact(subject?.args ?? '{}') as JsonObject,
    idempotencyKey: reservation.idempotencyKey,
    ...(reference && { reference }),
    ...(refund && { refunds: refund.payment }),
  };
}
