/** How a reservation ends: spent, freed, or kept as a hold until someone knows. */
import type { Author, TransitionEntry } from '../core/records/record.ts';
import { type Reason, refusal } from '../util/errors.ts';
import { DAY_MS } from '../util/time.ts';
import { post } from './accounts.ts';
import { giveBack } from './approvals.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { freeKeys, retakeKeys } from './keys.ts';
import { type Reservation, type Ticket, weightOf } from './rows.ts';

/** How long a hold that an operator reconciled waits for a late reply that disagrees. */
const KEEP_RECONCILED_MS = 7 * DAY_MS;

/**
 * How a call ended, as far as its process can tell. The first three are certain; after any other the
 * tool may or may not have acted.
 */
export type Cause =
  'succeeded' | 'no_effect' | 'never_left' | 'error_reply' | 'timeout' | 'cancelled' | 'lost' | 'crash';

type Details = Pick<TransitionEntry, 'cause' | 'reasonCodes' | 'reason' | 'by' | 'as'>;

export function settlementReads({ id, accounts, keys, nonce, approvalId }: Ticket): Read[] {
  const reads: Read[] = [byId('reservations', id), ...accounts.map((account) => byId('accounts', account))];
  for (const key of keys) reads.push(byId('keys', key));
  if (nonce) reads.push(byId('nonces', nonce));
  if (approvalId) reads.push(byId('approvals', approvalId));
  return reads;
}

export function transition(books: Books, ticket: Ticket, state: TransitionEntry['state'], details?: Details): void {
  const { id: decisionId, tool, principal, actor, grant, chain } = ticket;
  books.record({ type: 'transition', decisionId, tool, state, principal, actor, grant, chain, ...details });
}

/** The reservation that a ticket is for. One that was made under other digests is not that. */
export function presented(books: Books, { id, inputDigest, policyDigest }: Ticket): Reservation | undefined {
  const reservation = books.get('reservations', id);
  if (reservation && (reservation.inputDigest !== inputDigest || reservation.policyDigest !== policyDigest)) {
    throw refusal('DIGEST_MISMATCH', `the reservation ${id} was made for another decision`);
  }
  return reservation;
}

function spend(books: Books, reservation: Reservation, details: Details): void {
  post(books, reservation, { held: -1, spends: true });
  dropOpen(books, reservation);
  transition(books, reservation, 'committed', details);
}

export function free(books: Books, reservation: Reservation, details: Details): void {
  const { id, nonce, approvalId } = reservation;
  post(books, reservation, details.cause === 'never_left' ? { held: -1, calls: -1 } : { held: -1 });
  if (nonce && books.get('nonces', nonce)?.decisionId === id) books.remove('nonces', nonce);
  freeKeys(books, reservation, details.cause);
  dropOpen(books, reservation);
  transition(books, reservation, 'released', details);
  if (approvalId && details.cause === 'never_left') giveBack(books, approvalId, id);
}

/** The state machine. It is safe to repeat, which is how a commit with a lost acknowledgement is resolved. */
export function endReservation(
  books: Books,
  reservation: Reservation,
  cause: Cause,
  details: Details = { cause },
): void {
  const { state } = reservation;
  if (state === 'committed' || state === 'released') {
    if (cause === 'succeeded' || cause === 'no_effect') correct(books, reservation, cause);
  } else if (state === 'reserved') {
    free(books, reservation, { ...details, cause: 'never_left' });
  } else if (cause === 'succeeded') {
    spend(books, reservation, details);
  } else if (cause === 'no_effect' || cause === 'never_left') {
    free(books, reservation, details);
  } else if (!canHold(reservation)) {
    dropOpen(books, reservation);
    transition(books, reservation, 'ended', details);
  } else if (reservation.cause !== cause) {
    keepOpen(books, { ...reservation, state: 'unknown', cause, sinceMs: books.nowMs });
    transition(books, reservation, 'unknown', details);
  }
}

/** A reply came after an operator reconciled. If the tool did act, the books must say so, or it could be paid again. */
function correct(books: Books, reservation: Reservation, cause: Cause): void {
  const { id, state } = reservation;
  if (state === 'released' && cause === 'succeeded') {
    post(books, reservation, { spends: true });
    retakeKeys(books, reservation);
  }
  books.remove('reservations', id);
  transition(books, reservation, cause === 'succeeded' ? 'committed' : state, {
    cause: `${cause}_after_reconciliation`,
  });
}

/** Step 9. It gives the state that it found. */
export function settlement(
  ticket: Ticket,
  cause: Cause,
  reasonCodes?: Details['reasonCodes'],
): Operation<Reservation['state'] | undefined> {
  return {
    reads: settlementReads(ticket),
    // A call that is left dispatched when its process ends becomes a hold. Another machine's process would not end.
    canBeLost: (found) => found === 'dispatched' && !isRemote(ticket),
    apply(books) {
      const reservation = presented(books, ticket);
      if (!reservation) return undefined;
      // A failover can lose the mark of dispatch, and a remote sender can skip it. Whoever sent the call knows better.
      const wasSent = reservation.state === 'reserved' && cause !== 'never_left';
      if (wasSent) transition(books, reservation, 'dispatched');
      endReservation(books, wasSent ? { ...reservation, state: 'dispatched' } : reservation, cause, {
        cause,
        reasonCodes,
      });
      return reservation.state;
    },
  };
}

/** An operator says what became of a hold. */
export function reconcile(
  hold: Ticket,
  state: 'committed' | 'released',
  reason: string,
  author: Author,
): Operation<Reservation> {
  return {
    reads: settlementReads(hold),
    apply(books) {
      const reservation = books.get('reservations', hold.id);
      if (reservation?.state !== 'unknown') throw refusal('HOLD_NOT_FOUND', `the hold ${hold.id} is already settled`);
      (state === 'committed' ? spend : free)(books, reservation, { cause: 'reconciled', reason, ...author });
      const reconciled = { ...reservation, state, sinceMs: books.nowMs, dueAtMs: books.nowMs + KEEP_RECONCILED_MS };
      books.put('reservations', reconciled);
      return reconciled;
    },
  };
}

// What the agents under one root grant have left for operators to reconcile. Without a bound, one could fill the store.

/** Only a call with money or a business key has anything to hold. */
export const canHold = ({ money, keys }: Ticket): boolean => money.length > 0 || keys.length > 0;

/** Nothing bounds how many calls another process has open, so each counts as a hold from the start. */
export const isRemote = ({ remoteTimeoutMs }: Ticket): boolean => remoteTimeoutMs !== undefined;

function count(books: Books, { accounts: [root = ''] }: Ticket, change: number): void {
  if (change === 0) return;
  const account = books.need('accounts', root);
  books.put('accounts', { ...account, holds: (account.holds ?? 0) + change });
}

/** Stores an open reservation. */
export function keepOpen(books: Books, reservation: Reservation): void {
  const { id, state, subject, keys } = reservation;
  const joins = reservation.weight === undefined && (state === 'unknown' || isRemote(reservation));
  const weight = joins ? weightOf(id, subject?.args, subject?.resources.join(), keys.join()) : 0;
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
