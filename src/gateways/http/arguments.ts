/** Turns an HTTP request into a call, and the call's checked arguments back into a request. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Chain } from '../../core/grants/chain.ts';
import type { SizeLimits } from '../../core/request/freeze.ts';
import { ACCOUNT_HEADERS, findRoute, hasBody, type Route, takersOf } from '../../core/request/route.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Call } from '../../engine/call.ts';
import type { Engine } from '../../engine/engine.ts';
import { expand } from '../../util/env.ts';
import { isList, isObject, type Json, type JsonObject } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { type Body, type Encoding, encodingOf, entriesOf, readBody, writeBody } from './body.ts';
import { comparisonsOf } from './comparisons.ts';
import { decode, type Entry, fieldsIn, fieldsOf, readFields, type Styles, textOf } from './fields.ts';
import { about, invalid, Typing } from './typing.ts';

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

/** The parts of a request that carry arguments, still encoded. */
interface Message<Headers = IncomingHttpHeaders> {
  readonly segments: readonly string[];
  readonly query: string;
  readonly headers: Headers;
  readonly body: Body | undefined;
}

/** How one tool's requests are read. */
interface Terms {
  readonly tool: Tool & { readonly route: Route };
  readonly typing: Typing;
  readonly limits: SizeLimits;
}

/** All that survives of how the caller wrote a request, because an API may know only that way. */
interface Spelling {
  readonly encoding: Encoding | undefined;
  readonly styles: Styles;
  /** The slashes of a `{+name}` came as they are, and not as `%2F`. */
  readonly isSplit: boolean;
}

export type RoutedRequest = Terms & Spelling;

type RoutedCall = Pick<Call, 'action' | 'tool' | 'args' | 'fault'> & { readonly routed?: RoutedRequest };

/** What some server or proxy, having decoded a segment, would take for structure or decode again. */
const UNSAFE_SEGMENT = /[/\\;%?#\p{Cc}]|^[.\s]*$/u;
/** A header that was sent twice arrives with a comma. */
const ONE_VALUE = /^[ -+\--~]+$/;

/** The call that a request stands for. One that cannot be read is still a call, so that its refusal is recorded. */
export async function callOf({ config, policies }: Engine, chain: Chain, incoming: Incoming): Promise<RoutedCall> {
  const { method, target, headers, body: bytes } = incoming;
  const [path = '', ...query] = target.split('?');
  const segments = path.slice(1).split('/');
  const service = config.services.get(incoming.service);
  const match = service && findRoute(service.tools.values(), method, segments);
  // The query is left out of the record, because nothing says which of its values are secret.
  if (!match) return { action: `${incoming.service}/${method} ${path || '/'}`, tool: undefined, args: undefined };
  const { found: tool, isClear } = match;
  try {
    if (incoming.fault) throw incoming.fault;
    // The server does not read the body of a GET, so only the headers show that there was one.
    const isUnread = bytes === undefined && (headers['transfer-encoding'] || Number(headers['content-length']) > 0);
    if (isUnread) throw noBody(tool.route);
    const typing = Typing.of(tool, comparisonsOf(tool, await policies.source.current(tool), chain));
    const terms = { tool, typing, limits: config.limits };
    const body = { type: headers['content-type'] ?? '', bytes: bytes ?? new Uint8Array() };
    const { args, ...spelling } = await readArguments(terms, { segments, query: query.join('?'), headers, body });
    if (!isClear) throw invalid('the API could take this path for that of another tool');
    refuseOverridden(service, tool, args);
    return { action: tool.action, tool, args, routed: { ...terms, ...spelling } };
  } catch (fault) {
    return { action: tool.action, tool, args: undefined, fault };
  }
}

const noBody = ({ method }: Route) => invalid(`a ${method} request takes no body`);

const headersOf = ({ http }: Tool): string[] => [
  ...new Map([...ACCOUNT_HEADERS, ...(http?.headers ?? [])].map((name) => [fold(name), name])).values(),
];

/** The service's own headers replace the caller's, so the API would not get what a rule has seen. */
function refuseOverridden({ headers = {} }: Service, tool: Tool, args: JsonObject): void {
  for (const name of headersOf(tool).filter((each) => Object.hasOwn(args, each))) {
    const fixed = Object.entries(headers).find(([own]) => fold(own) === fold(name));
    if (fixed && expand(fixed[1]) !== args[name]) throw about(name, 'is set by the gateway to another value');
  }
}

/** Throws a ProcuraError that names the cause, and never quotes a value. */
export async function readArguments(terms: Terms, message: Message): Promise<Spelling & { args: JsonObject }> {
  const { tool, typing, limits } = terms;
  const { route, http } = tool;
  const { segments, query, headers, body } = message;
  const takesBody = hasBody(route, http);
  if (body?.bytes.length && !takesBody) throw noBody(route);
  const hasOne = body && takesBody && (body.bytes.length > 0 || route.method !== 'DELETE');
  const encoding = hasOne ? encodingOf(body, http?.body) : undefined;
  const styles: Styles = new Map();
  const reading = { declared: [...route.query, ...typing.names], lists: http?.lists, nesting: limits.nesting, styles };
  const inBody = body && encoding ? await readBody(body, encoding, { ...reading, typing: typing.ofBody }, limits) : [];
  const inQuery = readFields(fieldsIn(query), { ...reading, typing });
  const inHeaders = readHeaders(tool, headers);
  const entries = [...readPath(route, segments, typing), ...inHeaders, ...inQuery, ...inBody];

  const names = new Set<string>();
  for (const [name, value] of entries) {
    const folded = fold(name);
    if (names.has(folded)) throw about(name, 'is given twice');
    if (folded === '_method') throw about(name, 'could change the method');
    if (hasTwins(value)) throw about(name, 'has two keys that differ only in letter case');
    names.add(folded);
  }
  const [headerNames, queryNames] = [headersOf(tool).map(fold), route.query.map(fold)];
  for (const [name] of [...inQuery, ...inBody]) if (headerNames.includes(fold(name))) throw about(name, 'is a header');
  for (const [name] of inBody) if (queryNames.includes(fold(name))) throw about(name, 'belongs in the query');
  for (const [name] of inQuery) {
    if (route.query.includes(name)) continue;
    if (takesBody) throw about(name, 'belongs in the body, because the route does not name it for the query');
    if (queryNames.includes(fold(name))) throw about(name, 'is not one that the route names');
  }
  return { args: Object.fromEntries(entries), encoding, styles, isSplit: segments.length > route.segments.length };
}

function readPath(route: Route, segments: readonly string[], typing: Typing): Entry[] {
  const takers = takersOf(route.segments, segments.length) ?? [];
  return route.segments.flatMap((own): Entry[] => {
    if (typeof own === 'string') return [];
    const text = decode(segments.filter((_, index) => takers[index] === own).join('/'));
    if ((own.spans ? text.split('/') : [text]).some((part) => UNSAFE_SEGMENT.test(part)))
      throw about(own.name, `must be ${own.spans ? 'plain segments' : 'one plain segment'} of a path`);
    return [[own.name, typing.member(own.name).read(own.name, text)]];
  });
}

function readHeaders(tool: Tool, headers: IncomingHttpHeaders): Entry[] {
  return headersOf(tool).flatMap((name): Entry[] => {
    if (!Object.hasOwn(headers, fold(name))) return [];
    const value = String(headers[fold(name)]);
    if (!ONE_VALUE.test(value)) throw about(name, 'must be one value, in ASCII');
    return [[name, value]];
  });
}

/** A reader that ignores case would take `Amount` for the `amount` that was checked. */
function hasTwins(value: Json): boolean {
  if (isList(value)) return value.some(hasTwins);
  if (!isObject(value)) return false;
  const keys = Object.keys(value);
  return (
    (keys.length > 1 && new Set(keys.map(fold)).size < keys.length) || keys.some((key) => hasTwins(value[key] as Json))
  );
}

/** The one request that stands for these arguments in this spelling. */
export function writeArguments(
  { tool, encoding, styles, isSplit }: RoutedRequest,
  args: JsonObject,
): Message<Record<string, string>> {
  const { route, http } = tool;
  const headers = headersOf(tool).filter((name) => Object.hasOwn(args, name));
  const rest = entriesOf(args).filter(([name]) => !route.variables.includes(name) && !headers.includes(name));
  const isInQuery = ([name]: Entry) => !hasBody(route, http) || route.query.includes(name);
  const inBody = rest.filter((entry) => !isInQuery(entry));
  return {
    segments: route.segments.flatMap((own) => {
      if (typeof own === 'string') return own;
      const text = String(args[own.name]);
      return (own.spans && isSplit ? text.split('/') : [text]).map(encodeURIComponent);
    }),
    query: textOf(rest.filter(isInQuery).flatMap((entry) => fieldsOf(entry, styles))),
    headers: Object.fromEntries(headers.map((name) => [fold(name), String(args[name])])),
    body: encoding && writeBody(inBody, encoding, styles),
  };
}
