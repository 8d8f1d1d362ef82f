import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database, Statement } from 'better-sqlite3';
import { getOrInsert } from '../../util/cache.ts';
import { errorCode, messageOf, ProcuraError, refusal } from '../../util/errors.ts';
import type { Answer, Commit, Probe, Question, RowChanges, TableRead } from '../driver.ts';
import { type Dialect, everyTenant, migrationFrom, requireKnownVersion, STORE_VERSION } from '../migrations.ts';
import { limitOf, PAGE_BYTES, pageOf, type StoredRow } from '../rows.ts';
import { DiskFull, HISTORY, type Page, PROBED_LENGTH, QUICK_COPY_BYTES, type Store, StoreError } from '../store.ts';
import { Files, failure } from './files.ts';
import { SqlitePostings } from './postings.ts';
import { Presence } from './presence.ts';
import { sqlFor } from './statements.ts';

const RETIRED = 'retired';

const DIALECT: Dialect = { prefix: '', key: 'TEXT', integer: 'INTEGER', compact: 'WITHOUT ROWID' };

const HEAD = `SELECT (SELECT value FROM settings WHERE id = '${RETIRED}'), (SELECT value FROM settings WHERE id = '${HISTORY}'),
  (SELECT max(seq) FROM evidence WHERE tenant = ?), max(position), stamp FROM journal WHERE tenant = ?`;

type Head = [
  retired: string | null,
  history: string | null,
  lastSeq: number | null,
  last: number | null,
  stamp: string,
];

/** A read of rows that are all in memory may rest on a look at the files that is this old. */
const SOUND_FOR_MS = 5;

function* without(rows: Iterable<StoredRow>, ids: ReadonlySet<string>): Generator<StoredRow> {
  for (const row of rows) if (!ids.has(row.id)) yield row;
}

/** One file that any number of processes on one machine share. SQLite's write lock serves as every tenant's lock. */
export class SqliteStore implements Store {
  readonly postings: SqlitePostings;
  readonly #files: Files;
  readonly #db: Database;
  readonly #presence: Presence;
  readonly #timeoutMs: number;
  readonly #statements = new Map<string, Statement>();

  private constructor(folder: string, timeoutMs: number) {
    this.#files = new Files(folder);
    this.#db = this.#files.db;
    this.#presence = new Presence(join(folder, 'processes'));
    this.#timeoutMs = timeoutMs;
    this.postings = new SqlitePostings(this.#db, (begin, work) =>
      this.#whenUnlocked(() =>
        this.#inTransaction(begin, () => {
          if (begin !== 'BEGIN') this.#head('');
          return work();
        }),
      ),
    );
  }

  static async open(folder: string, timeoutMs: number, { evenIfRetired = false } = {}): Promise<SqliteStore> {
    let store: SqliteStore | undefined;
    try {
      const opened = new SqliteStore(folder, timeoutMs);
      store = opened;
      await opened.#whenUnlocked(() => opened.#prepare());
      opened.#files.remember();
      if (evenIfRetired || (await opened.setting(RETIRED)) === undefined) return opened;
      throw refusal(
        'CONFIGURATION_INVALID',
        `${opened.#files.path} was moved to PostgreSQL.\nSet "store" to that database's URL.`,
      );
    } catch (error) {
      await store?.close();
      throw error instanceof ProcuraError ? error : failure(folder, error, { place: `${folder}: ` });
    }
  }

  #prepare(): void {
    requireKnownVersion(this.#version());
    // With NORMAL, SQLite keeps the file whole through a power cut, and leaves the flush of each commit to `flush`.
    this.#db.exec(
      'PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000',
    );
    // In KiB. The journal keeps the rows that calls use, so the driver's 16 MiB would mostly hold evidence that nobody reads.
    this.#db.exec('PRAGMA cache_size = -4096');
    if (this.#version() === STORE_VERSION) return;
    this.#inTransaction('BEGIN IMMEDIATE', () => {
      this.#db.exec(`${migrationFrom(this.#version(), DIALECT)}; PRAGMA user_version = ${STORE_VERSION}`);
    });
  }

  #version(): number {
    return this.#sql('PRAGMA user_version').get() as number;
  }

  #sql(text: string): Statement {
    return getOrInsert(this.#statements, text, () => {
      const statement = this.#db.prepare(text);
      return statement.reader && statement.columns().length === 1 ? statement.pluck() : statement;
    });
  }

  /** Runs `work` when no other process is in its way. */
  async #whenUnlocked<T>(work: () => T, timeoutMs = this.#timeoutMs): Promise<T> {
    const deadlineMs = performance.now() + timeoutMs;
    for (let tries = 0; ; tries++) {
      try {
        return work();
      } catch (error) {
        if (error instanceof ProcuraError) throw error;
        if (!errorCode(error)?.startsWith('SQLITE_BUSY')) throw failure(this.#files.folder, error);
        if (performance.now() >= deadlineMs) throw new StoreError('another process has held its lock for too long');
      }
      await sleep(tries < 200 ? 1 : 5);
    }
  }

  #inTransaction<T>(begin: string, work: () => T): T {
    this.#sql(begin).run();
    try {
      const result = work();
      try {
        this.#sql('COMMIT').run();
      } catch (error) {
        // A failed write may still have reached the disk.
        throw errorCode(error)?.startsWith('SQLITE_BUSY')
          ? error
          : failure(this.#files.folder, error, { inDoubt: true });
      }
      return result;
    } finally {
      if (this.#db.inTransaction) this.#sql('ROLLBACK').run();
    }
  }

  get isReadOnly(): boolean {
    return this.#files.isReadOnly;
  }

  get isClosed(): boolean {
    return !this.#db.open;
  }

  nowMs(): number {
    return Date.now();
  }

  transact(question: Question, work: (answer: Answer) => Commit | undefined, timeoutMs: number): Promise<void> {
    const transaction = () => {
      this.#files.requireSound();
      const answer = this.#answer(question);
      const commit = work(answer);
      if (commit) this.#write(question.tenant, commit, answer.nextSeq);
    };
    return this.#whenUnlocked(() => this.#inTransaction('BEGIN IMMEDIATE', transaction), timeoutMs);
  }

  answer(question: Question): Promise<Answer> {
    return this.#whenUnlocked(() => {
      this.#files.requireSound(question.reads.length > 0 ? 0 : SOUND_FOR_MS);
      return this.#inTransaction('BEGIN', () => this.#answer(question));
    });
  }

  flush(): Promise<void> {
    return this.#files.flush();
  }

  #answer({ tenant, after, reads, probes }: Question): Answer {
    const { nextSeq, history, last, stamp } = this.#head(tenant);
    const nowMs = Date.now();
    const entries = `SELECT position, stamp, iif(position > ?, body, '') AS body FROM journal
      WHERE tenant = ? AND position >= ? ORDER BY position`;
    return {
      nowMs,
      nextSeq,
      history: history ?? undefined,
      found: probes().map((probe) => this.#has(probe)),
      entries:
        last === after
          ? [{ position: after, stamp, body: '' }]
          : (this.#sql(entries).all(after, tenant, after) as Answer['entries']),
      rows: reads.map((read) => this.#select(tenant, read, nowMs)),
    };
  }

  /** What every use of the store begins with. It throws unless this is still the store to use. */
  #head(tenant: string) {
    if (this.#version() !== STORE_VERSION)
      throw new StoreError('a newer Procura has upgraded it. Upgrade this process');
    const [retired, history, lastSeq, last, stamp] = this.#sql(HEAD).raw().get(tenant, tenant) as Head;
    if (retired !== null) throw new StoreError('it was moved to PostgreSQL. Set "store" and restart');
    return { nextSeq: (lastSeq ?? -1) + 1, history, last, stamp };
  }

  #has({ tenant, seq, text }: Probe): boolean {
    const sql = `SELECT seq > ? OR instr(substr(body, 1, ${PROBED_LENGTH}), ?) FROM evidence
      WHERE tenant = ? AND seq >= ? ORDER BY seq LIMIT 1`;
    return Boolean(this.#sql(sql).get(seq, text, tenant, seq));
  }

  #select(tenant: string, read: TableRead, nowMs: number): StoredRow[] {
    const statement = this.#sql(sqlFor(read.table)[read.by]) as Statement<unknown[], StoredRow>;
    const values: unknown[] = 'key' in read ? [read.key] : read.by === 'due' ? [nowMs] : [];
    if (read.by === 'prefix') values.push(`${read.key}~`);
    const limit = limitOf(read);
    if (limit === undefined) return statement.all(tenant, ...values);
    return pageOf(without(statement.iterate(tenant, ...values), new Set(read.except)), limit).rows;
  }

  #write(tenant: string, { records, rewrites = [], entry, fold }: Commit, nextSeq: number): void {
    for (const [seq, line] of rewrites) {
      if (line === undefined) this.#sql('DELETE FROM evidence WHERE tenant = ? AND seq = ?').run(tenant, seq);
      else this.#sql('UPDATE evidence SET body = ? WHERE tenant = ? AND seq = ?').run(line, tenant, seq);
    }
    if (fold) this.#fold(tenant, fold);
    if (entry)
      this.#sql('INSERT INTO journal VALUES (?, ?, ?, ?)').run(tenant, entry.position, entry.stamp, entry.body);
    const append = this.#sql('INSERT INTO evidence VALUES (?, ?, ?)');
    for (const [offset, body] of records.entries()) append.run(tenant, nextSeq + offset, body);
  }

  #fold(tenant: string, changes: RowChanges): void {
    this.#sql('DELETE FROM journal WHERE tenant = ?').run(tenant);
    for (const [table, rows] of changes) {
      const [put, remove] = [this.#sql(sqlFor(table).put), this.#sql(sqlFor(table).remove)];
      for (const id of [...rows.keys()].sort()) {
        const row = rows.get(id);
        if (row) put.run(tenant, id, row.lookup, row.due, row.body);
        else remove.run(tenant, id);
      }
    }
  }

  page(tenant: string, start: number, end: number, limit = Infinity): Promise<Page> {
    const sql = 'SELECT seq, body FROM evidence WHERE tenant = ? AND seq >= ? AND seq < ? ORDER BY seq';
    return this.#whenUnlocked(() => {
      const lines: string[] = [];
      let bytes = 0;
      for (const [seq, body] of this.#sql(sql).raw().iterate(tenant, start, end) as Iterable<[number, string]>) {
        bytes += Buffer.byteLength(body);
        if (lines.push(body) >= limit || bytes >= PAGE_BYTES) return { lines, next: seq + 1 };
      }
      return { lines };
    });
  }

  logSize(tenant: string): Promise<number> {
    return this.#whenUnlocked(() => this.#nextSeq(tenant));
  }

  #nextSeq(tenant: string): number {
    return ((this.#sql('SELECT max(seq) FROM evidence WHERE tenant = ?').get(tenant) as number | null) ?? -1) + 1;
  }

  async setting(key: string, initial?: string): Promise<string | undefined> {
    if (initial !== undefined) {
      await this.#whenUnlocked(() => this.#sql('INSERT OR IGNORE INTO settings VALUES (?, ?)').run(key, initial));
      await this.flush();
    }
    return this.#whenUnlocked(() => this.#setting(key));
  }

  async replaceSetting(key: string, old: string | undefined, value: string): Promise<boolean> {
    const sql = 'INSERT INTO settings VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value WHERE value = ?';
    const { changes } = await this.#whenUnlocked(() => {
      this.#files.requireSound();
      this.#head('');
      return this.#sql(sql).run(key, value, old ?? null);
    });
    await this.flush();
    return changes === 1;
  }

  tenants(): Promise<string[]> {
    return this.#whenUnlocked(() => this.#sql(everyTenant(DIALECT)).all() as string[]);
  }

  #setting(key: string): string | undefined {
    return this.#sql('SELECT value FROM settings WHERE id = ?').get(key) as string | undefined;
  }

  /** Deleted text stays in free pages, in the gaps of other pages and in the WAL. Only a VACUUM reaches all of those. */
  async compact(aim: 'to shrink' | 'to scrub'): Promise<string | undefined> {
    const pragma = (name: string) => this.#whenUnlocked(() => this.#db.pragma(name, { simple: true }) as number);
    const [pages, free, size] = [await pragma('page_count'), await pragma('freelist_count'), await pragma('page_size')];
    if (aim === 'to shrink' && (free === 0 || (pages - free) * size > QUICK_COPY_BYTES)) return undefined;
    await this.#whenUnlocked(() => this.#db.exec('VACUUM'));
    const deadlineMs = performance.now() + this.#timeoutMs;
    while ((await pragma('wal_checkpoint(TRUNCATE)')) !== 0) {
      if (performance.now() >= deadlineMs) return 'the old pages, because another program keeps reading the store';
      await sleep(5);
    }
    return undefined;
  }

  /** Writes a consistent copy to a new file, while other processes go on. */
  async backUp(file: string): Promise<void> {
    try {
      writeFileSync(file, '', { mode: 0o600, flag: 'wx' });
    } catch (error) {
      throw refusal('ARGUMENTS_INVALID', errorCode(error) === 'EEXIST' ? `${file} exists already` : messageOf(error));
    }
    try {
      await this.#whenUnlocked(() => this.#db.prepare('VACUUM INTO ?').run(file));
      // VACUUM INTO does not flush.
      writeFileSync(file, '', { flag: 'a', flush: true });
    } catch (error) {
      rmSync(file, { force: true });
      throw error instanceof DiskFull ? new StoreError(`the disk of ${file} is full`) : error;
    }
  }

  /**
   * Hands over every table while no process can write. If that succeeds, the store takes no more transactions, ever.
   * It can be repeated for the same successor only: a second one would have the same budgets to spend again.
   */
  async retire<T>(
    successor: string,
    handOver: (tables: { name: string; rows(): Iterable<object> }[], isRepeat: boolean) => Promise<T>,
  ): Promise<T> {
    await this.#whenUnlocked(() => this.#sql('BEGIN IMMEDIATE').run());
    try {
      const earlier = this.#setting(RETIRED);
      if (earlier !== undefined && earlier !== successor)
        throw refusal('CONFIGURATION_INVALID', `${this.#files.path} was already moved to another PostgreSQL database`);
      this.#sql('DELETE FROM settings WHERE id = ?').run(RETIRED);
      const names = this.#sql(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
      ).all() as string[];
      const result = await handOver(
        names.map((name) => ({ name, rows: () => this.#db.prepare<[], object>(`SELECT * FROM ${name}`).iterate() })),
        earlier !== undefined,
      );
      this.#sql('INSERT INTO settings VALUES (?, ?)').run(RETIRED, successor);
      this.#sql('COMMIT').run();
      await this.flush();
      return result;
    } finally {
      if (this.#db.inTransaction) this.#sql('ROLLBACK').run();
    }
  }

  register(): Promise<string> {
    return this.#whenUnlocked(() => this.#presence.register());
  }

  async departed(processes: readonly string[]): Promise<string[]> {
    return processes.filter((id) => this.#presence.hasDeparted(id));
  }

  async close(): Promise<void> {
    await this.#files.close();
    this.#presence.leave();
  }
}
