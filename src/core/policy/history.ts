/** What the rules that select a call need to know of earlier ones. The ledger keeps that, and step 6 reads it. */
import { canonical, isList, isObject, type Json, valueAt } from '../../util/json.ts';
import { majorUnits } from '../../util/money.ts';
import { loosely } from '../../util/text.ts';
import { argumentIn } from '../grants/covers.ts';
import type { Item } from '../request/request.ts';
import { type Rule, ruleSetsOf } from './compile.ts';
import type { Circumstances } from './contract.ts';
import type { History, Lookback, Reading } from './lookback.ts';
import { actorIdsOf, selects } from './select.ts';

/** One lookback of one rule, for one item that the rule selects. */
export interface Question {
  readonly item: number;
  readonly rule: Rule;
  readonly lookback: Lookback;
  /** The values that the calls in question have in common. */
  readonly values: readonly string[];
  /** Names the calls that are summed or counted together. */
  readonly group: string;
  /** What the item adds to that: minor units, or one. */
  readonly amount: number;
}

type Call = Pick<Circumstances, 'request' | 'chain' | 'facts' | 'policy'>;

/** "ACME" and "acme" are one supplier, and so are 7 and "7". */
export const commonForm = (value: Json): string =>
  isList(value) || isObject(value) ? canonical(value) : loosely(String(value));

/** An item that lacks an argument has no question, so a condition that needs the answer fails. */
export function questionsOf({ request, chain, facts, policy }: Call): Question[] {
  if (!('rulesFor' in policy) || !ruleSetsOf(policy, request).some(({ looksBack }) => looksBack)) return [];
  const { tool } = request;
  const selecting = ({ effects, resources }: Item): Rule[] =>
    effects.flatMap((effect) => {
      const { rules, partial } = policy.rulesFor(tool, effect.verbs);
      const applying = [...rules, ...partial].filter(({ lookbacks }) => lookbacks.length > 0);
      return applying.filter((rule) => selects(rule, actorIdsOf(chain), effect, resources));
    });
  return request.items.flatMap((item, index) => {
    const read = ([variable, ...path]: readonly string[]) =>
      variable === 'facts' ? valueAt(facts[index], path) : argumentIn(item.views[0] ?? [], path);
    return [...new Set(selecting(item))].flatMap((rule) =>
      rule.lookbacks.flatMap((lookback): Question[] => {
        const { kind, by } = lookback;
        const given = by.map(read);
        if (!given.every((value) => value !== undefined)) return [];
        const values = given.map(commonForm);
        const money = kind === 'sum' ? item.money : undefined;
        // Refunds are summed with each other, and take nothing from a sum of payments.
        const direction = money && tool.money?.refund ? 'refunds' : undefined;
        const group = canonical([rule.stated.name, kind, by, values, money?.currency ?? '', direction ?? '']);
        return [{ item: index, rule, lookback, values, group, amount: kind === 'count' ? 1 : (money?.minor ?? 0) }];
      }),
    );
  });
}

/** What the call adds to each group. An item counts once, in however many windows its rule looks. */
export function additionsOf(questions: readonly Question[]): Map<string, number> {
  const counted = new Map(questions.map((question) => [`${question.item} ${question.group}`, question]));
  const additions = new Map<string, number>();
  for (const { group, amount } of counted.values()) additions.set(group, (additions.get(group) ?? 0) + amount);
  return additions;
}

/** What earlier calls left: a total in minor units or in calls, or whether a fact has changed. */
export type Past = (question: Question) => number | boolean;

const NO_PAST: Past = ({ lookback }) => (lookback.kind === 'changed' ? false : 0);

/** The answers, with this call included. */
export function historyOf({ request }: Call, questions: readonly Question[], past = NO_PAST): History {
  const additions = additionsOf(questions);
  const history = request.items.map((): Reading[] => []);
  for (const question of questions) {
    const { item, rule, lookback, group } = question;
    const [before, money] = [past(question), request.items[item]?.money];
    const total = typeof before === 'number' ? before + (additions.get(group) ?? 0) : before;
    const value = lookback.kind === 'sum' && money ? majorUnits({ ...money, minor: total as number }) : total;
    history[item]?.push({ rule: rule.stated.name, of: lookback.text, value });
  }
  return history;
}

export const readingOf = (readings: readonly Reading[] | undefined, { stated }: Rule, { text }: Lookback) =>
  readings?.find(({ rule = stated.name, of }) => of === text && rule === stated.name);

/** The call's history, with what it lacks answered as if no call had come before. */
export const completeHistory = (call: Circumstances): History =>
  historyOf(call, questionsOf(call)).map((alone, index) => [...(call.history[index] ?? []), ...alone]);
