/** 5,000 of one currency can be worth many times 5,000 of another, so a threshold means nothing without its currency. */

import { getOrInsert } from '../../util/cache.ts';
import { currenciesIn } from '../grants/caps.ts';
import type { Chain } from '../grants/chain.ts';
import type { Statement } from '../grants/statement.ts';
import type { Tool } from '../request/tool.ts';
import { callOf, childrenOf, type Expr, literalOf } from './cel/expression.ts';
import type { Rule } from './compile.ts';
import { type Condition, testOf } from './condition.ts';
import { isSum } from './lookback.ts';

type Path = readonly string[];

/** The arguments with a tool's amount and currency, if the caller chooses the currency. */
function moneyPaths({ money }: Tool): readonly [amount: Path, currency: Path] | undefined {
  return money && !('const' in money.currency) ? [money.amount, money.currency] : undefined;
}

/** The currencies that the budgets and limits of all these statements leave to a tool. None, if they name none. */
export function currenciesOf(statements: readonly Statement[], tool: Tool): string[] {
  const argument = moneyPaths(tool)?.[1].join('.');
  if (argument === undefined) return [];
  const listedBy = ({ limits }: Statement) =>
    limits?.args?.[tool.action]?.[argument]?.in?.map((each) => String(each).toUpperCase());
  const named = statements.flatMap((each) => each.limits?.budgets?.flatMap(currenciesIn) ?? listedBy(each) ?? []);
  const isLeft = (code: string, statement: Statement) => {
    const own = statement.limits?.budgets?.filter((budget) => currenciesIn(budget).includes(code));
    const isFunded = !own || (own.length > 0 && own.every(({ amount }) => Number(amount) > 0));
    return isFunded && (listedBy(statement)?.includes(code) ?? true);
  };
  return [...new Set(named)].filter((code) => statements.every((statement) => isLeft(code, statement)));
}

const choices = new WeakMap<Chain, WeakMap<Tool, boolean>>();

/** An agent that hands a sub-agent just one of its currencies has still chosen among them. */
export function choosesCurrency(chain: Chain, tool: Tool): boolean {
  if (!moneyPaths(tool)) return false;
  return getOrInsert(
    getOrInsert(choices, chain, () => new WeakMap()),
    tool,
    () => {
      const statements = chain.links.map(({ statement }) => statement);
      const agentMade = chain.links.findIndex(({ isAgentMade }) => isAgentMade);
      const ends = statements.map((_, index) => index + 1).slice(agentMade < 0 ? -1 : agentMade - 1);
      return ends.some((end) => currenciesOf(statements.slice(0, end), tool).length > 1);
    },
  );
}

/** What a record must keep of the tool's declaration, for the call to be decided again. */
export const moneyArgsOf = (chain: Chain, tool: Tool): string[] | undefined =>
  choosesCurrency(chain, tool) ? moneyPaths(tool)?.map((path) => path.join('.')) : undefined;

export type Testable = Pick<Condition, 'test'> & Partial<Pick<Condition, 'shortcut'>>;

export interface Conditions {
  readonly when: Testable | undefined;
  readonly unless: Testable | undefined;
}

const known = new WeakMap<Tool, WeakMap<Rule, Conditions | undefined>>();

/**
 * For a rule that reads an amount of the tool's and never its currency, its conditions with every amount unknown.
 * Where they still have a value, no amount matters to the call.
 */
export function amountless(rule: Rule, tool: Tool): Conditions | undefined {
  const ofTool = known.get(tool) ?? new WeakMap();
  known.set(tool, ofTool);
  if (!ofTool.has(rule)) ofTool.set(rule, withoutAmounts(rule, tool));
  return ofTool.get(rule);
}

function withoutAmounts(rule: Rule, tool: Tool): Conditions | undefined {
  const paths = moneyPaths(tool);
  if (!paths) return undefined;
  const spellings = (path: Path) => [path, [...(tool.each ?? []), ...path]].map((each) => keyOf(['args', ...each]));
  const amounts = [keyOf(['money', 'amount']), keyOf(['money', 'total']), ...spellings(paths[0])];
  const currencies = [keyOf(['money', 'currency']), ...spellings(paths[1])];
  let [readsAmount, readsCurrency] = [false, false];
  const [when, unless] = [rule.when, rule.unless].map((condition) => {
    const expr = condition && structuredClone(condition.expr);
    if (!expr) return undefined;
    eachRead(expr, new Map(), (path, node) => {
      readsCurrency ||= currencies.includes(keyOf(path));
      if (!amounts.includes(keyOf(path)) && !isSum(path)) return;
      readsAmount = true;
      // No function has this name, and CEL's `&&` and `||` pass over an error that cannot change their result.
      node.exprKind = callOf('@unknown').exprKind;
    });
    return expr;
  });
  if (!readsAmount || readsCurrency) return undefined;
  return { when: when && { test: testOf(when) }, unless: unless && { test: testOf(unless) } };
}

/** Places in a list do not count, so that any item's amount is an amount. */
const keyOf = (path: Path): string => path.filter((key) => !/^\d+$/.test(key)).join('\0');

/** The paths that the variables of loops stand for. */
type Locals = ReadonlyMap<string, Path | undefined>;

function pathIn(expr: Expr, locals: Locals): Path | undefined {
  const { case: kind, value } = expr.exprKind;
  if (kind === 'identExpr') return locals.has(value.name) ? locals.get(value.name) : [value.name];
  const [operand, index] = childrenOf(expr);
  const isIndex = kind === 'callExpr' && value.function === '_[_]' && index;
  const key = kind === 'selectExpr' && !value.testOnly ? value.field : isIndex && String(literalOf(index) ?? 0);
  const above = operand && key ? pathIn(operand, locals) : undefined;
  return above && [...above, key as string];
}

function eachRead(expr: Expr, locals: Locals, visit: (path: Path, node: Expr) => void): void {
  const { case: kind, value } = expr.exprKind;
  const range = kind === 'comprehensionExpr' ? value.iterRange : undefined;
  const inner =
    range && kind === 'comprehensionExpr' ? new Map(locals).set(value.iterVar, pathIn(range, locals)) : locals;
  const path = pathIn(expr, locals);
  for (const child of childrenOf(expr)) eachRead(child, child === range ? locals : inner, visit);
  if (path) visit(path, expr);
}
