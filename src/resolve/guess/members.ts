/** Every member that a schema admits, at any depth and in any branch. Money and secrets are looked for among these. */

import { decodeSegment } from '../../core/grants/resource.ts';
import { isObject, type Json, type JsonObject, listOr, objectOr, unescapeKey, valueAt } from '../../util/json.ts';
import { wordsOf } from './words.ts';

/** How many schemas are read for one tool. References can multiply without end. */
const MAX_SCHEMAS = 100_000;
const MAX_DEPTH = 64;

/** A schema, and the way to what its references stand for. */
export interface Source {
  readonly schema: JsonObject;
  follow(given: Json | undefined): JsonObject;
}

export interface Member {
  readonly path: readonly string[];
  /** The last part of its path, in snake case. */
  readonly word: string;
  readonly parent: Member | undefined;
  /** All that is said of it in any branch, and of its items if it is a list. */
  readonly schemas: readonly JsonObject[];
  readonly isList: boolean;
  /** Every call has it. */
  readonly isRequired: boolean;
  readonly members: Member[];
  /** The member above it whose schema it has again. Its own members are not listed. */
  repeats?: Member | undefined;
  /** The bounds were reached, so it may have members that are not listed. */
  isUnread?: boolean;
}

/** Stands in a path for the keys of a map, which no schema names. No declaration can, since it has a dot. */
const ANY_KEY = '.*';

export const canBeNamed = ({ path }: Member): boolean => path.every((key) => /^[^.]+$/.test(key));

export const hasType = ({ schemas }: Member, ...types: string[]): boolean =>
  schemas.some(({ type }) => [type].flat().some((each) => types.includes(String(each))));

export const descriptionsOf = ({ schemas }: Member): string[] =>
  schemas.flatMap(({ description }) => (typeof description === 'string' ? description : []));

/** The member and those that hold it, from the inside out. */
export const withAncestors = (member: Member | undefined): Member[] =>
  member ? [member, ...withAncestors(member.parent)] : [];

/** A schema whose references all lead into itself. */
export function selfContained(schema: JsonObject): Source {
  function follow(given: Json | undefined): JsonObject {
    const { $ref, ...beside } = objectOr(given);
    if (typeof $ref !== 'string') return beside;
    const keys = $ref.split('/').map(decodeSegment).map(unescapeKey);
    return { ...beside, allOf: [valueAt(schema, keys.slice(1)) ?? {}, ...listOr(beside.allOf)] };
  }
  return { schema, follow };
}

const common = ([first = [], ...others]: readonly (readonly Json[])[]): readonly Json[] =>
  first.filter((key) => others.every((each) => each.includes(key)));

/** The arguments as a whole, and then their members, shallowest first. */
export function membersOf({ schema, follow }: Source): Member[] {
  let schemasRead = 0;
  let isCut = false;

  /** Adds a schema and its parts to `into`, and returns the keys that it requires whichever branch is taken. */
  function gather(given: Json, into: JsonObject[], above: readonly Json[] = []): readonly Json[] {
    const identity = objectOr(given).$ref ?? given;
    if (!isObject(given) || above.includes(identity)) return [];
    isCut ||= ++schemasRead > MAX_SCHEMAS || above.length > MAX_DEPTH;
    if (isCut) return [];
    const own = follow(given);
    into.push(own);
    const within = (part: Json | undefined) => gather(part ?? null, into, [...above, identity]);
    const inEvery = (branches: Json | undefined) =>
      common(listOr(branches).flatMap((branch) => (objectOr(branch).type === 'null' ? [] : [within(branch)])));
    const conditional = [own.then, own.else, ...Object.values(objectOr(own.dependentSchemas))];
    for (const part of [...conditional, ...listOr(own.prefixItems), ...listOr(own.items)]) within(part);
    return [
      ...listOr(own.required),
      ...[own.items, ...listOr(own.allOf)].flatMap(within),
      ...inEvery(own.oneOf),
      ...inEvery(own.anyOf),
    ];
  }

  const requiredIn = new Map<Member, readonly Json[]>();
  function memberOf(parent: Member | undefined, key: string, stated: readonly Json[]): Member {
    const schemas: JsonObject[] = [];
    isCut = false;
    const required = stated.map((each) => gather(each, schemas)).filter((keys) => keys.length > 0);
    const member: Member = {
      path: parent ? [...parent.path, key] : [],
      word: wordsOf(key).join('_'),
      parent,
      schemas,
      isList: schemas.some(({ items, prefixItems }) => items ?? prefixItems),
      isRequired: !parent || (parent.isRequired && (requiredIn.get(parent) ?? []).includes(key)),
      members: [],
      isUnread: isCut || (parent?.path.length ?? 0) >= MAX_DEPTH,
    };
    requiredIn.set(member, common(required));
    return member;
  }

  const all = [memberOf(undefined, '', [schema])];
  for (const member of all) {
    const listed = member.schemas.flatMap(({ properties }) => (isObject(properties) ? [properties] : []));
    const isLike = ({ schemas }: Member) => listed.every((each) => schemas.some((own) => own.properties === each));
    member.repeats = listed.length > 0 ? withAncestors(member.parent).find(isLike) : undefined;
    if (member.repeats || (member.isUnread && member.parent)) continue;
    const stated = new Map<string, Json[]>();
    for (const { properties, additionalProperties, patternProperties } of member.schemas) {
      const unnamed = [additionalProperties, ...Object.values(objectOr(patternProperties))].filter(isObject);
      const entries = [...Object.entries(objectOr(properties)), ...unnamed.map((each) => [ANY_KEY, each] as const)];
      for (const [key, each] of entries) stated.set(key, [...(stated.get(key) ?? []), each]);
    }
    for (const [key, each] of stated) {
      const inner = memberOf(member, key, each);
      member.members.push(inner);
      all.push(inner);
    }
  }
  return all;
}
