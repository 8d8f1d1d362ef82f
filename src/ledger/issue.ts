import { actorsOf, type Chain, firstState, type Grant, outOfForce } from '../core/grants/chain.ts';
import { narrow } from '../core/grants/narrow.ts';
import { completeRoot, type Permitted } from '../core/grants/root.ts';
import type { ChildDraft, RootDraft, Statement } from '../core/grants/statement.ts';
import { fits } from '../core/records/abridge.ts';
import type { Author } from '../core/records/record.ts';
import { ProcuraError, type Reason, refusal } from '../util/errors.ts';
import { digest } from '../util/json.ts';
import { detailFor } from './accounts.ts';
import { type Books, byId, type Operation } from './books.ts';
import { blocksOn, forceReads, holdersOf } from './force.ts';
import { enterInTree, entriesOf } from './holders.ts';
import { endGrant, endingReads, noteGrant } from './lifecycle.ts';

export interface Issuing {
  /** The id of the grant, unless its draft has one. */
  readonly id: string;
  readonly author: Author;
  readonly context?: string | undefined;
  /** For a root, an account that it shares with others. */
  readonly account?: string | undefined;
}

/** Issues a root grant. One that replaces another takes over its account, and so its spending, holds and nonces. */
export function issue(
  draft: RootDraft,
  { id, author, account }: Issuing,
  permitted: Permitted,
  old?: Grant,
): Operation<Statement> {
  return {
    reads: [
      byId('standings', draft.authority_id ?? id),
      ...(account ? [byId('accounts', account)] : []),
      ...(old ? [...endingReads(old), byId('accounts', old.account)] : []),
    ],
    apply(books) {
      if (author.as === 'actor')
        throw refusal('AUTHORITY_LAUNDERING', 'only an operator issues a root grant. Delegate instead.');
      const statement = completeRoot(draft, { id, nowMs: books.nowMs }, permitted);
      if (old) requireReplaceable(books, old, statement);
      const grant = store(books, statement, [], { account: account ?? old?.account, inheritsExpiry: false });
      if (old) endGrant(books, old, 'superseded', { ...author, replacedBy: grant.id });
      noteGrant(books, 'grant.issued', grant, { ...author, replaces: old?.id, digest: digest(statement), statement });
      return statement;
    },
  };
}

function requireReplaceable(books: Books, { id, path, statement }: Grant, { principal }: Statement): void {
  if (path.length > 1) throw refusal('GRANT_INVALID', `${id} is not a root grant. Revoke it, and delegate another.`);
  if (books.need('standings', id).state === 'superseded') throw refusal('GRANT_REVOKED', `${id} was replaced already`);
  if (statement.principal.id !== principal.id) {
    throw refusal('GRANT_INVALID', `${id} is for ${statement.principal.id}, so its replacement must be too`);
  }
}

const MAX_DELEGATED_BYTES = 256 * 1024;

/** Delegates a child, as the chain stands in this transaction. */
export function delegate(
  chain: Chain,
  draft: ChildDraft,
  { id, author, context }: Issuing,
  maxChainLength: number,
): Operation<Statement> {
  const parent = chain.leaf;
  const holders = { ...holdersOf(chain), actors: [...actorsOf(chain), draft.actor.id] };
  return {
    reads: [byId('grants', parent.id), byId('standings', draft.authority_id ?? id), ...forceReads(holders)],
    apply(books) {
      const above = books.need('grants', parent.id).statement;
      const states = parent.path.map((each) => books.need('standings', each));
      const reasons: Reason[] = outOfForce(states, blocksOn(books, holders), books.nowMs).filter(
        ({ code }) => code !== 'GRANT_NOT_YET_VALID',
      );
      if (author.as === 'actor' && author.by !== above.actor.id) {
        reasons.push({ code: 'ACTOR_MISMATCH', detail: `${parent.id} belongs to ${above.actor.id}, not ${author.by}` });
      }
      if (reasons.length > 0) throw new ProcuraError(reasons);
      const statement = narrow(above, draft, { id, nowMs: books.nowMs, context }, maxChainLength);
      // A record keeps the whole statement, for its digest and for replays.
      if (author.as === 'actor' && !fits(statement, MAX_DELEGATED_BYTES))
        throw refusal('REQUEST_TOO_LARGE', 'a statement that an agent delegates has at most 256 KiB');
      const grant = store(books, statement, parent.path, {
        inheritsExpiry: draft.expires_at === undefined,
        isAgentMade: author.as === 'actor' || parent.isAgentMade,
      });
      noteGrant(books, 'grant.delegated', grant, { ...author, digest: digest(statement), statement });
      return statement;
    },
  };
}

function store(
  books: Books,
  statement: Statement,
  above: readonly string[],
  options: { account?: string | undefined } & Pick<Grant, 'inheritsExpiry' | 'isAgentMade'>,
): Grant {
  const { authority_id: id, not_before, expires_at, limits } = statement;
  if (books.get('standings', id))
    throw refusal('GRANT_ID_TAKEN', `the id ${id} was used before, and an id is never reused`);
  const path = [...above, id];
  const termMs = Date.parse(expires_at) - Math.max(books.nowMs, not_before ? Date.parse(not_before) : 0);
  const grant: Grant = {
    id,
    path,
    account: options.account ?? id,
    statement,
    isAgentMade: options.isAgentMade,
    inheritsExpiry: options.inheritsExpiry,
    termMs,
    issuedAtSeq: books.nextSeq,
  };
  books.put('grants', grant);
  for (const entry of entriesOf(grant)) books.put('holdings', entry);
  enterInTree(books, grant);
  books.put('standings', { ...firstState(statement, path, books.nowMs), statementDigest: digest(statement) });
  const shared = options.account ? books.get('accounts', options.account) : undefined;
  books.put('accounts', { ...(shared ?? { id: grant.account, calls: 0, meters: {} }), ...detailFor(limits, shared) });
  return grant;
}
