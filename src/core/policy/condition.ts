import { type CelInput, parse } from '@bufbuild/cel';
import { messageOf } from '../../util/errors.ts';
import { compileRegExp } from '../../util/regexp.ts';
import { suggest } from '../../util/text.ts';
import { childrenOf, type Expr, eachNode, eachPath, literalOf, pathOf } from './cel/expression.ts';
import type { Meter } from './cel/meter.ts';
import { parseExpression } from './cel/parse.ts';
import { FUNCTIONS, programOf } from './cel/program.ts';
import { type Shortcut, shortcutOf } from './cel/shortcut.ts';
import { extractLookbacks, HISTORY, type Lookback } from './lookback.ts';

/** The variables of a condition, with the fields of those whose fields are fixed. */
export const VARIABLES = {
  args: undefined,
  money: ['amount', 'currency', 'total'],
  facts: undefined,
  principal: ['id', 'type', 'tenantId', 'status'],
  actor: ['id', 'type', 'version'],
  verbs: [],
  resources: [],
  traits: [],
  confined: [],
  purpose: [],
  depth: [],
  seen: [],
  hints: undefined,
  claims: undefined,
  now: [],
} as const;

export type Variable = keyof typeof VARIABLES;
export type Bindings = Readonly<Record<Variable, CelInput>>;

const TYPE_NAMES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];
const TIME_TYPES = ['google.protobuf.Duration', 'google.protobuf.Timestamp'];

/** Undefined if it errors, takes too many steps, or gives anything but true or false. */
export type Test = (bindings: Bindings, shared?: { readonly meter?: Meter | undefined }) => boolean | undefined;

export interface Condition {
  readonly text: string;
  readonly expr: Expr;
  /** Each path that it reads, starting with the variable. */
  readonly reads: readonly (readonly string[])[];
  readonly lookbacks: readonly Lookback[];
  readonly test: Test;
  /** Where it answers, it answers as `test` does. */
  readonly shortcut: Shortcut | undefined;
}

export function testOf(expr: Expr): Test {
  const run = programOf(expr);
  return (bindings, shared) => {
    const result = run(bindings, shared?.meter);
    return typeof result === 'boolean' ? result : undefined;
  };
}

/** For comparisons alone: they always have a plan, and may never need it. */
function lateTestOf(expr: Expr): Test {
  let test: Test | undefined;
  return (bindings, shared) => {
    test ??= testOf(expr);
    return test(bindings, shared);
  };
}

/** Throws a RangeError that names the cause. */
export function compileCondition(text: string): Condition {
  // Some editors save an accent apart from its letter, and the literal would then match nothing that a tool is sent.
  const expr = parseExpression(text.normalize());
  const lookbacks = extractLookbacks(expr);
  eachNode(expr, checkCall);
  const looked = lookbacks.flatMap(({ by, fact }) => (fact ? [fact, ...by] : by));
  const reads = new Map(looked.map((path) => [path.join('\0'), path]));
  eachPath(expr, (path, node) => {
    const [variable = '', field] = path;
    if (variable === HISTORY || TYPE_NAMES.includes(variable) || TIME_TYPES.includes(path.join('.'))) return;
    if (!Object.hasOwn(VARIABLES, variable)) {
      throw new RangeError(`reads the unknown variable "${variable}". ${suggest(variable, Object.keys(VARIABLES))}`);
    }
    const fields: readonly string[] | undefined = VARIABLES[variable as Variable];
    if (field !== undefined && fields && !fields.includes(field)) {
      const hint = fields.length > 0 ? suggest(field, fields) : 'It has no fields.';
      throw new RangeError(`reads "${field}", which ${variable} does not have. ${hint}`);
    }
    // `actor == "agent:a"` would compare a map with text and be false for ever, so alone it means its id.
    if (field === undefined && (variable === 'actor' || variable === 'principal')) {
      node.exprKind = parse(`${variable}.id`).expr.exprKind;
    }
    // `money` has all its fields or is null, and `has(money.total)` is how a rule asks which.
    const { case: kind, value } = node.exprKind;
    if (variable === 'money' && path.length === 2 && kind === 'selectExpr' && value.testOnly) {
      node.exprKind = parse('money != null').expr.exprKind;
    }
    reads.set(path.join('\0'), path);
  });
  const shortcut = shortcutOf(expr);
  const test = shortcut ? lateTestOf(expr) : testOf(expr);
  return { text, expr, reads: [...reads.values()], lookbacks, test, shortcut };
}

function checkCall(node: Expr): void {
  const { case: kind, value: call } = node.exprKind;
  if (kind !== 'callExpr' || !/^[a-z]/i.test(call.function)) return;
  // The parser takes `strings.quote(x)` for a method of a variable.
  const qualified = `${call.target && pathOf(call.target)?.join('.')}.${call.function}`;
  if (FUNCTIONS.includes(qualified)) Object.assign(call, { function: qualified, target: undefined });
  if (!FUNCTIONS.includes(call.function)) {
    throw new RangeError(`calls the unknown function "${call.function}". ${suggest(call.function, FUNCTIONS)}`);
  }
  const [, operand] = call.function === 'matches' ? childrenOf(node) : [];
  const pattern = operand && literalOf(operand);
  try {
    if (typeof pattern === 'string') compileRegExp(pattern);
  } catch (error) {
    throw new RangeError(`has a pattern that is not valid RE2: ${messageOf(error)}`);
  }
}
