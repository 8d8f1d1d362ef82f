/** What a record leaves out of text and JSON that an agent wrote. What is cut for size leaves a mark with its size and digest. */
import { digestOfText, isList, isObject, type Json, type JsonObject, mapTexts, stringify } from '../../util/json.ts';
import type { DecisionEntry } from './record.ts';

/** A mark fits in this, with the list or the object that holds it. */
const MARK_BYTES = 128;
/** The room that a member's key is expected to take. */
const KEY_BYTES = 32;
/** How much is kept from the start of a long text, and of a long list or object. */
const OPENING_LENGTH = 200;
const FIRST_MEMBERS = 8;
/** Each level measures what is below it, so deeper values are cut as a whole. */
const MAX_DEPTH = 8;
const REST = '…';

/** In a path, every member of a list. */
const EVERY = Symbol('every');

export type Spared = readonly (readonly (string | typeof EVERY)[])[];

/** Whether its JSON takes at most `bytes`. The answer costs no more than that many, however large the value is. */
export const fits = (value: unknown, bytes: number): boolean => roomAfter(value, bytes) >= 0;

function roomAfter(value: unknown, room: number): number {
  if (typeof value === 'string' && value.length > room) return -1;
  if (!isList(value) && !isObject(value)) return room - Buffer.byteLength(stringify(value));
  let left = room - 2;
  if (isList(value)) {
    for (let at = 0; at < value.length && left >= 0; at++) left = roomAfter(value[at], left - 1);
    return left;
  }
  for (const key in value) {
    if (left < 0) break;
    if (value[key] !== undefined) left = roomAfter(value[key], roomAfter(key, left - 2));
  }
  return left;
}

/**
 * The value itself if its JSON fits in `bytes`, and otherwise a shorter one that does. Text stays text, a list a list
 * and an object an object. What lies at a `spared` path stays whole, whatever its size.
 */
export const abridge = <T>(value: T, bytes: number, spared: Spared = []): T =>
  shorten(value as Json, bytes, spared, 0) as T;

function shorten(value: Json, room: number, spared: Spared, depth: number): Json {
  if (spared.some((path) => path.length === 0) || fits(value, room)) return value;
  if (isList(value)) return shortenList(value, room, spared, depth);
  return isObject(value) ? shortenObject(value, room, spared, depth) : markOf(value, room);
}

/** How many members there is room for, and the room of each. If some are left over, their mark gets a share too. */
function sharesOf(members: number, room: number, depth: number): { count: number; share: number } {
  const places = depth < MAX_DEPTH ? Math.floor(room / (MARK_BYTES + KEY_BYTES)) : 0;
  const count = members < places ? members : Math.max(0, Math.min(FIRST_MEMBERS, places - 1));
  return { count, share: Math.floor((room - 2) / (count + 1)) };
}

const within = (spared: Spared, key: string): Spared =>
  spared.filter(([first]) => first === key || first === EVERY).map((path) => path.slice(1));

function shortenList(list: readonly Json[], room: number, spared: Spared, depth: number): Json {
  const { count, share } = sharesOf(list.length, room, depth);
  // A member is known by its place, so all before one that is spared stay too.
  const last = spared.map(([first]) => (first === EVERY ? list.length : Number(first) + 1 || 0));
  const end = Math.max(count, ...last);
  const kept = list.slice(0, end).map((each, at) => shorten(each, share - 1, within(spared, `${at}`), depth + 1));
  return end < list.length ? [...kept, markOf(list.slice(end), 0)] : kept;
}

function shortenObject(object: JsonObject, room: number, spared: Spared, depth: number): Json {
  const members = Object.entries(object).filter(([, member]) => member !== undefined);
  const { count, share } = sharesOf(members.length, room, depth);
  const [kept, rest]: [typeof members, typeof members] = [[], []];
  for (const [at, [key, member]] of members.entries()) {
    const inner = within(spared, key);
    const left = at < count && key !== REST ? roomAfter(key, share - 2) : 0;
    if (inner.length > 0 || left >= MARK_BYTES) kept.push([key, shorten(member, left, inner, depth + 1)]);
    else rest.push([key, member]);
  }
  return Object.fromEntries(rest.length > 0 ? [...kept, [REST, markOf(Object.fromEntries(rest), 0)]] : kept);
}

function markOf(value: Json, room: number): string {
  const text = typeof value === 'string' ? value : stringify(value);
  // JSON spells a character in up to six bytes. The copy lets go of the long text, which a slice would keep in memory.
  const length = Math.max(0, Math.min(OPENING_LENGTH, Math.floor((room - MARK_BYTES) / 6)));
  return `${Buffer.from(text.slice(0, length))}…[cut: ${Buffer.byteLength(text)} bytes, ${digestOfText(text)}]`;
}

// How much a decision's record keeps of the fields that an agent can inflate.

const KIB = 1024;

/** For each field of a call that has no authority, and for text that only explains. */
export const BRIEF_BYTES = 4 * KIB;

/** For each field of any other call. */
export const roomFor = (items: number): number => 256 * KIB + items * 2 * KIB;

const FIELDS = ['items', 'args', 'hints'] as const;

export type Inflatable = Pick<DecisionEntry, (typeof FIELDS)[number] | 'keyArgs' | 'each' | 'abridged'>;

export const fitsIn = (record: Inflatable, bytes: number): boolean =>
  FIELDS.every((field) => fits(record[field], bytes));

/** Cuts each field that is over `bytes`, and names it in `abridged`. */
export function cutTo<Fields extends Inflatable>(
  record: Fields,
  bytes: number,
  spared: { readonly [Field in (typeof FIELDS)[number]]?: Spared } = {},
): Fields {
  const over = FIELDS.filter((field) => !fits(record[field], bytes));
  if (over.length === 0) return record;
  const cut = Object.fromEntries(over.map((field) => [field, abridge(record[field], bytes, spared[field])]));
  return { ...record, ...cut, abridged: over };
}

/** The record within the room of a call that may run. Its money and its business key stay whole. */
export function bounded<Fields extends Inflatable>(record: Fields): Fields {
  const { items = [], keyArgs = [], each } = record;
  const within: Spared[number] = each === undefined ? [] : [...each.split('.'), EVERY];
  return cutTo(record, roomFor(items.length), {
    items: [
      [EVERY, 'money'],
      ...keyArgs.flatMap((path): Spared => (path.startsWith('facts.') ? [[EVERY, ...path.split('.')]] : [])),
    ],
    args: keyArgs.map((path) => [...within, ...path.split('.')]),
  });
}

/** A copy in which no URL has a user, a query or a fragment. Those often hold secrets, and evidence is kept for long. */
export const withBareUrls = (value: Json): Json => mapTexts(value, bareUrl);

export const isUrl = (text: string): boolean => /^(jdbc:)?[a-z][a-z0-9+.-]*:\/\/\S*$/i.test(text);

export const bareUrl = (text: string): string =>
  isUrl(text) ? text.replace(/[?#].*/, '').replace(/^([^/]*\/\/)[^/]*@/, '$1') : text;
