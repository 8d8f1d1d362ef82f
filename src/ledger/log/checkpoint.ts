import { byId, type Operation } from '../books.ts';
import type { Tables } from '../rows/tables.ts';

export const LATEST = 'latest';

/**
 * Keeps a checkpoint unless a larger one is there. A line's leaf never changes, so all who sign at once compute the same tree,
 * and the subtrees since the checkpoint that each began from leave no gap. That fails if the store has gone back in
 * time since `epoch`, when the lines were read: then it keeps nothing, and returns false.
 */
export const advance = (
  next: Tables['checkpoints'],
  subtrees: readonly Tables['subtrees'][],
  epoch: number,
): Operation<boolean> => ({
  reads: [byId('checkpoints', LATEST)],
  apply(books) {
    if (books.era.isHalted || books.era.epoch !== epoch || books.nextSeq < next.size) return false;
    if ((books.get('checkpoints', LATEST)?.size ?? 0) >= next.size) return true;
    books.put('checkpoints', next);
    for (const subtree of subtrees) books.put('subtrees', subtree);
    return true;
  },
});
