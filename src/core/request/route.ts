import * as z from 'zod';
import { listOf, oneOf, strict } from '../../util/fields.ts';
import type { JsonObject } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { decodeSegment, isDotSegment } from '../grants/resource.ts';

const WITH_BODY = ['POST', 'PUT', 'PATCH'];
const METHODS = ['GET', 'HEAD', 'DELETE', ...WITH_BODY];

/** `{name}`, or `{+name}`, whose value may have slashes. */
type Segment = string | { readonly name: string; readonly spans: boolean };

/**
 * `POST /payments/{id}?notify`. It fixes where each argument travels. If the caller could choose, it could
 * show a rule `dry_run` in the query to an API that looks for it only in the body.
 */
export interface Route {
  readonly text: string;
  readonly method: string;
  readonly segments: readonly Segment[];
  /** The arguments in the path. */
  readonly variables: readonly string[];
  /** The arguments that it names for the query. */
  readonly query: readonly string[];
}

/** These pick whose money or data a request is about. On every route each is an argument, under this name. */
export const ACCOUNT_HEADERS = [
  'Stripe-Account',
  'Stripe-Context',
  'OpenAI-Organization',
  'OpenAI-Project',
  'Xero-Tenant-Id',
];

export const accountHeadersIn = (args: JsonObject): Record<string, string> =>
  Object.fromEntries(ACCOUNT_HEADERS.flatMap((name) => (typeof args[name] === 'string' ? [[name, args[name]]] : [])));

/** Where an SDK puts its key, if not in `Authorization`. */
export const KEY_HEADER = /^(x-)?([a-z]+-)?api-key$/i;

/** These carry the caller's credentials, frame the request, or could make it another one. */
const NO_ARGUMENT =
  /^((proxy-)?authorization|cookie|host|connection|keep-alive|expect|te|trailer|upgrade|transfer-encoding|content-.*|dpop|idempotency-key|procura-.*|.*method(-override)?|x-(original|rewrite)-url|(x-)?forwarded.*)$/i;

export const canBeArgument = (header: string): boolean =>
  /^[a-z][a-z\d-]*$/i.test(header) && !NO_ARGUMENT.test(header) && !KEY_HEADER.test(header);

/** What a tool's route does not say of its requests. */
export const httpTerms = strict({
  api: z
    .string()
    .regex(/^(https?:\/\/\S+|\$\{\w+\}\S*)$/, 'must be an http or https URL')
    .optional(),
  body: oneOf(['json', 'form', 'multipart', 'bytes']).optional(),
  lists: oneOf(['repeated', 'brackets']).optional(),
  headers: listOf(z.string().refine(canBeArgument, 'must name a header that can be an argument')).optional(),
});

export type HttpTerms = z.output<typeof httpTerms>;

/** Whether the arguments that a route does not name are in the body. If not, they are in the query. */
export const hasBody = ({ method }: Route, http: HttpTerms | undefined): boolean =>
  WITH_BODY.includes(method) || (method === 'DELETE' && http?.body !== undefined);

const spans = (segment: Segment): boolean => typeof segment !== 'string' && segment.spans;

/** Throws a RangeError that names the cause. */
export function parseRoute(text: string): Route {
  const [, method = '', path, names] = /^(\S+) +\/([^\s?]*)(?:\?(\S+))?$/.exec(text) ?? [];
  if (path === undefined) throw new RangeError('must be a method and a path, such as "POST /payments/{id}"');
  if (!METHODS.includes(method)) throw new RangeError(`must start with one of: ${METHODS.join(', ')}`);
  const segments = path.split('/').map((part, index, { length }): Segment => {
    const [, plus, name] = /^\{(\+)?([\w-]+)\}$/.exec(part) ?? [];
    if (name) return { name, spans: plus !== undefined };
    if ((/^[\w.~:@$,=+-]+$/.test(part) && !isDotSegment(part)) || (part === '' && index === length - 1)) return part;
    throw new RangeError(`has the segment "${part}"; each must be plain text or one whole {name}`);
  });
  if (segments.filter(spans).length > 1) throw new RangeError('has more than one {+name}');
  const variables = segments.flatMap((segment) => (typeof segment === 'string' ? [] : [segment.name]));
  const query = names?.split('&') ?? [];
  if (!query.every((name) => /^[\w.$[\]-]+$/.test(name)))
    throw new RangeError('must have only names in its query, as in ?notify&page');
  if (new Set([...variables, ...query].map(fold)).size < variables.length + query.length)
    throw new RangeError('names an argument twice');
  return { text, method, segments, variables, query };
}

/** No API could tell two routes with the same outline apart. Many ignore letter case and a closing slash. */
export const outlineOf = ({ method, segments }: Route): string =>
  [method, ...segments.filter(Boolean).map((own) => (typeof own === 'string' ? fold(own) : '{}'))].join('/');

/** For each of a path's `count` segments, the one of the route that takes it. */
export function takersOf(own: readonly Segment[], count: number): readonly Segment[] | undefined {
  if (count === own.length) return own;
  const at = count > own.length ? own.findIndex(spans) : -1;
  return at < 0 ? undefined : own.slice(0, at).concat(Array(count - own.length).fill(own[at]), own.slice(at));
}

/** For each segment of a path, how freely a route takes it: as fixed text, as a `{name}`, or as part of a `{+name}`. */
type Fit = readonly number[];

/** How far a segment is from fixed text. Undefined if it is another. */
type Distance = (own: string, given: string) => number | undefined;

const exactly: Distance = (own, given) => (own === given ? 0 : undefined);

/** As the most forgiving API would compare them, which takes `export.csv` for `export`. */
const loosely: Distance = (own, given) => (given.startsWith(`${fold(own)}.`) ? 0.5 : exactly(fold(own), given));

function fitOf(own: readonly Segment[], given: readonly string[], distance: Distance): Fit | undefined {
  const fit = takersOf(own, given.length)?.map((taker, at) => {
    if (typeof taker === 'string') return distance(taker, given[at] as string);
    return given[at] === '' ? undefined : taker.spans ? 2 : 1;
  });
  return fit?.includes(undefined) ? undefined : (fit as Fit | undefined);
}

const isClosest = (fit: Fit | undefined, fits: readonly (Fit | undefined)[]): boolean =>
  fits.every((other) => !other || other === fit || (fit !== undefined && isCloser(fit, other)));

const isCloser = (fit: Fit, other: Fit): boolean =>
  fit.every((rank, at) => rank <= (other[at] as number)) && fit.join() !== other.join();

/**
 * The one whose route a request has. Fixed text wins over a `{name}`, as in OpenAPI. It is not clear if an API could
 * rank two routes otherwise, or could find another once it has decoded the path or folded its case.
 */
export function findRoute<Routed extends { readonly route?: Route | undefined }>(
  all: Iterable<Routed>,
  method: string,
  segments: readonly string[],
): { found: Routed & { readonly route: Route }; isClear: boolean } | undefined {
  const routed = [...all].filter((each): each is Routed & { route: Route } => each.route?.method === method);
  const exact = routed.map(({ route }) => fitOf(route.segments, segments, exactly));
  const closest = exact.findIndex((fit) => fit && isClosest(fit, exact));
  const found = routed[closest] ?? routed[exact.findIndex(Boolean)];
  if (!found) return undefined;
  const decoded = segments.flatMap((each) => fold(decodeSegment(each)).split('/')).map((each) => each.trim());
  const given = decoded.filter(Boolean);
  const loose = routed.map(({ route }) => fitOf(route.segments.filter(Boolean), given, loosely));
  return { found, isClear: closest >= 0 && isClosest(loose[closest], loose) };
}
