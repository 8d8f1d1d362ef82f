/** What a provider says of a call apart from its reply. It is safe to repeat, out of order, and before that reply. */
import type { State } from '../core/request/outcome.ts';
import { noteReference, referenceId } from './aliases.ts';
import { type Books, byId, type Operation } from './books.ts';
import { moneyReads, reverse } from './payments.ts';
import type { Reservation } from './rows/calls.ts';
import type { Payment } from './rows/payments.ts';
import type { Round } from './rows/upkeep.ts';
import { CAUSE_OF, endSent, reconcile, settlementReads } from './settle.ts';

export interface Report {
  readonly tool: string;
  readonly state: State;
  readonly source: 'webhook' | 'lookup';
  readonly reference?: string | undefined;
}

/** `stale` means that its reference has come to name another call meanwhile. Nothing was written. */
export type ReportResult = 'applied' | 'kept' | 'stale';

/** `call` is the one that it was found to be about. Without one, it waits for a reply with its reference. */
export function applyReport(
  report: Report,
  decisionId?: string,
  call?: Reservation | Payment,
): Operation<ReportResult> {
  const { tool, reference } = report;
  const alias = reference === undefined ? undefined : referenceId(tool, reference);
  return {
    reads: [
      ...(alias ? [byId('aliases', alias)] : []),
      ...(call ? [byId('payments', call.id), byId('reservations', call.id)] : []),
      ...(call ? ('state' in call ? settlementReads(call) : moneyReads(call)) : []),
    ],
    apply(books) {
      const named = alias && books.get('aliases', alias)?.decisionId;
      if (named && named !== decisionId) return 'stale';
      const row = call && (books.get('reservations', call.id) ?? books.get('payments', call.id));
      // Found by a key, it may be about another attempt, whose reference the store has never had.
      const isAnother = !named && reference !== undefined && (row?.reference ?? reference) !== reference;
      const id = isAnother ? undefined : decisionId;
      const state = (alias && noteReference(books, alias, id, report.state)) || report.state;
      if (!row || isAnother) return 'kept';
      apply(books, row.id, { ...report, state });
      return 'applied';
    },
  };
}

function apply(books: Books, id: string, { state, source, reference }: Report): void {
  const reservation = books.get('reservations', id);
  if (reservation && reservation.state !== 'committed')
    endSent(books, reservation, CAUSE_OF[state], { source, reference });
  else if (state === 'failed') reverse(books, id, { cause: 'no_effect', source, ...(reference && { reference }) });
}

/**
 * Its provider has never had the call. That may be wrong, so it ends as by an operator: the next attempt gets the same
 * idempotency key, and later word corrects the books. False if word has come since `hold` was read.
 */
export function absence(hold: Reservation): Operation<boolean> {
  const release = reconcile(hold, 'released', 'its provider does not have it', { source: 'lookup' });
  return {
    reads: release.reads,
    apply(books) {
      const { state, cause, reference } = books.get('reservations', hold.id) ?? {};
      if (state !== 'unknown' || cause !== hold.cause || reference !== undefined) return false;
      release.apply(books);
      return true;
    },
  };
}

export const roundId = (tool: string): string => `lookups ${tool}`;

/** Of the processes that saw the same `last`, one gets true. */
export const claimRound = (tool: string, last: Round | undefined, untilMs: number): Operation<boolean> => ({
  reads: [byId('marks', roundId(tool))],
  apply(books) {
    const id = roundId(tool);
    if ((books.get('marks', id) as Round | undefined)?.untilMs !== last?.untilMs) return false;
    books.put('marks', { id, untilMs });
    return true;
  },
});
