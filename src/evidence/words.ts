/** Parts of a request in words, the same at the terminal and in a message. */
import type { Precedent } from '../ledger/precedents.ts';
import type { Ask, CancelCause } from '../ledger/rows/approvals.ts';
import { stringify } from '../util/json.ts';

export const CAUSES: Record<CancelCause, string> = {
  facts: 'its facts have changed',
  terms: 'the rules that ask about it have changed',
  repeat: 'it has come to resemble another call',
  grant: 'its grant, or one above it, was suspended, revoked or replaced',
  ran: 'the call has run on another approval',
  client: "the agent's own client put the question, or its session ended",
};

export const amounts = (money: readonly { amount: string; currency: string }[]): string =>
  money.map(({ amount, currency }) => `${amount} ${currency}`).join(', ');

export const askers = (
  asks: readonly Pick<Ask, 'rule' | 'grant' | 'service' | 'change'>[],
  mayRepeat: unknown,
): string =>
  [
    ...asks.flatMap(({ rule, grant, service, change }) =>
      change ? 'a new or changed tool' : (rule ?? (grant ? `grant ${grant}` : service ? `service ${service}` : [])),
    ),
    ...(mayRepeat ? ['a possible repeat'] : []),
  ].join(', ');

export function describePrecedent({ kind, tool, key, money, decisionId, at, by, note }: Precedent): string {
  const what = [tool, stringify(key), money && amounts([money])].filter(Boolean).join(' ');
  if (kind === 'item') return `${what}, earlier in this batch`;
  if (kind === 'call') return `${what}, sent at ${at} (decision ${decisionId})`;
  return `${what}, rejected by ${by} at ${at}${note === undefined ? '' : ` with the note ${stringify(note)}`} (decision ${decisionId})`;
}
