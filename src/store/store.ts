import { ProcuraError } from '../util/errors.ts';
import type { Driver } from './driver.ts';
import type { Postings } from './postings.ts';

/** An SQLite store's file, in the state folder. */
export const DATABASE_FILE = 'procura.db';

export interface Page {
  readonly lines: string[];
  /** Where to go on, if the page is full before the end of what was asked for. */
  readonly next?: number | undefined;
}

/** The setting that says whether the store has gone back in time. Every transaction reads it. */
export const HISTORY = 'history';

/** How far into a line a probe looks. */
export const PROBED_LENGTH = 256;

/** A database copies about this much in a second or two, for which calls can wait. */
export const QUICK_COPY_BYTES = 128 * 1024 * 1024;

/** A database of rows and lines, which knows nothing of what they mean. Rows are used through a `Journal`. */
export interface Store extends Driver {
  readonly isClosed: boolean;
  /** Its folder cannot be written. What it takes goes to a private copy, if anywhere, so nothing may rest on that. */
  readonly isReadOnly: boolean;

  readonly postings: Postings;

  /** The store's clock, as well as it is known without asking. Transactions read the clock itself. */
  nowMs(): number;

  /** The lines of evidence from `start` up to `end`, in order. A page has at most `limit` of them. */
  page(tenant: string, start: number, end: number, limit?: number): Promise<Page>;

  /** How many lines of evidence are committed, without the lock. */
  logSize(tenant: string): Promise<number>;

  /** A value of the whole deployment. With `initial`, that is stored first unless there is one already. */
  setting(key: string, initial?: string): Promise<string | undefined>;

  /** Changes a setting, unless it is no longer `old`. Resolves to whether it did. */
  replaceSetting(key: string, old: string | undefined, value: string): Promise<boolean>;

  /** Every tenant that has evidence. */
  tenants(): Promise<string[]>;

  /**
   * Gives back the space of what was deleted, if that is quick. To scrub, it rewrites its files so that nothing deleted
   * is left in them, while every transaction waits. It then resolves to what may be left all the same, if anything.
   */
  compact(aim: 'to shrink' | 'to scrub'): Promise<string | undefined>;

  /** Makes this process visible to others until it ends, however it ends, and returns its id. */
  register(): Promise<string>;

  /** Those of the processes that have ended. */
  departed(processes: readonly string[]): Promise<string[]>;

  close(): Promise<void>;
}

export class StoreError extends ProcuraError {
  /** The commit was sent, so the changes may have been kept. */
  readonly inDoubt: boolean;

  constructor(cause: string, inDoubt = false) {
    const doubt = inDoubt ? '. The change may or may not have been kept' : '';
    super([{ code: 'STORE_UNAVAILABLE', detail: `the store is unavailable: ${cause}${doubt}` }]);
    this.inDoubt = inDoubt;
  }
}

/** The disk under the store is full. */
export class DiskFull extends StoreError {
  /** Gives up a part of the space that the store keeps for ending authority. False if none is left. */
  readonly makeRoom: () => boolean;

  constructor(folder: string, inDoubt: boolean, makeRoom: () => boolean) {
    super(`the disk of ${folder} is full`, inDoubt);
    this.makeRoom = makeRoom;
  }
}

/** For work that ends authority, and that can be repeated. */
export async function evenOnFullDisk<T>(work: () => Promise<T>): Promise<T> {
  while (true) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof DiskFull && error.makeRoom())) throw error;
    }
  }
}
