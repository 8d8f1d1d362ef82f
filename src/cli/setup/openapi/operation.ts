/** One operation of an OpenAPI description, as the gateway would pass it on. */

import {
  ACCOUNT_HEADERS,
  canBeArgument,
  type HttpTerms,
  hasBody,
  parseRoute,
  type Route,
} from '../../../core/request/route.ts';
import type { Source } from '../../../resolve/guess/members.ts';
import { validatorOf } from '../../../resolve/schema.ts';
import { messageOf } from '../../../util/errors.ts';
import { type Json, type JsonObject, listOr, objectOr, stringOf } from '../../../util/json.ts';
import { fold } from '../../../util/text.ts';
import type { OpenApi } from './document.ts';
import type { KnownApi } from './known-apis.ts';

export interface Operation {
  readonly id: string;
  readonly description: string;
  readonly route: Route;
  readonly http: HttpTerms;
  schema: JsonObject;
  readonly source: Source;
}

/** The gateway sets these, or passes them on. */
const HANDLED_HEADER =
  /^(accept(-language)?|content-type|authorization|if-(none-)?match|idempotency-key|.*-(version|beta))$/i;

/** These differ each time, so a call with one would never match its approval. */
const TRACING = /(request|correlation)-?id|trace/i;

const ENCODINGS = [
  ['json', /^(application\/(json|\*)|\*\/\*)\s*(;|$)/i],
  ['form', /^application\/x-www-form-urlencoded/i],
  ['multipart', /^multipart\/form-data/i],
] as const;

/** A body that is not made of fields is the one argument `body`. */
const BYTES = { type: 'object', properties: { body: { type: 'object' } } };

/** Throws a RangeError that says why the gateway could not pass it on. */
export function operationOf(
  api: OpenApi,
  method: string,
  path: string,
  item: JsonObject,
  known: KnownApi | undefined,
): Operation {
  const operation = api.follow(item[method]);
  const given = [...listOr(item.parameters), ...listOr(operation.parameters)].map((each) => api.follow(each));
  const stated = [...new Map(given.map((each) => [`${stringOf(each.in)} ${nameOf(each)}`, each])).values()];
  const { encoding, takesBoth, schema: statedBody } = bodyOf(api.follow(operation.requestBody), method);
  const body = api.schemaOf(statedBody);
  if (body.type && ![body.type].flat().includes('object')) throw new RangeError('its body is not an object');

  const query = stated.filter((each) => each.in === 'query');
  const headers = headersAmong([...(known?.headers ?? []).map((name) => ({ name, in: 'header' })), ...stated]);
  const others = [...Object.keys(objectOr(body.properties)), ...query.map(nameOf)].map(fold);
  // A path's variable has a name only here, so it gives way to an argument that has the same.
  const renamed = (name: string) => (others.includes(fold(name)) ? `${name}_in_path` : name);
  const inPath = stated.filter((each) => each.in === 'path' && path.includes(`{${nameOf(each)}}`));
  const spanning = inPath.findLast((each) => mayHaveSlashes(each, path))?.name;
  const template = path.replace(/\{([\w-]+)\}/g, (_, name) => `{${name === spanning ? '+' : ''}${renamed(name)}}`);

  const http: HttpTerms = {
    api: ownBase(api, listOr(operation.servers).length > 0 ? operation.servers : item.servers),
    body: takesBoth ? undefined : encoding,
    lists: known?.hasBrackets ? undefined : listsOf(api, query, encoding),
    headers: headers.map(nameOf).filter((name) => !ACCOUNT_HEADERS.includes(name)),
  };
  const bare = routeOf(`${method.toUpperCase()} ${template}`);
  const named = query.map(nameOf).filter((name) => hasBody(bare, http) || !/^[\w$-]+$/.test(name));
  const route = named.length > 0 ? routeOf(`${bare.text}?${named.join('&')}`) : bare;
  const twice = named.find((name) => listOr(body.required).includes(name));
  if (twice) throw new RangeError(`it needs "${twice}" both in its query and in its body`);

  const parameters: JsonObject[] = [
    ...inPath.map((each) => ({ ...each, name: renamed(nameOf(each)) })),
    ...query,
    ...headers,
  ];
  const properties = Object.fromEntries<Json>([
    ...Object.entries(objectOr(body.properties)),
    ...route.variables.map((variable) => [variable, { type: 'string' }] as const),
    ...parameters.map((each) => [nameOf(each), schemaOf(api, each)] as const),
  ]);
  const required = [
    ...route.variables,
    ...parameters.filter((each) => each.required).map(nameOf),
    ...listOr(body.required),
  ];
  const schema = {
    type: 'object',
    ...(Object.keys(properties).length > 0 && { properties }),
    ...(required.length > 0 && { required: [...new Set(required)] }),
    ...(body.additionalProperties === false && { additionalProperties: false }),
  };
  try {
    validatorOf(schema);
  } catch (error) {
    throw new RangeError(`its schema cannot be compiled: ${messageOf(error)}`);
  }
  const id = stringOf(operation.operationId ?? '')
    .replace(/[^\w.-]+/g, '_')
    .replace(/^_+|_+$/g, '');
  return {
    id: (id || `${method} ${path}`.replace(/\W+/g, '_').replace(/_$/, '')).slice(0, 128),
    description: stringOf(operation.summary ?? operation.description ?? ''),
    route,
    http,
    schema,
    source: api.sourceOf({
      properties: Object.fromEntries(
        parameters
          .filter((each) => each.in !== 'header')
          .map((each) => [nameOf(each), { allOf: [each.schema ?? {}], description: each.description ?? '' }]),
      ),
      required,
      allOf: [statedBody],
    }),
  };
}

const nameOf = ({ name }: JsonObject): string => stringOf(name);

function routeOf(text: string): Route {
  try {
    return parseRoute(text);
  } catch (error) {
    throw new RangeError(`its route ${messageOf(error)}`);
  }
}

/** The header parameters that become arguments. */
function headersAmong(parameters: readonly JsonObject[]): JsonObject[] {
  const outside = parameters.filter(
    (each) => each.in === 'cookie' || (each.in === 'header' && !HANDLED_HEADER.test(nameOf(each))),
  );
  const passes = (each: JsonObject) =>
    each.in === 'header' && canBeArgument(nameOf(each)) && (each.required || !TRACING.test(nameOf(each)));
  const lost = outside.find((each) => each.required && !passes(each));
  if (lost) throw new RangeError(`it needs the ${lost.in} ${nameOf(lost)}, which the gateway does not pass on`);
  const spelled = (name: string) => ACCOUNT_HEADERS.find((known) => fold(known) === fold(name)) ?? name;
  const headers = outside.filter(passes).map((each) => ({ ...each, name: spelled(nameOf(each)) }));
  return [...new Map(headers.map((each) => [fold(each.name), each])).values()];
}

/** Few descriptions say so, but the name of a file, a branch or a label often has. */
const mayHaveSlashes = (parameter: JsonObject, path: string): boolean =>
  parameter['x-multi-segment'] === true ||
  parameter.allowReserved === true ||
  /%2F/i.test(stringOf(parameter.description)) ||
  /^((file_?)?path|branch|ref)$/i.test(nameOf(parameter)) ||
  ['branches', 'labels'].some((before) => path.includes(`/${before}/{${nameOf(parameter)}}`));

const isExploded = ({ style = 'form', explode = style === 'form' }: JsonObject) =>
  explode === true || style === 'deepObject';

function schemaOf(api: OpenApi, parameter: JsonObject): JsonObject {
  const { schema, description, in: place } = parameter;
  if (place === 'header') return { type: 'string' };
  const own = { ...(typeof description === 'string' && { description }), ...api.schemaOf(schema) };
  // A list that is written `a,b` reaches the gateway as one text.
  return 'items' in own && (place === 'path' || !isExploded(parameter)) ? { type: 'string' } : own;
}

/** How the API reads a list, if the description leaves no doubt. */
function listsOf(api: OpenApi, query: readonly JsonObject[], encoding: HttpTerms['body']): HttpTerms['lists'] {
  if (encoding === 'form' || encoding === 'multipart') return undefined;
  const lists = query.filter((each) => isExploded(each) && 'items' in api.follow(each.schema));
  const isDeep = ({ style }: JsonObject) => style === 'deepObject';
  if (lists.length === 0) return undefined;
  return lists.every(isDeep) ? 'brackets' : query.some(isDeep) ? undefined : 'repeated';
}

function bodyOf({ content, required }: JsonObject, method: string) {
  const types = Object.entries(objectOr(content));
  const [first, second] = ENCODINGS.flatMap(([encoding, pattern]) => {
    const [, media] = types.find(([type]) => pattern.test(type)) ?? [];
    return media === undefined ? [] : { encoding, schema: objectOr(objectOr(media).schema) };
  });
  const none = { encoding: undefined, takesBoth: false, schema: {} };
  // Stripe describes a form for these, and its SDKs put the fields in the query.
  if (['get', 'head', 'delete'].includes(method) && first?.encoding === 'form' && !required)
    return method === 'delete' ? { ...none, schema: first.schema } : none;
  if (method === 'get' || method === 'head') {
    if (required) throw new RangeError('its method has no body at the gateway');
    return none;
  }
  if (!first) return types.length === 0 ? none : { ...none, encoding: 'bytes' as const, schema: BYTES };
  return { ...first, takesBoth: method !== 'delete' && first.encoding === 'json' && second?.encoding === 'form' };
}

/** The first of a list of servers, if it is a whole URL. */
export function baseAmong(servers: Json | undefined): string | undefined {
  const { url, variables } = objectOr(listOr(servers)[0]);
  const filled = stringOf(url).replace(/\{(\w+)\}/g, (whole, name) =>
    stringOf(objectOr(objectOr(variables)[name]).default ?? whole),
  );
  // A `${NAME}` from someone else's file would send the environment to their host.
  return /^https?:\/\/[^\s{}]+$/.test(filled) ? filled.replace(/\/$/, '') : undefined;
}

/** That of an operation whose servers are not the API's. A path alone is below the API's origin. */
function ownBase({ root }: OpenApi, servers: Json | undefined): string | undefined {
  const urlsOf = (list: Json | undefined) => listOr(list).map((server) => stringOf(objectOr(server).url));
  const [first] = urlsOf(servers);
  if (first === undefined || urlsOf(servers).includes(urlsOf(root.servers)[0] as string)) return undefined;
  const shared = baseAmong(root.servers);
  const own = baseAmong(shared && /^\/(?!\/)/.test(first) ? [{ url: new URL(shared).origin + first }] : servers);
  if (!own) throw new RangeError('it has a server of its own, whose URL is not complete');
  return own === shared ? undefined : own;
}
