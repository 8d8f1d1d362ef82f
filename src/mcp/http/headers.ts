/** The headers in which 2026-07-28 mirrors a request's body. They are written from the body and checked against it, never believed. */
import type { IncomingHttpHeaders } from 'node:http';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { META, objectAt, type Request } from '../jsonrpc.ts';

export const SESSION_HEADER = 'mcp-session-id';
export const VERSION_HEADER = 'mcp-protocol-version';

const NAMED_BY = new Map([
  ['tools/call', 'name'],
  ['prompts/get', 'name'],
  ['resources/read', 'uri'],
  ['tasks/get', 'taskId'],
  ['tasks/update', 'taskId'],
  ['tasks/cancel', 'taskId'],
]);

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const PLAIN = /^[!-~]([ -~]*[!-~])?$/;
const WRAPPED = /^=\?base64\?(.*)\?=$/;

type Mirrored = [header: string, value: Json | undefined];

function* standard({ method, params }: Request): Generator<Mirrored> {
  yield [VERSION_HEADER, objectAt(params, '_meta')?.[META.version]];
  yield ['mcp-method', method];
  const field = NAMED_BY.get(method);
  if (field) yield ['mcp-name', params?.[field]];
}

function* annotated(schema: Json | undefined, args: Json | undefined): Generator<Mirrored> {
  for (const [key, property] of Object.entries(objectAt(schema, 'properties') ?? {})) {
    const value = isObject(args) && Object.hasOwn(args, key) ? args[key] : undefined;
    const name = isObject(property) ? property['x-mcp-header'] : undefined;
    if (typeof name === 'string' && TOKEN.test(name)) yield [`mcp-param-${name.toLowerCase()}`, value];
    yield* annotated(property, value);
  }
}

const textOf = (value: Json | undefined): string | undefined =>
  value === undefined || typeof value === 'object' ? undefined : String(value);

const wrap = (text: string): string => `=?base64?${Buffer.from(text).toString('base64')}?=`;

export function headersFor(request: Request, schema: JsonObject | undefined): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, value] of [...standard(request), ...annotated(schema, request.params?.arguments)]) {
    const text = textOf(value);
    if (text !== undefined) headers[name] = PLAIN.test(text) && !WRAPPED.test(text) ? text : wrap(text);
  }
  return headers;
}

function agrees([name, value]: Mirrored, header: string | string[] | undefined): boolean {
  const text = textOf(value);
  if (typeof header !== 'string' || text === undefined) return header === text;
  if (WRAPPED.test(header)) return name !== VERSION_HEADER && name !== 'mcp-method' && header === wrap(text);
  if (typeof value === 'number') return /^-?\d+(\.\d+)?$/.test(header) && Number(header) === value;
  return header === text && /^[\t -~]*$/.test(header);
}

function firstMismatch(mirrored: Iterable<Mirrored>, headers: IncomingHttpHeaders): string | undefined {
  const [name] = [...mirrored].find((each) => !agrees(each, headers[each[0]])) ?? [];
  return name && `The header ${name} ${name in headers ? 'does not match the body' : 'is missing'}.`;
}

export const standardMismatch = (request: Request, headers: IncomingHttpHeaders): string | undefined =>
  firstMismatch(standard(request), headers);

export const argumentMismatch = (
  { params }: Request,
  schema: JsonObject | undefined,
  headers: IncomingHttpHeaders,
): string | undefined => firstMismatch(annotated(schema, params?.arguments), headers);
