/** The only operations that delete or change lines of evidence. */
import type { Entry } from '../../core/records/record.ts';
import type { Rewrite } from '../../store/rows.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import { HOUR_MS } from '../../util/time.ts';
import { type Books, byId, type Operation } from '../books.ts';
import { rolledBack } from '../force.ts';
import type { Pruning, Published, Turn } from '../rows/upkeep.ts';

export const PRUNING = byId('marks', 'pruning');

export const UNPRUNED: Pruning = { id: PRUNING.key, revision: 0, archived: 0, deleted: 0 };

export const pruningIn = (books: Books): Pruning => (books.get('marks', PRUNING.key) as Pruning) ?? UNPRUNED;

/** The log as it was when some of its lines were read. */
export interface Seen extends Pruning {
  readonly epoch: number;
}

/** Does `work` only if those lines are still the store's, and returns the state that it leaves. */
export const ifUnchanged = (seen: Seen, work: (books: Books) => Partial<Pruning>): Operation<Seen> => ({
  reads: [PRUNING],
  apply(books) {
    if (books.era.isHalted) throw new ProcuraError([rolledBack]);
    const { epoch, revision } = seen;
    if (books.era.epoch !== epoch || pruningIn(books).revision !== revision)
      throw refusal('EVIDENCE_BUSY', 'another archive or erasure is changing the log.\nTry again when it has ended.');
    const next = { ...pruningIn(books), ...work(books), revision: revision + 1 };
    books.put('marks', next);
    return { ...next, epoch };
  },
});

/** Replaces lines, or with undefined deletes them. The record that accounts for that is in the same commit. */
export const rewrite = (seen: Seen, lines: readonly Rewrite[], entry?: Entry) =>
  ifUnchanged(seen, (books) => {
    for (const [seq, line] of lines) books.rewrite(seq, line);
    if (entry) books.record(entry);
    return {};
  });

export const TURN = byId('marks', 'archiving');

/** Whether this process may archive now. It saves work, and no more: `ifUnchanged` keeps two archives apart. */
export const takeTurn = (process: string, departed: readonly string[]): Operation<boolean> => ({
  reads: [TURN],
  apply(books) {
    const turn = books.get('marks', TURN.key) as Turn | undefined;
    if (turn && books.nowMs < turn.dueAtMs && ![process, ...departed].includes(turn.process)) return false;
    books.put('marks', { id: TURN.key, process, dueAtMs: books.nowMs + 6 * HOUR_MS });
    return true;
  },
});

export const endTurn = (process: string): Operation<void> => ({
  reads: [TURN],
  apply(books) {
    if ((books.get('marks', TURN.key) as Turn | undefined)?.process === process) books.remove('marks', TURN.key);
  },
});

/** Each has a list of its own, so that frequent receipts do not push out a monthly export. */
export const WAYS = ['checkpoint', 'export', 'receipt', 'archive'] as const;

export type Publication = (typeof WAYS)[number];

const MAX_PUBLISHED = 64;

export const publishedBy = (way: Publication) => byId('marks', `published ${way}`);

/** Someone may now hold a checkpoint of this size, so a later file must be able to show that it extends that. */
export const publish = (way: Publication, size: number): Operation<void> => ({
  reads: [publishedBy(way)],
  apply(books) {
    const { key: id } = publishedBy(way);
    const { sizes = [] } = (books.get('marks', id) as Published | undefined) ?? {};
    if (!sizes.includes(size)) books.put('marks', { id, sizes: [...sizes, size].slice(-MAX_PUBLISHED) });
  },
});
