/**
 * Most conditions only compare a field with a literal, and the library takes ten times as long over that as the
 * comparison does. A shortcut answers where the types leave no doubt, and leaves all else, and every error, to the library.
 */
import type { Json } from '../../../util/json.ts';
import { childrenOf, type Expr, literalOf, pathOf } from './expression.ts';

export interface Fields {
  /** The value at a path that starts with a variable. Undefined unless each step before it is an object. */
  fieldAt(path: readonly string[]): Json | undefined;
}

/** Undefined where the library must answer. */
export type Shortcut = (fields: Fields) => boolean | undefined;

/** It counts no steps, so it takes only what could never use them up. */
const MAX_TEXT_LENGTH = 1024;
const MAX_OPERANDS = 256;

type Scalar = string | number | boolean;

const EQUALITIES = new Map<string, (a: Scalar, b: Scalar) => boolean>([
  ['_==_', (a, b) => a === b],
  ['_!=_', (a, b) => a !== b],
]);

const ORDERS: typeof EQUALITIES = new Map([
  ['_<_', (a, b) => a < b],
  ['_<=_', (a, b) => a <= b],
  ['_>_', (a, b) => a > b],
  ['_>=_', (a, b) => a >= b],
]);

/** Undefined if the expression is more than comparisons with `!`, `&&` and `||` around them. */
export function shortcutOf(expr: Expr): Shortcut | undefined {
  let operands = 0;
  const build = (node: Expr): Shortcut | undefined => {
    const { case: kind, value } = node.exprKind;
    if (++operands > MAX_OPERANDS) return undefined;
    const name = kind === 'callExpr' ? value.function : '';
    if (!['!_', '_&&_', '_||_'].includes(name)) return comparisonOf(name, node);
    const parts = childrenOf(node).map(build);
    if (!parts.every((part) => part !== undefined)) return undefined;
    return name === '!_' ? negation(parts[0] as Shortcut) : junction(parts, name === '_||_');
  };
  return build(expr);
}

const negation =
  (part: Shortcut): Shortcut =>
  (fields) => {
    const holds = part(fields);
    return holds === undefined ? undefined : !holds;
  };

/** The first part that gives `deciding` settles it. */
const junction =
  (parts: readonly Shortcut[], deciding: boolean): Shortcut =>
  (fields) => {
    for (const part of parts) {
      const holds = part(fields);
      if (holds !== !deciding) return holds;
    }
    return !deciding;
  };

function comparisonOf(name: string, node: Expr): Shortcut | undefined {
  const [left, right] = childrenOf(node);
  const path = left && right && !hasPresenceTest(left) ? pathOf(left) : undefined;
  if (!path || !right) return undefined;
  const where = (type: string, holds: (value: Scalar) => boolean): Shortcut => {
    return (fields) => {
      const value = fields.fieldAt(path);
      return typeof value === type && isShort(value) ? holds(value as Scalar) : undefined;
    };
  };
  if (name === '@in' && right.exprKind.case === 'listExpr') {
    const items = new Set(childrenOf(right).map(literalOf));
    return [...items].every((item) => typeof item === 'string')
      ? where('string', (value) => items.has(value))
      : undefined;
  }
  const literal = literalOf(right);
  const isNumber = typeof literal === 'number';
  const compare = EQUALITIES.get(name) ?? (isNumber ? ORDERS.get(name) : undefined);
  // Beyond this, an integer may have been rounded on its way to a double.
  if (literal === undefined || !compare || (isNumber && Math.abs(literal) > Number.MAX_SAFE_INTEGER)) return undefined;
  return where(typeof literal, (value) => compare(value, literal));
}

const isShort = (value: unknown): boolean => typeof value !== 'string' || value.length <= MAX_TEXT_LENGTH;

/** `has(a.b)` parses as `a.b` with a flag. */
const hasPresenceTest = (node: Expr): boolean =>
  (node.exprKind.case === 'selectExpr' && node.exprKind.value.testOnly) || childrenOf(node).some(hasPresenceTest);
