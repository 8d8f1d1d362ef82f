/** The arguments of a tool, as its schema gives them. */

import { getOrInsert } from '../../util/cache.ts';
import { isList, isObject, type Json, type JsonObject, listOr, objectOr, stringOf, valueAt } from '../../util/json.ts';
import { wordsOf } from './words.ts';

const MAX_DEPTH = 3;
const MAX_SAID_LENGTH = 1000;
const MAX_ARGUMENTS = 1000;

export interface Argument {
  /** Dotted, as a declaration names it. */
  readonly name: string;
  /** The last part of its name, in snake case. */
  readonly word: string;
  /** The name of the object that holds it, with its dot. */
  readonly parent: string;
  readonly schema: JsonObject;
  readonly isRequired: boolean;
}

/** Looks through a local `$ref`, and through the `anyOf` with null that makes a value optional. */
function plain(given: Json | undefined, root: JsonObject): JsonObject {
  if (!isObject(given)) return {};
  const forms = [given.anyOf, given.oneOf, given.allOf].find(isList)?.filter(isObject) ?? [];
  const schema = { ...forms.find(({ type }) => type !== 'null'), ...given };
  const target = typeof schema.$ref === 'string' ? valueAt(root, schema.$ref.split('/').slice(1)) : undefined;
  return isObject(target) ? { ...target, ...schema } : schema;
}

/** The members of an object in any of its branches, and those that all branches require. */
function merged(schema: JsonObject, root: JsonObject) {
  const parts = (list: Json | undefined) =>
    listOr(list)
      .map((each) => plain(each, root))
      .filter(({ type }) => type !== 'null');
  const branches = [...parts(schema.anyOf), ...parts(schema.oneOf)];
  const forms = new Map<string, Set<Json>>();
  for (const { properties } of [schema, ...parts(schema.allOf), ...branches])
    for (const [key, each] of Object.entries(objectOr(properties))) getOrInsert(forms, key, () => new Set()).add(each);
  const properties = Array.from(forms, ([key, each]): [string, Json] => [
    key,
    each.size > 1 ? { anyOf: [...each] } : ([...each][0] as Json),
  ]);
  const own = listOr(schema.required);
  // Where the schema has no list of its own, `plain` has given it that of its first branch.
  const isBorrowed = own === branches[0]?.required;
  return {
    properties,
    required: own.filter((key) => !isBorrowed || branches.every(({ required }) => listOr(required).includes(key))),
  };
}

/** The members of a list's items, if those are objects. */
export const itemMembersOf = ({ schema }: Argument): Argument[] => argumentsOf(objectOr(schema.items));

/** The arguments of a schema, and the members of those that are objects. */
export function argumentsOf(schema: JsonObject, root = schema): Argument[] {
  const found: Argument[] = [];
  const visit = (object: JsonObject, parent: string, isPresent: boolean, depth: number) => {
    const { properties, required } = merged(object, root);
    for (const [key, given] of properties) {
      if (!/^[^.]+$/.test(key) || found.length >= MAX_ARGUMENTS) continue;
      const member = plain(given, root);
      const isRequired = isPresent && required.includes(key);
      const items = member.items === undefined ? undefined : { items: plain(member.items, root) };
      found.push({
        name: parent + key,
        word: wordsOf(key).join('_'),
        parent,
        schema: { ...member, ...items },
        isRequired,
      });
      if (depth < MAX_DEPTH) visit(member, `${parent}${key}.`, isRequired, depth + 1);
    }
  };
  visit(plain(schema, root), '', true, 1);
  return found;
}

export const isOfType = (schema: Json | undefined, ...types: string[]): boolean =>
  isObject(schema) && [schema.type].flat().some((type) => types.includes(stringOf(type)));

/** Free text, or a list of it. */
export const isText = ({ schema }: Argument): boolean =>
  [schema, schema.items].some(
    (each) =>
      isObject(each) &&
      (isOfType(each, 'string') || (each.type ?? each.properties ?? each.items) === undefined) &&
      !each.enum &&
      !each.const,
  );

export const said = ({ schema }: Argument): string =>
  typeof schema.description === 'string' ? schema.description.slice(0, MAX_SAID_LENGTH) : '';

export const isUrl = (argument: Argument): boolean =>
  isText(argument) &&
  (/(^|_)(urls?|href)$/.test(argument.word) ||
    [argument.schema, argument.schema.items].some((each) => isObject(each) && /^ur[il]$/.test(stringOf(each.format))));

/** The values that it can have, or that its items can, if they are listed. */
export function optionsOf({ schema }: Argument): (string | number | boolean)[] | undefined {
  const forms = [schema, objectOr(schema.items)].flatMap((each) => [
    each,
    ...listOr(each.anyOf),
    ...listOr(each.oneOf),
  ]);
  // One that also takes any text has no options.
  if (
    forms.some(
      (each) =>
        isObject(each) &&
        each !== schema &&
        each.type === 'string' &&
        !each.enum &&
        each.const === undefined &&
        !each.anyOf &&
        !each.oneOf,
    )
  )
    return undefined;
  const values = forms.filter(isObject).flatMap((each) => [...listOr(each.enum), each.const]);
  const options = values.filter(
    (each) => typeof each === 'string' || typeof each === 'number' || typeof each === 'boolean',
  );
  return options.length > 0 ? [...new Set(options)] : undefined;
}
