import { expiredDecision } from '../core/policy/contract.ts';
import { codesOf, prevailing, type Reason } from '../util/errors.ts';
import type { Books, Operation } from './books.ts';
import { forceReads, keepExpired, whyUnusable } from './force.ts';
import type { Ticket } from './rows/calls.ts';
import { endReservation, presented, settlementReads } from './settle.ts';
import { transition } from './transition.ts';

/** Whether a grant of the chain was suspended and resumed, or renewed, since the ticket was made. */
const chainChanged = (books: Books, { chain, revisions }: Ticket): boolean =>
  chain.some((id, index) => books.need('standings', id).revision !== revisions[index]);

/** Step 8 for a call that had to wait: marks it dispatched, or releases it and returns why not. */
export function markDispatched(ticket: Ticket, objections: readonly Reason[] = []): Operation<readonly Reason[]> {
  return {
    reads: [...settlementReads(ticket), ...forceReads(ticket)],
    apply(books) {
      const reservation = presented(books, ticket);
      const reasons = [...whyUnusable(books, ticket), ...objections];
      keepExpired(books, ticket.chain);
      if (chainChanged(books, ticket) || books.nowMs >= ticket.expiresAtMs) reasons.push(expiredDecision);
      if (reservation?.state !== 'reserved') return prevailing([...reasons, expiredDecision]);
      if (reasons.length > 0) {
        endReservation(books, reservation, 'never_left', { reasonCodes: codesOf(prevailing(reasons)) });
        return prevailing(reasons);
      }
      books.put('reservations', { ...reservation, state: 'dispatched', sinceMs: books.nowMs });
      transition(books, ticket, 'dispatched');
      return [];
    },
  };
}

/** Why a dispatched call, whose tool has asked for more input, may not go on. */
export const recheck = (ticket: Ticket): Operation<readonly Reason[]> => ({
  reads: forceReads(ticket),
  apply(books) {
    keepExpired(books, ticket.chain);
    return prevailing(whyUnusable(books, ticket));
  },
});
