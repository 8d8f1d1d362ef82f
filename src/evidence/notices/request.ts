/** A request as a message can show it. An approval covers no more than its approver saw, so that is all of it or none. */
import { bareUrl } from '../../core/records/abridge.ts';
import { precedentsIn } from '../../ledger/approvals.ts';
import { type Approval, argsOf, itemsOf } from '../../ledger/rows/approvals.ts';
import { isList, isObject, type Json, parseExact, stringify } from '../../util/json.ts';
import { maskedCommand } from '../../util/secrets.ts';
import { amounts, askers, describePrecedent } from '../words.ts';

export type Row = readonly [label: string, value: string];

/** About what fits a screen. Slack refuses a message of some 12,000 characters, and folds one long before that. */
const MAX_LENGTH = 3000;
const MAX_ROWS = 40;
const MAX_BRIEF_LENGTH = 200;

/** Characters that draw nothing, pass for a plain space, or reorder their neighbours. */
const UNSEEN = /[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]|(?! )\p{Zs}/gu;
const SECRET_NAME = /(token|secret|passw(or)?d|passphrase|(api|access|private|secret)[_-]?key|authorization|cookie)$/i;
const URLS = /\b[a-z][a-z\d+.-]{0,31}:\/\/\S+/gi;

export const escaped = (text: string): string =>
  Array.from({ length: text.length }, (_, at) => `\\u${text.charCodeAt(at).toString(16).padStart(4, '0')}`).join('');

/** One line, in which all that is there can be seen. JSON stays JSON of the same value. */
export const spelled = (text: string): string => text.replace(UNSEEN, escaped);

export function brief(text: string): string {
  const line = spelled(text.slice(0, MAX_BRIEF_LENGTH + 1));
  return line.length > MAX_BRIEF_LENGTH ? `${line.slice(0, MAX_BRIEF_LENGTH).toWellFormed()}…` : line;
}

/** A message leaves Procura for good, so it has no credential of a known look, and no URL's user, query or fragment. */
export const withoutSecrets = (text: string): string => maskedCommand(text.replace(URLS, bareUrl));

function mayHoldSecret(value: Json | undefined, name = ''): boolean {
  if (isList(value)) return value.some((each) => mayHoldSecret(each, name));
  if (isObject(value))
    return Object.entries(value).some(([key, each]) => mayHoldSecret(key) || mayHoldSecret(each, key));
  return typeof value === 'string' && (SECRET_NAME.test(name) || withoutSecrets(value) !== value);
}

/** Undefined if it is too long, or has a secret. What an agent or a system of record wrote is shown as JSON. */
export function wholeRequest(approval: Approval): Row[] | undefined {
  const { id, actor, principal, chain, purpose, asks, sealedArgs, precedents = '[]' } = approval;
  if (sealedArgs || approval.args.length + approval.items.length + precedents.length > 4 * MAX_LENGTH) return undefined;
  const [args, items] = [argsOf(approval), itemsOf(approval)];
  if (mayHoldSecret([args, items as unknown as Json, parseExact(precedents), purpose ?? ''])) return undefined;

  const rows: (readonly [string, string | undefined])[] = [
    ['Actor', `${actor}, for ${principal}`],
    ['Chain', chain.join(' > ')],
    ['Purpose', purpose && stringify(purpose)],
    ['Asked by', askers(asks, approval.precedents)],
    ['Change', asks.find(({ change }) => change)?.change],
    ...precedentsIn(approval).map(
      (each): Row => [items.length > 1 ? `Item ${each.item} may repeat` : 'May repeat', describePrecedent(each)],
    ),
    ...Object.entries(args).map(([name, value]): Row => [`Argument ${stringify(name)}`, stringify(value)]),
    ...items.flatMap(({ resources, money, facts }, index) => {
      const of = items.length > 1 ? ` of item ${index + 1}` : '';
      return [
        [`Resources${of}`, resources.join(' ')],
        [`Amount${of}`, money && amounts([money])],
        [`Facts${of}`, facts && stringify(facts)],
      ] as const;
    }),
    ['Approval', id],
  ];
  const shown = rows.flatMap(([label, value]): Row[] => (value ? [[spelled(label), spelled(value)]] : []));
  return shown.length <= MAX_ROWS && shown.flat().join('').length <= MAX_LENGTH ? shown : undefined;
}
