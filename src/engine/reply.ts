/** What a tool's reply means for the ledger, and what its caller is told. Gateways report replies; only this reads them. */

import type { Declaration } from '../core/request/declaration.ts';
import type { Cause } from '../ledger/settle.ts';
import type { Reason } from '../util/errors.ts';
import { type Outcome, refused } from './outcome.ts';

/** How a call ended, as whoever sent it saw. `code` is the protocol's own, such as an HTTP status. */
export type Reply<Value> =
  | { readonly ended: 'succeeded'; readonly value: Value; readonly code?: unknown }
  | { readonly ended: 'error_reply'; readonly error: unknown; readonly code?: unknown }
  | { readonly ended: 'never_left'; readonly reasons: readonly Reason[] }
  /** `error` is a reply that does not say how the call ended. */
  | { readonly ended: 'lost' | 'timeout' | 'cancelled'; readonly error?: unknown };

export const neverLeft = (reasons: readonly Reason[]): Reply<never> => ({ ended: 'never_left', reasons });

/** What a call's declaration says of its replies. */
export interface ReplyTerms {
  /** It has money or a business key, so an uncertain end leaves a hold. */
  readonly canHold: boolean;
  readonly noEffect: NoEffect;
}

/** A remote enforcement point need not say why a call never left. */
const UNEXPLAINED: Reason = { code: 'SERVICE_UNAVAILABLE', detail: 'the call was not sent' };

const UNKNOWN = 'The call was sent, but its outcome is unknown. Check whether it took effect before you repeat it.';
const HELD =
  'The call was sent, but its outcome is unknown. Do not repeat it: it is on hold until an operator has checked.';

export function readReply<Value>(
  decisionId: string,
  reply: Reply<Value>,
  terms: ReplyTerms,
  explain: boolean,
): { cause: Cause; outcome: Outcome<Value> } {
  const { canHold, noEffect } = terms;
  switch (reply.ended) {
    case 'never_left': {
      const reasons = reply.reasons.length > 0 ? reply.reasons : [UNEXPLAINED];
      return { cause: 'never_left', outcome: refused(decisionId, reasons, explain) };
    }
    case 'succeeded': {
      const { value, code } = reply;
      // A redirect may follow a payment, or stand in its place. Where that matters, it is not taken for a success.
      if (canHold && /^3\d\d$/.test(String(code)))
        return readReply<Value>(decisionId, { ended: 'error_reply', error: value, code }, terms, explain);
      return { cause: 'succeeded', outcome: { status: 'done', decisionId, message: 'The call ran.', value } };
    }
    case 'error_reply': {
      const { error, code } = reply;
      const cause = meansNoEffect(noEffect, code) ? 'no_effect' : 'error_reply';
      return canHold && cause !== 'no_effect'
        ? { cause, outcome: { status: 'outcome_unknown', decisionId, message: HELD, error } }
        : { cause, outcome: { status: 'failed', decisionId, message: 'The tool answered with an error.', error } };
    }
    default: {
      const { ended: cause, ...said } = reply;
      return { cause, outcome: { status: 'outcome_unknown', decisionId, message: canHold ? HELD : UNKNOWN, ...said } };
    }
  }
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

export const noEffectOf = ({ errors }: Declaration): NoEffect =>
  typeof errors === 'object' ? errors['no-effect'] : errors === 'no-effect';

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
