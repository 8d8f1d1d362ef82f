/** `sum`, `count` and `changed` in a condition. Their arguments are literals, so a policy says beforehand what to keep. */
import { parseDuration } from '../../util/time.ts';
import { callOf, constantOf, type Expr, eachNode, literalOf, variableOf } from './cel/expression.ts';

type Path = readonly string[];

export interface Lookback {
  readonly kind: 'sum' | 'count' | 'changed';
  /** As the condition has it, such as `sum("7d", "supplier")`. */
  readonly text: string;
  readonly windowMs: number;
  /** What calls must have in common, each starting with `args` or `facts`. */
  readonly by: readonly Path[];
  /** For `changed`, starting with `facts`. */
  readonly fact?: Path | undefined;
}

/** What a rule's `sum`, `count` or `changed` gave for one item. A fixture need not name the rule. */
export interface Reading {
  readonly rule?: string | undefined;
  readonly of: string;
  readonly value: number | boolean;
}

/** For each item of a call. */
export type History = readonly (readonly Reading[])[];

/** The variable that has their values. No condition can spell it. */
export const HISTORY = '@history';

export const isSum = ([variable, text]: Path): boolean => variable === HISTORY && text?.startsWith('sum(') === true;

const EXAMPLES = {
  sum: 'sum("7d", "supplier")',
  count: 'count("1h", "supplier")',
  changed: 'changed("supplier.iban", "30d")',
};

/** Puts a read of `HISTORY` in the place of each, and returns them. Throws a RangeError that names the cause. */
export function extractLookbacks(expr: Expr): Lookback[] {
  const found = new Map<string, Lookback>();
  eachNode(expr, (node) => {
    const { case: type, value: call } = node.exprKind;
    if (type !== 'callExpr' || call.target || !Object.hasOwn(EXAMPLES, call.function)) return;
    const lookback = lookbackOf(call.function as Lookback['kind'], call.args.map(literalOf));
    found.set(lookback.text, lookback);
    const read = callOf('_[_]', variableOf(HISTORY), constantOf(lookback.text));
    node.exprKind = (lookback.kind === 'count' ? callOf('int', read) : read).exprKind;
  });
  return [...found.values()];
}

function lookbackOf(kind: Lookback['kind'], given: readonly unknown[]): Lookback {
  const misuse = (why: string) => new RangeError(`calls ${kind} ${why}. Write it like ${EXAMPLES[kind]}.`);
  if (!given.every((each) => typeof each === 'string')) throw misuse('with something other than text in quotes');
  const fact = kind === 'changed' ? given[0] : undefined;
  const [window, ...names] = given.slice(kind === 'changed' ? 1 : 0);
  if (window === undefined) throw misuse('without a window');
  const pathOf = (name: string, usual: string): Path => {
    if (!/^[^.]+(\.[^.]+)*$/.test(name)) throw misuse(`with "${name}", which is no name`);
    return /^(args|facts)\./.test(name) ? name.split('.') : [usual, ...name.split('.')];
  };
  const watched = fact === undefined ? undefined : pathOf(fact, 'facts');
  if (watched && watched[0] !== 'facts') throw misuse('on an argument, where it needs a fact');
  const text = `${kind}(${given.map((each) => JSON.stringify(each)).join(', ')})`;
  const by = names.map((name) => pathOf(name, 'args'));
  try {
    return { kind, text, windowMs: parseDuration(window), by, fact: watched };
  } catch (error) {
    throw misuse(`with a bad window: ${(error as Error).message}`);
  }
}
