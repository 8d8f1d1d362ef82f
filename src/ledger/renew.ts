import type { Grant } from '../core/grants/chain.ts';
import { endOf } from '../core/grants/root.ts';
import type { Statement } from '../core/grants/statement.ts';
import { refusal } from '../util/errors.ts';
import { digest } from '../util/json.ts';
import { formatInstant, parseDuration } from '../util/time.ts';
import { type Books, byId, type Operation } from './books.ts';
import { shelfOf, unshelve } from './holders.ts';
import { type Change, noteGrant, requireUnrevoked, restate } from './lifecycle.ts';
import { pathKey } from './rows/lookups.ts';

/** How far to renew. With neither time, a grant runs for its first term again, as far as its bounds permit. */
export interface Term {
  readonly untilMs?: number | undefined;
  readonly forMs?: number | undefined;
  /** It may end sooner than it would have. */
  readonly shorten?: boolean | undefined;
}

/** Moves a grant's expiry, and that of each descendant which inherited it. Ids, spending and approvals stay. */
export function renew({ id, path }: Grant, term: Term, change: Change): Operation<void> {
  const root = path[0] as string;
  return {
    reads: [
      ...path.slice(-2).map((each) => byId('grants', each)),
      { table: 'grants', by: 'prefix', key: pathKey(path) },
      { table: 'standings', by: 'lookup', key: root },
      shelfOf(root),
    ],
    apply(books) {
      if (change.as === 'actor') throw refusal('AUTHORITY_LAUNDERING', 'only an operator renews a grant');
      const { expires_at, parent, moved, endedAtMs, endsAtMs, shortens } = renewalOf(books, id, term);
      if (shortens && !term.shorten) {
        const ends = `it ends at ${formatInstant(endedAtMs)}, and would then end at ${formatInstant(endsAtMs)}`;
        throw refusal('RENEWAL_SHORTENS', `that would shorten ${id}: ${ends}. That needs "shorten".`);
      }
      for (const each of moved.values()) {
        const hops = each.statement.delegation_chain?.map((hop) =>
          moved.has(hop.authority_id) ? { ...hop, expires_at } : hop,
        );
        const statement = { ...each.statement, expires_at, delegation_chain: hops };
        const inheritsExpiry = each.inheritsExpiry && (each.id !== id || expires_at === parent?.expires_at);
        const firstDigest = each.firstDigest ?? digest(each.statement);
        books.put('grants', { ...each, statement, inheritsExpiry, firstDigest });
        const current = books.need('standings', each.id);
        restate(books, current, {
          state: current.state === 'expired' ? 'active' : current.state,
          resumesAs: undefined,
          endsAtMs: endOf(statement, books.nowMs),
          statementDigest: digest(statement),
        });
        noteGrant(books, 'grant.renewed', each, { ...change, digest: digest(statement), statement });
      }
      unshelve(books, root);
    },
  };
}

/** What a renewal would do to those grants under it that the books have. It throws if there can be none. */
export function renewalOf(books: Books, id: string, term: Term) {
  const grant = books.need('grants', id);
  requireUnrevoked(books, grant);
  const parentId = grant.path.at(-2);
  const parent = parentId === undefined ? undefined : books.need('grants', parentId).statement;
  const expires_at = formatInstant(newExpiry(books, grant, parent, term));

  const moved = new Map([[id, grant]]);
  const tree = books.filter('grants', ({ path }) => path.includes(id)).sort((a, b) => a.path.length - b.path.length);
  for (const each of tree) if (moved.has(each.path.at(-2) as string) && follows(books, each)) moved.set(each.id, each);

  const above = grant.path.slice(0, -1).map((each) => books.need('standings', each).endsAtMs);
  const { state, resumesAs = state, endsAtMs: ownEndMs } = books.need('standings', id);
  const endedAtMs = Math.min(...above, ownEndMs);
  const endsAtMs = Math.min(...above, endOf({ ...grant.statement, expires_at }, books.nowMs));
  return { expires_at, parent, moved, endedAtMs, endsAtMs, shortens: resumesAs !== 'expired' && endsAtMs < endedAtMs };
}

/** A parent's renewal does nothing for a child that the child's own renewal could not. */
const follows = (books: Books, grant: Grant): boolean =>
  grant.inheritsExpiry && books.need('standings', grant.id).state !== 'revoked' && !needsNewAuthority(books, grant);

function needsNewAuthority(books: Books, { id, statement }: Grant): boolean {
  const { state, resumesAs = state, endsAtMs } = books.need('standings', id);
  return (
    statement.renewal?.on_failure === 'request_new_authority' && (resumesAs === 'expired' || books.nowMs >= endsAtMs)
  );
}

function newExpiry(books: Books, grant: Grant, parent: Statement | undefined, term: Term): number {
  const { id, statement, termMs } = grant;
  const { nowMs } = books;
  const { interval, max_continuous_duration: longest } = statement.renewal ?? {};
  const notAllowed = (why: string) => refusal('RENEWAL_NOT_ALLOWED', `${id} cannot be renewed ${why}`);
  if (needsNewAuthority(books, grant)) throw notAllowed('after it has lapsed: its terms ask for new authority');
  const current = Date.parse(statement.expires_at);
  const byParent = parent ? Date.parse(parent.expires_at) : Infinity;
  const byTerms = Math.min(
    interval ? Math.max(current, nowMs + parseDuration(interval)) : Infinity,
    longest ? Date.parse(statement.issued_at) + parseDuration(longest) : Infinity,
  );
  const asked = term.untilMs ?? (term.forMs === undefined ? undefined : nowMs + term.forMs);
  const expiry =
    asked ?? Math.min(byParent, byTerms, Math.max(current, nowMs + (interval ? parseDuration(interval) : termMs)));
  if (expiry > byParent || byParent <= nowMs) {
    throw refusal('CHILD_WIDENS_TIME', `${id} cannot outlive its parent, which expires at ${parent?.expires_at}`);
  }
  if (expiry > byTerms || byTerms <= nowMs) throw notAllowed(`past ${formatInstant(byTerms)}, by its renewal terms`);
  if (expiry <= nowMs) throw notAllowed('to a time that has passed. Say for how long, or until when.');
  return expiry;
}
