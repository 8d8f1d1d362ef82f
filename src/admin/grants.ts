import { randomUUID } from 'node:crypto';
import { type Grant, type Standing, statusOfChain } from '../authority/chain.ts';
import { narrow } from '../authority/narrow.ts';
import { completeRoot } from '../authority/root.ts';
import { childDraft, type GrantStatus, rootDraft, type Statement } from '../authority/statement.ts';
import { statusOf } from '../base/codes.ts';
import { messageOf, ProcuraError, refusal } from '../base/errors.ts';
import { valueAt } from '../base/json.ts';
import { parseDuration, parseInstant } from '../base/time.ts';
import { partiesOf } from '../evidence/record.ts';
import { type Usage, usage } from '../ledger/accounts.ts';
import type { Operation } from '../ledger/books.ts';
import { delegate, issue } from '../ledger/issue.ts';
import { type Change, resume, revoke, type Stopped, suspend } from '../ledger/lifecycle.ts';
import { renew } from '../ledger/renew.ts';
import type { Tenant } from '../store/tenant.ts';
import { type GrantInput, grantSource, readDraft } from './draft.ts';
import { type ChangeOptions, changeOf, checkedName } from './operator.ts';

/** What a revocation or a suspension reached. */
export interface Reach extends Stopped {
  /** The grants named, and all their descendants. */
  grants: string[];
}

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
    return this.#minted(await this.#attempt(issue(draft, { id: newId(), author }, config.permitted, old), author, old));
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
    const parent = await this.#tenant.grant(parentId);
    return this.#minted(
      await this.#attempt(
        delegate(
          parent,
          draft,
          {
            id: newId(),
            author,
            context: options.context === undefined ? undefined : checkedName('the context', options.context),
          },
          config.limits.chainDepth,
        ),
        author,
        parent,
      ),
    );
  }

  /** The statement that `issue` would store, or `delegate` if it has a parent. Nothing is stored. */
  async check(input: GrantInput, options: { parent?: string | undefined } = {}): Promise<Statement> {
    const { config, store } = this.#tenant;
    const minting = { id: newId(), nowMs: store.nowMs() };
    const parentId = options.parent ?? valueAt(grantSource(input).value as never, ['parent_authority_id']);
    if (parentId === undefined) return completeRoot(readDraft(input, rootDraft, config), minting, config.permitted);
    const { statement } = await this.#tenant.grant(parentId);
    return narrow(statement, readDraft(input, childDraft, config), minting, config.limits.chainDepth);
  }

  /** The statement, with `revocation.status` as it stands given its ancestors. */
  async show(id: string): Promise<Statement> {
    const { links, leaf } = (await this.#tenant.authority(id)).chain;
    return shown(leaf.statement, statusOfChain(links, this.#tenant.store.nowMs()));
  }

  /** What each grant of the chain has used and has left, root first. */
  async usage(id: string): Promise<Usage[]> {
    const { links } = (await this.#tenant.authority(id)).chain;
    const accounts = await this.#tenant.rows(
      ...links.map(({ account }) => ({ table: 'accounts', by: 'id', key: account }) as const),
    );
    const nowMs = this.#tenant.store.nowMs();
    return links.flatMap((link) =>
      accounts.filter((each) => each.id === link.account).map((each) => usage(link, each, nowMs)),
    );
  }

  /** Every grant, oldest first. */
  async list(): Promise<Statement[]> {
    const grants = await this.#tenant.rows({ table: 'grants', by: 'all' });
    const standings = new Map(
      (await this.#tenant.rows({ table: 'standings', by: 'all' })).map((each) => [each.id, each]),
    );
    const nowMs = this.#tenant.store.nowMs();
    return grants
      .map(({ statement, path }) =>
        shown(
          statement,
          statusOfChain(
            path.map((id) => standings.get(id) as Standing),
            nowMs,
          ),
        ),
      )
      .sort((a, b) => Date.parse(a.issued_at) - Date.parse(b.issued_at));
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
    if (typeof target === 'string')
      return this.#stop([await this.#tenant.grant(target)], (grant) => revoke(grant, change));
    const actor = checkedName('the actor', target?.actor);
    const held = (await this.#tenant.rows({ table: 'grants', by: 'all' })).filter(
      ({ statement }) => statement.actor.id === actor,
    );
    if (held.length === 0) throw refusal('GRANT_NOT_FOUND', `${actor} is the actor of no grant`);
    return this.#stop(held, (grant) => revoke(grant, change));
  }

  /** Stops a grant and its descendants until it is resumed. Their unused approvals are cancelled. */
  async suspend(id: string, options?: ChangeOptions): Promise<Reach> {
    return this.#stop([await this.#tenant.grant(id)], (grant) => suspend(grant, changeOf(options)));
  }

  async resume(id: string, options?: ChangeOptions): Promise<Statement> {
    await this.#tenant.commit(resume(await this.#tenant.grant(id), changeOf(options)));
    return this.show(id);
  }

  /** Renews for a duration from now, or until a time, or else for the grant's first term again. */
  async renew(
    id: string,
    options: ChangeOptions & AsActor & { for?: string | undefined; until?: string | undefined } = {},
  ): Promise<Statement> {
    if (options.for !== undefined && options.until !== undefined)
      throw refusal('ARGUMENTS_INVALID', 'give "for" or "until", not both');
    const term = { forMs: parsed(options.for, parseDuration), untilMs: parsed(options.until, parseInstant) };
    const change = changeOf(options);
    const grant = await this.#tenant.grant(id);
    await this.#attempt(renew(grant, term, change), change, grant);
    return this.show(id);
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
        const entry = {
          type: 'grant.refused',
          ...(grant && partiesOf(grant)),
          ...author,
          reasonCodes: error.reasonCodes,
        } as const;
        await this.#tenant.record(entry);
      }
      throw error;
    }
  }

  async #stop(targets: readonly Grant[], operation: (grant: Grant) => Operation<Stopped>): Promise<Reach> {
    const stopped = await Promise.all(targets.map((grant) => this.#tenant.commit(operation(grant))));
    const ids = new Set(targets.map(({ id }) => id));
    const roots = [...new Set(targets.map(({ path }) => path[0] as string))];
    const trees = await Promise.all(roots.map((key) => this.#tenant.rows({ table: 'grants', by: 'lookup', key })));
    const reached = trees.flat().filter(({ path }) => path.some((id) => ids.has(id)));
    return {
      grants: reached.sort((a, b) => a.path.length - b.path.length).map(({ id }) => id),
      inFlight: [
        ...new Map(stopped.flatMap(({ inFlight }) => inFlight).map((call) => [call.decisionId, call])).values(),
      ],
      cancelledApprovals: stopped.flatMap(({ cancelledApprovals }) => cancelledApprovals),
    };
  }
}

function parsed(text: string | undefined, parse: (text: string) => number): number | undefined {
  try {
    return text === undefined ? undefined : parse(String(text));
  } catch (error) {
    throw refusal('ARGUMENTS_INVALID', messageOf(error));
  }
}
