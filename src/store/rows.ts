/** The terms in which a store is asked for rows, and given changes. It knows nothing of what a row means. */
import { timestamp } from '../util/time.ts';

/** A page of rows or of evidence ends with the one that reaches this size, so no reader's memory depends on the store. */
export const PAGE_BYTES = 4 * 1024 * 1024;

/** How many rows one `due` read returns, which bounds the time that upkeep holds a tenant's lock. */
export const DUE_BATCH = 500;

/** Rows of one table. With a `limit`, a read gives one page of at most that many. */
export type Read<Table extends string = string> =
  /** By id, or by second key. */
  | { readonly table: Table; readonly by: 'id' | 'lookup'; readonly key: string }
  /** Those whose second key starts so and goes on in ASCII, or those whose id is greater. */
  | {
      readonly table: Table;
      readonly by: 'prefix' | 'after';
      readonly key: string;
      readonly limit?: number | undefined;
    }
  /** All that have a second key, all, or some of those that are due. */
  | { readonly table: Table; readonly by: 'open' | 'all' | 'due' };

/** A tenant's rows, read under its lock. */
export interface Snapshot {
  /** By the store's clock. */
  readonly nowMs: number;
  readonly nextSeq: number;
  readonly rows: Iterable<readonly [table: string, StoredRow]>;
}

/** Where the store stands among the histories that it has had. */
export interface Era {
  /** Rises each time that an operator resumes the store. */
  readonly epoch: number;
  /** The store went back in time, and no operator has resumed it. */
  readonly isHalted: boolean;
  /** What every tenant's transactions are told at once. The store does not know what each means. */
  readonly flags?: ReadonlySet<string> | undefined;
}

/** What stands near the start of a record, and of no other record that could have taken its number. */
export const stampOf = (seq: number, atMs: number): string => `"seq":${seq},"time":"${timestamp(atMs)}"`;

export interface StoredRow {
  readonly id: string;
  readonly lookup: string | null;
  readonly due: number | null;
  readonly body: string;
  /** For whoever reads the row, to keep beside it what they made of its body. */
  parsed?: unknown;
}

/** Replaces a line of evidence if it is there, or with undefined deletes it. It is never the last line. */
export type Rewrite = readonly [seq: number, line: string | undefined];

export const limitOf = (read: Read): number | undefined =>
  read.by === 'due' ? DUE_BATCH : 'limit' in read ? read.limit : undefined;

/** A page ends with the row that fills it. */
export function pageOf(all: Iterable<StoredRow>, limit: number): { rows: StoredRow[]; isFull: boolean } {
  const rows: StoredRow[] = [];
  let bytes = 0;
  for (const row of all) {
    bytes += Buffer.byteLength(row.body);
    if (rows.push(row) >= limit || bytes >= PAGE_BYTES) return { rows, isFull: true };
  }
  return { rows, isFull: false };
}

export interface Changes {
  readonly puts: readonly (readonly [table: string, StoredRow])[];
  readonly removals: readonly (readonly [table: string, id: string])[];
  /** Lines of evidence, numbered from the snapshot's `nextSeq`. */
  readonly records: readonly string[];
  readonly rewrites?: readonly Rewrite[];
  /** They drop a secret, which must not stay behind in the journal or a table until the next fold. */
  readonly dropsSecret?: boolean;
}

export const NO_CHANGES: Changes = { puts: [], removals: [], records: [] };
