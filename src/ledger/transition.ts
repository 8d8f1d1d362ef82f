import type { Parties, TransitionEntry } from '../core/records/record.ts';
import type { Books } from './books.ts';

export type Details = Omit<TransitionEntry, keyof Parties | 'type' | 'decisionId' | 'tool' | 'state'>;

interface Moved extends Parties {
  readonly id: string;
  readonly tool: string;
}

/** Records that a call has moved to a state. */
export function transition(books: Books, call: Moved, state: TransitionEntry['state'], details?: Details): void {
  const { id: decisionId, tool, principal, actor, grant, chain } = call;
  books.record({ type: 'transition', decisionId, tool, state, principal, actor, grant, chain, ...details });
}
