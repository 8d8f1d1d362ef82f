import { chainOf, type Grant, type GrantState, linkOf } from '../core/grants/chain.ts';
import type { Entry } from '../core/records/record.ts';
import { isVoid } from '../ledger/approvals.ts';
import { Books, byId, type Operation, type Read } from '../ledger/books.ts';
import { type Authority, authorityReads, blocksOn } from '../ledger/force.ts';
import type { KeySecrets } from '../ledger/keys.ts';
import type { Approval } from '../ledger/rows/approvals.ts';
import type { Table, Tables } from '../ledger/rows/tables.ts';
import { eraOf, type History } from '../store/history.ts';
import type { Journal } from '../store/journal.ts';
import { type Store, StoreError } from '../store/store.ts';
import { refusal } from '../util/errors.ts';
import { isName } from '../util/text.ts';
import { Committer } from './committer.ts';
import type { Config } from './config/config.ts';
import { type Deployment, type Opening, openDeployment } from './deployment.ts';
import type { Keys } from './keys.ts';
import { pruneDue, recoverCalls } from './upkeep.ts';

/** One tenant's view of a deployment. Its reads and commits are this tenant's alone. */
export class Tenant {
  readonly config: Config;
  readonly store: Store;
  readonly journal: Journal;
  readonly history: History;
  readonly keys: Keys;
  readonly signers: Deployment['signers'];
  /** How many operations this process has given the store. */
  commits = 0;
  readonly #committer: Committer;

  constructor(config: Config, { store, journal, history, keys, signers }: Deployment) {
    this.config = config;
    this.store = store;
    this.journal = journal;
    this.history = history;
    this.keys = keys;
    this.signers = signers;
    this.#committer = new Committer(history, config.tenant, config.limits.storeTimeoutMs);
  }

  get keySecrets(): KeySecrets {
    const { keys, config } = this;
    return { ...keys, conceal: (text) => keys.conceal(config.tenant, text) };
  }

  /** Another tenant of the deployment, for work on its rows that reads none of its own configuration. */
  sibling(name: string): Tenant {
    return new Tenant({ ...this.config, tenant: name }, this);
  }

  /** Resolves when the operation's changes and evidence are durable. */
  commit<Result>(operation: Operation<Result>): Promise<Result> {
    if (this.store.isReadOnly) return Promise.reject(new StoreError(`${this.config.state} is read-only`));
    this.commits++;
    return this.#committer.run(operation);
  }

  /** Records something that changes nothing else. */
  record(entry: Entry): Promise<void> {
    return this.commit({ reads: [], apply: (books) => books.record(entry) });
  }

  /** Empties the journal into the tables. */
  fold(): Promise<void> {
    return this.journal.fold(this.config.tenant, this.config.limits.storeTimeoutMs);
  }

  idle(): Promise<void> {
    return this.#committer.idle();
  }

  async rows<T extends Table>(...reads: (Read & { table: T })[]): Promise<Tables[T][]> {
    return Array.from(await this.journal.read(this.config.tenant, reads), ([, { body }]) => JSON.parse(body));
  }

  async row<T extends Table>(table: T, key: unknown): Promise<Tables[T] | undefined> {
    return isName(key) ? (await this.rows({ table, by: 'id', key }))[0] : undefined;
  }

  async grant(id: unknown): Promise<Grant> {
    const grant = await this.row('grants', id);
    if (grant) return grant;
    throw refusal('GRANT_NOT_FOUND', isName(id) ? `there is no grant ${id}` : 'the call names no grant');
  }

  /** Every grant with its own state, by id. */
  async grants(): Promise<Map<string, Grant & GrantState>> {
    const grants = await this.rows({ table: 'grants', by: 'all' });
    const states = new Map((await this.rows({ table: 'standings', by: 'all' })).map((state) => [state.id, state]));
    return new Map(grants.map((grant) => [grant.id, { ...grant, ...(states.get(grant.id) as GrantState) }]));
  }

  /** Rows as of one moment, read without the tenant's lock. What is done to them is never written. */
  async snapshot(reads: readonly Read[]): Promise<Books> {
    const { rows, history } = await this.journal.view(this.config.tenant, reads);
    const era = { epoch: 0, isHalted: false, flags: eraOf(history).flags };
    return new Books(this.config.tenant, reads, { nowMs: this.store.nowMs(), nextSeq: 0, rows }, era);
  }

  async authority(id: unknown): Promise<Authority> {
    const leaf = await this.grant(id);
    const { path, statement } = leaf;
    const above = path.length > 1 ? await this.rows(...path.slice(0, -1).map((key) => byId('grants', key))) : [];
    // Of a grant's statement only the expiry changes, so this first reading says whose blocks to look for.
    const actors = [...above, leaf].map((each) => each.statement.actor.id);
    const holders = { principal: statement.principal.id, actors, chain: path };
    const books = await this.snapshot([...path.map((each) => byId('grants', each)), ...authorityReads(holders)]);
    return {
      chain: chainOf(path.map((each) => linkOf(books.need('grants', each), books.need('standings', each)))),
      blocks: blocksOn(books, holders),
      agentVersion: books.get('agents', statement.actor.id)?.version,
    };
  }

  /** Approvals as they stand, which for one whose grant has been stopped may be ahead of its row. */
  async approvals(...reads: (Read & { table: 'approvals' })[]): Promise<Approval[]> {
    const rows = await this.rows(...reads);
    const grants = new Set(rows.flatMap(({ closed, chain }) => (closed ? [] : chain)));
    if (grants.size === 0) return rows;
    const books = await this.snapshot(Array.from(grants, (id) => byId('standings', id)));
    return rows.map((row) =>
      isVoid(row, (id) => books.get('standings', id))
        ? { ...row, state: 'cancelled', cause: 'grant', closed: true }
        : row,
    );
  }

  /** Closes what crashed processes left open. */
  recover(): Promise<void> {
    return recoverCalls(this);
  }

  async approval(key: unknown): Promise<Approval | undefined> {
    return isName(key) ? (await this.approvals(byId('approvals', key)))[0] : undefined;
  }
}

/** Opens a deployment for one tenant, and closes what crashed processes left in it. Close its `store` when done. */
export async function openTenant(config: Config, opening: Opening = {}): Promise<Tenant> {
  const tenant = new Tenant(config, await openDeployment(config, opening));
  try {
    if (!opening.toEndAuthority) await tenant.recover().then(() => pruneDue(tenant, 1));
  } catch (error) {
    // A store that takes no writes, such as a standby or one on a full disk, can still be read.
    if (error instanceof StoreError) return tenant;
    await tenant.store.close();
    throw error;
  }
  return tenant;
}
