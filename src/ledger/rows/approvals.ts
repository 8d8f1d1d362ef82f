/** What is asked of people, and what they answered. */
import type { ApprovalTerms } from '../../core/policy/terms.ts';
import type { Parties, RecordedItem } from '../../core/records/record.ts';
import { type JsonObject, parseExact } from '../../util/json.ts';
import type { Amount } from '../../util/money.ts';
import type { BusinessEvent } from './calls.ts';

export type ApprovalState = 'pending' | 'approved' | 'rejected' | 'used' | 'expired' | 'cancelled';

/** The terms of a rule, a grant or a service; or, with `repeat`, of the ledger, when nothing else asks. */
export type Ask = ApprovalTerms & { readonly repeat?: true };

/** What an approver is shown. */
export interface ApprovalRequest extends Parties {
  /** Covers the request, the chain, the facts and whatever asked. */
  readonly digest: string;
  /** The same for the same call, whatever its facts and whatever asks. A row of an older version has none. */
  readonly call?: string | undefined;
  readonly tool: string;
  /** Every actor of the chain. None of them can answer. */
  readonly actors: readonly string[];
  readonly purpose?: string | undefined;
  /** Each item's resources, money and facts. It is JSON text, like `args`, so that no number is rounded. */
  readonly items: string;
  /** With secrets redacted. */
  readonly args: string;
  /** The same with the secrets in it, encrypted. It is erased when the approval is no longer pending. */
  readonly sealedArgs?: string | undefined;
  readonly asks: readonly Ask[];
  /** The resources that it would stand for, if they are not all those of its items. */
  readonly scope?: readonly string[] | undefined;
  /** The session of the coding agent that asks. */
  readonly run?: string | undefined;
  /** The context that the host named, if it named one. */
  readonly context?: string | undefined;
  /** Who may answer without the approver's role: those whom a rule or an operator's grant names. */
  readonly invited?: readonly string[];
  /** A rejection is remembered for each of these. */
  readonly events?: readonly BusinessEvent[] | undefined;
  /** The earlier calls and rejections that it may repeat, as JSON text. */
  readonly precedents?: string | undefined;
}

/** With its secrets redacted. */
export const argsOf = ({ args }: ApprovalRequest) => parseExact(args) as JsonObject;

export const itemsOf = ({ items }: ApprovalRequest) => parseExact(items) as unknown as RecordedItem[];

/** What an approver offers beyond the one request. */
export interface StandingTerms {
  readonly forMs: number;
  /** In all, the request itself included. */
  readonly calls?: number | undefined;
  /** Patterns, as in a grant. */
  readonly resources: readonly string[];
  /** The most that one call may move, in place of the request's own amount. */
  readonly amount?: Amount | undefined;
  /** Only for this session of a coding agent. */
  readonly run?: string | undefined;
}

/** What else a provider calls a person. An alias may exclude them, and never admits them. */
export interface Aliased {
  readonly aliases?: readonly string[] | undefined;
}

export interface Answered extends Aliased {
  readonly by: string;
  readonly atMs: number;
  /** Those that the request names, and that they were in then. */
  readonly groups?: readonly string[] | undefined;
  readonly verified: boolean;
  readonly passkey?: true | undefined;
  readonly standing?: StandingTerms | undefined;
}

/** Why a request was cancelled. The first three each make the same call a new request. */
export type CancelCause = 'facts' | 'terms' | 'repeat' | 'grant' | 'ran' | 'client';

export interface Approval extends ApprovalRequest {
  readonly id: string;
  readonly state: ApprovalState;
  readonly decisionId: string;
  /** Where it was requested in the log. */
  readonly seq: number;
  readonly createdAtMs: number;
  readonly expiresAtMs: number;
  readonly answers: readonly Answered[];
  /** Once approved so, it covers other calls too, until it expires. */
  readonly standing?: Omit<StandingTerms, 'forMs'> & { readonly used: number };
  readonly note?: string | undefined;
  /** It no longer answers for its request: it was used, cancelled, or has expired. */
  readonly closed?: true | undefined;
  readonly cause?: CancelCause | undefined;
  /** The request that the same call has opened since. */
  readonly supersededBy?: string | undefined;
  /** The approval that the same call had, and never used. */
  readonly supersedes?: string | undefined;
  readonly dueAtMs: number;
}

/** A coding agent's sub-agents last for minutes, so what stands for one of them stands for all under their root. */
export const standsUnder = ({ chain, run }: ApprovalRequest): readonly string[] =>
  run === undefined ? chain : chain.slice(0, 1);

/** Counts the pending approvals under a root grant, while it has any. */
export interface Backlog {
  readonly id: string;
  readonly waiting: number;
}
