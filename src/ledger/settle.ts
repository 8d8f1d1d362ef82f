/** How a reservation ends: spent, freed, or kept as a hold until someone knows. */
import type { Author } from '../core/records/record.ts';
import { type ProcuraError, type Reason, refusal } from '../util/errors.ts';
import { CALLS, type Quantity, toStated } from '../util/quantity.ts';
import { DAY_MS, formatInstant } from '../util/time.ts';
import { post, postUses } from './accounts.ts';
import { furthest, noteReference, referenceId } from './aliases.ts';
import { giveBack } from './approvals.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { freeKeys, retakeKeys } from './keys.ts';
import { freeNonce, keepPayment, moneyReads, noteRefund, undoItems } from './payments.ts';
import { type Reservation, type Ticket, weightOf } from './rows/calls.ts';
import { postShares } from './tallies.ts';
import { type Details, transition } from './transition.ts';

/** How long a hold that an operator reconciled waits for a late reply that disagrees. */
const KEEP_RECONCILED_MS = 7 * DAY_MS;

/**
 * How a call ended, as far as its process can tell. The first three are certain. After `pending` its provider has yet to
 * say, and after any other the tool may or may not have acted.
 */
export type EndCause =
  | 'succeeded'
  | 'no_effect'
  | 'never_left'
  | 'pending'
  | 'error_reply'
  | 'unclear_reply'
  | 'timeout'
  | 'cancelled'
  | 'lost'
  | 'crash';

export const CAUSE_OF = { pending: 'pending', done: 'succeeded', failed: 'no_effect' } as const;

/** What else is known of how it ended. */
export interface Ending extends Omit<Details, 'used'> {
  /** Of a unit that is not here, the most counts. */
  readonly used?: readonly Quantity[] | undefined;
}

export function settlementReads(ticket: Ticket): Read[] {
  const reads: Read[] = [byId('reservations', ticket.id), ...moneyReads(ticket)];
  if (ticket.approvalId) reads.push(byId('approvals', ticket.approvalId));
  return reads;
}

/** The reservation that a ticket is for. One that was made under other digests is not that. */
export function presented(books: Books, { id, inputDigest, policyDigest }: Ticket): Reservation | undefined {
  const reservation = books.get('reservations', id);
  if (reservation && (reservation.inputDigest !== inputDigest || reservation.policyDigest !== policyDigest)) {
    throw refusal('DIGEST_MISMATCH', `the reservation ${id} was made for another decision`);
  }
  return reservation;
}

/** A reservation with no quantities left to settle, and the details of its transition. */
type Metered = readonly [Reservation, Details];

/** Quantities and counts are settled when a call first ends, whatever becomes of its money. No operator need say. */
function settleUses(books: Books, reservation: Reservation, cause: EndCause, ending: Ending): Metered {
  const { uses, shares } = reservation;
  const { used: said, ...details } = ending;
  const counts = shares?.filter(({ isCount }) => isCount) ?? [];
  if (!uses && counts.length === 0) return [reservation, details];
  const hasLeft = cause !== 'never_left';
  const used = (hasLeft ? (uses ?? []) : []).flatMap(
    (most) =>
      said?.find(({ unit }) => unit === most.unit) ?? (cause === 'no_effect' && most.unit !== CALLS ? [] : most),
  );
  postUses(books, reservation, used);
  postShares(books, counts, hasLeft ? { held: -1, spends: true } : { held: -1 });
  const stated = used.filter(({ unit }) => unit !== CALLS).map(toStated);
  return [
    { ...reservation, uses: undefined, shares: shares?.filter(({ isCount }) => !isCount) },
    { ...details, used: stated.length > 0 ? stated : undefined },
  ];
}

function spend(books: Books, reservation: Reservation, details: Details): void {
  const isHeld = reservation.state !== 'released';
  const movement = isHeld ? ({ held: -1, spends: true } as const) : ({ spends: true } as const);
  post(books, reservation, movement);
  postShares(books, reservation.shares, movement);
  noteRefund(books, reservation, 'confirmed');
  keepPayment(books, reservation);
  if (isHeld) dropOpen(books, reservation);
  transition(books, reservation, 'committed', details);
}

function free(books: Books, reservation: Reservation, details: Details): void {
  const { id, approvalId } = reservation;
  post(books, reservation, details.cause === 'never_left' ? { held: -1, calls: -1 } : { held: -1 });
  postShares(books, reservation.shares, { held: -1 });
  noteRefund(books, reservation, 'void');
  freeNonce(books, reservation);
  freeKeys(books, reservation, details.cause);
  dropOpen(books, reservation);
  transition(books, reservation, 'released', details);
  if (approvalId && details.cause === 'never_left') giveBack(books, approvalId, id);
}

/** The state machine. It is safe to repeat, which is how a commit with a lost acknowledgement is resolved. */
export function endReservation(books: Books, found: Reservation, given: EndCause, ending: Ending = {}): void {
  const { state } = found;
  const cause = state === 'reserved' ? 'never_left' : given;
  const named = ending.reference ? { ...found, reference: ending.reference } : found;
  const [reservation, details] = settleUses(books, named, cause, { cause, ...ending });
  if (state === 'committed' || state === 'released') {
    if (cause === 'succeeded' || cause === 'pending' || cause === 'no_effect')
      correct(books, reservation, cause, details);
  } else if (cause === 'succeeded') {
    spend(books, reservation, details);
  } else if (cause === 'no_effect' || cause === 'never_left') {
    free(books, reservation, details);
  } else if (!canHold(reservation)) {
    dropOpen(books, reservation);
    transition(books, reservation, 'ended', details);
  } else if (reservation.cause !== cause && reservation.cause !== 'pending') {
    keepOpen(books, { ...reservation, state: 'unknown', cause, sinceMs: books.nowMs });
    transition(books, reservation, cause === 'pending' ? cause : 'unknown', details);
  } else if (reservation.reference !== found.reference) {
    keepOpen(books, reservation);
  }
}

/** Word came after an operator reconciled. If the tool did act, the books must say so, or it could be paid again. */
function correct(books: Books, reservation: Reservation, cause: EndCause, given: Details): void {
  const { id, state } = reservation;
  const details = { ...given, cause: `${cause}_after_reconciliation` };
  books.remove('reservations', id);
  if (state === 'released' && cause !== 'no_effect') {
    retakeKeys(books, reservation);
    spend(books, reservation, details);
  } else transition(books, reservation, state, details);
}

/** A failover can lose the mark of dispatch, and a remote sender can skip it. Whoever sent the call, or got it, knows better. */
export function endSent(books: Books, reservation: Reservation, cause: EndCause, ending: Ending): void {
  const wasSent = reservation.state === 'reserved' && cause !== 'never_left';
  if (wasSent) transition(books, reservation, 'dispatched');
  endReservation(books, wasSent ? { ...reservation, state: 'dispatched' } : reservation, cause, ending);
}

/** Step 9. It gives the state that it found. */
export function settlement(
  ticket: Ticket,
  cause: EndCause,
  ending: Ending = {},
): Operation<Reservation['state'] | undefined> {
  const alias = ending.reference && referenceId(ticket.tool, ending.reference);
  return {
    reads: alias ? [...settlementReads(ticket), byId('aliases', alias)] : settlementReads(ticket),
    // A call that is left dispatched when its process ends becomes a hold. Another machine's process would not end.
    canBeLost: (found) => found === 'dispatched' && !isRemote(ticket) && !alias,
    apply(books) {
      const reservation = presented(books, ticket);
      if (!reservation) return undefined;
      // The provider's report may have overtaken its reply.
      const reported = alias ? noteReference(books, alias, ticket.id) : undefined;
      const replied = cause === 'succeeded' ? 'done' : cause === 'no_effect' ? 'failed' : undefined;
      if (!reported || furthest(replied, reported) === replied) endSent(books, reservation, cause, ending);
      else endSent(books, reservation, CAUSE_OF[reported], { ...ending, source: 'webhook' });
      return reservation.state;
    },
  };
}

const IF_MISTAKEN = {
  committed: 'Its money counts as spent. If the call had no effect, reverse the payment.',
  released: 'The agent may repeat the call. If it did take effect, suspend its grant now, and look whether it has.',
};

/** Tells an operator who came too late what was done, and what to do if they know better. */
export function notOnHold(id: string, reservation: Reservation | undefined): ProcuraError {
  if (!reservation)
    return refusal('HOLD_NOT_FOUND', `there is no hold ${id}. If there was, the log says how it was settled.`);
  const { state, reconciledBy, sinceMs } = reservation;
  if (state !== 'committed' && state !== 'released')
    return refusal('HOLD_NOT_FOUND', `this call is not on hold: it is ${state}`);
  const done = `it was ${state}${reconciledBy ? ` by ${reconciledBy}` : ''} at ${formatInstant(sinceMs)}`;
  return refusal('HOLD_NOT_FOUND', `this call is no longer on hold: ${done}.\n${IF_MISTAKEN[state]}`);
}

/** An operator says what became of a hold. `except` are the items of a committed batch that had no effect, counted from 0. */
export function reconcile(
  hold: Ticket,
  state: 'committed' | 'released',
  reason: string,
  author: Author | Pick<Details, 'source'>,
  except: readonly number[] = [],
): Operation<Reservation> {
  return {
    reads: [...settlementReads(hold), byId('payments', hold.id)],
    apply(books) {
      const reservation = books.get('reservations', hold.id);
      if (reservation?.state !== 'unknown') throw notOnHold(hold.id, reservation);
      (state === 'committed' ? spend : free)(books, reservation, { cause: 'reconciled', reason, ...author });
      if (except.length > 0) undoItems(books, reservation, except, { cause: 'no_effect', reason, ...author });
      const reconciled = {
        ...reservation,
        state,
        reconciledBy: 'by' in author ? author.by : undefined,
        sinceMs: books.nowMs,
        dueAtMs: books.nowMs + KEEP_RECONCILED_MS,
      };
      books.put('reservations', reconciled);
      return reconciled;
    },
  };
}

// What the agents under one root grant have left for operators to reconcile. Without a bound, one could fill the store.

/** Only a call with money or a business key has anything to hold. */
export const canHold = ({ money, keys, refund }: Ticket): boolean => money.length > 0 || keys.length > 0 || !!refund;

/** Nothing bounds how many calls another process has open, so each counts as a hold from the start. */
export const isRemote = ({ remoteTimeoutMs }: Ticket): boolean => remoteTimeoutMs !== undefined;

function count(books: Books, { accounts: [root = ''] }: Ticket, change: number): void {
  if (change === 0) return;
  const account = books.need('accounts', root);
  books.put('accounts', { ...account, holds: (account.holds ?? 0) + change });
}

/** Stores an open reservation. */
export function keepOpen(books: Books, reservation: Reservation): void {
  const { id, state, subject, keys, shares } = reservation;
  const joins = reservation.weight === undefined && (state === 'unknown' || isRemote(reservation));
  const weight = joins
    ? weightOf(id, subject?.args, subject?.resources.join(), keys.join(), shares && JSON.stringify(shares))
    : 0;
  count(books, reservation, weight);
  books.put('reservations', joins ? { ...reservation, weight } : reservation);
}

function dropOpen(books: Books, reservation: Reservation): void {
  count(books, reservation, -(reservation.weight ?? 0));
  books.remove('reservations', reservation.id);
}

/** Why a call that could leave one more hold may not leave. */
export function tooManyHolds(books: Books, ticket: Ticket, maxHolds: number): Reason[] {
  const { holds = 0 } = books.need('accounts', ticket.accounts[0] as string);
  if (holds < maxHolds || !(canHold(ticket) || isRemote(ticket))) return [];
  const grant = ticket.chain[0] as string;
  return [
    { code: 'HOLD_LIMIT_EXCEEDED', grant, detail: `the holds under ${grant} leave no room for another (limits.holds)` },
  ];
}
