/** Reading and writing JSON so that no number is rounded, and its digests. */

import { hash } from 'node:crypto';
import { compareNumber, LosslessNumber } from 'lossless-json';

/** JSON in which a number that a double would change is a bigint or a LosslessNumber. */
export type Json = null | boolean | number | string | bigint | LosslessNumber | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json;
}

export const isOversizeNumber = (value: unknown): value is bigint | LosslessNumber =>
  typeof value === 'bigint' || value instanceof LosslessNumber;

export const hasOversizeNumber = (value: Json): boolean =>
  isOversizeNumber(value) ||
  (typeof value === 'object' && value !== null && Object.values(value).some(hasOversizeNumber));

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof LosslessNumber);

export const isList = (value: unknown): value is readonly Json[] => Array.isArray(value);

/** For other programs' documents, in which a member may have any type. */
export const objectOr = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const listOr = (value: Json | undefined): readonly Json[] => (isList(value) ? value : []);
/** `String` throws for an object that has a member named `toString`. */
export const stringOf = (value: Json | undefined): string =>
  isObject(value) || isList(value) ? stringify(value) : String(value);

/** A key, from its part of a JSON Pointer. */
export const unescapeKey = (key: string): string => key.replaceAll('~1', '/').replaceAll('~0', '~');

/** Whether a decimal keeps its value through parse and print. */
export function fitsDouble(decimal: string): boolean {
  const number = Number(decimal);
  return Number.isFinite(number) && compareNumber(decimal, String(number)) === 0;
}

/** A copy with each text mapped, but not the names of members. */
export function mapTexts(value: Json, map: (text: string) => string): Json {
  if (isList(value)) return value.map((each) => mapTexts(each, map));
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, mapTexts(each, map)]));
  return typeof value === 'string' ? map(value) : value;
}

/** The value at a dotted path. Inherited properties do not count. */
export function valueAt(root: Json | undefined, path: readonly string[]): Json | undefined {
  let value = root;
  for (const key of path) {
    if (!(isObject(value) || (isList(value) && key !== 'length')) || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}

/** A frozen copy of `root` in which the value at `path` is set. Its parent must exist. */
export function withValueAt<T extends Json>(root: T, path: readonly string[], value: Json): T {
  const [key, ...rest] = path;
  if (key === undefined) return value as T;
  const inner = withValueAt((root as JsonObject)[key] as Json, rest, value);
  return Object.freeze(isList(root) ? root.with(Number(key), inner) : { ...(root as JsonObject), [key]: inner }) as T;
}

/** Where `after` differs from `before`, for an `after` that was made from it by `withValueAt`. */
export function differences(
  before: Json | undefined,
  after: Json,
  path: string[] = [],
): { path: string[]; value: Json }[] {
  if (before === after || (isOversizeNumber(before) && isOversizeNumber(after))) return [];
  if (!(isObject(before) && isObject(after)) && !(isList(before) && isList(after))) return [{ path, value: after }];
  return Object.entries(after).flatMap(([key, value]) => differences(valueAt(before, [key]), value, [...path, key]));
}

export class JsonError extends Error {
  readonly problem: 'syntax' | 'nesting' | 'values' | 'duplicate';

  constructor(problem: JsonError['problem'], message: string) {
    super(message);
    this.problem = problem;
  }

  /** It met a limit, and may be well-formed. */
  get isTooLarge(): boolean {
    return this.problem === 'nesting' || this.problem === 'values';
  }
}

/**
 * Parses JSON so that no other reader can understand it differently: a repeated key is refused, and no number is
 * rounded. The limits are met before any value is built. The messages never quote the text, which may hold secrets.
 */
export function parseJson(text: string, maxNesting: number, maxValues = Infinity): Json {
  if (text.length > maxValues && countValues(text, maxValues) > maxValues)
    throw new JsonError('values', `it has more than ${maxValues} values`);
  let depth = 0;
  let members = 0;
  let isRounded = false;
  scan(text, (first, start, end) => {
    if (opens(first)) depth++;
    else if (closes(first)) depth--;
    else if (first === ':') members++;
    else if (startsNumber(first)) isRounded ||= mayBeRounded(text.slice(start, end));
    return depth > maxNesting;
  });
  if (depth > maxNesting) throw new JsonError('nesting', `it is nested more than ${maxNesting} deep`);
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    throw new JsonError('syntax', 'it is not valid JSON');
  }
  if (countMembers(value) !== members) throw new JsonError('duplicate', 'an object in it repeats a key');
  return isRounded ? unrounded(value, text) : value;
}

/** Parses JSON that Procura wrote, which needs no limit and repeats no key. No number is rounded. */
export const parseExact = (text: string): Json => unrounded(JSON.parse(text), text);

/** Passes over all but numbers and strings with an escape. The bound keeps the stack of the match small. */
const PLAIN = /(?:[^"\d-]+|"[^"\\]*"){0,1000}/y;

/** `value`, which was parsed from `text`, with the digits of each number that a double has changed. */
function unrounded(value: Json, text: string): Json {
  let quoted = '';
  let copied = 0;
  for (let end = 0; end < text.length; ) {
    const start = endOf(PLAIN, text, end);
    const isString = text[start] === '"';
    end = isString ? endOfString(text, start) : endOf(NUMBER, text, start);
    if (isString || !mayBeRounded(text.slice(start, end))) continue;
    quoted += `${text.slice(copied, start)}"${text.slice(start, end)}"`;
    copied = end;
  }
  return quoted ? withDigits(value, JSON.parse(quoted + text.slice(copied))) : value;
}

// A double holds any 15 digits, so short numbers without an exponent need no closer look.
const mayBeRounded = (number: string): boolean =>
  (number.length > 15 || /e/i.test(number)) && !(/^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(number) && fitsDouble(number));

/**
 * Puts back each rounded number from `quoted`, the same value with those numbers as strings. The parser of
 * lossless-json would do, but it builds a string by single characters, with thirty times its memory.
 */
function withDigits(value: Json, quoted: Json): Json {
  if (typeof value === 'number' && typeof quoted === 'string') return new LosslessNumber(quoted);
  if (typeof value !== 'object' || value === null) return value;
  const members = value as Record<string, Json>;
  for (const key of isList(value) ? value.keys() : Object.keys(value))
    members[key] = withDigits(members[key] as Json, (quoted as JsonObject)[key] as Json);
  return value;
}

function countMembers(value: Json): number {
  if (typeof value !== 'object' || value === null) return 0;
  let count = 0;
  if (isList(value)) for (const item of value) count += countMembers(item);
  else for (const key of Object.keys(value)) count += 1 + countMembers((value as JsonObject)[key] as Json);
  return count;
}

/** How many values the text has at any depth, without building one. It stops counting past `max`. */
export function countValues(text: string, max: number): number {
  let values = 0;
  let tokens = 0;
  scan(text, (first) => {
    if (!closes(first)) values += first === ':' ? -1 : 1;
    // A value takes four tokens at most: its key, a colon and two brackets.
    return values > max || ++tokens > 4 * max;
  });
  return Math.max(values, Math.ceil(tokens / 4));
}

/** The text with each list and object below `levels` left empty. It stops, and is then not JSON, after `maxEmptied` of them. */
export function outlineOf(text: string, levels: number, maxEmptied: number): string {
  const kept: string[] = [];
  let depth = 0;
  let from = 0;
  scan(text, (first, start, end) => {
    if (opens(first) && depth++ === levels) kept.push(text.slice(from, end));
    else if (closes(first) && --depth === levels) from = start;
    return kept.length > maxEmptied;
  });
  return kept.join('') + (depth > levels ? '' : text.slice(from));
}

/** The text of a well-formed object with its top-level string or number `key` replaced, and no other byte changed. */
export function replaceMember(text: string, key: string, json: string): string {
  let depth = 0;
  let name = '';
  let isNext = false;
  let result = text;
  scan(text, (first, start, end) => {
    if (isNext) {
      result = text.slice(0, start) + json + text.slice(end);
      return true;
    }
    if (opens(first)) depth++;
    else if (closes(first)) depth--;
    else if (depth === 1 && first === '"') name = text.slice(start, end);
    else if (depth === 1 && first === ':') isNext = JSON.parse(name) === key;
    return false;
  });
  return result;
}

const NUMBER = /[\d.eE+-]*/y;

/** Calls `visit` with each value, key, bracket and colon in well-formed JSON, until it returns true. */
function scan(text: string, visit: (first: string, start: number, end: number) => boolean): void {
  for (let start = 0, end = 1; start < text.length; start = end++) {
    const first = text[start] as string;
    if (first === '"') end = endOfString(text, start);
    else if (startsNumber(first)) end = endOf(NUMBER, text, start);
    else if (!(opens(first) || closes(first) || first === ':' || first === 't' || first === 'f' || first === 'n'))
      continue;
    if (visit(first, start, end)) return;
  }
}

const opens = (first: string): boolean => first === '{' || first === '[';
const closes = (first: string): boolean => first === '}' || first === ']';
const startsNumber = (first: string): boolean => first === '-' || (first >= '0' && first <= '9');

function endOf(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  sticky.test(text);
  return sticky.lastIndex;
}

export function endOfString(text: string, start: number): number {
  let quote = start;
  let backslashes: number;
  do {
    quote = text.indexOf('"', quote + 1);
    if (quote < 0) return text.length;
    backslashes = 0;
    while (text[quote - 1 - backslashes] === '\\') backslashes++;
  } while (backslashes % 2 === 1);
  return quote + 1;
}

export type Digest = `sha256:${string}`;

/**
 * RFC 8785, with one extension that no library offers: a number that a double would change is written
 * with its own digits. No double prints as those digits, so the text still belongs to one value alone.
 */
export const canonical = (value: unknown): string => write(value, true);

/** JSON with keys in their own order and every number intact. */
export const stringify = (value: unknown): string => write(value, false);

export const digestOfText = (text: string): Digest => `sha256:${hash('sha256', text)}`;

export const digest = (value: unknown): Digest => digestOfText(canonical(value));

function write(value: unknown, sorted: boolean): string {
  if (typeof value === 'string') return quote(value);
  if (isOversizeNumber(value) || Number.isFinite(value)) return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  let text = '';
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ','}${write(item, sorted)}`;
    return `[${text}]`;
  }
  for (const key of sorted ? sortedKeys(value) : Object.keys(value)) {
    const member = (value as Record<string, unknown>)[key];
    if (member !== undefined) text += `${text && ','}${labelOf(key)}${write(member, sorted)}`;
  }
  return `{${text}}`;
}

/** The built-in sort takes longer to start than a few keys take to be put in their places. */
function sortedKeys(object: object): string[] {
  const keys = Object.keys(object);
  if (keys.length > 16) return keys.sort();
  for (let next = 1; next < keys.length; next++) {
    const key = keys[next] as string;
    let at = next;
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string;
    keys[at] = key;
  }
  return keys;
}

const labels = new Map<string, string>();

/** A key and its colon. Each call writes the same few. */
function labelOf(key: string): string {
  let label = labels.get(key);
  if (label === undefined) {
    label = `${JSON.stringify(key)}:`;
    if (labels.size >= 1000) labels.clear();
    if (key.length <= 64) labels.set(key, label);
  }
  return label;
}

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** A text as JSON. */
export const quote = (text: string): string =>
  text.length < 256 && NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);

export function someText(value: Json, passes: (text: string) => boolean): boolean {
  if (typeof value === 'string') return passes(value);
  return (isList(value) || isObject(value)) && Object.values(value).some((member) => someText(member, passes));
}
