import { decodeSegment } from '../core/grants/resource.ts';
import {
  isList,
  isObject,
  isOversizeNumber,
  type Json,
  type JsonObject,
  listOr,
  unescapeKey,
  valueAt,
} from '../util/json.ts';

const KIND_NAMES = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  null: 'null',
  time: 'a timestamp',
} as const;

export type Kind = keyof typeof KIND_NAMES;
export const ALL_KINDS = Object.keys(KIND_NAMES) as readonly Kind[];
export const describeKinds = (kinds: readonly Kind[]): string => kinds.map((kind) => KIND_NAMES[kind]).join(' or ');

export function kindOf(value: Json): Kind {
  if (value === null) return 'null';
  return isList(value) ? 'array' : isOversizeNumber(value) ? 'number' : (typeof value as Kind);
}

/** The step of a path that stands for any item of a list. No argument has an empty name in a dotted path. */
export const ITEM = '';

export const dotted = (path: readonly string[]): string =>
  path.map((key, index) => (key === ITEM ? '[]' : index === 0 ? key : `.${key}`)).join('');

/** A schema, with the document in which its references start. */
interface Part {
  readonly schema: JsonObject;
  readonly root: JsonObject;
}

/** One way to satisfy a schema: all of these parts at once. */
type Form = readonly Part[];

const MAX_FORMS = 64;
/** Bounds the work on one schema, whose references may run in circles. */
const MAX_STEPS = 1000;

/** Stands for whatever cannot be followed, and proves nothing. */
const OPEN: Form = [{ schema: { additionalProperties: true }, root: {} }];

const OPENING_KEYWORDS = [
  'additionalProperties',
  'unevaluatedProperties',
  'patternProperties',
  'dependentSchemas',
  'dependencies',
  'if',
  '$dynamicRef',
  '$recursiveRef',
];

function allOf(factors: readonly Form[][]): Form[] {
  return factors.reduce<Form[]>(
    (forms, next) => {
      const choices = forms.length * next.length > MAX_FORMS ? [OPEN] : next;
      return forms.flatMap((form) => choices.map((choice) => [...form, ...choice]));
    },
    [[]],
  );
}

function formsOf(schema: Json | undefined, root: JsonObject, steps = { left: MAX_STEPS }): Form[] {
  if (schema === false) return [];
  if (!isObject(schema) || steps.left-- <= 0) return [OPEN];
  const within = (inner: Json | undefined) => formsOf(inner, root, steps);
  return allOf([
    [[{ schema, root }]],
    ...(typeof schema.$ref === 'string' ? [within(follow(schema.$ref, root))] : []),
    ...listOr(schema.allOf).map(within),
    ...[schema.anyOf, schema.oneOf].filter(isList).map((choices) => choices.flatMap(within)),
  ]);
}

function follow(reference: string, root: JsonObject): Json | undefined {
  const [start, ...pointer] = reference.split('/');
  const keys = pointer.map((key) => unescapeKey(decodeSegment(key)));
  return start === '#' ? valueAt(root, keys) : undefined;
}

function optionsOf(form: Form): readonly Json[] | undefined {
  const lists = form.map(({ schema }) => (schema.const === undefined ? schema.enum : [schema.const]));
  return lists.find(isList);
}

function kindsOf(form: Form): Kind[] {
  const admits = ({ type, nullable }: JsonObject, kind: Kind) =>
    type === undefined ||
    (kind === 'null' && nullable === true) ||
    (isList(type) ? type : [type]).some((each) => (each === 'integer' ? 'number' : each) === kind);
  const enumerated = optionsOf(form)?.map(kindOf) ?? ALL_KINDS;
  return ALL_KINDS.filter((kind) => enumerated.includes(kind) && form.every(({ schema }) => admits(schema, kind)));
}

const namesOf = (form: Form): string[] =>
  form.flatMap(({ schema: { properties, required } }) => [
    ...Object.keys(isObject(properties) ? properties : {}),
    ...listOr(required).filter((name) => typeof name === 'string'),
  ]);

/** A schema that lists its properties is taken at its word, unless it says that there may be others. */
const listsAll = (form: Form): boolean =>
  form.some(({ schema }) => isObject(schema.properties) && Object.keys(schema.properties).length > 0) &&
  !form.some(({ schema }) => OPENING_KEYWORDS.some((keyword) => schema[keyword]));

/** `optional` only where a schema says so. `unknown` is all that can be said without one. */
type Presence = 'required' | 'optional' | 'unknown';

/** What JSON Schemas prove about a value. Where they cannot be followed, it admits more and never less. */
export class Shape {
  readonly kinds: readonly Kind[];
  /** All the values that it can have, if they are listed. */
  readonly options: readonly Json[] | undefined;
  readonly presence: Presence;
  readonly #forms: readonly Form[];
  readonly #members = new Map<string, Shape | undefined>();

  private constructor(forms: readonly Form[], presence: Presence) {
    this.#forms = forms.length > MAX_FORMS ? [OPEN] : forms;
    this.presence = presence;
    this.kinds = [...new Set(this.#forms.flatMap(kindsOf))];
    const options = this.#forms.map((form) => (kindsOf(form).join() === 'null' ? [null] : optionsOf(form)));
    this.options = options.every((each) => each !== undefined) ? options.flat() : undefined;
  }

  /** A value that satisfies all of these schemas. */
  static of(...schemas: JsonObject[]): Shape {
    return new Shape(allOf(schemas.map((schema) => formsOf(schema, schema))), 'required');
  }

  /** A value that comes from one place or the other. */
  or(other: Shape): Shape {
    const presences = [this.presence, other.presence];
    const presence = presences.includes('required')
      ? 'required'
      : presences.includes('unknown')
        ? 'unknown'
        : 'optional';
    return new Shape([...this.#forms, ...other.#forms], presence);
  }

  get names(): string[] {
    return [...new Set(this.#forms.flatMap(namesOf))];
  }

  canBe(...kinds: Kind[]): boolean {
    return kinds.some((kind) => this.kinds.includes(kind));
  }

  /** Whether it can be this text, or without one any text, as far as its types and options say. */
  canBeText(text?: string): boolean {
    return this.#forms.some(
      (form) => kindsOf(form).includes('string') && (optionsOf(form)?.some((each) => each === text) ?? true),
    );
  }

  /** Undefined if there can be no such member. A list has the members `ITEM`, `0`, `1` and so on. */
  member(key: string): Shape | undefined {
    if (!this.#members.has(key)) {
      const found = this.#forms.map((form) => memberOf(form, key));
      const forms = found.flatMap((each) => each?.forms ?? []);
      const isAlways = found.every((each) => each?.presence === 'required');
      const isOptional = found.some((each) => each?.presence === 'optional');
      const presence = isAlways ? 'required' : isOptional ? 'optional' : 'unknown';
      this.#members.set(key, forms.length > 0 ? new Shape(forms, presence) : undefined);
    }
    return this.#members.get(key);
  }
}

function memberOf(form: Form, key: string): { forms: Form[]; presence: Presence } | undefined {
  const kinds = kindsOf(form);
  if (/^\d*$/.test(key) && kinds.includes('array')) {
    // A tuple's `items` says nothing about its first places.
    const items = form.filter(({ schema }) => isObject(schema.items) && !schema.prefixItems);
    return { forms: allOf(items.map(({ schema, root }) => formsOf(schema.items, root))), presence: 'unknown' };
  }
  if (!kinds.includes('object')) return undefined;
  const stated = form.flatMap(({ schema, root }) => {
    const property = valueAt(schema, ['properties', key]);
    return property === undefined ? [] : [formsOf(property, root)];
  });
  const isRequired = form.some(({ schema }) => listOr(schema.required).includes(key));
  if (isRequired || stated.length > 0) return { forms: allOf(stated), presence: isRequired ? 'required' : 'optional' };
  return listsAll(form) ? undefined : { forms: [OPEN], presence: 'unknown' };
}

/** A member of several layers, each of which is asked when those before it lack the name. */
function memberIn(layers: readonly Shape[], key: string): Shape | undefined {
  const members = layers.map((layer) => layer.member(key)).filter((member) => member !== undefined);
  return members.length === 0 ? undefined : members.reduce((first, next) => first.or(next));
}

/** The shape at each step of a path. It stops short at the first step that is not there. */
export function walk(layers: readonly Shape[], path: readonly string[]): Shape[] {
  const steps: Shape[] = [];
  for (const key of path) {
    const member = memberIn(steps.length === 0 ? layers : steps.slice(-1), key);
    if (!member) break;
    steps.push(member);
  }
  return steps;
}
