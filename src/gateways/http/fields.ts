/**
 * Between arguments and the fields of a query or a form, whose names nest in brackets: `items[0][price]=5`.
 *
 * Parsers disagree on all but the plainest spellings, and the common ones drop or merge what they cannot read. So this
 * refuses the rest.
 */

import { tooDeep } from '../../core/request/freeze.ts';
import type { HttpTerms } from '../../core/request/route.ts';
import { ITEM } from '../../resolve/shape.ts';
import { getOrInsert } from '../../util/cache.ts';
import { refusal } from '../../util/errors.ts';
import { isList, isObject, type Json, type JsonObject } from '../../util/json.ts';
import { about, invalid, type Typing } from './typing.ts';

/** An object is an uploaded file. */
export type Field = readonly [name: string, value: string | JsonObject];

export type Entry = readonly [name: string, value: Json];

/** By its name, each list that came as `a=1&a=2` or as `a[]=1&a[]=2`, and each file. An API may know only that way. */
export type Styles = Map<string, 'repeated' | 'appended' | 'file'>;

export interface Reading {
  readonly typing: Typing;
  /** The names that the tool declares. Each is one argument, whatever characters it has. */
  readonly declared: readonly string[];
  readonly lists: HttpTerms['lists'];
  readonly nesting: number;
  /** Filled as it reads. */
  readonly styles: Styles;
}

/** PHP and Express ignore any more, so a rule would see fields that the API does not. */
export const MAX_FIELDS = 1000;

/** Frameworks read `a.b` and `a b` as other names, so such a name must be declared. */
const NAME = /^([\w$-]+)((?:\[[^[\]\p{Cc}]+\])*)(\[\])?$/u;
const LIKE_AN_INDEX = /^[\s+-]*\d+\s*$/;

export const tooManyFields = () => refusal('REQUEST_TOO_LARGE', `a query or a form has at most ${MAX_FIELDS} fields`);

export function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid('the URL or the form is not percent-encoded UTF-8');
  }
}

export function fieldsIn(text: string): Field[] {
  const pairs = text.split('&', MAX_FIELDS + 1);
  if (pairs.length > MAX_FIELDS) throw tooManyFields();
  return pairs.filter(Boolean).map((pair) => {
    const [name = '', value = ''] = pair.replaceAll('+', ' ').split(/=(.*)/s);
    return [decode(name), decode(value)];
  });
}

export const textOf = (fields: readonly Field[]): string =>
  fields.map((field) => field.map((part) => encodeURIComponent(part as string)).join('=')).join('&');

/** What the fields say of one name. Only one of the three may have anything. */
interface Node {
  readonly values: Field[1][];
  readonly appended: Field[1][];
  readonly members: Map<string, Node>;
}

const newNode = (): Node => ({ values: [], appended: [], members: new Map() });

export function readFields(fields: readonly Field[], reading: Reading): Entry[] {
  const root = newNode();
  for (const [name, value] of fields) {
    const { keys, isAppended } = keysOf(name, reading);
    const node = keys.reduce((above, key) => getOrInsert(above.members, key, newNode), root);
    (isAppended ? node.appended : node.values).push(value);
  }
  return Array.from(root.members, ([name, node]) => [name, valueIn(name, node, reading.typing.member(name), reading)]);
}

function keysOf(name: string, { declared, nesting }: Reading): { keys: string[]; isAppended: boolean } {
  if (declared.includes(name)) return { keys: [name], isAppended: false };
  if (name.split('[', nesting + 1).length > nesting) throw tooDeep(nesting);
  const [, first, inner = '', appended] = NAME.exec(name) ?? [];
  // If `page[size]` is declared as a name, no other spelling may reach the API's `page`.
  if (!first || (first !== name && declared.some((each) => each.startsWith(`${first}[`))))
    throw about(name, 'has a name that the tool does not declare, and that servers read in different ways');
  const keys = [first, ...(inner ? inner.slice(1, -1).split('][') : [])];
  if (keys.includes('__proto__')) throw about(name, 'has a name that some servers ignore');
  return { keys, isAppended: appended !== undefined };
}

function valueIn(name: string, { values, appended, members }: Node, typing: Typing, reading: Reading): Json {
  const { lists, styles } = reading;
  if ([values.length, appended.length, members.size].filter(Boolean).length > 1)
    throw about(name, 'is given in two ways');
  const [first] = values;
  if (values.length === 1 && typeof first === 'string' && (!typing.isList || typing.takes(first)))
    return typing.read(name, first);

  typing.requireNesting(name);
  if (values.length === 1 && typeof first === 'object' && !typing.isList) {
    styles.set(name, 'file');
    return first;
  }
  const keys = [...members.keys()];
  const isIndexed = keys.some((key) => LIKE_AN_INDEX.test(key)) && !typing.isObject;
  const inner = (key: string, own: Typing) => valueIn(`${name}[${key}]`, members.get(key) as Node, own, reading);
  if (keys.length > 0 && !isIndexed)
    return Object.fromEntries(keys.map((key) => [key, inner(key, typing.member(key))]));

  const isRepeated = values.length > 0;
  // Of a repeated key some servers take the first value and some the last.
  if (isRepeated && !typing.isList) throw about(name, "is repeated, and the tool's schema does not make it a list");
  if (lists && isRepeated !== (lists === 'repeated'))
    throw about(name, `must be written as ${isRepeated ? 'a[]=1&a[]=2' : 'a=1&a=2'} is`);
  const item = typing.member(ITEM);
  if (isIndexed) {
    // With a gap it is a list to some servers and an object to others.
    if (!keys.every((_, index) => members.has(String(index)))) throw about(name, 'must number its items from 0');
    return keys.map((_, index) => inner(String(index), item));
  }
  styles.set(name, isRepeated ? 'repeated' : 'appended');
  return [...values, ...appended].map((each) => (typeof each === 'string' ? item.read(name, each) : each));
}

export function fieldsOf([name, value]: Entry, styles: Styles): Field[] {
  const style = styles.get(name);
  const leaf = (own: Json) => (isObject(own) ? own : String(own));
  if (isList(value) && style) return value.map((item) => [style === 'appended' ? `${name}[]` : name, leaf(item)]);
  if (style === 'file' || !(isList(value) || isObject(value))) return [[name, leaf(value)]];
  return Object.entries(value).flatMap(([key, member]) => fieldsOf([`${name}[${key}]`, member], styles));
}
