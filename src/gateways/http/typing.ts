/** A path, a query and a form have only text. This says which of it stands for a number, a boolean or a list. */

import type { Chain } from '../../core/grants/chain.ts';
import { childrenOf, type Expr, eachNode, literalOf, pathOf } from '../../core/policy/cel/expression.ts';
import type { Loaded, Rule } from '../../core/policy/compile.ts';
import { VARIABLES } from '../../core/policy/condition.ts';
import type { Tool } from '../../core/request/tool.ts';
import { ITEM, Shape } from '../../resolve/shape.ts';
import { getOrInsert } from '../../util/cache.ts';
import { refusal } from '../../util/errors.ts';
import { type Json, parseJson } from '../../util/json.ts';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** What a value is compared with. `any` is something whose type is not written down, such as a fact. */
type Kind = 'string' | 'number' | 'boolean' | 'any';

/** An argument's path without the steps into lists, or `* NAME` for that member of whatever a rule loops over. */
type Comparison = readonly [place: string, kind: Kind];

export const invalid = (detail: string) => refusal('ARGUMENTS_INVALID', detail);

export const about = (name: string, cause: string) =>
  invalid(`the argument "${name.slice(0, 64).toWellFormed()}" ${cause}`);

/**
 * The type of one argument. The tool's schema gives it. Where that is silent, the rules and limits that compare the
 * argument do, since `"true" == true` is false and would let a call past them.
 */
export class Typing {
  readonly #shape: Shape | undefined;
  readonly #comparisons: readonly Comparison[];
  readonly #path: readonly string[];
  readonly #guesses: boolean;

  private constructor(shape: Shape | undefined, comparisons: readonly Comparison[], path: string[], guesses: boolean) {
    this.#shape = shape;
    this.#comparisons = comparisons;
    this.#path = path;
    this.#guesses = guesses;
  }

  /** That of a call's arguments as a whole. */
  static of(tool: Tool, policy: Loaded, { links }: Chain): Typing {
    const rules = 'rulesFor' in policy ? policy.rulesFor(tool).rules : [];
    const limited = links.flatMap(({ statement }) => Object.entries(statement.limits?.args?.[tool.action] ?? {}));
    const comparisons = [
      ...rules.flatMap((rule) => getOrInsert(compared, rule, () => comparisonsOf(rule))),
      ...limited.flatMap(([place, limit]) => (limit.in ?? []).map((each): Comparison => [place, kindOf(each)])),
    ];
    // Rules and limits name the arguments of a batch's items as if they were the call's.
    const ofItems = tool.each
      ? comparisons.map(([at, kind]): Comparison => [`${tool.each?.join('.')}.${at}`, kind])
      : [];
    return new Typing(tool.schema && Shape.of(tool.schema), [...comparisons, ...ofItems], [], false);
  }

  /** For a body. If its tool has no schema, what nothing compares is typed as JSON would have it: `5000`, `true`. */
  get ofBody(): Typing {
    return new Typing(this.#shape, this.#comparisons, [], this.#shape === undefined);
  }

  /** The members that the schema lists. */
  get names(): string[] {
    return this.#shape?.names ?? [];
  }

  member(key: string): Typing {
    const path = key === ITEM ? [...this.#path] : [...this.#path, key];
    return new Typing(this.#shape?.member(key), this.#comparisons, path, this.#guesses);
  }

  /** Whether the schema has a list here, and no text. */
  get isList(): boolean {
    return this.#shape?.canBe('array') === true && !this.#shape.canBeText();
  }

  /** Whether the schema has an object here, and no list. */
  get isObject(): boolean {
    return this.#shape?.canBe('object') === true && !this.#shape.canBe('array');
  }

  /** Throws if a list or an object here would get past a comparison. */
  requireNesting(name: string): void {
    const kinds = this.#kinds();
    if (kinds.length > 0 && !kinds.includes('any')) throw about(name, 'must be one value');
  }

  /** Whether `text` may stand by itself where the schema also has a list. */
  takes(text: string): boolean {
    return this.#shape?.canBeText(text) === true || typeof this.read('', text) !== 'string';
  }

  /** What fits no type of the schema stays text, for the schema to refuse. */
  read(name: string, text: string): Json {
    const value = scalarIn(text);
    const shape = this.#stated();
    if (shape)
      return !shape.canBeText(text) && shape.canBe(typeof value === 'boolean' ? 'boolean' : 'number') ? value : text;
    const kinds = this.#kinds();
    if (kinds.length === 0) return this.#guesses && String(value) === text ? value : text;
    if (kinds.includes(kindOf(value))) return value;
    if (kinds.includes('string') || kinds.includes('any') || text === '') return text;
    throw about(name, kinds.includes('number') ? 'must be a number' : 'must be true or false');
  }

  /** The shape, unless it admits anything. */
  #stated(): Shape | undefined {
    const shape = this.#shape;
    return shape?.canBeText() && shape.canBe('boolean') && shape.canBe('object') ? undefined : shape;
  }

  #kinds(): Kind[] {
    if (this.#comparisons.length === 0 || this.#stated()) return [];
    const places = [this.#path.join('.'), `* ${this.#path.at(-1)}`];
    return this.#comparisons.flatMap(([place, kind]) => (places.includes(place) ? kind : []));
  }
}

/** A number that would leave with an exponent stays text, because some servers read `1e21` as 1. */
function scalarIn(text: string): Json {
  if (text === 'true' || text === 'false') return text === 'true';
  const number = JSON_NUMBER.test(text) ? parseJson(text, 1) : text;
  return /e/i.test(String(number)) ? text : number;
}

function kindOf(value: unknown): Kind {
  const kind = typeof value;
  return kind === 'string' || kind === 'boolean' ? kind : value === undefined || value === null ? 'any' : 'number';
}

const compared = new WeakMap<Rule, Comparison[]>();

const ORDERS = ['_<_', '_<=_', '_>_', '_>=_'];

function comparisonsOf({ when, unless }: Rule): Comparison[] {
  const found: Comparison[] = [];
  const note = (expr: Expr | undefined, ...kinds: Kind[]) => {
    const [variable = '', ...path] = (expr && pathOf(expr)) ?? [];
    if (path.length === 0 || (variable !== 'args' && Object.hasOwn(VARIABLES, variable))) return;
    for (const kind of kinds) found.push([variable === 'args' ? path.join('.') : `* ${path.at(-1)}`, kind]);
  };
  const visit = (node: Expr) => {
    const { case: type, value: call } = node.exprKind;
    if (type === 'comprehensionExpr') return eachNode(call.loopStep as Expr, noteItems(call.iterVar, call.iterRange));
    if (type !== 'callExpr') return;
    if (call.target) note(call.target, 'any');
    for (const [one, kinds] of sidesOf(node)) note(one, ...kinds);
  };
  const noteItems = (item: string, list: Expr | undefined) => (node: Expr) => {
    for (const [one, kinds] of sidesOf(node)) if (pathOf(one)?.join() === item) note(list, 'any', ...kinds);
  };
  for (const condition of [when, unless]) if (condition) eachNode(condition.expr, visit);
  return found;
}

/** Each side of a comparison, with what it is compared with. */
function sidesOf(node: Expr): [side: Expr, kinds: Kind[]][] {
  const name = node.exprKind.case === 'callExpr' ? node.exprKind.value.function : '';
  const [left, right] = childrenOf(node);
  if (!left || !right) return [];
  const kindIn = (expr: Expr) => kindOf(literalOf(expr));
  if (name === '@in') {
    const options = right.exprKind.case === 'listExpr' ? childrenOf(right).map(kindIn) : ['any' as const];
    return [
      [left, options],
      [right, ['any', kindIn(left)]],
    ];
  }
  if (name !== '_==_' && name !== '_!=_' && !ORDERS.includes(name)) return [];
  // Anything may be compared with null, and ordering text against a number is an error, which refuses the call.
  const kindsFor = (other: Expr): Kind[] =>
    kindIn(other) === 'any' && (other.exprKind.case === 'constExpr' || ORDERS.includes(name)) ? [] : [kindIn(other)];
  return [
    [left, kindsFor(right)],
    [right, kindsFor(left)],
  ];
}
