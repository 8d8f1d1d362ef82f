import { lapse } from './approvals.ts';
import type { Operation } from './books.ts';
import { dueOf, type Ticket } from './rows.ts';
import { conclude, settlementReads } from './settle.ts';

/** Closes a reservation that its process cannot: it crashed, or it let the decision expire before dispatch. */
export function recover(ticket: Ticket, hasCrashed: boolean): Operation<void> {
  return {
    reads: settlementReads(ticket),
    apply(books) {
      const reservation = books.get('reservations', ticket.id);
      const isAbandoned =
        reservation?.state === 'reserved'
          ? hasCrashed || books.nowMs >= reservation.expiresAtMs
          : reservation?.state === 'dispatched' && hasCrashed;
      if (reservation && isAbandoned) conclude(books, reservation, 'crash');
    },
  };
}

export const PRUNED_TABLES = ['nonces', 'approvals', 'reservations'] as const;

/** Handles some of the rows that are due, and returns how many. Evidence, business keys and holds never are. */
export const prune: Operation<number> = {
  reads: PRUNED_TABLES.map((table) => ({ table, by: 'due' })),
  apply(books) {
    let count = 0;
    for (const table of PRUNED_TABLES) {
      for (const row of books.filter(table, (each) => (dueOf(each) ?? Infinity) <= books.nowMs)) {
        if ('asks' in row && !row.closed) lapse(books, row);
        else books.remove(table, row.id);
        count++;
      }
    }
    return count;
  },
};
