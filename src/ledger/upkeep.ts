/** What keeps the rows few and true: recovering abandoned calls, pruning, and closing the approvals of a grant that ended. */

import type { Grant } from '../core/grants/chain.ts';
import { backlogOf, cancel, isVoidIn, lapse } from './approvals.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import { stateReads } from './force.ts';
import type { Approval } from './rows/approvals.ts';
import type { Reservation, Ticket } from './rows/calls.ts';
import { pathKey } from './rows/lookups.ts';
import { dueOf, type Tables } from './rows/tables.ts';
import type { Sweep } from './rows/upkeep.ts';
import { endReservation, settlementReads } from './settle.ts';

/** Whether whoever made a reservation can no longer be expected to close it. */
export function isAbandoned(
  { state, expiresAtMs, sinceMs, remoteTimeoutMs }: Reservation,
  hasCrashed: boolean,
  nowMs: number,
): boolean {
  if (state === 'reserved') return hasCrashed || nowMs >= expiresAtMs;
  return state === 'dispatched' && (hasCrashed || nowMs >= sinceMs + (remoteTimeoutMs ?? Infinity));
}

export function recover(ticket: Ticket, hasCrashed: boolean): Operation<void> {
  return {
    reads: settlementReads(ticket),
    apply(books) {
      const reservation = books.get('reservations', ticket.id);
      if (!reservation || !isAbandoned(reservation, hasCrashed, books.nowMs)) return;
      endReservation(books, reservation, hasCrashed ? 'crash' : 'timeout');
    },
  };
}

export const PRUNED_TABLES = [
  'nonces',
  'approvals',
  'reservations',
  'marks',
  'sessions',
  'tallies',
  'aliases',
] as const;

type Pruned = (typeof PRUNED_TABLES)[number];

/** Closes or drops those of the rows that are still due. Evidence, business keys and holds never are. */
export const prune = (table: Pruned, due: readonly Tables[Pruned][]): Operation<void> => ({
  reads: due.flatMap((row) => [byId(table, row.id), ...('asks' in row ? [backlogOf(row)] : [])]),
  apply(books) {
    for (const { id } of due) {
      const row = books.get(table, id);
      if (!row || books.nowMs < (dueOf(row) ?? Infinity)) continue;
      if ('asks' in row && !row.closed) lapse(books, row);
      else books.remove(table, id);
    }
  },
});

/** Call it after the record of the change, so that it covers every approval that was requested before. */
export function voidApprovals(books: Books, { id, path }: Grant): Sweep {
  const sweep = { id: `sweep ${id}`, path, seq: books.nextSeq };
  books.put('standings', { ...books.need('standings', id), approvalsFromSeq: sweep.seq });
  books.put('marks', sweep);
  return sweep;
}

export const approvalsUnder = (path: readonly string[], limit?: number) =>
  ({ table: 'approvals', by: 'prefix', key: pathKey(path), limit }) as const satisfies Read;

/** Closes those that are void, and returns their ids. */
export const cancelVoid = (approvals: readonly Approval[]): Operation<string[]> => ({
  reads: approvals.flatMap((each) => [byId('approvals', each.id), backlogOf(each), ...stateReads(each.chain)]),
  apply(books) {
    const reached = approvals
      .flatMap(({ id }) => books.get('approvals', id) ?? [])
      .filter((each) => isVoidIn(books, each));
    for (const approval of reached) cancel(books, approval, { cause: 'grant' });
    return reached.map(({ id }) => id);
  },
});

/** A later change of the same grant keeps its own sweep. */
export const endSweep = ({ id, seq }: Sweep): Operation<void> => ({
  reads: [byId('marks', id)],
  apply(books) {
    if ((books.get('marks', id) as Sweep | undefined)?.seq === seq) books.remove('marks', id);
  },
});
