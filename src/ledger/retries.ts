/** The answers that are kept for a caller who did not get one, and sends the same request again under the same nonce. */
import { digest } from '../util/json.ts';
import { DAY_MS } from '../util/time.ts';
import { type Books, byId, type Operation, type Read } from './books.ts';
import type { KeptAnswer } from './rows/calls.ts';
import type { Tables } from './rows/tables.ts';

const KEEP_ANSWER_MS = DAY_MS;

/** A nonce counts under one root grant. */
export const nonceId = (rootAccount: string, nonce: string): string => digest([rootAccount, nonce]);

const answerId = (nonce: string): string => `answer ${nonce}`;

export const isKeptAnswer = (row: Tables['marks']): row is KeptAnswer => row.id.startsWith(answerId(''));

export const retryReads = (nonce: string): Read[] => [byId('nonces', nonce), byId('marks', answerId(nonce))];

/** It is safe to repeat, and in any order: a provisional answer never replaces the call's own reply. */
export const keepAnswer = (nonce: string, answer: Omit<KeptAnswer, 'id' | 'dueAtMs'>): Operation<void> => ({
  reads: retryReads(nonce),
  apply(books) {
    const { decisionId, awaited } = answer;
    const kept = books.get('marks', answerId(nonce)) as KeptAnswer | undefined;
    if ((books.get('nonces', nonce)?.decisionId ?? decisionId) !== decisionId) return;
    if (awaited && kept?.decisionId === decisionId) return;
    books.put('marks', { ...answer, id: answerId(nonce), dueAtMs: books.nowMs + KEEP_ANSWER_MS });
  },
});

/** The call that this same request has made before, with its answer if that is kept. */
export function firstCall(books: Books, nonce: string, request: string) {
  const unexpired = <Row extends { dueAtMs: number }>(row?: Row) =>
    row && books.nowMs < row.dueAtMs ? row : undefined;
  const used = unexpired(books.get('nonces', nonce));
  const kept = unexpired(books.get('marks', answerId(nonce)) as KeptAnswer | undefined);
  // A call that had no effect gives its nonce back.
  const first = used ?? (kept?.isFinalRefusal ? kept : undefined);
  if (first?.request !== request) return undefined;
  return { decisionId: first.decisionId, kept: kept?.decisionId === first.decisionId ? kept : undefined };
}

export const dropAnswers = (rows: readonly KeptAnswer[]): Operation<void> => ({
  reads: rows.map(({ id }) => byId('marks', id)),
  apply(books) {
    for (const { id } of rows) books.remove('marks', id);
  },
});
