/**
 * What holds of the books after every operation. An operation that breaks any of it is refused, and nothing of it is kept.
 *
 * These judge what an operation changed, and use none of the code that changed it. What it found is judged only when
 * a new call would build on it, so a damaged account stops the calls under its grant and nothing else.
 */
import type { GrantState } from '../core/grants/chain.ts';
import type { ReservationState } from '../core/records/record.ts';
import { refusal } from '../util/errors.ts';
import type { Account, Reservation, Table, Tables } from './rows.ts';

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
  assertConserved(reservations, accounts);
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

const heldIn = (account: Account | undefined, currency: string): bigint => BigInt(account?.meters[currency]?.held ?? 0);

const spentIn = (account: Account | undefined, currency: string): bigint =>
  BigInt(account?.meters[currency]?.spent.at(-1)?.[1] ?? 0);

/** What a reservation's change means for each account of its chain. */
interface Posting {
  readonly to: Reservation;
  readonly held: number;
  readonly spent: number;
  readonly calls: number;
  readonly holds: number;
}

/** A reservation that is removed does not say how it ended. Its root's account does, and the others must agree. */
function postingsOf({ before, after }: Change<Reservation>, accounts: Map<string, Change<Account>>): Posting[] {
  const postings: Posting[] = [];
  if (isOpen(after)) postings.push({ to: after, held: 1, spent: 0, calls: before ? 0 : 1, holds: after.weight ?? 0 });
  if (!before || before.state === 'committed') return postings;
  const root = accounts.get(before.accounts[0] as string);
  const spends = after
    ? after.state === 'committed'
    : before.money.some(({ currency }) => spentIn(root?.after, currency) > spentIn(root?.before, currency));
  const neverLeft = !after && !spends && (root?.after?.calls ?? 0) < (root?.before?.calls ?? 0);
  const held = isOpen(before) ? -1 : 0;
  postings.push({
    to: before,
    held,
    spent: spends ? 1 : 0,
    calls: neverLeft ? -1 : 0,
    holds: held * (before.weight ?? 0),
  });
  return postings;
}

/**
 * An account moves only as the reservations under it do, so all accounts of a chain move alike: it holds the money of
 * those that are open, and spends that of one whole and once. Its spending therefore never falls.
 */
function assertConserved(reservations: Map<string, Change<Reservation>>, accounts: Map<string, Change<Account>>): void {
  const postings = Array.from(reservations.values()).flatMap((change) => postingsOf(change, accounts));
  const ids = new Set(accounts.keys());
  for (const { to } of postings) for (const id of to.accounts) ids.add(id);
  for (const id of ids) assertPosted(id, accounts.get(id), postings);
}

function assertPosted(id: string, change: Change<Account> | undefined, postings: readonly Posting[]): void {
  const { before, after } = change ?? {};
  let calls = (after?.calls ?? 0) - (before?.calls ?? 0);
  let holds = (after?.holds ?? 0) - (before?.holds ?? 0);
  const unexplained = new Map<string, { held: bigint; spent: bigint }>();
  for (const currency of Object.keys({ ...before?.meters, ...after?.meters })) {
    if (before?.meters[currency] === after?.meters[currency]) continue;
    const held = heldIn(after, currency);
    if (held < 0n) throw broken(`${id} would hold less than no ${currency}`);
    const spent = spentIn(after, currency) - spentIn(before, currency);
    unexplained.set(currency, { held: held - heldIn(before, currency), spent });
  }
  for (const posting of postings) {
    const { accounts, money } = posting.to;
    if (!accounts.includes(id)) continue;
    calls -= posting.calls;
    if (id === accounts[0]) holds -= posting.holds;
    for (const { currency, minor } of money) {
      const { held = 0n, spent = 0n } = unexplained.get(currency) ?? {};
      unexplained.set(currency, {
        held: held - BigInt(minor * posting.held),
        spent: spent - BigInt(minor * posting.spent),
      });
    }
  }
  if (calls !== 0 || holds !== 0) throw broken(`${id} would miscount its ${calls !== 0 ? 'calls' : 'holds'}`);
  for (const [currency, { held, spent }] of unexplained)
    if (held !== 0n || spent !== 0n) throw broken(`the ${currency} of ${id} would not move as its reservations do`);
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
