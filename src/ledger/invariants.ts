/**
 * What holds of the books after every operation. An operation that breaks any of it is refused, and nothing of it is kept.
 *
 * These judge what an operation changed, and use none of the code that changed it. What it found is judged only when
 * a new call would build on it, so a damaged account stops the calls under its grant and nothing else.
 */
import { meterFor } from '../core/grants/caps.ts';
import type { GrantState } from '../core/grants/chain.ts';
import type { ReservationState } from '../core/records/record.ts';
import { refusal } from '../util/errors.ts';
import type { Account, Reservation } from './rows/calls.ts';
import type { Payment } from './rows/payments.ts';
import type { Table, Tables } from './rows/tables.ts';

/** One write of an operation: where it went, and what was there. */
export type Write = readonly [
  table: Table,
  slot: { readonly row: Tables[Table] | undefined },
  before: Tables[Table] | undefined,
  ...unknown[],
];

interface Change<Row> {
  readonly id: string;
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

/** Besides these, a reservation may keep its state, or be removed. */
const NEXT_STATES: Record<ReservationState | 'none', readonly ReservationState[]> = {
  none: ['reserved', 'dispatched'],
  reserved: ['dispatched', 'unknown'],
  dispatched: ['unknown'],
  unknown: ['committed', 'released'],
  committed: [],
  released: [],
};

const broken = (what: string) =>
  refusal('LEDGER_INCONSISTENT', `the books would not add up, so nothing was changed: ${what}`);

export function assertInvariants(writes: readonly Write[]): void {
  for (const change of changesOf(writes, 'standings').values()) assertNotRevived(change);
  const reservations = changesOf(writes, 'reservations');
  const accounts = changesOf(writes, 'accounts');
  for (const change of reservations.values()) assertLegal(change);
  assertConserved(reservations, changesOf(writes, 'payments'), accounts);
  for (const { before, after } of reservations.values()) if (after && !before) assertNested(after, accounts);
}

/** Each row of a table that was written, as the operation found it and as it leaves it. */
function changesOf<T extends Table>(writes: readonly Write[], wanted: T): Map<string, Change<Tables[T]>> {
  const changes = new Map<string, Change<Tables[Table]>>();
  for (const [table, { row: after }, before] of writes) {
    const id = table === wanted ? (before ?? after)?.id : undefined;
    if (id !== undefined && !changes.has(id)) changes.set(id, { id, before, after });
  }
  return changes as Map<string, Change<Tables[T]>>;
}

const isFinal = (grant: GrantState | undefined): boolean => grant?.state === 'revoked' || grant?.state === 'superseded';

function assertNotRevived({ id, before, after }: Change<GrantState>): void {
  if (isFinal(before) && !isFinal(after)) throw broken(`${id} was ${before?.state}, and would be so no longer`);
}

function assertLegal({ id, before, after }: Change<Reservation>): void {
  const from = before?.state ?? 'none';
  if (after && after.state !== from && !NEXT_STATES[from].includes(after.state))
    throw broken(`the reservation ${id} would go from ${from} to ${after.state}`);
}

const isOpen = (row: Reservation | undefined): row is Reservation =>
  row !== undefined && row.state !== 'committed' && row.state !== 'released';

const heldIn = (account: Account | undefined, meter: string): bigint => BigInt(account?.meters[meter]?.held ?? 0);

const spentIn = (account: Account | undefined, meter: string): bigint =>
  BigInt(account?.meters[meter]?.spent.at(-1)?.[1] ?? 0);

/** What a change means for one meter of each account of a chain. */
interface Posting {
  readonly accounts: readonly string[];
  readonly meter: string;
  readonly held: bigint;
  readonly spent: bigint;
}

type Accounts = ReadonlyMap<string, Change<Account>>;

const heldBy = (row: Reservation | undefined, sign: bigint): Posting[] =>
  isOpen(row)
    ? [
        ...row.money.map(({ currency, minor }) => [currency, minor] as const),
        ...(row.uses ?? []).map(({ unit, millionths }) => [meterFor(unit), millionths] as const),
      ].map(([meter, amount]) => ({ accounts: row.accounts, meter, held: sign * BigInt(amount), spent: 0n }))
    : [];

/** A call that ends does not say what it used. Its root's account does, and the others must agree. */
function usedBy({ before, after }: Change<Reservation>, accounts: Accounts): Posting[] {
  if (!before?.uses || after?.uses) return [];
  const root = accounts.get(before.accounts[0] as string);
  return before.uses.map(({ unit }) => {
    const spent = spentIn(root?.after, meterFor(unit)) - spentIn(root?.before, meterFor(unit));
    if (spent < 0n) throw broken(`${before.id} would use less than no ${unit}`);
    return { accounts: before.accounts, meter: meterFor(unit), held: 0n, spent };
  });
}

/** What a payment counts for: its money, less the items that were reversed and the confirmed refunds of the others. */
function owedBy(payment: Payment | undefined, currency: string): bigint {
  if (!payment || payment.isReversed) return 0n;
  const { money, items = [], reversedItems = [], returns = [] } = payment;
  const refunds = returns.filter(({ isConfirmed, item = -1 }) => isConfirmed && !reversedItems.includes(item));
  let minor = money.find((each) => each.currency === currency)?.minor ?? 0;
  for (const each of [...refunds, ...reversedItems.map((item) => items[item])])
    if (each?.currency === currency) minor -= each.minor;
  return BigInt(Math.max(0, minor));
}

/** A payment is made only of a reservation that ends with it. One that is rebuilt or erased moves nothing. */
function paidBy({ id, before, after }: Change<Payment>, made: Change<Reservation> | undefined): Posting[] {
  if (!after || (!before && after.isRebuilt)) return [];
  if (before?.isReversed && !after.isReversed) throw broken(`${id} was reversed, and would be so no longer`);
  const source = before ?? (made?.before?.state !== 'committed' && !isOpen(made?.after) ? made?.before : undefined);
  if (source?.money !== after.money && JSON.stringify(source?.money) !== JSON.stringify(after.money))
    throw broken(`the payment ${id} would have money that was not reserved for it`);
  return after.money.map(({ currency: meter }) => {
    return { accounts: after.accounts, meter, held: 0n, spent: owedBy(after, meter) - owedBy(before, meter) };
  });
}

/**
 * An account moves only as the calls under it do, so all accounts of a chain move alike: it holds the money of the
 * reservations that are open, and has spent what its payments count for.
 */
function assertConserved(
  reservations: ReadonlyMap<string, Change<Reservation>>,
  payments: ReadonlyMap<string, Change<Payment>>,
  accounts: Accounts,
): void {
  const postings: Posting[] = [];
  const ids = new Set(accounts.keys());
  for (const change of reservations.values()) {
    postings.push(...heldBy(change.before, -1n), ...heldBy(change.after, 1n), ...usedBy(change, accounts));
    for (const id of (change.before ?? change.after)?.accounts ?? []) ids.add(id);
  }
  for (const change of payments.values()) {
    postings.push(...paidBy(change, reservations.get(change.id)));
    for (const id of change.after?.accounts ?? []) ids.add(id);
  }
  for (const id of ids) {
    assertCounted(id, accounts, reservations.values(), payments);
    assertPosted(id, accounts.get(id), postings);
  }
}

function assertCounted(
  id: string,
  accounts: Accounts,
  reservations: Iterable<Change<Reservation>>,
  payments: ReadonlyMap<string, unknown>,
): void {
  const moved = (account: string, field: 'calls' | 'holds') =>
    (accounts.get(account)?.after?.[field] ?? 0) - (accounts.get(account)?.before?.[field] ?? 0);
  const weightOf = (row: Reservation | undefined) => (isOpen(row) && row.accounts[0] === id && row.weight) || 0;
  let [calls, holds] = [moved(id, 'calls'), moved(id, 'holds')];
  for (const { id: call, before, after } of reservations) {
    if (!(before ?? after)?.accounts.includes(id)) continue;
    holds -= weightOf(after) - weightOf(before);
    if (!before) calls--;
    // A reservation that is removed does not say whether its call left. Its root's account does.
    else if (isOpen(before) && !after && !payments.has(call) && moved(before.accounts[0] as string, 'calls') < 0)
      calls++;
  }
  if (calls !== 0 || holds !== 0) throw broken(`${id} would miscount its ${calls !== 0 ? 'calls' : 'holds'}`);
}

function assertPosted(id: string, change: Change<Account> | undefined, postings: readonly Posting[]): void {
  const { before, after } = change ?? {};
  const unexplained = new Map<string, { held: bigint; spent: bigint }>();
  for (const meter of Object.keys({ ...before?.meters, ...after?.meters })) {
    if (before?.meters[meter] === after?.meters[meter]) continue;
    const [held, spent] = [heldIn(after, meter), spentIn(after, meter)];
    if (held < 0n) throw broken(`${id} would hold less than no ${meter}`);
    if (spent < 0n) throw broken(`${id} would have spent less than no ${meter}`);
    unexplained.set(meter, { held: held - heldIn(before, meter), spent: spent - spentIn(before, meter) });
  }
  for (const posting of postings) {
    if (!posting.accounts.includes(id)) continue;
    const { held = 0n, spent = 0n } = unexplained.get(posting.meter) ?? {};
    unexplained.set(posting.meter, { held: held - posting.held, spent: spent - posting.spent });
  }
  for (const [meter, { held, spent }] of unexplained)
    if (held !== 0n || spent !== 0n) throw broken(`the ${meter} of ${id} would not move as its reservations do`);
}

/** All that a grant has used counts in its parent too. */
function assertNested({ accounts: chain, money }: Reservation, accounts: Map<string, Change<Account>>): void {
  for (let index = 1; index < chain.length; index++) {
    const parent = accounts.get(chain[index - 1] as string)?.after as Account;
    const child = accounts.get(chain[index] as string)?.after as Account;
    const exceeds = ({ currency }: { currency: string }) =>
      heldIn(child, currency) > heldIn(parent, currency) || spentIn(child, currency) > spentIn(parent, currency);
    if (child.calls > parent.calls || money.some(exceeds))
      throw broken(`${child.id} has used more than its parent ${parent.id}`);
  }
}
