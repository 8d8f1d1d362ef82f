/** What the journal needs of a database. A driver keeps no state of a tenant's, and merges nothing. */
import type { Read, Rewrite, StoredRow } from './rows.ts';

/** One commit's changes of rows. A tenant's entries are numbered without gaps. */
export interface JournalEntry {
  readonly position: number;
  /** Tells it from an entry that took its position after the store went back in time. */
  readonly stamp: string;
  readonly body: string;
}

/** A read of a table as the last fold left it. The rows in `except` count for nothing, not even towards a limit. */
export type TableRead = Read & { readonly except?: readonly string[] };

/** Asks whether a tenant's line of evidence has this text near its start. A line that was archived counts as having it. */
export interface Probe {
  readonly tenant: string;
  readonly seq: number;
  readonly text: string;
}

export interface Question {
  readonly tenant: string;
  /** The position of the last entry that the asker has, or 0. */
  readonly after: number;
  readonly reads: readonly TableRead[];
  /** Call it anew for each try, once that has its connection: after a failover, older probes would miss what was lost. */
  probes(): readonly Probe[];
}

/** All of it is as of one moment. */
export interface Answer {
  readonly nowMs: number;
  readonly nextSeq: number;
  readonly history: string | undefined;
  /** For each probe. */
  readonly found: readonly boolean[];
  /** Those from the position `after` on, in order. The one at that position comes with an empty body. */
  readonly entries: readonly JournalEntry[];
  /** For each read. */
  readonly rows: readonly (readonly StoredRow[])[];
}

/** For each table, its rows by id. One that is undefined was removed. */
export type RowChanges = ReadonlyMap<string, ReadonlyMap<string, StoredRow | undefined>>;

/** It is kept whole or not at all. */
export interface Commit {
  /** Lines of evidence, numbered from the answer's `nextSeq`. */
  readonly records: readonly string[];
  readonly rewrites?: readonly Rewrite[] | undefined;
  readonly entry?: JournalEntry | undefined;
  /** These go into the tables, and every entry before `entry` is deleted. Nothing else ever writes the tables. */
  readonly fold?: RowChanges | undefined;
}

export interface Driver {
  /**
   * Takes the tenant's lock, answers, and writes what `work` returns. It resolves when others can see that, and it is
   * durable after the next `flush`. It rejects with a StoreError, no later than `timeoutMs` from now. After a try that
   * certainly changed nothing, it may call `work` again.
   */
  transact(question: Question, work: (answer: Answer) => Commit | undefined, timeoutMs: number): Promise<void>;

  /** Answers from what is committed, without the lock. */
  answer(question: Question): Promise<Answer>;

  /** Resolves when all that anyone had committed before is durable. */
  flush(): Promise<void>;
}
