/** Bounds the records of refused credentials across replicas, so that an agent whose access has ended cannot fill the disk. */

import type { ChangeEntry } from '../../core/records/record.ts';
import { MINUTE_MS } from '../../util/time.ts';
import { byId, type Operation } from '../books.ts';
import { keepExpired, stateReads } from '../force.ts';
import type { Tables } from '../rows/tables.ts';

const WINDOW_MS = MINUTE_MS;
const MAX_CAUSES = 10;

export interface Refusal {
  /** The id of its holder's row. No agent can make itself a new holder, as it can new tokens and grants. */
  readonly holder: string;
  /** What tells it from the holder's other refusals. */
  readonly cause: string;
  readonly entry: ChangeEntry;
}

/** What was recorded of one holder, until `dueAtMs`. */
interface Recorded {
  readonly id: string;
  readonly causes: readonly string[];
  readonly dueAtMs: number;
}

function inWindow(row: Tables['marks'] | undefined, nowMs: number): Recorded | undefined {
  const recorded = row as Recorded | undefined;
  return recorded && nowMs < recorded.dueAtMs ? recorded : undefined;
}

export function isNews({ cause }: Refusal, row: Tables['marks'] | undefined, nowMs: number): boolean {
  const causes = inWindow(row, nowMs)?.causes ?? [];
  return causes.length < MAX_CAUSES && !causes.includes(cause);
}

export const noteRefusal = (refusal: Refusal): Operation<void> => ({
  reads: [byId('marks', refusal.holder), ...stateReads(refusal.entry.chain ?? [])],
  apply(books) {
    keepExpired(books, refusal.entry.chain ?? []);
    const row = books.get('marks', refusal.holder);
    if (!isNews(refusal, row, books.nowMs)) return;
    const { causes = [], dueAtMs = books.nowMs + WINDOW_MS } = inWindow(row, books.nowMs) ?? {};
    const recorded: Recorded = { id: refusal.holder, causes: [...causes, refusal.cause], dueAtMs };
    books.put('marks', recorded);
    books.record(refusal.entry);
  },
});
