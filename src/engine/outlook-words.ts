/** An outlook in words, the same in the console and at the terminal. */
import { CAUSES } from '../evidence/words.ts';
import type { Reason, ReasonCode } from '../util/errors.ts';
import type { Outlook } from './outlook.ts';

const MAX_NAMED = 5;

const REFUSALS: Partial<Record<ReasonCode, string>> = {
  BUDGET_EXCEEDED: 'too little budget is left',
  CALL_LIMIT_EXCEEDED: 'no calls are left',
  POLICY_DENIED: 'the policy now denies it',
  DUPLICATE_REQUEST: 'another call has done this since',
  APPROVAL_REJECTED: 'the same call has been rejected',
};

const few = (texts: readonly string[], separator: string): string => {
  const all = [...new Set(texts)];
  return (
    all.slice(0, MAX_NAMED).join(separator) + (all.length > MAX_NAMED ? ` and ${all.length - MAX_NAMED} more` : '')
  );
};

const details = (reasons: readonly Reason[]): string => {
  const texts = reasons.map(({ detail }) => detail);
  return texts.length > 0 ? ` (${few(texts, '; ')})` : '';
};

/** Without `inDetail`, it names no other call and no system of the operator's. */
export function describeOutlook(outlook: Outlook, inDetail = true): string {
  const reasons = 'reasons' in outlook ? outlook.reasons : [];
  const shown = details(reasons.filter(({ rule, grant }) => inDetail || rule || grant));
  switch (outlook.would) {
    case 'run':
      return 'It runs when the agent repeats the call.';
    case 'run_anyway':
      return 'The call no longer needs this approval, and would run without it.';
    case 'be_refused': {
      const why = reasons[0] && REFUSALS[reasons[0].code];
      return `The call would be refused now, even with approval${why ? `: ${why}` : ''}${shown}.`;
    }
    case 'ask_again': {
      const fields = outlook.changes.map(({ field }) => field);
      const which = fields.length > 0 ? ` (${few(fields, ', ')})` : '';
      return `The call would not run on this approval, and would ask again: ${CAUSES[outlook.cause]}${which}.`;
    }
    case 'unknown':
      return reasons[0]?.code === 'FACTS_UNAVAILABLE'
        ? "Its facts could not be looked up again from here. If they have changed, the agent's next call will not run on this approval."
        : `Not all of it could be checked from here${shown}. The agent's next call is checked in full.`;
  }
}
