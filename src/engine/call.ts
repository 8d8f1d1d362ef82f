import type { Authentication } from '../core/grants/assurance.ts';
import { freeze } from '../core/request/freeze.ts';
import type { ServerMemory } from '../core/request/resolver.ts';
import type { Tool } from '../core/request/tool.ts';
import type { Ticket } from '../ledger/rows/calls.ts';
import type { AgentSetting } from '../resolve/workspace/worksite.ts';
import { type ReasonCode, refusal } from '../util/errors.ts';
import { isObject, type JsonObject } from '../util/json.ts';
import { checkedName } from './admin/operator.ts';
import type { Outcome } from './outcome.ts';
import type { Reply } from './reply.ts';

/** What the host says about a call. None of it should come from the model unchecked. */
export interface CallOptions {
  /** The one grant that the call is made under. */
  grant: string;
  /** Who is calling. It must be the grant's actor, which is the default. */
  actor?: string | undefined;
  /** A call with a nonce that was dispatched before, under the same root grant, is a duplicate. */
  nonce?: string | undefined;
  purpose?: string | undefined;
  /** Names one run of the agent's memory. The default is the root grant's own context. */
  context?: string | undefined;
  /** Scores or flags from the host. Only rules that ask for approval can read them. */
  hints?: Readonly<Record<string, string | number | boolean>> | undefined;
  signal?: AbortSignal | undefined;
}

export interface AgentCall extends AgentSetting {
  /** The client's session. An approval can stand for it. */
  readonly run: string;
  /** The decision since which the call has waited for a person. */
  readonly askedIn?: string | undefined;
  /** Those of the grant's chain, whose rules say which files are secret. */
  readonly actors?: readonly string[] | undefined;
}

/** A call as a way in hands it over. */
export interface Call {
  /** `service/tool`, as the caller wrote it. */
  readonly action: string;
  /** Undefined if it is not declared. */
  readonly tool: Tool | undefined;
  readonly args: unknown;
  /** The schemas that the tool's server gives. */
  readonly schemas?: readonly JsonObject[];
  /** What the way in has learnt of that server. */
  readonly memory?: ServerMemory;
  /** Why the way in could not read the call or reach its server. The call is refused for that, and recorded. */
  readonly fault?: unknown;
  readonly options: CallOptions;
  /** How the caller logged in, on a way in that has credentials. */
  readonly authentication?: Authentication | undefined;
  /** Set if another process will send the call. It names the obligations that it can meet. */
  readonly remote?: {
    readonly obligations: readonly string[];
    /** It will not come back for step 8. */
    readonly leavesAtOnce?: boolean;
  };
  /** Its asker acts on the answer alone, so no obligation would be met. */
  readonly isOnlyAsked?: boolean;
  /** An operator's key describes it, and no agent's token. */
  readonly isVouchedFor?: boolean;
  /** Set by the host of a coding agent. */
  readonly agent?: AgentCall | undefined;
  /** Set if a retry under its nonce is to get its answer. */
  readonly retriable?: Retriable;
}

export interface Retriable {
  /** Stands for the request and its caller. */
  readonly request: string;
  /** Is given each outcome of the call. It queues its commit at once, ahead of the settlement's. */
  keep(ticket: Ticket, outcome: Outcome, ended: Reply<unknown>['ended']): Promise<void>;
}

/** What whoever sends a call is given besides its arguments. */
export interface Dispatch {
  readonly decisionId: string;
  /** The same for each attempt at one business key, or else the decision's id. Give it to an upstream that takes one. */
  readonly idempotencyKey: string;
  /** If the service takes signed receipts in place of an inspection, this call's. Give it to the service. */
  readonly receipt: string | undefined;
  /** Aborts at the timeout, or when the caller cancels. */
  readonly signal: AbortSignal;
  /** Throws unless `args` is, field for field, what was decided. Call it on what you are about to send. */
  verify(args: unknown): void;
  /** Restarts the timeout. */
  progress(): void;
}

/** Takes the checked arguments to the tool. `recheck` says why a call that must wait for more input may not go on. */
export type Send<Value> = (
  args: JsonObject,
  dispatch: Dispatch,
  recheck: () => Promise<readonly ReasonCode[]>,
) => Promise<Reply<Value>>;

const NO_HINTS: JsonObject = Object.freeze({});

/** The host's claims, checked and copied, so that nothing in them can change while the call waits. */
export function claimsOf({ grant, actor, nonce, purpose, context, hints, signal }: CallOptions) {
  for (const [what, value] of [
    ['actor', actor],
    ['nonce', nonce],
    ['purpose', purpose],
    ['context', context],
  ]) {
    if (value !== undefined) checkedName(`the ${what}`, value);
  }
  if (signal != null && typeof signal.addEventListener !== 'function') {
    throw refusal('ARGUMENTS_INVALID', 'the signal must be an AbortSignal');
  }
  const frozen = hints === undefined ? NO_HINTS : freeze(hints, { requestBytes: 65_536, nesting: 2 });
  if (!isObject(frozen) || Object.values(frozen).some((hint) => typeof hint === 'object')) {
    throw refusal('ARGUMENTS_INVALID', 'each hint must be a number, a boolean or text');
  }
  return { grant, actor, nonce, purpose, context, hints: frozen };
}

export type Claims = ReturnType<typeof claimsOf>;
