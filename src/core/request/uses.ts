/** What a call uses up besides a payment: the most that it can, by its arguments, and what it did, by its reply. */
import * as z from 'zod';
import { reading, strict } from '../../util/fields.ts';
import { isList, type JsonObject, stringify, valueAt } from '../../util/json.ts';
import { CALLS, millionthsOf, parseUnit, type Quantity } from '../../util/quantity.ts';
import { scalarAt } from './outcome.ts';
import { invalidArgument } from './template.ts';

type Path = readonly string[];

/** One part of a sum, which is `weight` times what it measures. */
export interface Term {
  readonly measure: 'value' | 'count' | 'bytes';
  /** Of those that are there, the greatest counts. */
  readonly paths: readonly Path[];
  /** Counts if none is there. */
  readonly otherwise?: number | undefined;
  readonly weight: number;
}

export interface Metered {
  readonly unit: string;
  readonly most: readonly Term[];
  readonly used?: readonly Term[] | undefined;
}

const DECIMAL = /^\d+(\.\d+)?$/;

/** `max_tokens`, `max_tokens|4096`, `count(to)`, `bytes(messages)` or `bytes()`. Throws a RangeError. */
function parseTerm(text: string, weight = 1): Term {
  const [, measure, path] = /^(count|bytes)\(([^\s()|]*)\)$/.exec(text) ?? [];
  if (measure) return { measure: measure as Term['measure'], paths: [path ? path.split('.') : []], weight };
  const parts = text.split('|').map((part) => part.trim());
  if (!parts.every((part) => /^[\w$-]+(\.[\w$-]+)*$/.test(part)))
    throw new RangeError(`has "${text}"; write a name, name|1000, count(name) or bytes(name)`);
  const otherwise = parts.find((part) => DECIMAL.test(part));
  const paths = parts.filter((part) => !DECIMAL.test(part)).map((part) => part.split('.'));
  return { measure: 'value', paths, otherwise: otherwise === undefined ? undefined : Number(otherwise), weight };
}

const weight = z.union([z.number().min(0), z.string().regex(DECIMAL).transform(Number)]);

const single = z.union([
  z
    .number()
    .min(0)
    .transform((amount): Term[] => [{ measure: 'value', paths: [], otherwise: 1, weight: amount }]),
  z.string().transform(reading((text) => [parseTerm(text)])),
]);

const sum = z.union([
  single,
  z
    .record(z.string(), weight)
    .transform(reading((terms) => Object.entries(terms).map(([text, each]) => parseTerm(text, each)))),
]);

const use = z.union([single.transform((most) => ({ most })), strict({ most: sum, used: sum.optional() })]);

export const uses = z
  .record(z.string().transform(reading(parseUnit)), use)
  .transform((units): Metered[] => Object.entries(units).map(([unit, terms]) => ({ unit, ...terms })))
  .refine((all) => !all.some(({ unit }) => unit === CALLS), `cannot have ${CALLS}, since every call uses one`)
  .refine(
    (all) => all.every(({ used = [] }) => used.every(({ measure }) => measure === 'value')),
    'can have only numbers of the reply under used',
  );

export const pathsIn = (terms: readonly Term[] = []): Path[] => terms.flatMap(({ paths }) => paths);

/** NaN if it cannot be told. */
function sizeOf({ measure, paths, otherwise = NaN }: Term, data: unknown): number {
  if (measure === 'value') {
    const given = paths.flatMap((path) => scalarAt(data, path) ?? []);
    return given.length > 0 ? Math.max(...given.map((text) => (DECIMAL.test(text) ? Number(text) : NaN))) : otherwise;
  }
  const value = valueAt(data as JsonObject, paths[0] as Path) ?? null;
  if (value === null) return 0;
  return measure === 'bytes' ? Buffer.byteLength(stringify(value)) : isList(value) ? value.length : 1;
}

const totalOf = (terms: readonly Term[], data: unknown): number | undefined =>
  millionthsOf(terms.reduce((total, term) => total + sizeOf(term, data) * term.weight, 0));

/** What must be reserved for a call. Throws a ProcuraError that names the argument. */
export const mostOf = (declared: readonly Metered[], args: JsonObject): Quantity[] =>
  declared.map(({ unit, most }) => {
    const millionths = totalOf(most, args);
    if (millionths !== undefined) return { unit, millionths };
    const unknown = most.find((term) => Number.isNaN(sizeOf(term, args)));
    const [path = []] = pathsIn(unknown ? [unknown] : most);
    throw invalidArgument(path, unknown ? `must be a number from 0, since it bounds the ${unit} used` : 'is too large');
  });

/** What a reply says was used. A unit of which it does not tell is left out. */
export const usedIn = (declared: readonly Metered[], data: unknown): Quantity[] =>
  declared.flatMap(({ unit, used }) => {
    const millionths = used && totalOf(used, data);
    return millionths === undefined ? [] : [{ unit, millionths }];
  });
