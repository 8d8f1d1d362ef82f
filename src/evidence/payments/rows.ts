/** What the records of one call say of its money. It counts as the ledger does: see `ledger/settle.ts` and `payments.ts`. */
import { costsIn, type DecisionEntry, type EvidenceRecord, type TransitionEntry } from '../../core/records/record.ts';
import { businessKeysOf } from '../../core/records/terms.ts';
import { minorOf } from '../../util/money.ts';
import { DECIMALS, type StatedQuantity } from '../../util/quantity.ts';

export type Decided = EvidenceRecord & DecisionEntry;
export type Moved = EvidenceRecord & TransitionEntry;

/** An allowed call, with all that has happened to it. */
export interface CallHistory {
  readonly decision: Decided;
  readonly transitions: readonly Moved[];
}

export const PAYMENT_STATES = ['paid', 'pending', 'held', 'failed', 'reversed', 'partly_refunded', 'refunded'] as const;

/** One payment, or what one call cost in one currency. A payment is in minor units, and a cost in millionths. */
export interface Row {
  readonly decision: Decided;
  readonly kind: 'payment' | 'cost';
  /** Its place in its batch. */
  readonly item: number;
  readonly key: Record<string, string>;
  /** Undefined if it was erased. */
  readonly currency: string | undefined;
  readonly amount: bigint;
  readonly refunded: bigint;
  readonly spent: bigint;
  readonly held: bigint;
  readonly state: (typeof PAYMENT_STATES)[number];
  readonly reference: string | undefined;
  /** The record at whose time budgets count it. Without one, its decision dates it. */
  readonly spentIn: Moved | undefined;
  readonly updatedAt: string;
}

export const isEnding = ({ state }: Moved): boolean => state !== 'reserved' && state !== 'dispatched';

/** Of the call, but for items that were reversed by themselves. A reversal is final, and any other word can be corrected. */
export function stateOf({ transitions }: CallHistory): Row['state'] {
  if (transitions.some(({ state, only }) => state === 'reversed' && !only)) return 'reversed';
  const { state } = transitions.findLast(({ only }) => !only) ?? {};
  if (state === 'committed') return 'paid';
  return state === 'released' || state === 'ended' ? 'failed' : state === 'pending' ? state : 'held';
}

export function keysOf(decision: Decided): Record<string, string>[] {
  const { keyArgs = [] } = decision;
  return businessKeysOf(decision).map((parts) =>
    Object.fromEntries(keyArgs.flatMap((name, at) => (parts[at] === undefined ? [] : [[name, String(parts[at])]]))),
  );
}

/** What has come back of each item. A refund that names no item of a batch goes to the first that have some left. */
function refundedOf(
  { items = [] }: Decided,
  refunds: readonly CallHistory[],
  reversed: ReadonlyMap<number, unknown>,
): bigint[] {
  const back = items.map(() => 0n);
  const isLoose = ({ decision }: CallHistory) => Number(decision.refundsItem === undefined);
  for (const { decision } of refunds.toSorted((a, b) => isLoose(a) - isLoose(b))) {
    const given = decision.items?.[0]?.money;
    let left = given ? minorOf(given) : 0n;
    const named = decision.refundsItem === undefined ? [] : [decision.refundsItem];
    const others = named.some((at) => reversed.has(at)) ? [] : [...items.keys()].filter((at) => !reversed.has(at));
    for (const at of [...named, ...others]) {
      if (left === 0n) break;
      const money = items[at]?.money;
      if (!money || money.currency !== given?.currency) continue;
      const room = minorOf(money) - (back[at] as bigint);
      const taken = room < left ? room : left;
      back[at] = (back[at] as bigint) + taken;
      left -= taken;
    }
  }
  return back;
}

/** `refunds` are the calls that name it, whatever became of them. */
export function rowsOf(call: CallHistory, refunds: readonly CallHistory[]): Row[] {
  const { decision, transitions } = call;
  const [ofCall, keys] = [stateOf(call), keysOf(decision)];
  const reversed = new Map(transitions.flatMap((each) => each.only?.map((place) => [place - 1, each] as const) ?? []));
  const confirmed = refunds.filter((each) => stateOf(each) === 'paid');
  const times = [call, ...confirmed].map((each) => (each.transitions.at(-1) ?? each.decision).time);
  const common = {
    decision,
    reference: transitions.findLast(({ reference }) => reference)?.reference,
    updatedAt: times.sort().at(-1) as string,
  };

  const back = refundedOf(decision, confirmed, reversed);
  const spentIn = transitions.find((each) => each.state === 'committed');
  const isErased = decision.erased !== undefined && decision.verbs?.includes('transact');
  const items = decision.refunds !== undefined ? [] : isErased ? [{ money: undefined }] : (decision.items ?? []);
  const payments = items.flatMap(({ money }, item): Row[] => {
    if (!money && !isErased) return [];
    // An item that had no effect when its hold was settled was never paid.
    const undone = reversed.get(item);
    const state = undone ? (undone.cause === 'no_effect' ? 'failed' : 'reversed') : ofCall;
    const [amount, refunded] = [money ? minorOf(money) : 0n, back[item] ?? 0n];
    return [
      {
        ...{ ...common, kind: 'payment', item, key: keys[item] ?? {}, currency: money?.currency, spentIn },
        ...{ amount, refunded, spent: state === 'paid' ? amount - refunded : 0n },
        held: state === 'held' || state === 'pending' ? amount : 0n,
        state: state !== 'paid' || refunded === 0n ? state : refunded < amount ? 'partly_refunded' : 'refunded',
      },
    ];
  });

  // A cost is settled when its call first ends, whatever becomes of the call.
  const ending = transitions.find(isEnding);
  const costs = costsIn(decision.uses).map((most): Row => {
    const used = ending?.used?.find(({ unit }) => unit === most.unit);
    const amount = millionthsIn(used ?? most);
    return {
      ...{ ...common, kind: 'cost', item: 0, key: (keys.length === 1 && keys[0]) || {}, currency: most.unit },
      ...{ amount, refunded: 0n, spent: used ? amount : 0n, held: ending ? 0n : amount, spentIn: used && ending },
      state: used ? 'paid' : ending ? 'failed' : 'held',
    };
  });
  return [...payments, ...costs];
}

function millionthsIn({ amount }: StatedQuantity): bigint {
  const [whole, fraction = ''] = amount.split('.');
  return BigInt(whole + fraction.padEnd(DECIMALS, '0'));
}

export const datedBy = ({ spentIn, decision }: Row): EvidenceRecord => spentIn ?? decision;
