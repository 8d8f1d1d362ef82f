/** The grant that a template has made for one actor and one person, on their provider's word alone. */
import type { GrantState } from '../../core/grants/chain.ts';
import type { Statement } from '../../core/grants/statement.ts';
import { byId, type Operation } from '../books.ts';
import type { Vouched } from '../rows/identity.ts';

/** Whether no other may take its place. A new token must not undo what a person or an operator has ended. */
export function standsFor(grant: GrantState | undefined, hasSameTerms: boolean, nowMs: number): boolean {
  if (grant?.state === 'active') return hasSameTerms && nowMs < grant.endsAtMs;
  return grant?.state !== 'expired';
}

/** Issues the next one, unless another process has, or the last was ended meanwhile. */
export const vouch = (
  next: Vouched,
  last: Vouched | undefined,
  issuing: Operation<Statement>,
): Operation<Statement | undefined> => ({
  reads: [byId('marks', next.id), ...issuing.reads],
  apply(books) {
    if ((books.get('marks', next.id) as Vouched | undefined)?.grant !== last?.grant) return undefined;
    const state = last && books.need('standings', last.grant).state;
    if (state && state !== 'active' && state !== 'expired') return undefined;
    books.put('marks', next);
    return issuing.apply(books);
  },
});
