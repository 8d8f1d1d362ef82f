/** Reads an OpenAPI 3.0 or 3.1 description, and turns its schemas into plain JSON Schema without references. */
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { decodeSegment } from '../../../core/grants/resource.ts';
import type { Source } from '../../../resolve/guess/members.ts';
import { messageOf } from '../../../util/errors.ts';
import {
  isList,
  isObject,
  type Json,
  type JsonObject,
  listOr,
  objectOr,
  stringOf,
  unescapeKey,
  valueAt,
} from '../../../util/json.ts';
import { invalid, readExact } from '../files.ts';

const MAX_HOPS = 32;
/** References can multiply without end. Beyond these bounds a value is left for the API to check. */
const MAX_DEPTH = 6;
const MAX_NODES = 2000;

const BOUNDS = ['minLength', 'maxLength', 'minItems', 'maxItems', 'minimum', 'maximum'];
const COPIED = [
  'type',
  'enum',
  'const',
  'format',
  'pattern',
  ...BOUNDS,
  'exclusiveMinimum',
  'exclusiveMaximum',
  'description',
];

export class OpenApi {
  readonly root: JsonObject;
  readonly #file: string;
  readonly #documents = new Map<string, Json>();
  /** The file of each object with a `$ref`, which is where that reference starts. */
  readonly #homes = new WeakMap<object, string>();

  constructor(file: string) {
    this.#file = file;
    this.root = objectOr(this.#read(resolve(file)));
    const { openapi, swagger } = this.root;
    if (swagger) throw invalid(`${file} is Swagger 2.\nConvert it to OpenAPI 3.0 or 3.1.`);
    if (!/^3(\.[01](\.|$)|$)/.test(stringOf(openapi)))
      throw invalid(`${file} is not OpenAPI 3.0 or 3.1: its "openapi" is ${JSON.stringify(openapi) ?? 'missing'}`);
  }

  #read(file: string): Json {
    if (this.#documents.has(file)) return this.#documents.get(file) as Json;
    const text = readExact(file)
      .replace(/^\ufeff/, '')
      .replace(/\r\n?/g, '\n');
    const home = (_: unknown, value: Json) => {
      if (isObject(value) && typeof value.$ref === 'string') this.#homes.set(value, file);
      return value;
    };
    try {
      const document = /\.json$/i.test(file)
        ? JSON.parse(text, home)
        : parse(text, home as never, { merge: true, logLevel: 'error' });
      this.#documents.set(file, document);
      return document;
    } catch (error) {
      const slip = /^```|^ *[\w-]*:?[\u00a0\u202f]/m.test(text)
        ? '\nLook for a Markdown fence or a non-breaking space.'
        : '';
      throw invalid(`${file}: ${messageOf(error).split('\n')[0]?.replace(/:$/, '')}${slip}`);
    }
  }

  /** What a value stands for, with any members beside its `$ref`. Nothing is fetched. */
  follow(given: Json | undefined): JsonObject {
    let value = objectOr(given);
    let beside = {};
    for (let hops = 0; typeof value.$ref === 'string'; hops++) {
      const { $ref, ...rest } = value;
      const problem = (what: string) => invalid(`${this.#file}: the $ref ${JSON.stringify($ref)} ${what}`);
      if (hops === MAX_HOPS) throw problem('leads in a circle');
      if (/^([a-z][\w+.-]+:|\/\/)/i.test($ref))
        throw problem('is a URL, and nothing is fetched.\nSave that file beside this one, and name it by its path.');
      const [path = '', pointer = ''] = $ref.split('#').map(decodeSegment);
      const home = this.#homes.get(value) ?? resolve(this.#file);
      const keys = pointer.split('/').slice(1).map(unescapeKey);
      const target = /^($|\/)/.test(pointer)
        ? valueAt(this.#read(path ? resolve(dirname(home), path) : home), keys)
        : undefined;
      if (target === undefined) throw problem('leads nowhere');
      beside = { ...rest, ...beside };
      value = objectOr(target);
    }
    return { ...value, ...beside };
  }

  /** A schema in full. The subtypes that a discriminator lists count as branches of their base. */
  sourceOf(schema: JsonObject): Source {
    const follow = (given: Json | undefined): JsonObject => {
      const own = this.follow(given);
      if (own.oneOf || own.anyOf || !own.discriminator) return own;
      const subtypes = Object.values(objectOr(valueAt(own, ['discriminator', 'mapping']))).flatMap((target) => {
        const name = stringOf(target).replace('#/components/schemas/', '');
        return valueAt(this.root, ['components', 'schemas', name]) ?? [];
      });
      return { ...own, anyOf: [{}, ...subtypes] };
    };
    return { schema, follow };
  }

  /** A schema that admits every request which the given one does, and as few others as its bounds allow. */
  schemaOf(given: Json | undefined, left = { nodes: MAX_NODES }, above: readonly Json[] = []): JsonObject {
    const identity = objectOr(given).$ref ?? given ?? null;
    if (above.length > MAX_DEPTH || above.includes(identity) || left.nodes-- <= 0) return {};
    const source = this.follow(given);
    // The gateway reads an uploaded file as an object.
    if (source.format === 'binary') return { type: ['object', 'string'] };
    const inner = (value: Json | undefined) => this.schemaOf(value, left, [...above, identity]);
    const schema: Record<string, Json> = {};
    for (const key of COPIED) if (source[key] !== undefined) schema[key] = source[key];
    // Some generators write a bound as text, or as null. It is left for the API to check.
    for (const key of BOUNDS) if (typeof schema[key] !== 'number') delete schema[key];

    // OpenAPI 3.0 has its own words for null and for an open bound.
    if (source.nullable === true && typeof schema.type === 'string') schema.type = [schema.type, 'null'];
    for (const [open, bound] of [
      ['exclusiveMinimum', 'minimum'],
      ['exclusiveMaximum', 'maximum'],
    ] as const) {
      if (typeof schema[open] !== 'boolean') continue;
      if (schema[open] && schema[bound] !== undefined) schema[open] = schema[bound];
      else delete schema[open];
    }

    const members = Object.entries(objectOr(source.properties));
    const required = listOr(source.required).filter(
      (key) => this.follow(valueAt(source, ['properties', stringOf(key)])).readOnly !== true,
    );
    if (members.length > 0)
      schema.properties = Object.fromEntries(members.map(([key, member]) => [key, inner(member)]));
    if (required.length > 0) schema.required = required;
    if (source.additionalProperties === false && !source.patternProperties) schema.additionalProperties = false;
    if (isObject(source.items) && !source.prefixItems) schema.items = inner(source.items);
    // Alternatives that were cut short may overlap, so none can be required to match alone.
    const forms = listOr(source.oneOf ?? source.anyOf).map(inner);
    if (forms.length > 0) schema.anyOf = source.nullable === true ? [...forms, { type: 'null' }] : forms;
    const whole = listOr(source.allOf).map(inner).reduce(merged, schema);
    return source.nullable === true && typeof whole.type === 'string'
      ? { ...whole, type: [whole.type, 'null'] }
      : whole;
  }
}

/** One schema for an `allOf`, so that a declaration can name its members. */
function merged(schema: JsonObject, { additionalProperties, ...part }: JsonObject): JsonObject {
  const properties = new Map(Object.entries(objectOr(schema.properties)));
  for (const [key, member] of Object.entries(objectOr(part.properties)))
    properties.set(key, { ...objectOr(properties.get(key)), ...objectOr(member) });
  const required = [...new Set([...listOr(schema.required), ...listOr(part.required)])];
  return {
    ...part,
    ...schema,
    ...(properties.size > 0 && { properties: Object.fromEntries(properties) }),
    ...(required.length > 0 && { required }),
  };
}

/** The schema with a member at `path`, which it may have lost in being cut short or merged. `check` looks for it there. */
export function withMember(schema: JsonObject, path: readonly string[]): JsonObject {
  const [key, ...rest] = path;
  if (key === undefined || hasMember(schema, path)) return schema;
  if (isObject(schema.items)) return { ...schema, items: withMember(schema.items, path) };
  const properties = objectOr(schema.properties);
  const member = withMember(objectOr(valueAt(properties, [key])), rest);
  return { additionalProperties: true, ...schema, properties: { ...properties, [key]: member } };
}

function hasMember(schema: Json | undefined, path: readonly string[]): boolean {
  const [key, ...rest] = path;
  if (!isObject(schema) || key === undefined) return isObject(schema);
  const forms = [schema.items, ...listOr(schema.anyOf)];
  return hasMember(valueAt(schema, ['properties', key]), rest) || forms.some((form) => hasMember(form, path));
}

/** A schema for the configuration, where descriptions would bury what is checked. */
export function withoutProse({ description, properties, items, anyOf, ...rest }: JsonObject): JsonObject {
  const each = (value: Json) => withoutProse(objectOr(value));
  return {
    ...rest,
    ...(isObject(properties) && {
      properties: Object.fromEntries(Object.entries(properties).map(([key, member]) => [key, each(member)])),
    }),
    ...(isObject(items) && { items: each(items) }),
    ...(isList(anyOf) && { anyOf: anyOf.map(each) }),
  };
}
