import type { Approval } from '../ledger/rows/approvals.ts';
import { codesOf, type Reason, type ReasonCode, statusOf } from '../util/errors.ts';

interface Told {
  decisionId: string;
  /** The next step, in plain words that are safe to give to the agent. */
  message: string;
  /** Only with `explain: true`. */
  reasonCodes?: ReasonCode[];
  approvalId?: string;
  /** Where a person answers a pending approval. It holds no credential. */
  approvalUrl?: string;
}

/** How a guarded call ended. */
export type Outcome<Value = unknown> = Told &
  /** With `pending`, its provider has the payment and has yet to make it. Its money is held until then. */
  (
    | { status: 'done'; value: Value; pending?: true }
    | { status: 'failed'; error: unknown }
    /** `error` is there if the tool answered with one, and might have acted all the same. */
    | { status: 'outcome_unknown'; error?: unknown }
    | { status: 'approval_required'; approvalId: string; approvalUrl: string }
    | { status: 'denied' | 'invalid' | 'duplicate' | 'unavailable' }
  );

const ASK = 'Do not try to get round this; if the call is needed, tell the person you act for.';

/** An agent learns how to recover, and nothing with which to probe the rules. */
function nextStep({ code, detail }: Reason, approval: Approval | undefined, url: string | undefined): string {
  switch (code) {
    case 'TOOL_CHANGED':
      return 'This tool has changed since it was pinned, so the call did not run. Ask the person you act for to read the change with "procura check", and to accept it with "procura check --accept".';
    case 'GRANT_EXPIRED':
      return 'Your grant has expired, so the call did not run. Ask the person you act for to renew it.';
    case 'SETUP_NOT_ACCEPTED':
      return 'Procura\'s set-up is new or has changed, so the call did not run. Ask the person you act for to read it, and to accept it with "procura wrap".';
    case 'ACCOUNT_NOT_CONNECTED':
      return `The call did not run: ${detail}. Only the person you act for can do that.`;
    case 'STEP_UP_REQUIRED':
      return 'Your grant needs a stronger or more recent login, so the call did not run. Log in again.';
    case 'SCOPE_INSUFFICIENT':
      return `Your token's scopes do not allow this call, so it did not run. ${ASK}`;
    case 'CALL_CANCELLED':
      return 'The call was cancelled before it ran.';
    case 'APPROVAL_LIMIT_EXCEEDED':
      return "This call needs a person's approval, but too many requests wait already, so it did not run. Repeat it once some are answered.";
    case 'HOLD_LIMIT_EXCEEDED':
      return 'Too many earlier calls have an unknown outcome, so this one did not run. Ask the person you act for to reconcile them.';
    case 'AMOUNT_EXCEEDED':
      return `The amount is more than is left to pay or to refund, so the call did not run. ${ASK}`;
    case 'PAYMENT_NOT_FOUND':
      return `The refund names no payment that has been made, so it did not run. ${ASK}`;
    case 'STORE_ROLLED_BACK':
      return 'Procura\'s store has gone back in time, so the call did not run. Ask the person you act for to read "procura store resume --help".';
    case 'APPROVAL_REJECTED':
      return `A person rejected this call${approval?.note ? `, with the note: ${JSON.stringify(approval.note)}` : ''}. Do not repeat it.`;
    case 'APPROVAL_REQUIRED':
      if (!approval) return "This call would need a person's approval.";
      if (approval.asks.some(({ change }) => change !== undefined))
        return `This tool is new or has changed, so this call needs a person's approval, and did not run. Ask for approval ${approval.id} at ${url} and, once it is given, repeat the call unchanged. The person can accept the tool for good with "procura check --accept".`;
      return `This call needs a person's approval, and did not run. Ask for approval ${approval.id} at ${url} and, once it is given, repeat the call unchanged.`;
  }
  switch (statusOf(code)) {
    case 'invalid':
      return `The call is invalid, and did not run: ${detail}. Correct it and try again.`;
    case 'duplicate':
      return 'This call repeats an earlier one, which has run or may have, so it did not run again. Do not send it in another form.';
    case 'unavailable':
      return 'The call could not be checked or delivered, and did not run. This is a fault and not a denial: try again later.';
    default:
      return `The call was denied, and did not run. ${ASK}`;
  }
}

export function refused(
  decisionId: string,
  reasons: readonly Reason[],
  explain: boolean,
  approval?: Approval,
  approvalUrl?: string,
): Outcome<never> {
  const first = reasons[0] as Reason;
  const why = explain ? ` ${reasons.map(({ code, detail }) => `[${code}: ${detail}]`).join(' ')}` : '';
  return {
    status: statusOf(first.code),
    decisionId,
    message: nextStep(first, approval, approvalUrl) + why,
    ...(approval && { approvalId: approval.id }),
    ...(approvalUrl && { approvalUrl }),
    ...(explain && { reasonCodes: codesOf(reasons) }),
  } as Outcome<never>;
}

/** What the tool answered, as it may be passed on. */
export const replyIn = (outcome: Outcome): unknown =>
  'value' in outcome ? outcome.value : 'error' in outcome ? outcome.error : undefined;
