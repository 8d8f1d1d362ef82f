/**
 * The rows of every tenant, on any database. A commit appends its changes to the tenant's journal as one entry. Now and
 * then one folds the journal into the tables, in sorted batches. Each process keeps the journal in memory, and under the
 * lock reads only what others have appended.
 */
import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Answer, Commit, Driver, JournalEntry, Question, TableRead } from './driver.ts';
import { bodyOf, Hot } from './hot.ts';
import { type Changes, limitOf, NO_CHANGES, type Read, type Snapshot, type StoredRow } from './rows.ts';
import { StoreError } from './store.ts';

/** A journal is folded once it has this much. That bounds a fold, and what a process that starts has to read. */
export interface FoldAt {
  readonly bytes: number;
  readonly rows: number;
}

const USUAL: FoldAt = { bytes: 4 * 1024 * 1024, rows: 4096 };

/** For all tenants together. One that does not fit reads its journal again. */
const MAX_HOT_BYTES = 96 * 1024 * 1024;
/** PostgreSQL's index takes 2,704 bytes for a tenant's name and a key. */
const MAX_KEY_BYTES = 2400;
const MAX_TRIES = 16;

export interface Transaction {
  readonly tenant: string;
  readonly reads: readonly Read[];
  readonly timeoutMs: number;
  readonly probes?: Question['probes'];
  /** By default it folds a journal that is full. */
  readonly folds?: 'always' | 'never' | undefined;
}

/** What a transaction sees. */
export type Locked = Snapshot & Pick<Answer, 'history' | 'found'>;

/** A question for the driver, with what was known when it was put. */
interface Asking {
  readonly question: Question;
  readonly hot: Hot | undefined;
  /** For each read, what stands in for the table's answer. The others are in the question. */
  readonly recalled: readonly (readonly StoredRow[] | undefined)[];
}

export class Journal {
  readonly #driver: Driver;
  readonly #foldAt: FoldAt;
  readonly #hot = new LRUCache<string, { hot: Hot; weight: number }>({
    maxSize: MAX_HOT_BYTES,
    sizeCalculation: ({ weight }) => weight,
  });

  constructor(driver: Driver, foldAt = USUAL) {
    this.#driver = driver;
    this.#foldAt = foldAt;
  }

  /**
   * Takes the tenant's lock, reads, calls `work`, and writes what it returns. A tenant's transactions therefore have one
   * order, which is the order of its evidence. It resolves when others can see the changes, which are durable after the
   * next `flush`. It rejects with a StoreError, in time. After a try that certainly changed nothing, it may call `work` again.
   */
  async transact(transaction: Transaction, work: (snapshot: Locked) => Changes): Promise<void> {
    const { tenant, reads, timeoutMs, probes = noProbes } = transaction;
    const deadlineMs = performance.now() + timeoutMs;
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const asking = this.#ask(tenant, reads, probes, tries);
      let committed: (() => void) | undefined;
      const answered = (answer: Answer): Commit | undefined => {
        committed = undefined;
        // Under the lock nothing can be ahead of the answer, but what was read from a history that has since been lost.
        const isAhead = asking.hot && asking.hot.position > (answer.entries.at(-1)?.position ?? 0);
        const seen = isAhead ? this.#forget(tenant, asking.hot) : this.#see(asking, reads, answer);
        if (!seen) return undefined;
        const { nowMs, nextSeq, history, found } = answer;
        const changes = work({ nowMs, nextSeq, history, found, rows: seen.rows });
        const commit = this.#commitOf(seen.hot, changes, transaction);
        committed = () => this.#committed(tenant, seen.hot, commit, changes);
        return commit.entry || commit.records.length > 0 || commit.rewrites?.length ? commit : undefined;
      };
      await this.#driver.transact(asking.question, answered, Math.max(deadlineMs - performance.now(), timeoutMs / 10));
      if (committed) return (committed as () => void)();
    }
    throw keptChanging();
  }

  flush(): Promise<void> {
    return this.#driver.flush();
  }

  /** Committed rows, all as of one moment, without the lock. */
  async read(tenant: string, reads: readonly Read[]): Promise<Snapshot['rows']> {
    return (await this.view(tenant, reads)).rows;
  }

  /** The same, with the store's history as of that moment. */
  async view(tenant: string, reads: readonly Read[]): Promise<Pick<Locked, 'rows' | 'history'>> {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const asking = this.#ask(tenant, reads, noProbes, tries);
      const answer = await this.#driver.answer(asking.question);
      const seen = this.#see(asking, reads, answer);
      if (seen) return { rows: seen.rows, history: answer.history };
    }
    throw keptChanging();
  }

  /** Moves all that is in the tenant's journal into the tables, so that no earlier form of a row is left in it. */
  async fold(tenant: string, timeoutMs: number): Promise<void> {
    await this.transact({ tenant, reads: [], timeoutMs, folds: 'always' }, () => NO_CHANGES);
    await this.flush();
  }

  #ask(tenant: string, reads: readonly Read[], probes: Question['probes'], tries: number): Asking {
    const hot = this.#hot.get(tenant)?.hot;
    const recalled = reads.map((read) => hot?.recall(read));
    const unknown = reads.filter((_, index) => !recalled[index]);
    const past = (read: Read): TableRead =>
      hot && limitOf(read) !== undefined ? { ...read, except: hot.changedIn(read.table) } : read;
    const question = { tenant, after: hot?.position ?? 0, reads: tries > 0 ? unknown.map(past) : unknown, probes };
    return { question, hot, recalled };
  }

  /** Catches up with an answer, and gives the rows as they are. Undefined if the question must be put again. */
  #see({ question: { tenant }, hot: known, recalled }: Asking, reads: readonly Read[], answer: Answer) {
    if (known && !known.agreesWith(answer)) return this.#forget(tenant, known);
    const hot = known ?? new Hot();
    for (const entry of answer.entries) hot.follow(entry);

    const rows: (readonly [string, StoredRow])[] = [];
    let asked = 0;
    let isWhole = true;
    for (const [index, read] of reads.entries()) {
      const stored = recalled[index] ?? (answer.rows[asked++] as readonly StoredRow[]);
      if (!recalled[index]) hot.remember(read, stored);
      const merged = hot.merge(read, stored, answer.nowMs);
      isWhole &&= merged !== undefined;
      for (const row of merged ?? []) rows.push([read.table, row]);
    }
    this.#keep(tenant, hot);
    return isWhole ? { hot, rows } : undefined;
  }

  #commitOf(hot: Hot, changes: Changes, { folds }: Transaction): Commit {
    const { puts, removals, records, rewrites } = changes;
    for (const [, row] of puts) requireStorable(row);
    for (const [, id] of removals) requireStorable({ id, lookup: null, due: null });
    const rows = puts.length + removals.length;
    const entryOf = (body: string): JournalEntry => ({ position: hot.position + 1, stamp: randomUUID(), body });
    const isFull = hot.bytes >= this.#foldAt.bytes || hot.rows + rows >= this.#foldAt.rows;
    if (folds === 'always' ? hot.rows + rows > 0 : folds !== 'never' && (isFull || changes.dropsSecret))
      return { records, rewrites, entry: entryOf(bodyOf(NO_CHANGES)), fold: hot.changesWith(changes) };
    return { records, rewrites, entry: rows > 0 ? entryOf(bodyOf(changes)) : undefined };
  }

  #committed(tenant: string, before: Hot, { entry, fold }: Commit, changes: Changes): void {
    if (!entry) return;
    const hot = fold ? new Hot() : before;
    hot.follow(entry, fold ? NO_CHANGES : changes);
    this.#keep(tenant, hot);
  }

  /** With no entry there is nothing by which to tell later that it is still true. Whatever is kept is checked before use. */
  #keep(tenant: string, hot: Hot): void {
    const kept = this.#hot.peek(tenant);
    if (hot.position > 0 && (kept?.hot !== hot || hot.weight > kept.weight))
      this.#hot.set(tenant, { hot, weight: Math.ceil(1024 + 1.25 * hot.weight) });
  }

  #forget(tenant: string, hot: Hot): undefined {
    if (this.#hot.peek(tenant)?.hot === hot) this.#hot.delete(tenant);
  }
}

const noProbes = () => [];

const keptChanging = () => new StoreError('it kept changing while it was read');

const isKey = (key: string): boolean =>
  key.isWellFormed() &&
  !key.includes('\0') &&
  (3 * key.length <= MAX_KEY_BYTES || Buffer.byteLength(key) <= MAX_KEY_BYTES);

/** A row that the journal took and a table would not take would stop every fold. */
function requireStorable({ id, lookup, due }: Omit<StoredRow, 'body'>): void {
  if (!isKey(id) || !isKey(lookup ?? '') || !Number.isSafeInteger(due ?? 0))
    throw new StoreError('it cannot keep a row under such a key');
}
