import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg, { type PoolClient, type QueryResult } from 'pg';
import { messageOf, refusal } from '../../util/errors.ts';
import { DAY_MS } from '../../util/time.ts';
import type { Answer, Commit, JournalEntry, Question } from '../driver.ts';
import { everyTenant, migrationFrom, requireKnownVersion, STORE_VERSION } from '../migrations.ts';
import { PAGE_BYTES, type StoredRow } from '../rows.ts';
import { type Page, QUICK_COPY_BYTES, type Store, StoreError } from '../store.ts';
import { Client } from './client.ts';
import { type Attempt, Connections, together } from './connections.ts';
import { ENTRY, functionsFor, HEAD, type Head, type Selected } from './functions.ts';
import { PostgresPostings } from './postings.ts';
import { Presence } from './presence.ts';
import { beginLocked, DIALECT, evictStalled, lockKey, select, write } from './statements.ts';

/** A reading of the clock that took longer than this to arrive may be behind. */
const PROMPT_MS = 250;

/**
 * The SQLSTATEs with which the server refuses a statement: for its data, its rights, being read-only, a conflict, a
 * resource or a timeout. 40003 means "completion unknown". A pooler that loses the server reports an error too, with
 * another code, and cannot know what was done.
 */
const REFUSED = /^(2[235]|40(?!003)|42|5[345]|57014)/;

const LOCK_NOT_AVAILABLE = '55P03';
const SMALL_TABLE_BYTES = 128 * 1024;

/** The URL is never quoted, since it may hold a password. */
function checkedUrl(url: string): string {
  if (!/^postgres(ql)?:\/\//.test(url))
    throw refusal('CONFIGURATION_INVALID', 'the store must be a postgres:// URL. Leave "store" out to use SQLite.');
  try {
    // This parses the URL and reads the certificates that it names. It connects to nothing.
    new Client({ connectionString: url });
    return url;
  } catch (error) {
    const fix = error instanceof TypeError ? '\nPercent-encode any / ? or # in its password.' : '';
    throw refusal('CONFIGURATION_INVALID', `the store's URL cannot be used: ${messageOf(error)}${fix}`);
  }
}

/** A database that any number of processes on any number of machines share. A transaction takes two round trips. */
export class PostgresStore implements Store {
  readonly isReadOnly = false;
  readonly postings: PostgresPostings;
  readonly #connections: Connections;
  readonly #presence: Presence;
  readonly #timeoutMs: number;
  /** The store's clock less this process's monotonic one. The replica's wall clock plays no part. */
  #offsetMs = -Infinity;

  private constructor(url: string, timeoutMs: number) {
    this.#connections = new Connections(url, timeoutMs);
    this.postings = new PostgresPostings(this.#connections, timeoutMs);
    this.#presence = new Presence(url, timeoutMs);
    this.#timeoutMs = timeoutMs;
  }

  static async open(url: string, timeoutMs: number): Promise<PostgresStore> {
    const store = new PostgresStore(checkedUrl(url), timeoutMs);
    try {
      await store.#connections.use(timeoutMs, ({ client }) => migrate(client, timeoutMs));
      await store.answer({ tenant: '', after: 0, reads: [], probes: () => [] });
      return store;
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get isClosed(): boolean {
    return this.#connections.isClosed;
  }

  nowMs(): number {
    return Math.floor(performance.now() + this.#offsetMs);
  }

  async transact(question: Question, work: (answer: Answer) => Commit | undefined, timeoutMs: number): Promise<void> {
    const { tenant } = question;
    const key = lockKey('tenant', tenant);
    const startedMs = performance.now();
    try {
      await this.#connections.use(timeoutMs, async (attempt) => {
        const { client } = attempt;
        const askedMs = performance.now();
        // A holder that is paused loses the lock soon enough for those behind it to keep their deadlines.
        const begin = beginLocked(key, attempt.remainingMs, this.#timeoutMs * 0.4);
        const [, result] = await together(client, () => [client.query(begin), client.query(select(question))]);
        const answer = this.#answerIn(result, question, askedMs);
        const changes = work(answer);
        await commit(attempt, changes && write(tenant, changes, answer.nextSeq));
      });
    } catch (error) {
      if (performance.now() - startedMs > timeoutMs / 2)
        this.#query(evictStalled(key, this.#timeoutMs)).catch(() => {});
      throw error;
    }
  }

  /** A commit is durable by the time that it is acknowledged. */
  async flush(): Promise<void> {}

  #answerIn(result: QueryResult, { reads }: Question, askedMs: number): Answer {
    let head = '';
    const entries: JournalEntry[] = [];
    const rows = reads.map((): StoredRow[] => []);
    for (const [read, id, lookup, due, body] of result.rows as Selected[]) {
      if (read === HEAD) head = body;
      else if (read === ENTRY) entries.push({ position: Number(due), stamp: id, body });
      else rows[read]?.push({ id, lookup, due: due === null ? null : Number(due), body });
    }
    entries.sort((a, b) => a.position - b.position);
    const [format, nowMs, nextSeq, history, isReadOnly, found]: Head = JSON.parse(head);
    if (Number(format) !== STORE_VERSION) throw new StoreError('a newer Procura has upgraded it. Upgrade this process');
    // A standby may have a commit that it has yet to apply, and be promoted before the halt is written.
    if (isReadOnly && found.includes(false)) throw new StoreError('it is read-only, and lacks recent commits');
    const offsetMs = nowMs - performance.now();
    if (performance.now() - askedMs < PROMPT_MS || offsetMs > this.#offsetMs) this.#offsetMs = offsetMs;
    return { nowMs, nextSeq, history: history ?? undefined, found, entries, rows };
  }

  #query(query: string | pg.QueryConfig, values?: unknown[]): Promise<QueryResult> {
    return this.#connections.use(this.#timeoutMs, ({ client }) => client.query(query, values));
  }

  async answer(question: Question): Promise<Answer> {
    const askedMs = performance.now();
    return this.#answerIn(await this.#query(select(question)), question, askedMs);
  }

  /** It bounds the numbers. With a LIMIT, a planner that takes the tenant for a small one would sort all that follows. */
  async page(tenant: string, start: number, end: number, limit = end - start): Promise<Page> {
    const text = `WITH first AS (SELECT seq FROM procura.evidence WHERE tenant = $1 AND seq >= $2 ORDER BY seq LIMIT 1)
      SELECT seq, body, through FROM (
        SELECT seq, body, sum(octet_length(body)) OVER (ORDER BY seq) AS through FROM procura.evidence
        WHERE tenant = $1 AND seq >= $2 AND seq < least($3::bigint, (SELECT seq FROM first) + $4::bigint)
      ) AS lines WHERE through - octet_length(body) < ${PAGE_BYTES} ORDER BY seq`;
    const { rows } = await this.#query(text, [tenant, start, end, limit]);
    const last = rows.at(-1);
    const isFull = last && (Number(rows[0].seq) + limit < end || last.through >= PAGE_BYTES);
    return { lines: rows.map(({ body }) => body), next: isFull ? Number(last.seq) + 1 : undefined };
  }

  async logSize(tenant: string): Promise<number> {
    const text = 'SELECT coalesce(max(seq) + 1, 0) AS size FROM procura.evidence WHERE tenant = $1';
    return Number((await this.#query(text, [tenant])).rows[0].size);
  }

  async setting(key: string, initial?: string): Promise<string | undefined> {
    if (initial !== undefined) {
      await this.#query('INSERT INTO procura.settings VALUES ($1, $2) ON CONFLICT DO NOTHING', [key, initial]);
    }
    return (await this.#query('SELECT value FROM procura.settings WHERE id = $1', [key])).rows[0]?.value;
  }

  async replaceSetting(key: string, old: string | undefined, value: string): Promise<boolean> {
    const text = `INSERT INTO procura.settings VALUES ($1, $2)
      ON CONFLICT (id) DO UPDATE SET value = excluded.value WHERE settings.value = $3`;
    return (await this.#query(text, [key, value, old])).rowCount === 1;
  }

  async tenants(): Promise<string[]> {
    return (await this.#query(everyTenant(DIALECT))).rows.map(({ name }) => name);
  }

  /** A plain VACUUM lets later rows take the space. Only a full one leaves no old bytes in a table, which it locks meanwhile. */
  async compact(aim: 'to shrink' | 'to scrub'): Promise<string | undefined> {
    const { rows } = await this.#query(`SELECT oid::regclass::text AS name, pg_total_relation_size(oid) AS bytes,
        pg_has_role(relowner, 'USAGE') AS owned
      FROM pg_class WHERE relnamespace = 'procura'::regnamespace AND relkind = 'r' ORDER BY relname`);
    const run = (text: string) => this.#connections.use(DAY_MS, ({ client }) => client.query(text));
    const isUnseen = aim === 'to shrink' || (await this.#outlastSnapshots());
    const left: string[] = [];
    for (const { name, bytes, owned } of rows) {
      if (aim === 'to shrink' && bytes < SMALL_TABLE_BYTES) continue;
      const isRewritten = owned && bytes <= QUICK_COPY_BYTES && (await this.#tryToRewrite(name));
      // The planner's statistics hold samples of the rows.
      if (owned) await run(isRewritten ? `ANALYZE ${name}` : `VACUUM (ANALYZE) ${name}`);
      if (!isRewritten || !isUnseen) left.push(name);
    }
    const named = left.length === rows.length ? 'the tables' : left.join(', ');
    const tables = named && `, and old rows of ${named} until their owner runs VACUUM FULL`;
    return `PostgreSQL's write-ahead log and what was made from it${tables}`;
  }

  /** It never waits for the lock, as behind a backup, because every call would wait behind it. */
  async #tryToRewrite(table: string): Promise<boolean> {
    for (let tries = 0; tries < 200; tries++) {
      let isSkipped = false;
      const heed = ({ code }: { code: string | undefined }) => {
        isSkipped ||= code === LOCK_NOT_AVAILABLE;
      };
      await this.#connections.use(DAY_MS, async ({ client }) => {
        client.on('notice', heed);
        await client.query(`VACUUM (FULL, SKIP_LOCKED) ${table}`).finally(() => client.off('notice', heed));
      });
      if (!isSkipped) return true;
      await sleep(5);
    }
    return false;
  }

  /**
   * A VACUUM keeps the rows that an older transaction could still see. A full one counts its own snapshot among those,
   * which reaches back to the oldest writer in any database of the cluster. False if one stays open.
   */
  async #outlastSnapshots(): Promise<boolean> {
    const { rows } = await this.#query('SELECT xid(pg_snapshot_xmax(pg_current_snapshot()))::text AS next');
    const older = `SELECT FROM pg_stat_activity WHERE pid <> pg_backend_pid()
      AND (age(backend_xid) > age($1::xid)
        OR (datname = current_database() OR datname IS NULL) AND age(backend_xmin) > age($1::xid))`;
    for (const deadlineMs = performance.now() + this.#timeoutMs; performance.now() < deadlineMs; await sleep(20))
      if ((await this.#query(older, [rows[0].next])).rowCount === 0) return true;
    return false;
  }

  async register(): Promise<string> {
    await this.#presence.register();
    return this.#presence.id;
  }

  async departed(processes: readonly string[]): Promise<string[]> {
    const others = processes.filter((id) => id !== this.#presence.id);
    if (others.length === 0) return [];
    const { rows } = await this.#query(
      'SELECT id FROM unnest($1::text[], $2::bigint[]) AS process (id, key) WHERE pg_try_advisory_xact_lock_shared(key)',
      [others, others.map((id) => String(lockKey('process', id)))],
    );
    return rows.map(({ id }) => id);
  }

  async close(): Promise<void> {
    await this.#connections.close();
    this.#presence.leave();
  }
}

async function commit(attempt: Attempt, changes: pg.QueryConfig | undefined): Promise<void> {
  const { client } = attempt;
  if (!changes) return void (await client.query('ROLLBACK'));
  attempt.inDoubt = true;
  const refused = (error: unknown) => {
    // The server itself refused the changes, so the COMMIT behind them can only roll back.
    if (error instanceof pg.DatabaseError && REFUSED.test(error.code ?? '')) attempt.inDoubt = false;
    throw error;
  };
  // If its wait for a synchronous standby is cancelled, COMMIT still succeeds, with only a warning from this routine.
  let isLocalOnly = false;
  const heed = ({ routine }: { routine: string | undefined }) => {
    isLocalOnly ||= routine === 'SyncRepWaitForLSN';
  };
  client.on('notice', heed);
  await together(client, () => [client.query(changes).catch(refused), client.query('COMMIT')]);
  client.off('notice', heed);
  if (isLocalOnly) throw new StoreError('no synchronous standby has confirmed the commit', true);
}

async function versionOf(client: PoolClient): Promise<number> {
  const found = await client.query("SELECT FROM pg_tables WHERE schemaname = 'procura' AND tablename = 'settings'");
  if (found.rowCount === 0) return 0;
  const { rows } = await client.query("SELECT value FROM procura.settings WHERE id = 'format'");
  return Number(rows[0]?.value);
}

/** Brings the schema `procura` up to date. Of several processes that start at once, one does, and the rest wait for it. */
async function migrate(client: PoolClient, timeoutMs: number): Promise<void> {
  const found = await versionOf(client);
  requireKnownVersion(found);
  if (found === STORE_VERSION) return;

  const { rows } = await client.query("SELECT current_setting('server_encoding') AS encoding");
  if (!['UTF8', 'SQL_ASCII'].includes(rows[0].encoding)) {
    throw refusal('CONFIGURATION_INVALID', `the database's encoding is ${rows[0].encoding}. Create one with UTF8.`);
  }
  await client.query(beginLocked(lockKey('schema'), timeoutMs, timeoutMs));
  // Each transaction reads the format, so this waits for the last ones of the older version.
  if (found > 0) await client.query('LOCK TABLE procura.settings');
  // A role that was given the schema may lack the right to create one, which even IF NOT EXISTS asks for.
  const schema = await client.query("SELECT FROM pg_namespace WHERE nspname = 'procura'");
  await client.query(`${schema.rowCount === 0 ? 'CREATE SCHEMA procura;' : ''}
    ${migrationFrom(await versionOf(client), DIALECT)};
    INSERT INTO procura.settings VALUES ('format', '${STORE_VERSION}') ON CONFLICT (id) DO UPDATE SET value = excluded.value;
    INSERT INTO procura.settings VALUES ('id', '${randomUUID()}') ON CONFLICT DO NOTHING`);
  const tables = await client.query(
    "SELECT table_name FROM information_schema.columns WHERE table_schema = 'procura' AND column_name = 'lookup'",
  );
  // An entry lives for seconds, so compressing it would only cost time.
  await client.query(`ALTER TABLE procura.journal ALTER body SET STORAGE EXTERNAL;
    ${functionsFor(tables.rows.map(({ table_name }) => table_name))}
    COMMIT`);
}
