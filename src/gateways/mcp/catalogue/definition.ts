/** A client refuses a whole list for one malformed tool. So a slip is mended, and a tool that is past mending is left out. */
import { unescape as percentDecoded } from 'node:querystring';
import { isList, isObject, type Json, type JsonObject, unescapeKey } from '../../../util/json.ts';
import { headerFlawOf } from '../http/headers.ts';

type Test = (value: Json) => boolean;

const isText: Test = (value) => typeof value === 'string';
const isFlag: Test = (value) => typeof value === 'boolean';
const listOf =
  (test: Test): Test =>
  (value) =>
    isList(value) && value.every(test);
const misfits = (object: JsonObject, tests: Record<string, Test>): string[] =>
  Object.keys(tests).filter((key) => object[key] !== undefined && !tests[key]?.(object[key]));
const objectOf =
  (tests: Record<string, Test>): Test =>
  (value) =>
    isObject(value) && misfits(value, tests).length === 0;

const SCHEMA: Record<string, Test> = {
  properties: (value) => isObject(value) && Object.values(value).every(isObject),
  required: listOf(isText),
};

const memberAt = (from: Json | undefined, token: string): Json | undefined =>
  typeof from === 'object' && from !== null ? (from as JsonObject)[unescapeKey(percentDecoded(token))] : undefined;

/** Whether a `$ref` points at a part of the schema that is not there. The older official client compiles as it lists. */
function dangles(value: Json, root: Json): boolean {
  if (isList(value)) return value.some((each) => dangles(each, root));
  if (!isObject(value)) return false;
  const base = typeof value.$id === 'string' ? value : root;
  const { $ref } = value;
  if (
    typeof $ref === 'string' &&
    $ref.startsWith('#/') &&
    $ref.split('/').slice(1).reduce(memberAt, base) === undefined
  )
    return true;
  return Object.values(value).some((each) => dangles(each, base));
}

/** Parts that a tool works without. */
const OPTIONAL: Record<string, Test> = {
  title: isText,
  description: isText,
  outputSchema: (schema) => objectOf(SCHEMA)(schema) && !dangles(schema, schema),
  annotations: objectOf({
    title: isText,
    readOnlyHint: isFlag,
    destructiveHint: isFlag,
    idempotentHint: isFlag,
    openWorldHint: isFlag,
  }),
  icons: listOf((icon) => isObject(icon) && typeof icon.src === 'string'),
  execution: isObject,
  _meta: isObject,
};

const without = (object: JsonObject, keys: readonly string[]): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

/** Go writes an empty list or map as null, and PHP an empty map as a list. */
const isBlank = (value: Json | undefined): boolean => value === null || (isList(value) && value.length === 0);

/** A schema for the same arguments, in the form that the official clients insist on. */
function mendedSchema(given: Json | undefined): Json {
  const schema = given === undefined || isBlank(given) ? {} : given;
  if (!isObject(schema)) return schema;
  const slips = misfits(schema, SCHEMA);
  if (slips.length === 0 && schema.type !== undefined) return schema;
  const blanks = slips.filter((key) => isBlank(schema[key]));
  const rest: JsonObject = { type: 'object', ...without(schema, blanks) };
  if (!isObject(rest.properties)) return rest;
  const spelledOut = (each: Json): Json => (typeof each !== 'boolean' ? each : each ? {} : { not: {} });
  const properties = Object.entries(rest.properties).map(([name, each]) => [name, spelledOut(each)]);
  return { ...rest, properties: Object.fromEntries(properties) };
}

/** The same object if nothing is wrong with it. */
export function mended(definition: JsonObject): JsonObject {
  const slips = misfits(definition, OPTIONAL);
  const inputSchema = mendedSchema(definition.inputSchema);
  if (slips.length === 0 && inputSchema === definition.inputSchema) return definition;
  return { ...without(definition, slips), inputSchema };
}

/** Why a definition is past mending, if it is. */
function flawOf({ inputSchema }: JsonObject): string | undefined {
  const schema = mendedSchema(inputSchema);
  const isSound = isObject(schema) && schema.type === 'object' && misfits(schema, SCHEMA).length === 0;
  return isSound ? undefined : 'its inputSchema is not the schema of an object';
}

/** Why the gateway of this service leaves a tool out, if it does. */
export const flawAt = ({ url }: { readonly url?: string | undefined }, definition: JsonObject): string | undefined =>
  flawOf(definition) ?? (url === undefined ? undefined : headerFlawOf(definition.inputSchema));
