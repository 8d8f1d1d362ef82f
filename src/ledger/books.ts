import { lineOf } from '../core/records/line.ts';
import type { Entry } from '../core/records/record.ts';
import {
  type Changes,
  type Era,
  PAGE_BYTES,
  type Rewrite,
  type Snapshot,
  type StoredRow,
  type Read as StoreRead,
  stampOf,
} from '../store/rows.ts';
import { refusal } from '../util/errors.ts';
import { assertInvariants } from './invariants.ts';
import { dueOf, hasSecret, lookupOf, type Table, type Tables } from './rows/tables.ts';

export type Read = StoreRead<Table>;

/** Whether a read with this limit may have left rows out. */
export const isFullPage = (rows: readonly object[], limit: number): boolean =>
  rows.length >= limit || rows.reduce((bytes, row) => bytes + Buffer.byteLength(JSON.stringify(row)), 0) >= PAGE_BYTES;

export const byId = <T extends Table>(table: T, key: string) => ({ table, by: 'id', key }) as const;

/** One atomic step of the ledger. It names its rows first, so that a store can fetch a whole batch's rows at once. */
export interface Operation<Result> {
  readonly reads: readonly Read[];
  /** It ends authority, so it waits behind no call, shares a commit with none, and is never shed. */
  readonly isUrgent?: boolean;
  /** Pure but for `books`. If it throws, none of its changes is kept. */
  apply(books: Books): Result;
  /** Whether it may be answered before it is durable, because a power cut that took it would leave a hold at worst. */
  canBeLost?(result: Result): boolean;
}

type Row = Tables[Table];

/** Every call uses these, and none is handed to anyone who might change it, so each is parsed once. */
const KEPT_PARSED: ReadonlySet<string> = new Set<Table>([
  'accounts',
  'standings',
  'contexts',
  'reservations',
  'keys',
  'nonces',
  'tallies',
]);

function parse(table: string, stored: StoredRow): Row {
  if (!KEPT_PARSED.has(table)) return JSON.parse(stored.body);
  stored.parsed ??= JSON.parse(stored.body);
  return stored.parsed as Row;
}

function storedOf(table: Table, row: Row): StoredRow {
  const due = dueOf(row);
  return {
    id: row.id,
    lookup: lookupOf(table, row) ?? null,
    due: due === undefined ? null : Math.ceil(due),
    body: JSON.stringify(row),
    parsed: KEPT_PARSED.has(table) ? row : undefined,
  };
}

const FIRST_ERA: Era = { epoch: 0, isHalted: false };

interface Slot {
  row: Row | undefined;
  changed: boolean;
}

/** The working copy on which a batch of operations runs, one after another. Rows are replaced, never changed. */
export class Books {
  readonly tenant: string;
  readonly nowMs: number;
  readonly era: Era;
  readonly #firstSeq: number;
  readonly #tables = new Map<Table, Map<string, Slot>>();
  /** For each table that was searched, the slots that have or had each second key. */
  readonly #indexes = new Map<Table, Map<string, Set<Slot>>>();
  readonly #records: string[] = [];
  readonly #rewrites: Rewrite[] = [];
  #dropsSecret = false;
  #undo: [table: Table, slot: Slot, row: Row | undefined, changed: boolean][] = [];

  constructor(tenant: string, reads: readonly Read[], { nowMs, nextSeq, rows }: Snapshot, era = FIRST_ERA) {
    this.tenant = tenant;
    this.era = era;
    this.nowMs = nowMs;
    this.#firstSeq = nextSeq;
    for (const read of reads) {
      if (read.by === 'id') this.#slots(read.table).set(read.key, { row: undefined, changed: false });
    }
    for (const [table, stored] of rows)
      this.#slots(table as Table).set(stored.id, { row: parse(table, stored), changed: false });
  }

  #slots(table: Table): Map<string, Slot> {
    let slots = this.#tables.get(table);
    if (!slots) {
      slots = new Map();
      this.#tables.set(table, slots);
    }
    return slots;
  }

  /** Throws for a row that no operation named: "not read" must never pass for "not there". */
  get<T extends Table>(table: T, id: string): Tables[T] | undefined {
    const slot = this.#slots(table).get(id);
    if (!slot) throw new Error(`an operation used a row of ${table} that it did not read`);
    return slot.row as Tables[T] | undefined;
  }

  /** For a row that exists as long as the rows that refer to it. */
  need<T extends Table>(table: T, id: string): Tables[T] {
    const row = this.get(table, id);
    // A failover can come between the reading that named the row and this one.
    if (!row) throw refusal('STORE_UNAVAILABLE', `the store has lost a row of ${table}`);
    return row;
  }

  /** Those that pass, among the rows that the batch read or wrote. */
  filter<T extends Table>(table: T, passes: (row: Tables[T]) => unknown): Tables[T][] {
    const rows: Tables[T][] = [];
    for (const { row } of this.#slots(table).values()) if (row && passes(row as Tables[T])) rows.push(row as Tables[T]);
    return rows;
  }

  /** Those with this second key, among the rows that the batch read or wrote. */
  find<T extends Table>(table: T, key: string): Tables[T][] {
    if (!this.#indexes.has(table)) {
      this.#indexes.set(table, new Map());
      for (const slot of this.#slots(table).values()) this.#index(table, slot);
    }
    const rows = Array.from(this.#indexes.get(table)?.get(key) ?? [], ({ row }) => row as Tables[T] | undefined);
    return rows.filter((row): row is Tables[T] => row !== undefined && lookupOf(table, row) === key);
  }

  #index(table: Table, slot: Slot): void {
    const index = this.#indexes.get(table);
    const key = index && slot.row && lookupOf(table, slot.row);
    if (key !== undefined) index?.set(key, (index.get(key) ?? new Set()).add(slot));
  }

  put<T extends Table>(table: T, row: Tables[T]): void {
    this.#set(table, row.id, row);
  }

  remove(table: Table, id: string): void {
    this.#set(table, id, undefined);
  }

  #set(table: Table, id: string, row: Row | undefined): void {
    const slots = this.#slots(table);
    const slot = slots.get(id) ?? { row: undefined, changed: false };
    slots.set(id, slot);
    this.#undo.push([table, slot, slot.row, slot.changed]);
    this.#dropsSecret ||= hasSecret(slot.row) && !hasSecret(row);
    slot.row = row;
    slot.changed = true;
    this.#index(table, slot);
  }

  get nextSeq(): number {
    return this.#firstSeq + this.#records.length;
  }

  /** Appends evidence, in the same commit as the changes that it describes. */
  record(entry: Entry): void {
    this.#records.push(lineOf(this.tenant, stampOf(this.nextSeq, this.nowMs), entry));
  }

  /** Only for `pruning.ts`. */
  rewrite(...rewrite: Rewrite): void {
    this.#rewrites.push(rewrite);
  }

  run<Result>(operation: Operation<Result>): Result {
    const [recorded, rewritten] = [this.#records.length, this.#rewrites.length];
    this.#undo = [];
    try {
      const result = operation.apply(this);
      // Nothing may keep authority from being ended.
      if (!operation.isUrgent) assertInvariants(this.#undo);
      return result;
    } catch (error) {
      for (const [table, slot, row, changed] of this.#undo.reverse())
        this.#index(table, Object.assign(slot, { row, changed }));
      this.#records.length = recorded;
      this.#rewrites.length = rewritten;
      throw error;
    }
  }

  /** A row keeps arguments and facts as JSON text, so it has no number that the native writer would get wrong. */
  changes(): Changes {
    const puts: [Table, StoredRow][] = [];
    const removals: [Table, string][] = [];
    for (const [table, slots] of this.#tables) {
      for (const [id, { row, changed }] of slots) {
        if (!changed) continue;
        if (row) puts.push([table, storedOf(table, row)]);
        else removals.push([table, id]);
      }
    }
    return { puts, removals, records: this.#records, rewrites: this.#rewrites, dropsSecret: this.#dropsSecret };
  }
}
