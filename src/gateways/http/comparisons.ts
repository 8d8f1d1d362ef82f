/** What the rules and limits of a call compare each of its arguments with. */

import type { Chain } from '../../core/grants/chain.ts';
import { childrenOf, type Expr, literalOf } from '../../core/policy/cel/expression.ts';
import type { Loaded, RuleSet } from '../../core/policy/compile.ts';
import type { Tool } from '../../core/request/tool.ts';
import { getOrInsert } from '../../util/cache.ts';

/** `any` is something whose type is not written down, such as a fact. `nested` is read as a list or an object. */
export type Kind = 'string' | 'number' | 'boolean' | 'any' | 'nested';

/** Gives the kinds at a place, which is an argument's dotted path without the steps into lists. */
export type Comparisons = (place: string) => Kind[];

type Note = (place: string | undefined, ...kinds: Kind[]) => void;

const ORDERS = ['_<_', '_<=_', '_>_', '_>=_'];

const known = new WeakMap<RuleSet, Map<string, Set<Kind>>>();

export function kindOf(value: unknown): Kind {
  const kind = typeof value;
  return kind === 'string' || kind === 'boolean' ? kind : value === undefined || value === null ? 'any' : 'number';
}

export function comparisonsOf(tool: Tool, policy: Loaded, { links }: Chain): Comparisons {
  const ofItem = tool.each && `${tool.each.join('.')}.`;
  return (given) => {
    // The arguments of a batch's items are named as if they were the call's.
    const place = ofItem && given.startsWith(ofItem) ? given.slice(ofItem.length) : given;
    const set = 'rulesFor' in policy ? policy.rulesFor(tool) : undefined;
    const inRules = set && getOrInsert(known, set, () => comparedIn(set));
    const allowed = links.flatMap(({ statement }) => statement.limits?.args?.[tool.action]?.[place]?.in ?? []);
    // A limit holds for each item of a list.
    const inLimits = allowed.length > 0 ? new Set<Kind>(allowed.map(kindOf)).add('nested') : [];
    return [...new Set([given, place])].flatMap((each) => [...(inRules?.get(`args.${each}`) ?? []), ...inLimits]);
  };
}

function comparedIn({ rules }: RuleSet): Map<string, Set<Kind>> {
  const found = new Map<string, Set<Kind>>();
  const note: Note = (place, ...kinds) => {
    if (place) for (const kind of kinds) getOrInsert(found, place, () => new Set<Kind>()).add(kind);
  };
  for (const { when, unless } of rules)
    for (const condition of [when, unless]) if (condition) visit(condition.expr, new Map([['args', 'args']]), note);
  return found;
}

/** `variables` has the place of `args`, and of each variable of a loop. */
function visit(expr: Expr, variables: ReadonlyMap<string, string | undefined>, note: Note): void {
  const { case: type, value } = expr.exprKind;
  const at = (each: Expr | undefined) => each && placeOf(each, variables);
  const [left, right] = childrenOf(expr);
  let inner = variables;
  if (type === 'comprehensionExpr') {
    note(at(value.iterRange), 'nested');
    inner = new Map(variables).set(value.iterVar2 || value.iterVar, at(value.iterRange));
  } else if (type === 'callExpr' && value.target) {
    for (const operand of childrenOf(expr)) note(at(operand), 'any');
  } else if (type === 'callExpr' && left && right) {
    if (value.function === '@in') {
      const options = right.exprKind.case === 'listExpr' ? childrenOf(right) : [right];
      note(at(left), ...options.flatMap(kindsIn));
      note(at(right), 'nested', ...kindsIn(left));
    } else if (value.function === '_==_' || value.function === '_!=_' || ORDERS.includes(value.function)) {
      // Ordering text against a number is an error, which refuses the call.
      const kinds = (other: Expr) =>
        kindsIn(other).filter((kind) => kind !== 'any' || !ORDERS.includes(value.function));
      note(at(left), ...kinds(right));
      note(at(right), ...kinds(left));
    }
  }
  for (const child of childrenOf(expr)) visit(child, inner, note);
}

/** Anything may be compared with null. */
const kindsIn = (expr: Expr): Kind[] =>
  expr.exprKind.case === 'constExpr' && literalOf(expr) === undefined ? [] : [kindOf(literalOf(expr))];

function placeOf(expr: Expr, variables: ReadonlyMap<string, string | undefined>): string | undefined {
  const { case: type, value } = expr.exprKind;
  if (type === 'identExpr') return variables.get(value.name);
  const [operand, index] = childrenOf(expr);
  const isStep = type === 'selectExpr' ? !value.testOnly : type === 'callExpr' && value.function === '_[_]';
  const above = isStep && operand ? placeOf(operand, variables) : undefined;
  const key = type === 'selectExpr' ? value.field : index && literalOf(index);
  return above && typeof key === 'string' ? `${above}.${key}` : above;
}
