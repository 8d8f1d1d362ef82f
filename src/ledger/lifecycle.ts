import type { Grant, GrantState } from '../core/grants/chain.ts';
import { type Author, type ChangeEntry, partiesOf } from '../core/records/record.ts';
import { refusal } from '../util/errors.ts';
import { type Books, byId, isFullPage, type Operation, type Read } from './books.ts';
import { type Blockable, blockId, stateReads } from './force.ts';
import { shelfOf, unshelve } from './holders.ts';
import type { Reservation } from './rows/calls.ts';
import { reservationKey } from './rows/lookups.ts';
import type { Sweep } from './rows/upkeep.ts';
import { voidApprovals } from './upkeep.ts';

/** How many calls in each state the end of a grant lists. */
const LISTED = [
  ['dispatched', 1000],
  ['unknown', 100],
] as const;

export function noteGrant(books: Books, type: ChangeEntry['type'], grant: Grant, details: object): void {
  books.record({ type, ...partiesOf(grant), ...details });
}

export function restate(books: Books, current: GrantState, change: Partial<GrantState>): void {
  books.put('standings', { ...current, ...change, revision: current.revision + 1 });
}

/** What a suspension or revocation could not stop. */
export interface Stopped {
  /** Calls that were already marked dispatched. They may still reach their tools. */
  readonly inFlight: { decisionId: string; tool: string; grant: string; state: string }[];
  /** There may be more of them. */
  readonly isPartial: boolean;
  readonly sweep: Sweep;
}

export const endingReads = ({ id, path }: Grant): Read[] => [
  byId('standings', id),
  ...LISTED.map(
    ([state, limit]): Read => ({ table: 'reservations', by: 'prefix', key: reservationKey(state, path), limit }),
  ),
];

/**
 * Stops a grant and, with that one write, all its descendants and their approvals: each reservation reads every
 * ancestor's state under the lock that this transaction holds. Its cost does not depend on what lies under the grant.
 */
export function endGrant(
  books: Books,
  grant: Grant,
  state: 'suspended' | 'revoked' | 'superseded',
  details: object,
): Stopped {
  const pages = LISTED.map(([listed, limit]) => {
    const rows = books.filter(
      'reservations',
      (row: Reservation) => row.state === listed && row.chain.includes(grant.id),
    );
    return { rows: rows.slice(0, limit), isFull: isFullPage(rows, limit) };
  });
  const inFlight = pages.flatMap(({ rows }) =>
    rows.map(({ id, tool, grant, state }) => ({ decisionId: id, tool, grant, state })),
  );
  const isPartial = pages.some(({ isFull }) => isFull);
  const current = books.need('standings', grant.id);
  if (current.state !== state && current.state !== 'superseded') {
    restate(books, current, { state, resumesAs: current.state === 'expired' ? current.state : undefined });
    const listed = inFlight.map(({ decisionId }) => decisionId);
    noteGrant(books, `grant.${state}`, grant, { ...details, inFlight: listed, partial: isPartial || undefined });
  }
  return { inFlight, isPartial, sweep: voidApprovals(books, grant) };
}

export function requireUnrevoked(books: Books, { path }: Grant): void {
  const ended = path
    .map((id) => books.need('standings', id))
    .find(({ state }) => state === 'revoked' || state === 'superseded');
  if (ended) throw refusal('GRANT_REVOKED', `${ended.id} was ${ended.state}, and that is final`);
}

export interface Change extends Author {
  readonly reason?: string | undefined;
}

export const revoke = (grant: Grant, change: Change): Operation<Stopped> => ({
  reads: endingReads(grant),
  isUrgent: true,
  apply: (books) => endGrant(books, grant, 'revoked', change),
});

export const suspend = (grant: Grant, change: Change): Operation<Stopped> => ({
  reads: [...stateReads(grant.path), ...endingReads(grant)],
  isUrgent: true,
  apply(books) {
    requireUnrevoked(books, grant);
    return endGrant(books, grant, 'suspended', change);
  },
});

export const resume = (grant: Grant, change: Change): Operation<void> => ({
  reads: [...stateReads(grant.path), shelfOf(grant.path[0] as string)],
  apply(books) {
    requireUnrevoked(books, grant);
    const current = books.need('standings', grant.id);
    if (current.state === 'suspended') {
      restate(books, current, { state: current.resumesAs ?? 'active', resumesAs: undefined });
      unshelve(books, current.root);
      noteGrant(books, 'grant.resumed', grant, change);
      return;
    }
    const above = grant.path.find((id) => books.need('standings', id).state === 'suspended');
    if (above) throw refusal('GRANT_SUSPENDED', `it is its ancestor ${above} that is suspended. Resume that.`);
  },
});

export function setBlocked(role: Blockable, party: string, blocked: boolean, change: Change): Operation<void> {
  const id = blockId(role, party);
  return {
    reads: [byId('blocks', id)],
    isUrgent: blocked,
    apply(books) {
      if ((books.get('blocks', id) !== undefined) === blocked) return;
      if (blocked) books.put('blocks', { id, role, seq: books.nextSeq });
      else books.remove('blocks', id);
      books.record({ type: `${role}.${blocked ? 'blocked' : 'unblocked'}`, [role]: party, ...change });
    },
  };
}
