import { compareNumber, isNumber } from 'lossless-json';
import { isList, type Json } from '../../util/json.ts';
import { parseDuration } from '../../util/time.ts';
import { widerBudgets, widerQuotas } from './caps.ts';
import type { ArgumentLimit, Limits } from './statement.ts';

/** Compiles a limit into a test. A list passes if each item does; a missing or oversize value never passes. */
export function argumentTest({ in: allowed, min, max }: ArgumentLimit): (value: Json | undefined) => boolean {
  const members = allowed && new Set<Json | undefined>(allowed);
  const passes = (value: Json | undefined): boolean => {
    if (members && !members.has(value)) return false;
    if (min === undefined && max === undefined) return true;
    const text = typeof value === 'string' || typeof value === 'number' ? String(value) : '';
    if (!isNumber(text)) return false;
    return (
      (min === undefined || compareNumber(text, String(min)) >= 0) &&
      (max === undefined || compareNumber(text, String(max)) <= 0)
    );
  };
  // Many tools read an empty list as "all", so it does not pass for want of a bad item.
  return (value) => (isList(value) ? value.length > 0 && value.every(passes) : passes(value));
}

/** A child's limits, with all that it omits taken from its parent, down to a single bound of one argument. */
export function inheritLimits(parent: Limits | undefined, child: Limits | undefined): Limits | undefined {
  if (!parent?.args || !child?.args) return parent || child ? { ...parent, ...child } : undefined;
  const args = mergeWith(parent.args, child.args, (a, b) => mergeWith(a, b, (x, y) => ({ ...x, ...y })));
  return { ...parent, ...child, args };
}

function mergeWith<T>(a: Record<string, T>, b: Record<string, T>, merge: (a: T, b: T) => T): Record<string, T> {
  const shared = Object.entries(b).filter(([key]) => Object.hasOwn(a, key));
  return { ...a, ...b, ...Object.fromEntries(shared.map(([key, value]) => [key, merge(a[key] as T, value)])) };
}

/** Each way in which a child's limits, after inheriting, are wider than its parent's. */
export function* widerLimits(parent: Limits = {}, child: Limits = {}): Generator<string> {
  if ((child.calls ?? Infinity) > (parent.calls ?? Infinity)) yield `calls: ${child.calls} is above ${parent.calls}`;
  for (const tool of child.tools ?? []) {
    if (parent.tools && !parent.tools.includes(tool)) yield `tools: the parent cannot use ${tool}`;
  }
  for (const approver of child.approvers ?? []) {
    if (parent.approvers && !parent.approvers.includes(approver))
      yield `approvers: the parent does not name ${approver}`;
  }
  const [asked, kept] = [parent.step_up, child.step_up];
  const withinMs = (terms: Limits['step_up']) => (terms?.within ? parseDuration(terms.within) : Infinity);
  if (asked?.verbs.some((verb) => !kept?.verbs.includes(verb)) || withinMs(kept) > withinMs(asked))
    yield "step_up: it asks less than the parent's";
  if (parent.budgets) yield* widerBudgets(parent.budgets, child.budgets ?? []);
  if (parent.quotas) yield* widerQuotas(parent.quotas, child.quotas ?? []);
  for (const [tool, limits] of Object.entries(parent.args ?? {})) {
    for (const [argument, outer] of Object.entries(limits)) {
      const inner = child.args?.[tool]?.[argument] ?? {};
      const listed = outer.in && new Set(outer.in);
      const isWider =
        inner.in?.some((value) => listed && !listed.has(value)) ||
        (outer.max !== undefined && compareNumber(String(inner.max), String(outer.max)) > 0) ||
        (outer.min !== undefined && compareNumber(String(inner.min), String(outer.min)) < 0);
      if (isWider) yield `args: ${argument} of ${tool} admits values that the parent's limit does not`;
    }
  }
}
