/** Turns an HTTP request into a call, and the call's checked arguments back into a request. */

import type { IncomingHttpHeaders } from 'node:http';
import type { SizeLimits } from '../../core/request/freeze.ts';
import { matchesRoute, type Route } from '../../core/request/route.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Config } from '../../deployment/config/config.ts';
import type { Call } from '../../engine/call.ts';
import { ITEM, Shape } from '../../resolve/shape.ts';
import { getOrInsert } from '../../util/cache.ts';
import { refusal } from '../../util/errors.ts';
import { isList, isObject, type Json, JsonError, type JsonObject, parseJson, stringify } from '../../util/json.ts';
import { fold } from '../../util/text.ts';

/** A request to one service's API. */
interface Incoming {
  readonly service: string;
  readonly method: string;
  /** The path below the service, and the query, as they were sent. */
  readonly target: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array | undefined;
  /** Why the body was not read. */
  readonly fault?: unknown;
}

export type RoutedTool = Tool & { readonly route: Route };

/** The parts of a request that carry arguments, still encoded. */
interface Message {
  readonly segments: readonly string[];
  readonly query: string;
  readonly body: Uint8Array | undefined;
}

type Entry = readonly [name: string, value: Json];

/** What some server or proxy, having decoded a segment, would take for structure or decode again. */
const UNSAFE_SEGMENT = /[/\\;%?#\p{Cc}]|^[.\s]*$/u;
/** Frameworks read `a[]`, `a[0]` and `a.b` as other names, so such a name must be declared. */
const PLAIN_NAME = /^[\w$-]+$/;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const JSON_TYPE = /^application\/json *(; *charset="?utf-8"? *)?$/i;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** For the arguments of a path, whose names the route fixes. A shape keeps each name that it is asked for. */
const shapes = new WeakMap<JsonObject, Shape>();

type RoutedCall = Pick<Call, 'action' | 'args' | 'fault'> & { readonly tool: RoutedTool | undefined };

/** The call that a request stands for. One that cannot be read is still a call, so that its refusal is recorded. */
export function callOf(config: Config, incoming: Incoming): RoutedCall {
  const { service, method, target, headers, body } = incoming;
  const [path = '', ...query] = target.split('?');
  const segments = path.slice(1).split('/');
  const tool = [...(config.services.get(service)?.tools.values() ?? [])].find(
    (each): each is RoutedTool => each.route !== undefined && matchesRoute(each.route, method, segments),
  );
  // The query is left out of the record, because nothing says which of its values are secret.
  if (!tool) return { action: `${service}/${method} ${path || '/'}`, tool, args: undefined };
  try {
    if (incoming.fault) throw incoming.fault;
    // The server does not read the body of a GET, so only the headers show that there was one.
    const isUnread = body === undefined && (headers['transfer-encoding'] || Number(headers['content-length']) > 0);
    if (isUnread) throw invalid(`a ${method} request takes no body`);
    if (body?.length && !JSON_TYPE.test(headers['content-type'] ?? ''))
      throw invalid('the body must be application/json');
    const args = readArguments(tool, { segments, query: query.join('?'), body }, config.limits);
    return { action: tool.action, tool, args };
  } catch (fault) {
    return { action: tool.action, tool, args: undefined, fault };
  }
}

/** For a wide object this takes half the time of `Object.entries`. */
const entriesOf = (object: JsonObject): Entry[] => Object.keys(object).map((key) => [key, object[key] as Json]);

const invalid = (detail: string) => refusal('ARGUMENTS_INVALID', detail);
const about = (name: string, cause: string) => invalid(`the argument "${name.slice(0, 64).toWellFormed()}" ${cause}`);

/** Throws a ProcuraError that names the cause, and never quotes a value. */
export function readArguments(tool: RoutedTool, { segments, query, body }: Message, limits: SizeLimits): JsonObject {
  const { route, schema } = tool;
  const shape = schema && getOrInsert(shapes, schema, () => Shape.of(schema));
  const inBody = body?.length ? readBody(route, body, limits) : [];
  const inQuery = query ? readQuery(query, schema && Shape.of(schema)) : [];
  const entries = [...readPath(route, segments, shape), ...inQuery, ...inBody];

  const names = new Set<string>();
  for (const [name] of entries) {
    const folded = fold(name);
    if (names.has(folded)) throw about(name, 'is given twice');
    if (folded === '_method') throw about(name, 'could change the method');
    names.add(folded);
  }
  const queryNames = route.query.map(fold);
  for (const [name] of inBody) if (queryNames.includes(fold(name))) throw about(name, 'belongs in the query');
  for (const [name] of inQuery) {
    if (route.query.includes(name)) continue;
    if (route.hasBody) throw about(name, 'belongs in the body, because the route does not name it for the query');
    if (!PLAIN_NAME.test(name) || queryNames.includes(fold(name))) throw about(name, 'is not one that the route names');
  }
  return Object.fromEntries(entries);
}

function readPath(route: Route, segments: readonly string[], shape: Shape | undefined): Entry[] {
  const entries: Entry[] = [];
  for (const [index, segment] of route.segments.entries()) {
    if (typeof segment === 'string') continue;
    const text = decode(segments[index] ?? '');
    if (UNSAFE_SEGMENT.test(text)) throw about(segment.name, 'must be one plain segment of a path');
    entries.push([segment.name, typed(text, shape?.member(segment.name))]);
  }
  return entries;
}

function readQuery(query: string, shape: Shape | undefined): Entry[] {
  const texts = new Map<string, string[]>();
  for (const pair of query.replaceAll('+', ' ').split('&').filter(Boolean)) {
    const [key = '', ...value] = pair.split('=');
    const name = decode(key);
    if (!texts.has(name)) texts.set(name, []);
    texts.get(name)?.push(decode(value.join('=')));
  }
  return Array.from(texts, ([name, values]): Entry => {
    const member = shape?.member(name);
    if (member?.canBe('array') && !member.canBe('string'))
      return [name, values.map((text) => typed(text, member.member(ITEM)))];
    // Of a repeated key some servers take the first value and some the last.
    if (values.length > 1) throw about(name, "is repeated, and the tool's schema does not make it a list");
    return [name, typed(values[0] as string, member)];
  });
}

/** Text stays text unless the schema rules that out. What then fits no other type is left for the schema to refuse. */
function typed(text: string, shape: Shape | undefined): Json {
  if (!shape || shape.canBe('string')) return text;
  if (shape.canBe('number') && JSON_NUMBER.test(text)) return parseJson(text, 1);
  return shape.canBe('boolean') && (text === 'true' || text === 'false') ? text === 'true' : text;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid('the URL is not percent-encoded UTF-8');
  }
}

function readBody({ method, hasBody }: Route, body: Uint8Array, limits: SizeLimits): Entry[] {
  if (!hasBody) throw invalid(`a ${method} request takes no body`);
  let value: Json;
  try {
    value = parseJson(utf8.decode(body), limits.nesting, limits.requestValues);
  } catch (error) {
    if (!(error instanceof JsonError)) throw invalid('the body is not UTF-8');
    const code = error.isTooLarge ? 'REQUEST_TOO_LARGE' : 'ARGUMENTS_INVALID';
    throw refusal(code, `the body cannot be read, because ${error.message}`);
  }
  if (!isObject(value)) throw invalid('the body must be a JSON object');
  const entries = entriesOf(value);
  // Twins among these are found with those of the path and the query.
  if (entries.some(([, member]) => hasTwins(member)))
    throw invalid('an object in the body has two keys that differ only in letter case');
  return entries;
}

/** A JSON reader that ignores case would take `Amount` for the `amount` that was checked. */
function hasTwins(value: Json): boolean {
  if (isList(value)) return value.some(hasTwins);
  if (!isObject(value)) return false;
  const keys = Object.keys(value);
  return (
    (keys.length > 1 && new Set(keys.map(fold)).size < keys.length) || keys.some((key) => hasTwins(value[key] as Json))
  );
}

/** The one request that stands for these arguments. Nothing of how the caller wrote them survives. */
export function writeArguments(route: Route, args: JsonObject): Message {
  const encode = (value: Json | undefined) => encodeURIComponent(String(value));
  const rest = entriesOf(args).filter(([name]) => !route.variables.includes(name));
  const isInQuery = ([name]: Entry) => !route.hasBody || route.query.includes(name);
  const pairs = ([name, value]: Entry) =>
    (isList(value) ? value : [value]).map((item) => `${encode(name)}=${encode(item)}`);
  const members = Object.fromEntries(rest.filter((entry) => !isInQuery(entry)));
  return {
    segments: route.segments.map((segment) => (typeof segment === 'string' ? segment : encode(args[segment.name]))),
    query: rest.filter(isInQuery).flatMap(pairs).join('&'),
    body: route.hasBody ? Buffer.from(stringify(members)) : undefined,
  };
}
