/** What waits to be told: to people, and to other replicas. */

/** What a channel has yet to say: how an approval stands, that there is a hold, or all that waits for a person. */
export interface Notice {
  readonly kind: 'approval' | 'hold' | 'summary' | 'reminder';
  readonly id: string;
  /** A person's id. Their address is never stored. */
  readonly to?: string | undefined;
  readonly sinceMs: number;
  readonly failures: number;
  /** When it may next be sent. While a process is sending it, that is the end of its lease. */
  readonly nextAtMs: number;
  readonly sender?: string | undefined;
  /** There has been more news since its sender took it. */
  readonly isOvertaken?: true | undefined;
}

/** How much a person has been told in the present period. */
export interface Pace {
  readonly to: string;
  readonly sinceMs: number;
  readonly count: number;
  readonly hasSummary?: true;
}

/** What a person was last told of an approval, and what finds their first message about it. */
export interface Told {
  readonly to: string;
  readonly state: string;
  readonly message: string;
}

/** Whom one channel has told of one approval. */
export interface Thread {
  readonly id: string;
  readonly told: readonly Told[];
  readonly dueAtMs: number;
}

export interface Outbox {
  readonly id: string;
  readonly v: 1;
  /** The first record of the log that has not been searched for news. */
  readonly seq: number;
  readonly notices: readonly Notice[];
  readonly paces?: readonly Pace[] | undefined;
  readonly pausedUntilMs?: number;
}

/** What one caller's MCP clients have told a replica that another is waiting to hear. */
export interface Mailbox {
  readonly id: string;
  readonly letters: readonly { readonly to: string; readonly atMs: number; readonly encrypted: string }[];
  readonly dueAtMs: number;
}

/** Input for an MCP call that waits at another replica, and then that one's answer. */
export interface InputRound {
  readonly id: string;
  readonly stamp: string;
  readonly state: 'offered' | 'taken' | 'answered';
  readonly encrypted: string;
  readonly dueAtMs: number;
}
