import { randomUUID } from 'node:crypto';
import { type Grant, type GrantState, statusOfChain } from '../../core/grants/chain.ts';
import { narrow } from '../../core/grants/narrow.ts';
import { completeRoot } from '../../core/grants/root.ts';
import {
  type ChildDraft,
  childDraft,
  type GrantStatus,
  rootDraft,
  type Statement,
} from '../../core/grants/statement.ts';
import { partiesOf } from '../../core/records/record.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { BATCH, sweep, sweepAll } from '../../deployment/upkeep.ts';
import { type Usage, usage } from '../../ledger/accounts.ts';
import { byId, isFullPage, type Operation } from '../../ledger/books.ts';
import { keepExpired, stateReads } from '../../ledger/force.ts';
import { everHeldKey } from '../../ledger/holders.ts';
import { delegate, issue } from '../../ledger/issue.ts';
import { type Change, resume, revoke, type Stopped, suspend } from '../../ledger/lifecycle.ts';
import { renew, type Term } from '../../ledger/renew.ts';
import { pathKey } from '../../ledger/rows/lookups.ts';
import { StoreError } from '../../store/store.ts';
import { messageOf, ProcuraError, refusal, statusOf } from '../../util/errors.ts';
import { valueAt } from '../../util/json.ts';
import { parseDuration, parseInstant } from '../../util/time.ts';
import { type GrantInput, grantSource, readDraft, refuseGaps } from './draft.ts';
import { type ChangeOptions, changeOf, checkedName } from './operator.ts';

export interface GrantTree {
  statement: Statement;
  children: GrantTree[];
}

/** Names the agent that asks, when it is not an operator who does. */
interface AsActor {
  actor?: string | undefined;
}

const newId = () => `g-${randomUUID().replaceAll('-', '').slice(-12)}`;

const shown = (statement: Statement, status: GrantStatus): Statement => ({
  ...statement,
  revocation: { ...statement.revocation, status },
});

/** Each method throws a ProcuraError if it is refused, and then changes no grant. */
export class Grants {
  readonly #tenant: Tenant;

  /** @internal */
  constructor(tenant: Tenant) {
    this.#tenant = tenant;
  }

  /** Issues a root grant. With `replaces`, it revokes that grant and carries its spending and holds over. */
  async issue(
    input: GrantInput,
    options: ChangeOptions & AsActor & { replaces?: string | undefined } = {},
  ): Promise<Statement> {
    const { config } = this.#tenant;
    const draft = readDraft(input, rootDraft, config);
    const author = changeOf(options);
    const old = options.replaces === undefined ? undefined : await this.#tenant.grant(options.replaces);
    const issuing = this.#gapless(issue(draft, { id: newId(), author }, config.permitted, old), draft);
    const statement = await this.#attempt(issuing, author, old);
    if (old) await sweepAll(this.#tenant);
    return this.#minted(statement);
  }

  /** Delegates a narrower grant. The child needs only an `actor`, and inherits what it omits. With `context`, it can work only there. */
  async delegate(
    parentId: string,
    input: GrantInput,
    options: ChangeOptions & AsActor & { context?: string | undefined } = {},
  ): Promise<Statement> {
    const { config } = this.#tenant;
    const draft = readDraft(input, childDraft, config);
    const author = changeOf(options);
    const { chain } = await this.#tenant.authority(parentId);
    const context = options.context === undefined ? undefined : checkedName('the context', options.context);
    const delegating = delegate(chain, draft, { id: newId(), author, context }, config.limits.chainDepth);
    return this.#minted(await this.#attempt(this.#gapless(delegating, draft), author, chain.leaf));
  }

  /** The statement that `issue` would store, or `delegate` if it has a parent. Nothing is stored. */
  async check(input: GrantInput, options: { parent?: string | undefined } = {}): Promise<Statement> {
    const { config, store } = this.#tenant;
    const minting = { id: newId(), nowMs: store.nowMs() };
    const parentId = options.parent ?? valueAt(grantSource(input).value as never, ['parent_authority_id']);
    if (parentId === undefined) {
      const draft = readDraft(input, rootDraft, config);
      return refuseGaps(completeRoot(draft, minting, config.permitted), draft, config);
    }
    const { statement } = await this.#tenant.grant(parentId);
    const draft = readDraft(input, childDraft, config);
    return refuseGaps(narrow(statement, draft, minting, config.limits.chainDepth), draft, config);
  }

  /** The statement, with `revocation.status` as it stands given its ancestors. */
  async show(id: string): Promise<Statement> {
    const { links, leaf } = (await this.#tenant.authority(id)).chain;
    return shown(leaf.statement, statusOfChain(links, this.#tenant.store.nowMs()));
  }

  /** What each grant of the chain has used and has left, root first. */
  async usage(id: string): Promise<Usage[]> {
    const { links } = (await this.#tenant.authority(id)).chain;
    const accounts = await this.#tenant.rows(...links.map(({ account }) => byId('accounts', account)));
    const nowMs = this.#tenant.store.nowMs();
    return links.flatMap((link) =>
      accounts.filter((each) => each.id === link.account).map((each) => usage(link, each, nowMs)),
    );
  }

  /** Every grant, oldest first. */
  async list(): Promise<Statement[]> {
    const grants = await this.#tenant.grants();
    const nowMs = this.#tenant.store.nowMs();
    const statesOf = (path: readonly string[]) => path.map((id) => grants.get(id) as GrantState);
    return Array.from(grants.values(), ({ statement, path }) =>
      shown(statement, statusOfChain(statesOf(path), nowMs)),
    ).sort((a, b) => Date.parse(a.issued_at) - Date.parse(b.issued_at));
  }

  async tree(): Promise<GrantTree[]> {
    const nodes = new Map(
      (await this.list()).map((statement) => [statement.authority_id, { statement, children: [] } as GrantTree]),
    );
    const roots: GrantTree[] = [];
    for (const node of nodes.values())
      (nodes.get(node.statement.parent_authority_id ?? '')?.children ?? roots).push(node);
    return roots;
  }

  /** Revokes a grant, or every grant of an actor, with all descendants. Once it returns, no call under them is dispatched. */
  async revoke(target: string | { actor: string }, options?: ChangeOptions): Promise<Reach> {
    const change = changeOf(options);
    const ended =
      typeof target === 'string'
        ? [await this.#tenant.grant(target)]
        : await this.#grantsOf(checkedName('the actor', target?.actor));
    return stop(this.#tenant, ended, (grant) => revoke(grant, change));
  }

  async #grantsOf(actor: string): Promise<Grant[]> {
    const found = await this.#tenant.rows({ table: 'holdings', by: 'lookup', key: everHeldKey(actor) });
    if (found.length === 0) throw refusal('GRANT_NOT_FOUND', `${actor} is the actor of no grant`);
    const books = await this.#tenant.snapshot(found.map(({ path }) => byId('grants', path.at(-1) as string)));
    return books.filter('grants', () => true);
  }

  /** Stops a grant and its descendants until it is resumed. Their unused approvals are cancelled. */
  async suspend(id: string, options?: ChangeOptions): Promise<Reach> {
    return stop(this.#tenant, [await this.#tenant.grant(id)], (grant) => suspend(grant, changeOf(options)));
  }

  async resume(id: string, options?: ChangeOptions): Promise<Statement> {
    await this.#tenant.commit(resume(await this.#tenant.grant(id), changeOf(options)));
    await sweepAll(this.#tenant);
    return this.show(id);
  }

  /** Renews for a duration from now, or until a time, or else for the grant's first term again. Its approvals stay. */
  async renew(id: string, options: ChangeOptions & AsActor & RenewOptions = {}): Promise<Statement> {
    const term = termOf(options);
    const change = changeOf(options);
    const grant = await this.#tenant.grant(id);
    await this.#attempt(renew(grant, term, change), change, grant);
    return this.show(id);
  }

  #gapless({ reads, apply }: Operation<Statement>, draft: ChildDraft): Operation<Statement> {
    return { reads, apply: (books) => refuseGaps(apply(books), draft, this.#tenant.config) };
  }

  #minted(statement: Statement): Statement {
    return shown(statement, Date.parse(statement.expires_at) > this.#tenant.store.nowMs() ? 'active' : 'expired');
  }

  /** An attempt to gain authority is evidence even if it is refused. */
  async #attempt<Result>(operation: Operation<Result>, author: Change, grant: Grant | undefined): Promise<Result> {
    try {
      return await this.#tenant.commit(operation);
    } catch (error) {
      if (error instanceof ProcuraError && error.reasonCodes.every((code) => statusOf(code) === 'denied')) {
        const path = grant?.path ?? [];
        const entry = {
          type: 'grant.refused',
          ...(grant && partiesOf(grant)),
          ...author,
          reasonCodes: error.reasonCodes,
        } as const;
        await this.#tenant.commit({
          reads: stateReads(path),
          apply(books) {
            keepExpired(books, path);
            books.record(entry);
          },
        });
      }
      throw error;
    }
  }
}

interface RenewOptions {
  for?: string | undefined;
  until?: string | undefined;
  /** Without it, a renewal that would end the grant sooner is refused. */
  shorten?: boolean | undefined;
}

/** @internal */
export function termOf({ for: duration, until, shorten }: RenewOptions): Term {
  if (duration !== undefined && until !== undefined)
    throw refusal('ARGUMENTS_INVALID', 'give "for" or "until", not both');
  return { forMs: parsed(duration, parseDuration), untilMs: parsed(until, parseInstant), shorten: shorten === true };
}

function parsed(text: string | undefined, parse: (text: string) => number): number | undefined {
  try {
    return text === undefined ? undefined : parse(String(text));
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', messageOf(error));
  }
}

const MAX_GRANTS = 1000;

/** What a revocation or a suspension reached. */
export interface Reach {
  /** The grants named, and their descendants. */
  grants: string[];
  /** Calls that were already marked dispatched. They may still reach their tools. */
  inFlight: Stopped['inFlight'];
  cancelledApprovals: string[];
  /** It reached more than these lists hold. */
  partial?: true;
}

/** Ends grants, and tells the operator what that reached. The telling is bounded, and comes after the end is durable. */
export async function stop(
  tenant: Tenant,
  targets: readonly Grant[],
  end: (grant: Grant) => Operation<Stopped>,
): Promise<Reach> {
  const stopped: Stopped[] = [];
  for (let start = 0; start < targets.length; start += BATCH)
    stopped.push(...(await Promise.all(targets.slice(start, start + BATCH).map((grant) => tenant.commit(end(grant))))));

  const reached = new Map(targets.slice(0, MAX_GRANTS).map((grant) => [grant.id, grant]));
  const cancelledApprovals: string[] = [];
  let isPartial = stopped.some((each) => each.isPartial);
  try {
    for (const { sweep: mark } of stopped) {
      if (reached.size >= MAX_GRANTS || cancelledApprovals.length >= BATCH) {
        isPartial = true;
        break;
      }
      const tree = await tenant.rows({ table: 'grants', by: 'prefix', key: pathKey(mark.path), limit: MAX_GRANTS });
      for (const grant of tree) reached.set(grant.id, grant);
      const swept = await sweep(tenant, mark, BATCH);
      cancelledApprovals.push(...swept.ids);
      isPartial ||= swept.isPartial || isFullPage(tree, MAX_GRANTS);
    }
  } catch (error) {
    // The grants have ended, and the operator must not be told otherwise.
    if (!(error instanceof StoreError)) throw error;
    isPartial = true;
  }
  const inFlight = new Map(stopped.flatMap((each) => each.inFlight).map((call) => [call.decisionId, call]));
  return {
    grants: [...reached.values()]
      .sort((a, b) => a.path.length - b.path.length || a.issuedAtSeq - b.issuedAtSeq)
      .map(({ id }) => id),
    inFlight: [...inFlight.values()],
    cancelledApprovals,
    ...(isPartial && { partial: true }),
  };
}
