/** The rows that outlast a call: its payment, its provider's names for it, and what rules remember of it. */
import type { Parties } from '../../core/records/record.ts';
import type { State } from '../../core/request/outcome.ts';
import type { Money } from '../../util/money.ts';
import type { Meter } from '../meter.ts';

/** What a call gives back. */
export interface Refund extends Money {
  /** The payment's decision, and the accounts that paid it. */
  readonly payment: string;
  readonly accounts: readonly string[];
  /** The item of a batch that it names, counted from 0. */
  readonly item?: number | undefined;
}

/** A refund, as its payment has it from the moment that it is reserved. */
export interface Return extends Money {
  readonly id: string;
  readonly item?: number | undefined;
  readonly isConfirmed?: true | undefined;
}

/** Like its business key, it is kept for good. A refund that is confirmed has one too, since it may also fail later. */
export interface Payment extends Parties {
  /** The decision's id. */
  readonly id: string;
  readonly tool: string;
  readonly accounts: readonly string[];
  readonly money: readonly Money[];
  /** For a batch, that of each item. */
  readonly items?: readonly Money[] | undefined;
  readonly keys: readonly string[];
  readonly nonce?: string | undefined;
  readonly spentAtMs: number;
  readonly reference?: string | undefined;
  readonly account?: string | undefined;
  readonly shares?: readonly Share[] | undefined;
  readonly refund?: Refund | undefined;
  readonly returns?: readonly Return[] | undefined;
  readonly isReversed?: true | undefined;
  /** The items of a batch that were reversed by themselves. */
  readonly reversedItems?: readonly number[] | undefined;
  /** It was spent before stores kept payments, and has been rebuilt from the evidence. */
  readonly isRebuilt?: true | undefined;
}

/** Leads from a provider's reference, or from an idempotency key, to its call. */
export interface Alias {
  readonly id: string;
  readonly decisionId?: string | undefined;
  /** The furthest that its provider has reported. */
  readonly state?: State | undefined;
  readonly dueAtMs?: number | undefined;
}

export interface Tally {
  readonly id: string;
  readonly meter: Meter;
  /** Of an invoice's instalments. */
  readonly currency?: string | undefined;
  /** When all of it has left its windows. */
  readonly dueAtMs?: number | undefined;
}

/** The last value that a fact was seen to have, concealed. */
export interface Sighting {
  readonly id: string;
  readonly value: string;
  readonly changedAtMs?: number | undefined;
}

/** What one call adds to a tally. */
export interface Share {
  readonly id: string;
  readonly amount: number;
  /** Shortest first. With none, it counts for good. */
  readonly windowsMs: readonly number[];
  /** It counts the call, whatever becomes of its money. */
  readonly isCount?: true | undefined;
  /** What an invoice's instalments may come to. */
  readonly upTo?: { readonly currency: string; readonly minor: number } | undefined;
  /** The last item of a batch that adds to those, counted from 1. */
  readonly item?: number | undefined;
}
