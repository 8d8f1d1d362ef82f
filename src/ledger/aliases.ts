/** The names by which a provider speaks of a call: its own reference, and the idempotency key that it was given. */
import { STATES, type State } from '../core/request/outcome.ts';
import { digest } from '../util/json.ts';
import { DAY_MS } from '../util/time.ts';
import type { Books } from './books.ts';

/** How long an idempotency key leads to its call, and a report waits for the reply that says whose it is. */
const KEEP_MS = 30 * DAY_MS;

export const referenceId = (tool: string, reference: string): string => digest([tool, reference]).slice(-40);

export const sentId = (tool: string, idempotencyKey: string): string => digest([tool, '', idempotencyKey]).slice(-40);

export function noteSent(books: Books, tool: string, idempotencyKey: string, decisionId: string): void {
  books.put('aliases', { id: sentId(tool, idempotencyKey), decisionId, dueAtMs: books.nowMs + KEEP_MS });
}

/** Reports come in any order, so the one that is furthest on counts. */
export const furthest = (...states: readonly (State | undefined)[]): State | undefined =>
  STATES.findLast((state) => states.includes(state));

/** Keeps whose a reference is, and what was reported of it. Returns the furthest that has been. */
export function noteReference(books: Books, id: string, decisionId: string | undefined, state?: State) {
  const known = books.get('aliases', id);
  const dueAtMs = decisionId === undefined ? books.nowMs + KEEP_MS : undefined;
  const alias = { id, decisionId, state: furthest(known?.state, state), dueAtMs };
  if (known?.decisionId !== decisionId || known?.state !== alias.state) books.put('aliases', alias);
  return alias.state;
}
