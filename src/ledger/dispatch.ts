import { blockedPrincipal, lapses } from '../authority/chain.ts';
import { codesOf, prevailing, type Reason } from '../base/codes.ts';
import { type Books, byId, type Operation } from './books.ts';
import { chainChanged, expiredDecision } from './reserve.ts';
import type { Ticket } from './rows.ts';
import { presented, release, settlementReads, transition } from './settle.ts';

const authorityReads = ({ principal, chain }: Ticket) => [
  byId('blocks', principal),
  ...chain.map((id) => byId('standings', id)),
];

function lostAuthority(books: Books, { chain, principal }: Ticket): Reason[] {
  const reasons = lapses(
    chain.map((id) => books.need('standings', id)),
    books.nowMs,
  );
  if (books.get('blocks', principal)) reasons.push(blockedPrincipal(principal));
  return reasons;
}

/** Step 8 for a call that had to wait: marks it dispatched, or releases it and returns why not. */
export function dispatch(ticket: Ticket, objections: readonly Reason[] = []): Operation<readonly Reason[]> {
  return {
    reads: [...settlementReads(ticket), ...authorityReads(ticket)],
    apply(books) {
      const reservation = presented(books, ticket);
      const reasons = [...lostAuthority(books, ticket), ...objections];
      if (chainChanged(books, ticket) || books.nowMs >= ticket.expiresAtMs) reasons.push(expiredDecision);
      if (reservation?.state !== 'reserved') return prevailing([...reasons, expiredDecision]);
      if (reasons.length > 0) {
        release(books, reservation, { cause: 'never_left', reasonCodes: codesOf(prevailing(reasons)) });
        return prevailing(reasons);
      }
      books.put('reservations', { ...reservation, state: 'dispatched', sinceMs: books.nowMs });
      transition(books, ticket, 'dispatched');
      return [];
    },
  };
}

/** Why a dispatched call, whose tool has asked for more input, may not go on. */
export function recheck(ticket: Ticket): Operation<readonly Reason[]> {
  return { reads: authorityReads(ticket), apply: (books) => prevailing(lostAuthority(books, ticket)) };
}
