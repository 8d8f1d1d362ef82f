/** What a model means by an argument of the wrong type. Most servers read it so, and the tool still gets what was sent. */
import { isList, isObject, type Json, type JsonObject, parseJson, valueAt } from '../util/json.ts';
import { ITEM, kindOf, Shape } from './shape.ts';

/** For a list or an object that came as text. */
const MAX_NESTING = 32;
const MAX_VALUES = 100_000;

function meant(value: Json, shape: Shape | undefined): Json {
  if (!shape) return value;
  if (!shape.canBe(kindOf(value))) return converted(value, shape);
  if (isList(value)) return value.map((item) => meant(item, shape.member(ITEM)));
  if (!isObject(value)) return value;
  const known = new Set(shape.names);
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, member]) => {
      const its = known.has(key) ? shape.member(key) : undefined;
      const isLeftOut = member === null && its?.presence === 'optional' && !its.canBe('null');
      return isLeftOut ? [] : [[key, meant(member, its)]];
    }),
  );
}

function converted(value: Json, shape: Shape): Json {
  if (typeof value === 'number' || typeof value === 'boolean') return shape.canBe('string') ? String(value) : value;
  if (typeof value !== 'string') return value;
  try {
    const read = parseJson(/^(true|false)$/i.test(value) ? value.toLowerCase() : value, MAX_NESTING, MAX_VALUES);
    return shape.canBe(kindOf(read)) ? meant(read, shape) : value;
  } catch {
    return value;
  }
}

export const defaultOf = (schema: JsonObject, name: string): Json | undefined =>
  valueAt(schema, ['properties', name, 'default']);

/** The arguments, with the one that does not fit the schema as it was meant. */
export function withMeant(schema: JsonObject, args: JsonObject, name: string): JsonObject {
  const preset = defaultOf(schema, name);
  if (!Object.hasOwn(args, name)) return preset === undefined ? args : { ...args, [name]: preset };
  const { [name]: value = null, ...others } = args;
  const shape = Shape.of(schema).member(name);
  const isBlank = value === null || value === '' || value === preset;
  return isBlank && shape?.presence === 'optional' ? others : { ...others, [name]: meant(value, shape) };
}
