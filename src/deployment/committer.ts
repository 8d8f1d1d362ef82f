import { setImmediate as nextTurn } from 'node:timers/promises';
import { Books, type Operation, type Read } from '../ledger/books.ts';
import type { Transaction } from '../store/journal.ts';
import { type Changes, type Era, NO_CHANGES, type Snapshot } from '../store/rows.ts';
import { evenOnFullDisk, StoreError } from '../store/store.ts';

const MAX_BATCH = 256;
const MAX_WAITING = 20_000;
/** How long a commit that can be lost waits for another's flush to take it along. */
const FLUSH_WITHIN_MS = 20;

/** A journal, alone or under the watch of its history. */
interface Transacting {
  transact(transaction: Transaction, work: (snapshot: Snapshot, era?: Era) => Changes): Promise<void>;
  flush(): Promise<void>;
}

interface Waiting {
  readonly operation: Operation<unknown>;
  readonly deadlineMs: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** An operation that has run, and what it is to be told once that is safe. */
interface Ran {
  readonly waiting: Waiting;
  readonly canBeLost: boolean;
  answer(): void;
}

/**
 * Group commit for one tenant: the operations that wait while one transaction runs all share the next. That one need not
 * wait for the flush of the last.
 */
export class Committer {
  readonly #store: Transacting;
  readonly #tenant: string;
  readonly #timeoutMs: number;
  readonly #queue: Waiting[] = [];
  readonly #urgent: Waiting[] = [];
  #draining: Promise<void> | undefined;
  #flushing: Promise<void> | undefined;
  #flushTimer: NodeJS.Timeout | undefined;

  constructor(store: Transacting, tenant: string, timeoutMs: number) {
    this.#store = store;
    this.#tenant = tenant;
    this.#timeoutMs = timeoutMs;
  }

  /** Resolves when the operation's changes are durable, unless they can be lost. Rejects with what it threw, or with a StoreError. */
  run<Result>(operation: Operation<Result>): Promise<Result> {
    const queue = operation.isUrgent ? this.#urgent : this.#queue;
    if (queue.length >= MAX_WAITING) return Promise.reject(new StoreError('too many operations are waiting for it'));
    return new Promise((resolve, reject) => {
      queue.push({ operation, deadlineMs: performance.now() + this.#timeoutMs, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  async idle(): Promise<void> {
    await this.#draining;
    if (this.#flushTimer) this.#flush([]);
    await this.#flushing;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length + this.#urgent.length > 0) {
      await nextTurn();
      await this.#commit((this.#urgent.length > 0 ? this.#urgent : this.#queue).splice(0, MAX_BATCH));
    }
    this.#draining = undefined;
  }

  async #commit(batch: readonly Waiting[]): Promise<void> {
    const reads = readsOf(batch);
    const isUrgent = batch[0]?.operation.isUrgent;
    let ran: Ran[] = [];
    let changes = NO_CHANGES;
    const transact = () => {
      // A process that was paused finds its deadlines past through no fault of the store, which gets one short try.
      const timeoutMs = Math.max((batch[0]?.deadlineMs ?? 0) - performance.now(), this.#timeoutMs / 10);
      const transaction = { tenant: this.#tenant, reads, timeoutMs, folds: isUrgent ? ('never' as const) : undefined };
      return this.#store.transact(transaction, (snapshot, era) => {
        const books = new Books(this.#tenant, reads, snapshot, era);
        ran = batch.map((waiting) => runOn(books, waiting));
        changes = books.changes();
        return changes;
      });
    };
    try {
      await (isUrgent ? evenOnFullDisk(transact) : transact());
    } catch (error) {
      for (const { reject } of batch) reject(error);
      this.#shedOverdue(error);
      return;
    }
    for (const { canBeLost, answer } of ran) if (canBeLost) answer();
    const unanswered = ran.filter(({ canBeLost }) => !canBeLost);
    if (unanswered.length > 0) this.#flush(unanswered);
    else this.#flushTimer ??= setTimeout(() => this.#flush([]), FLUSH_WITHIN_MS);
    if (isUrgent && changes.dropsSecret) await this.#foldSecretsAway();
  }

  /** The end of authority waits for no fold, so the secrets that it dropped go in one that follows. If that fails, in the next. */
  async #foldSecretsAway(): Promise<void> {
    const transaction = { tenant: this.#tenant, reads: [], timeoutMs: this.#timeoutMs, folds: 'always' } as const;
    await this.#store.transact(transaction, () => NO_CHANGES).catch(() => {});
  }

  /** Even an operation that changed nothing waits for this, since what it read may not be durable yet. */
  #flush(ran: readonly Ran[]): void {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = undefined;
    this.#flushing = this.#store.flush().then(
      () => {
        for (const { answer } of ran) answer();
      },
      (error: unknown) => {
        for (const { waiting } of ran) waiting.reject(error);
      },
    );
  }

  /** In an outage, what has waited out its deadline behind a failed batch does not get a turn of its own. */
  #shedOverdue(error: unknown): void {
    const inTime = this.#queue.findIndex(({ deadlineMs }) => deadlineMs - performance.now() > this.#timeoutMs / 10);
    const overdue = this.#queue.splice(0, inTime < 0 ? this.#queue.length : inTime);
    const unsent = error instanceof StoreError && error.inDoubt ? new StoreError('it did not answer in time') : error;
    for (const { reject } of overdue) reject(unsent);
  }
}

function runOn(books: Books, waiting: Waiting): Ran {
  const { operation, resolve, reject } = waiting;
  try {
    const result = books.run(operation);
    return { waiting, canBeLost: operation.canBeLost?.(result) ?? false, answer: () => resolve(result) };
  } catch (error) {
    return { waiting, canBeLost: false, answer: () => reject(error) };
  }
}

/** Each read once, since most calls of a batch name the same few grants. */
function readsOf(batch: readonly Waiting[]): Read[] {
  const reads: Read[] = [];
  const byKey = new Map<string, Read[]>();
  for (const { operation } of batch) {
    for (const read of operation.reads) {
      const key = 'key' in read ? read.key : '';
      const alike = byKey.get(key);
      if (
        !('limit' in read) &&
        alike?.some((each) => each.table === read.table && each.by === read.by && !('limit' in each))
      )
        continue;
      if (!alike?.push(read)) byKey.set(key, [read]);
      reads.push(read);
    }
  }
  return reads;
}
