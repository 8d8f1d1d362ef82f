import type { ReasonCode } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import { type Amount, isCurrency } from '../../util/money.ts';
import type { StatedQuantity } from '../../util/quantity.ts';
import type { Authentication } from '../grants/assurance.ts';
import type { Alternative, Requirement } from '../grants/ceiling.ts';
import type { Grant, GrantState } from '../grants/chain.ts';
import type { RuntimeDecision } from '../policy/contract.ts';
import type { Reading } from '../policy/lookback.ts';
import type { Effect } from '../request/resolver.ts';

export const RECORD_VERSION = 2;

/** Who acted for whom. */
export interface Parties {
  readonly principal: string;
  readonly actor: string;
  readonly grant: string;
  /** Grant ids, root first. */
  readonly chain: readonly string[];
}

export const partiesOf = ({ id, path, statement }: Grant): Parties => ({
  principal: statement.principal.id,
  actor: statement.actor.id,
  grant: id,
  chain: path,
});

/** Who made an administrative change, and in which capacity. */
export interface Author {
  readonly by: string;
  readonly as: 'operator' | 'actor' | 'principal';
}

export interface DecisionEntry extends Partial<Parties> {
  /** An evaluation answers a question about a call. It reserves nothing, and no call leaves on it. */
  readonly type: 'decision' | 'evaluation';
  readonly decisionId: string;
  readonly tool: string;
  /** The final answer, after the ledger's claims, limits and approvals. */
  readonly effect: RuntimeDecision['effect'];
  readonly reasonCodes: readonly ReasonCode[];
  readonly reasons?: readonly string[] | undefined;
  /** Null if no policy was in force. */
  readonly policyDigest: string | null;
  readonly approvalId?: string | undefined;
  /** What `decide` said, where the ledger then changed the answer. */
  readonly decided?: Pick<RuntimeDecision, 'effect' | 'reasonCodes'> | undefined;
  /** Observe mode was on. `observed` is the answer that it waived, which `reasons` then explain. */
  readonly observe?: true | undefined;
  readonly observed?: Pick<DecisionEntry, 'effect' | 'reasonCodes'> | undefined;
  readonly grantDigests?: readonly string[] | undefined;
  readonly requestDigest?: string;
  readonly inputDigest?: string;
  readonly stateVersion?: string;
  readonly decidedAt?: string;
  readonly agentVersion?: string;
  readonly authentication?: Omit<Authentication, 'claims'> | undefined;
  /** Only those that a rule read. */
  readonly claims?: JsonObject | undefined;
  readonly riskClass?: string;
  readonly context?: string | undefined;
  /** The session of a coding agent that made the call. */
  readonly run?: string | undefined;
  /** That call has waited for a person since this earlier decision. */
  readonly askedIn?: string | undefined;
  /** The call ran in Procura's sandbox. */
  readonly confined?: true | undefined;
  /** It is a server's request to the agent's client. */
  readonly fromServer?: true | undefined;
  /** Another process was to send the call, so its transitions are what that process reported. */
  readonly remote?: true | undefined;
  readonly verbs?: readonly string[];
  readonly purpose?: string | undefined;
  /** One for a plain call, and one for each item of a batch. */
  readonly items?: readonly RecordedItem[];
  /** Only those that a rule, a limit or the business key read. */
  readonly args?: JsonObject | undefined;
  /** A secret or a part of a URL is hidden in `args`, so they are not quite what was read. */
  readonly masked?: true | undefined;
  /** The fields that were too large to keep whole. Such a record cannot be decided again. */
  readonly abridged?: readonly string[] | undefined;
  /** The version of what rules mean under which it was decided. A record without one has version 1. */
  readonly semantics?: number | undefined;
  /** The dotted paths of the business key, and of a batch's list. */
  readonly keyArgs?: readonly string[] | undefined;
  readonly each?: string | undefined;
  /** The dotted paths of the amount and the currency, if the caller could choose among budgets in several. */
  readonly moneyArgs?: readonly string[] | undefined;
  /** The grants of the chain that were not active, by id. */
  readonly standings?: Readonly<Record<string, GrantState['state']>> | undefined;
  readonly principalBlocked?: true | undefined;
  readonly actorBlocked?: true | undefined;
  /** The tool declares facts, and the decision had none. */
  readonly factsMissing?: true | undefined;
  /** The facts whose system of record knew nothing of an item. */
  readonly factsNotFound?: readonly string[] | undefined;
  /** It is a refund: of this decision's payment, or with null of none that was found. */
  readonly refunds?: string | null | undefined;
  /** The item of that batch which it names, counted from 0. */
  readonly refundsItem?: number | undefined;
  /** The most that it could use. */
  readonly uses?: readonly StatedQuantity[] | undefined;
  /** The rates at which budgets in other currencies count its money. */
  readonly rates?: readonly { grant: string; from: string; to: string; rate: string }[] | undefined;
  readonly hints?: JsonObject | undefined;
  readonly seen?: readonly string[] | undefined;
  /** What the service required, and what it got in its place if that was above the ceiling. */
  readonly inspection?: (Requirement & { readonly alternative: Alternative | undefined }) | undefined;
  readonly rules?: readonly string[] | undefined;
  readonly obligations?: readonly string[] | undefined;
  readonly shadow?: ShadowEntry | undefined;
}

/** What a bundle in shadow would have decided, where that differs. It had no part in the answer. */
export interface ShadowEntry {
  readonly version: number;
  readonly policyDigest: string;
  readonly change: string;
  readonly effect: RuntimeDecision['effect'];
  readonly reasonCodes: readonly string[];
  readonly rules: readonly string[];
}

export interface RecordedItem {
  /** Such as a shell command, with its secrets masked. */
  readonly summary?: string | undefined;
  readonly resources: readonly string[];
  /** Only where they say more than that the item does all the call's verbs to all its resources. */
  readonly effects?: readonly (Omit<Effect, 'resources'> & { readonly resources: readonly string[] })[] | undefined;
  /** The other names that rules were held against, and the resources that were folders. */
  readonly aliases?: readonly string[] | undefined;
  readonly folders?: readonly string[] | undefined;
  /** Those that no grant can cover. */
  readonly forbidden?: readonly string[] | undefined;
  readonly money?: Amount | undefined;
  readonly facts?: JsonObject | undefined;
  readonly history?: readonly Reading[] | undefined;
}

export type ReservationState = 'reserved' | 'dispatched' | 'committed' | 'released' | 'unknown';

export interface TransitionEntry extends Parties, Partial<Author> {
  readonly type: 'transition';
  readonly decisionId: string;
  readonly tool: string;
  /**
   * `ended` closes a call that did not succeed and has nothing to hold. `pending` is held, like `unknown`, but its provider
   * has it. `reversed` undoes `committed`.
   */
  readonly state: ReservationState | 'ended' | 'pending' | 'reversed';
  readonly cause?: string;
  /** How its provider told of it, if not in the call's own reply. */
  readonly source?: 'webhook' | 'lookup' | undefined;
  /** What its provider calls it. */
  readonly reference?: string | undefined;
  /** The items of a batch that were reversed, counted from 1, if the others stand. */
  readonly only?: readonly number[] | undefined;
  /** What counts for it of the quantities that it reserved. */
  readonly used?: readonly StatedQuantity[] | undefined;
  readonly reasonCodes?: readonly ReasonCode[] | undefined;
  readonly reason?: string | undefined;
}

export interface ChangeEntry extends Partial<Parties>, Partial<Author> {
  readonly type:
    | `grant.${'issued' | 'delegated' | 'suspended' | 'resumed' | 'renewed' | 'revoked' | 'superseded' | 'refused'}`
    | `${'principal' | 'actor'}.${'blocked' | 'unblocked'}`
    | `approval.${'requested' | 'approved' | 'rejected' | 'refused' | 'expired' | 'cancelled' | 'revoked' | 'restored'}`
    | `${'agent' | 'operator' | 'passkey'}.${'added' | 'removed'}`
    | `inspection.${'granted' | 'refused'}`
    | `policy.${'signed' | 'released' | 'rolled_back'}`
    | 'elicitation.declined'
    | `account.${'connected' | 'disconnected' | 'lapsed'}`
    | `tenant.${'added' | 'changed' | 'removed' | 'restored'}`
    | 'link.issued'
    | 'reply.masked'
    | 'run.started'
    | `token.${'revoked' | 'refused'}`
    | 'evidence.archived'
    | 'key.rotated'
    | 'store.resumed'
    | 'tool.pinned';
  readonly [detail: string]: unknown;
}

/** Accounts for the records that one commit of an erasure changed. */
export interface ErasureEntry extends Partial<Parties>, Author {
  readonly type: 'evidence.erased';
  readonly reason?: string | undefined;
  /** The `seq` of those that lost all that can be erased, and of those that lost only a note. */
  readonly records: readonly number[];
  readonly notes: readonly number[];
  /** By `seq`, the digest of what is left of each line of version 1. */
  readonly remains?: Readonly<Record<number, string>> | undefined;
  /** Over those three, under the deployment's secret. */
  readonly seal: string;
}

export type Entry = DecisionEntry | TransitionEntry | ChangeEntry | ErasureEntry;

/** One line of a tenant's log, as `line.ts` writes it. `seq` counts from 0 with no gaps, in commit order. */
export type EvidenceRecord = Entry & {
  readonly v: number;
  readonly tenant: string;
  readonly seq: number;
  readonly time: string;
  /** Stands for the data of its call, which an operator has erased. */
  readonly erased?: string | true;
  /** Stands for its `note` or its `reason`, likewise. */
  readonly noteErased?: string | true;
};

export const isDecision = (record: EvidenceRecord): record is Extract<EvidenceRecord, DecisionEntry> =>
  record.type === 'decision' || record.type === 'evaluation';

export const costsIn = (quantities: readonly StatedQuantity[] = []) =>
  quantities.filter(({ unit }) => isCurrency(unit));

/** Whether it pays or costs money, or may have before it was erased. A refund does not: it counts on its payment. */
export const mayMoveMoney = ({ erased, refunds, items = [], uses }: DecisionEntry & { erased?: unknown }): boolean =>
  erased !== undefined || (refunds === undefined && items.some(({ money }) => money)) || costsIn(uses).length > 0;

export const resourcesOf = (items: readonly RecordedItem[] = []): string[] => [
  ...new Set(items.flatMap(({ resources }) => resources)),
];
