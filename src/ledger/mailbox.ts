import { MINUTE_MS } from '../util/time.ts';
import { byId, type Operation } from './books.ts';
import type { InputRound, Mailbox } from './rows/messages.ts';

const KEEP_MS = MINUTE_MS;
const MAX_LETTERS = 256;
export const MAX_MAILBOX_LENGTH = 1024 * 1024;

/** Leaves letters for whichever replica waits for them. The oldest make way. */
export const leaveLetters = (id: string, to: string, texts: readonly string[]): Operation<void> => ({
  reads: [byId('marks', id)],
  apply(books) {
    const { nowMs } = books;
    const earlier = (books.get('marks', id) as Mailbox | undefined)?.letters ?? [];
    const letters = [...earlier, ...texts.map((encrypted) => ({ to, atMs: nowMs, encrypted }))]
      .filter(({ atMs }) => atMs > nowMs - KEEP_MS)
      .slice(-MAX_LETTERS);
    let length = letters.reduce((sum, { encrypted }) => sum + encrypted.length, 0);
    while (length > MAX_MAILBOX_LENGTH) length -= letters.shift()?.encrypted.length ?? 0;
    books.put('marks', { id, letters, dueAtMs: nowMs + KEEP_MS });
  },
});

/** Replaces a round, or with undefined removes it. False unless it is still as it was seen. */
export const moveRound = (
  id: string,
  seen: InputRound | undefined,
  next: InputRound | undefined,
): Operation<boolean> => ({
  reads: [byId('marks', id)],
  apply(books) {
    const row = books.get('marks', id) as InputRound | undefined;
    const isSame = seen ? row?.stamp === seen.stamp && row.state === seen.state : !row || row.dueAtMs <= books.nowMs;
    if (isSame && next) books.put('marks', next);
    else if (isSame) books.remove('marks', id);
    return isSame;
  },
});
