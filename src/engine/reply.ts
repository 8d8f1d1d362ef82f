/** What a tool's reply means for the ledger, and what its caller is told. Gateways report replies; only this reads them. */

import type { Declaration } from '../core/request/declaration.ts';
import { type OutcomeTerms, referenceIn, scalarAt, stateIn } from '../core/request/outcome.ts';
import { type Metered, usedIn } from '../core/request/uses.ts';
import type { EndCause, Ending } from '../ledger/settle.ts';
import { codesOf, type Reason } from '../util/errors.ts';
import { type Outcome, refused } from './outcome.ts';

/**
 * How a call ended, as whoever sent it saw. `code` is the protocol's own, such as an HTTP status. `data` is what the
 * tool said, as JSON, for a declaration that reads it.
 */
export type Reply<Value> =
  | { readonly ended: 'succeeded'; readonly value: Value; readonly code?: unknown; readonly data?: unknown }
  | { readonly ended: 'error_reply'; readonly error: unknown; readonly code?: unknown; readonly data?: unknown }
  | { readonly ended: 'never_left'; readonly reasons: readonly Reason[] }
  /** `error` is a reply that does not say how the call ended. */
  | { readonly ended: 'lost' | 'timeout' | 'cancelled'; readonly error?: unknown };

export const neverLeft = (reasons: readonly Reason[]): Reply<never> => ({ ended: 'never_left', reasons });

/** What a call's declaration says of its replies. A remote enforcement point is given it too. */
export interface ReplyTerms {
  /** It has money or a business key, so an uncertain end leaves a hold. */
  readonly canHold: boolean;
  readonly noEffect: NoEffect;
  readonly outcome?: OutcomeTerms | undefined;
  readonly uses?: readonly Metered[] | undefined;
}

export function replyTermsOf(tool: Declaration | undefined, canHold: boolean): ReplyTerms {
  const { errors, outcome, uses } = tool ?? {};
  const noEffect = typeof errors === 'object' ? errors['no-effect'] : errors === 'no-effect';
  if (!outcome) return { canHold, noEffect, uses };
  const { field, reference, done, pending, failed } = outcome;
  return { canHold, noEffect, uses, outcome: { field, reference, done, pending, failed } };
}

/** A remote enforcement point need not say why a call never left. */
const UNEXPLAINED: Reason = { code: 'SERVICE_UNAVAILABLE', detail: 'the call was not sent' };

const UNKNOWN = 'The call was sent, but its outcome is unknown. Check whether it took effect before you repeat it.';
const HELD =
  'The call was sent, but its outcome is unknown. Do not repeat it: it is on hold until an operator has checked.';

const PENDING = 'The call ran, and its provider has yet to complete it. Do not repeat it.';

interface Read<Value> {
  readonly cause: EndCause;
  readonly ending?: Ending | undefined;
  readonly outcome: Outcome<Value>;
}

export function readReply<Value>(
  decisionId: string,
  reply: Reply<Value>,
  terms: ReplyTerms,
  explain: boolean,
): Read<Value> {
  const { canHold, outcome, uses } = terms;
  if (reply.ended === 'never_left') {
    const { reasons } = reply;
    const ending = { reasonCodes: reasons.length > 0 ? codesOf(reasons) : undefined };
    const told = refused(decisionId, reasons.length > 0 ? reasons : [UNEXPLAINED], explain);
    return { cause: 'never_left', ending, outcome: told };
  }
  if (reply.ended !== 'succeeded' && reply.ended !== 'error_reply') {
    const { ended: cause, ...said } = reply;
    return { cause, outcome: { status: 'outcome_unknown', decisionId, message: canHold ? HELD : UNKNOWN, ...said } };
  }
  const { data } = reply;
  const ending = (outcome || uses) && { reference: referenceIn(outcome, data), used: uses && usedIn(uses, data) };
  const cause = causeOf(reply, terms);
  const said = reply.ended === 'succeeded' ? reply.value : reply.error;
  const told = (): Outcome<Value> => {
    const value = said as Value;
    if (cause === 'succeeded') return { status: 'done', decisionId, message: 'The call ran.', value };
    if (cause === 'pending') return { status: 'done', decisionId, message: PENDING, value, pending: true };
    return canHold && cause !== 'no_effect'
      ? { status: 'outcome_unknown', decisionId, message: HELD, error: said }
      : { status: 'failed', decisionId, message: 'The tool answered with an error.', error: said };
  };
  return { cause, ending, outcome: told() };
}

type Answered = Extract<Reply<unknown>, { ended: 'succeeded' | 'error_reply' }>;

function causeOf({ ended, code, data }: Answered, { canHold, noEffect, outcome }: ReplyTerms): EndCause {
  // A redirect may follow a payment, or stand in its place. Where that matters, it is not taken for a success.
  if (ended === 'error_reply' || (canHold && /^3\d\d$/.test(String(code)))) {
    const hasFailed = stateIn(outcome, meansNoEffect(true, code) ? data : undefined, code) === 'failed';
    return hasFailed || meansNoEffect(noEffect, code) ? 'no_effect' : 'error_reply';
  }
  const state = stateIn(outcome, data, code);
  if (state) return state === 'failed' ? 'no_effect' : state === 'pending' ? state : 'succeeded';
  // Once a declaration says what a success looks like, nothing else passes for one.
  const isUnclear =
    outcome && (outcome.done.length > 0 || (outcome.field && scalarAt(data, outcome.field) === undefined));
  return isUnclear ? 'unclear_reply' : 'succeeded';
}

// Which errors show that a tool did nothing, so that the money and the business key of its call can be freed.

/** All errors that can, or those with these codes. */
export type NoEffect = boolean | readonly (string | number)[];

/** What Node, undici and the clients built on them throw when a request may have arrived and its answer did not. */
const NO_ANSWER =
  /^(ECONNRESET|ECONNABORTED|EPIPE|E(SOCKET)?TIMEDOUT|ERR_(SOCKET|STREAM|HTTP2|CANCELED|NETWORK)\w*|HPE_\w+|UND_ERR_\w+|ABORT_ERR)$/;
const NO_ANSWER_NAME = /Abort|Timeout|ConnectionError/;

/** HTTP's redirects and server errors; JSON-RPC's internal error; MCP's closed connection and timeout further on. */
const UNCERTAIN_STATUS = /^([35]\d\d|-32603|-3200[01])$/;

const MAX_CAUSES = 4;

/**
 * A proxy answers 502 after the bank has paid, a redirect often follows an effect, and a broken connection is no answer
 * at all. So each of these counts only where it is listed.
 */
function meansNoEffect(noEffect: NoEffect, code: unknown): boolean {
  if (typeof noEffect !== 'boolean') return noEffect.some((listed) => listed === code);
  return noEffect && !UNCERTAIN_STATUS.test(String(code)) && !NO_ANSWER.test(String(code));
}

/** The code of what a handler threw. Clients wrap an answer's status, or a network's error, in errors of their own. */
export function codeOfThrown(error: unknown, depth = 0): unknown {
  if (typeof error !== 'object' || error === null || depth > MAX_CAUSES) return undefined;
  const { status, statusCode, response, code, cause, name } = error as Record<string, unknown>;
  const answer = (response ?? {}) as Record<string, unknown>;
  const answered = status ?? statusCode ?? answer.status ?? answer.statusCode;
  if (answered !== undefined) return answered;
  if (typeof code !== 'string' && NO_ANSWER_NAME.test(`${name} ${error.constructor?.name}`)) return 'ABORT_ERR';
  return code ?? codeOfThrown(cause, depth + 1);
}
