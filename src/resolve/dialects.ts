/** Schemas as servers write them, in the terms that the validator knows. */
import { isList, isObject, type Json, type JsonObject } from '../util/json.ts';

const keys = (text: string): ReadonlySet<string> => new Set(text.split(' '));

/** The keywords whose value is a schema or a list of them, and those whose value gives schemas by name. */
const HOLDERS = keys(
  'items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames allOf anyOf oneOf not if then else',
);
const NAMERS = keys('properties patternProperties dependentSchemas dependencies definitions $defs');
const TYPES: ReadonlySet<unknown> = keys('string number integer boolean array object null');
/** Those that could refuse null in a schema that has no type. */
const CHOOSERS = keys('allOf anyOf oneOf $ref enum const');

/** `isForgiven` also leaves out what means nothing in any dialect. In an operator's own schema, that is a slip to report. */
export function standardised(given: Json, isForgiven: boolean): Json {
  const inner = (value: Json) => standardised(value, isForgiven);
  if (isList(given)) return given.map(inner);
  if (!isObject(given)) return given;
  const schema: Record<string, Json> = mapValues(isForgiven ? withoutSlips(given) : given, (value, key) =>
    HOLDERS.has(key) ? inner(value) : NAMERS.has(key) && isObject(value) ? mapValues(value, inner) : value,
  );
  // In draft-04, these are flags beside the bound, and `id` names the schema.
  for (const [flag, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    const value = schema[bound];
    if (schema[flag] === true && value !== undefined) schema[flag] = value;
    else if (typeof schema[flag] === 'boolean') delete schema[flag];
  }
  delete schema.id;
  return withNull(schema);
}

const mapValues = (object: JsonObject, map: (value: Json, key: string) => Json): Record<string, Json> =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));

function withoutSlips(given: JsonObject): JsonObject {
  // Serialisers write a keyword that is not set as null.
  const schema = Object.fromEntries(Object.entries(given).filter(([key, value]) => value !== null || key === 'const'));
  if (typeof schema.required === 'boolean') delete schema.required;
  if (isList(schema.enum) && schema.enum.length === 0) delete schema.enum;
  const types = [schema.type ?? []].flat().map((type) => String(type).toLowerCase());
  if (types.length > 0 && types.every((type) => TYPES.has(type))) schema.type = types;
  else delete schema.type;
  return schema;
}

/** OpenAPI 3.0 has `nullable` where JSON Schema has the type `null`. */
function withNull({ nullable, ...schema }: JsonObject): JsonObject {
  if (nullable !== true) return schema;
  if (schema.type !== undefined) return { ...schema, type: [...new Set([schema.type, 'null'].flat())] };
  const entries = Object.entries(schema);
  const choosers = Object.fromEntries(entries.filter(([key]) => CHOOSERS.has(key)));
  return { ...Object.fromEntries(entries.filter(([key]) => !CHOOSERS.has(key))), anyOf: [{ type: 'null' }, choosers] };
}

const SPACE = String.raw`\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`;
const NOT_SPACE = String.raw`\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`;

/** RE2's `\s` is ASCII, and that of JSON Schema is all of Unicode's white space. */
export function forRe2(pattern: string): string {
  let inClass = false;
  return pattern.replace(/\\.|\[:\^?[a-z]+:\]|[[\]]/gs, (token) => {
    if (token === '[' || token === ']') inClass = token === '[';
    const members = token === '\\s' ? SPACE : token === '\\S' ? NOT_SPACE : undefined;
    return members === undefined ? token : inClass ? members : `[${members}]`;
  });
}

function decimalOf(value: number): { digits: bigint; exponent: number } {
  const [mantissa = '', exponent = ''] = value.toExponential().split('e');
  const [whole = '', fraction = ''] = mantissa.split('.');
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/** In decimal, as the numbers were written. In binary, 19.99 is no multiple of 0.01. */
export function isMultiple(value: number, step: number): boolean {
  if (step === 0) return true;
  const [a, b] = [decimalOf(value), decimalOf(step)];
  const scaled = ({ digits, exponent }: typeof a) =>
    digits * 10n ** BigInt(exponent - Math.min(a.exponent, b.exponent));
  return scaled(a) % scaled(b) === 0n;
}
