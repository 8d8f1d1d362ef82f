/** What the ledger keeps of calls: usage, nonces, business keys and reservations. */
import type { Parties, ReservationState } from '../../core/records/record.ts';
import type { Amount, Money } from '../../util/money.ts';
import type { Quantity } from '../../util/quantity.ts';
import type { Detail, Meter } from '../meter.ts';
import type { Refund, Share } from './payments.ts';

/** What a grant and its descendants have used. */
export interface Account extends Detail {
  readonly id: string;
  readonly calls: number;
  readonly meters: Readonly<Record<string, Meter>>;
  /** For each meter, how much of its spending was its descendants'. No limit reads it. */
  readonly below?: Readonly<Record<string, string>> | undefined;
  /** For a root grant, the weight of the holds under it. */
  readonly holds?: number | undefined;
}

export interface Nonce {
  readonly id: string;
  readonly decisionId: string;
  /** The request and its caller, under the deployment's secret, if a retry is to get its answer. */
  readonly request?: string | undefined;
  readonly dueAtMs: number;
}

/** What the call that used a nonce was told. */
export interface KeptAnswer extends Nonce {
  readonly principal: string;
  /** Its outcome, encrypted. One that was too large is not kept. */
  readonly sealed: string | undefined;
  /** The tool refused it, and would again. It answers a retry although the nonce was given back. */
  readonly isFinalRefusal: boolean;
  /** It ended without its reply, which this process may still get. A retry waits for that until then. */
  readonly awaited?: { readonly process: string; readonly untilMs: number } | undefined;
}

/** What a call, or one item of a batch, says that it does. */
export interface BusinessEvent {
  readonly tool: string;
  /** The scope that its tool stated then. */
  readonly scope?: string | undefined;
  /** The arguments of its key, in their declared order and as they were spelled. */
  readonly key: readonly (readonly [name: string, text: string])[];
  readonly money?: Amount | undefined;
  /** If it is one of several payments of a key: the id of their tally, and whether an argument tells them apart. */
  readonly instalment?: { readonly of: string; readonly isNamed: boolean } | undefined;
  readonly isRefund?: true | undefined;
}

/** A business key that is taken or once was, or a person's rejection of one. */
export interface Claim {
  readonly id: string;
  /** The call that has it, or that was rejected. A key that was given back has none. */
  readonly decisionId?: string | undefined;
  readonly atMs?: number | undefined;
  readonly event?: BusinessEvent | undefined;
  /** What it shares with every event that could be the same one. */
  readonly bucket?: string | undefined;
  /** Its part in the next idempotency key, if that is not the one that its id gives. */
  readonly token?: string | undefined;
  /** Whose call it was. The keys of formats 1 and 2 have none. */
  readonly principal?: string | undefined;
  /** After an erasure, in place of the event's texts: each one's spellings, under the deployment's secret. */
  readonly concealed?: readonly (readonly string[])[] | undefined;
  /** Likewise the token, encrypted. */
  readonly sealedToken?: string | undefined;
  readonly rejection?: { readonly approvalId: string; readonly by: string; readonly note?: string | undefined };
}

/** What a reservation was made for. Dispatch and settlement must present it. */
export interface Ticket extends Parties {
  /** The decision's id. */
  readonly id: string;
  readonly tool: string;
  readonly inputDigest: string;
  readonly policyDigest: string;
  readonly expiresAtMs: number;
  /** For each grant of the chain. */
  readonly actors: readonly string[];
  readonly revisions: readonly number[];
  readonly accounts: readonly string[];
  readonly money: readonly Money[];
  /** For a batch of several payments, the money of each. */
  readonly items?: readonly Money[] | undefined;
  readonly keys: readonly string[];
  readonly nonce?: string | undefined;
  /** The most that it can use, until it first ends. */
  readonly uses?: readonly Quantity[] | undefined;
  readonly shares?: readonly Share[] | undefined;
  /** A refund has this in place of `money`. */
  readonly refund?: Refund | undefined;
  /** The account at its provider that it names. */
  readonly account?: string | undefined;
  /** Who will settle it: a process that is registered with the store, or a remote one that has this long after dispatch. */
  readonly process: string;
  readonly remoteTimeoutMs?: number | undefined;
  /** For whoever has to reconcile it: the resources, and as JSON text the arguments of its key and of its lookups. */
  readonly subject?:
    | { readonly resources: readonly string[]; readonly args: string; readonly asked?: string | undefined }
    | undefined;
  /** The approval that it used. Only its reservation knows. */
  readonly approvalId?: string | undefined;
}

/** It is kept while it is open, and for a while after an operator reconciles it, in case a late reply disagrees. */
export interface Reservation extends Ticket {
  readonly state: ReservationState;
  readonly sinceMs: number;
  readonly cause?: string | undefined;
  /** What its tool was given to recognise a repeat. */
  readonly idempotencyKey: string;
  /** What its provider calls it. */
  readonly reference?: string | undefined;
  /** The operator who said what became of it. */
  readonly reconciledBy?: string | undefined;
  /** What it adds to its root's holds. */
  readonly weight?: number | undefined;
  readonly dueAtMs?: number;
}

export interface Context {
  readonly id: string;
  /** The account of the root grant that first used it. */
  readonly root: string;
  readonly principal: string;
  /** When a tool with each label was last called. */
  readonly labels: readonly (readonly [label: string, atMs: number])[];
}

/** A large row counts against a limit once for each stretch of this length. */
const UNIT_LENGTH = 4096;

export const weightOf = (...texts: readonly (string | undefined)[]): number =>
  Math.ceil(texts.reduce((length, text = '') => length + text.length, 0) / UNIT_LENGTH);
