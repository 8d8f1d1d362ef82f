/**
 * A tenant's rows between two folds. Only a fold writes the tables, so for that long whatever was read from them stays
 * true, and the journal's entries say all that has changed.
 */
import { getOrInsert } from '../util/cache.ts';
import type { Answer, JournalEntry, RowChanges } from './driver.ts';
import { type Changes, limitOf, pageOf, type Read, type StoredRow } from './rows.ts';

/** How much of the tables is remembered. A row counts as its length, and something for its place in memory. */
const MAX_REMEMBERED_BYTES = 4 * 1024 * 1024;
const ROW_BYTES = 200;

type Rows = Map<string, StoredRow | undefined>;
type Head = [table: string, id: string, lookup?: string | null, due?: number | null];

/** A line that lists the rows, those that are put first, and then a line for each body. JSON has no raw line break. */
export function bodyOf({ puts, removals }: Changes): string {
  const heads = [...puts.map(([table, { id, lookup, due }]) => [table, id, lookup, due]), ...removals];
  return [JSON.stringify(heads), ...puts.map(([, { body }]) => body)].join('\n');
}

function changesIn({ body }: JournalEntry): Pick<Changes, 'puts' | 'removals'> {
  const [heads = '', ...bodies] = body.split('\n');
  const all: Head[] = JSON.parse(heads);
  return {
    puts: bodies.map((text, index) => {
      const [table, id, lookup = null, due = null] = all[index] as Head;
      return [table, { id, lookup, due, body: text }];
    }),
    removals: all.slice(bodies.length) as [string, string][],
  };
}

export class Hot {
  /** Of the last entry, or 0 if there is none. */
  position = 0;
  /** What the entries take, and how many rows they changed. */
  bytes = 0;
  rows = 0;
  readonly #stamps = new Map<number, string>();
  readonly #changed = new Map<string, Rows>();
  /** For each table, the ids that have or had each second key. */
  readonly #lookups = new Map<string, Map<string, Set<string>>>();
  readonly #remembered = new Map<string, Map<string, readonly StoredRow[]>>();
  #rememberedBytes = 0;

  /** All that a fold must write. This stays as it is, since the fold may fail. */
  changesWith({ puts, removals }: Changes): RowChanges {
    const all = new Map(Array.from(this.#changed, ([table, rows]) => [table, new Map(rows)]));
    for (const [table, id] of removals) getOrInsert(all, table, () => new Map()).set(id, undefined);
    for (const [table, row] of puts) getOrInsert(all, table, () => new Map()).set(row.id, row);
    return all;
  }

  /** An estimate of its memory. */
  get weight(): number {
    return this.bytes + this.rows * ROW_BYTES + this.#rememberedBytes;
  }

  /** Whether the journal of this answer has the entry that is here at the last position of both: no fold and no rollback came between. */
  agreesWith({ entries }: Answer): boolean {
    const shared = entries.findLast(({ position }) => position <= this.position);
    return shared !== undefined && shared.stamp === this.#stamps.get(shared.position);
  }

  /** Takes the next entry. One that it has already changes nothing. */
  follow(entry: JournalEntry, changes?: Changes): void {
    if (entry.position <= this.position) return;
    const { puts, removals } = changes ?? changesIn(entry);
    this.position = entry.position;
    this.bytes += entry.body.length;
    this.#stamps.set(entry.position, entry.stamp);
    for (const [table, id] of removals) this.#set(table, id, undefined);
    for (const [table, row] of puts) {
      this.#set(table, row.id, row);
      if (row.lookup === null) continue;
      const lookups = getOrInsert(this.#lookups, table, () => new Map());
      getOrInsert(lookups, row.lookup, () => new Set()).add(row.id);
    }
  }

  #set(table: string, id: string, row: StoredRow | undefined): void {
    const rows = getOrInsert(this.#changed, table, () => new Map());
    const before = rows.size;
    this.rows += rows.set(id, row).size - before;
  }

  /** What stands in for the table's answer to a read, if that need not be asked for. */
  recall(read: Read): readonly StoredRow[] | undefined {
    if (read.by !== 'id') return undefined;
    return this.#changed.get(read.table)?.has(read.key) ? NONE : this.#remembered.get(read.table)?.get(read.key);
  }

  remember(read: Read, rows: readonly StoredRow[]): void {
    if (read.by !== 'id') return;
    if (this.#rememberedBytes > MAX_REMEMBERED_BYTES) {
      this.#remembered.clear();
      this.#rememberedBytes = 0;
    }
    getOrInsert(this.#remembered, read.table, () => new Map()).set(read.key, rows);
    this.#rememberedBytes += ROW_BYTES + (rows[0]?.body.length ?? 0);
  }

  /** The rows of a table that are out of date there. */
  changedIn(table: string): string[] {
    return [...(this.#changed.get(table)?.keys() ?? [])];
  }

  /**
   * What a read gives now, from what the table gave. Undefined if that was a full page with rows that have changed,
   * since the rows that would move up in their place are not at hand.
   */
  merge(read: Read, stored: readonly StoredRow[], nowMs: number): readonly StoredRow[] | undefined {
    const changed = this.#changed.get(read.table);
    if (!changed) return stored;
    if (read.by === 'id') {
      const row = changed.get(read.key);
      return row ? [row] : changed.has(read.key) ? NONE : stored;
    }
    const limit = limitOf(read);
    const kept = stored.filter(({ id }) => !changed.has(id));
    if (limit !== undefined && kept.length < stored.length && pageOf(stored, limit).isFull) return undefined;

    const candidates =
      read.by === 'lookup'
        ? Array.from(this.#lookups.get(read.table)?.get(read.key) ?? [], (id) => changed.get(id))
        : [...changed.values()];
    const added = candidates.filter((row): row is StoredRow => row !== undefined && selects(read, row, nowMs));
    if (added.length === 0) return kept;
    const merged = [...kept, ...added].sort(orderOf(read));
    return limit === undefined ? merged : pageOf(merged, limit).rows;
  }
}

const NONE: readonly StoredRow[] = [];

/** The databases compare keys as UTF-8, which orders a few characters differently from UTF-16. */
const compare = (a: string, b: string): number =>
  /[\ud800-\uffff]/.test(a) ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : a < b ? -1 : a > b ? 1 : 0;

function selects(read: Read, { id, lookup, due }: StoredRow, nowMs: number): boolean {
  switch (read.by) {
    case 'id':
      return id === read.key;
    case 'lookup':
      return lookup === read.key;
    case 'prefix':
      return lookup?.startsWith(read.key) === true && lookup < `${read.key}~`;
    case 'after':
      return compare(id, read.key) > 0;
    case 'open':
      return lookup !== null;
    case 'due':
      return due !== null && due <= nowMs;
    case 'all':
      return true;
  }
}

function orderOf({ by }: Read): (a: StoredRow, b: StoredRow) => number {
  if (by === 'due') return (a, b) => (a.due ?? 0) - (b.due ?? 0);
  if (by === 'prefix' || by === 'open') return (a, b) => compare(a.lookup ?? '', b.lookup ?? '') || compare(a.id, b.id);
  return (a, b) => compare(a.id, b.id);
}
