import type { News, Schedule, SendResult } from '../../ledger/outbox.ts';
import type { Notice } from '../../ledger/rows/messages.ts';
import { SECOND_MS } from '../../util/time.ts';

export const ANSWER_WITHIN_MS = 15 * SECOND_MS;

export interface Failure {
  /** Continues "its receiver". It never quotes an address, which may be a credential. */
  readonly why: string;
  /** How long the receiver wants to be left alone. */
  readonly pauseMs?: number;
  /** It wants nothing more. */
  readonly isGone?: boolean;
  /** It will never take this notice. */
  readonly isFinal?: boolean;
}

/** A way to tell someone. Each has its own outbox and its own announcer, so that none waits for another. */
export interface Channel extends Schedule {
  /** How many notices one process sends at a time. */
  readonly atOnce: number;
  /** The news with those who are to hear of it, or undefined if this channel passes it over. */
  address(news: News): Promise<News | undefined>;
  /** One attempt, which `signal` ends. Undefined if somebody has seen to the matter meanwhile. */
  send(notice: Notice, signal: AbortSignal): Promise<SendResult | Failure | undefined>;
}
