import type { Config } from '../../deployment/config/config.ts';
import { type ProcuraError, type ReasonCode, refusal, statusOf } from '../../util/errors.ts';
import { isList, isObject, type Json, JsonError, type JsonObject } from '../../util/json.ts';
import { fold } from '../../util/text.ts';
import { type Excerpt, excerptOf, parseMessage, tooLarge } from '../message.ts';
import { readExcerpt } from './framing.ts';
import { ErrorCode, errorText, isId, isStateless, META, objectAt, type Request, STATELESS_VERSION } from './jsonrpc.ts';

/** A client's message, sorted by what has to be done with it. */
export type Incoming = Single | Batch;

export interface Batch {
  readonly kind: 'batch';
  readonly members: readonly Single[];
  /** The memory that it counts for. */
  readonly weight?: number | undefined;
}

type Single =
  | { readonly kind: 'request'; readonly request: Request; readonly fault?: ProcuraError }
  | { readonly kind: 'notification'; readonly method: string; readonly params: JsonObject | undefined }
  | { readonly kind: 'reply'; readonly value: JsonObject }
  | { readonly kind: 'malformed'; readonly answer: string };

export const isCancellation = (incoming: Incoming): incoming is Extract<Incoming, { kind: 'notification' }> =>
  incoming.kind === 'notification' && incoming.method === 'notifications/cancelled';

/** Methods that start a server or a stream. */
export const OPENS = /^(initialize|server\/discover|subscriptions\/listen)$/;

/** Names that Procura reads. A server whose JSON reader ignores case must not find a second spelling of one. */
const READ = new Map(
  [
    'name',
    'arguments',
    'uri',
    'ref',
    'type',
    'notifications',
    'resourceSubscriptions',
    'taskId',
    '_meta',
    'capabilities',
  ].map((key) => [fold(key), key]),
);

const malformed = (id: Json | undefined, code: number, why: string): Single => ({
  kind: 'malformed',
  answer: errorText(isId(id) ? id : null, code, `Procura refused the message: ${why}.`),
});

/** The only version that has batches. */
export const BATCH_VERSION = '2025-03-26';
const MAX_BATCH = 256;

export const NO_BATCHES = errorText(
  null,
  ErrorCode.InvalidRequest,
  `Procura refused the message: only a session of MCP ${BATCH_VERSION} takes batches.`,
);

/** Reads a message once. Only what was read is ever passed on, never the client's own bytes. */
export function readIncoming(line: Buffer | Excerpt, { limits }: Config): Incoming | undefined {
  if (!Buffer.isBuffer(line))
    return unreadable(line, refusal('REQUEST_TOO_LARGE', `the request is larger than ${limits.requestBytes} bytes`));
  let value: Json;
  try {
    value = parseMessage(line, limits);
  } catch (error) {
    if (!(error instanceof JsonError)) return malformed(null, ErrorCode.ParseError, 'it is not UTF-8');
    if (error.problem === 'syntax')
      return /\S/.test(line.toString()) ? malformed(null, ErrorCode.ParseError, 'it is not valid JSON') : undefined;
    const repeats = refusal('ARGUMENTS_INVALID', 'an object in the request repeats a key');
    return unreadable(excerptOf(line), error.isTooLarge ? tooLarge(error, limits) : repeats);
  }
  if (!isList(value)) return readSingle(value);
  if (value.length === 0 || value.length > MAX_BATCH)
    return malformed(null, ErrorCode.InvalidRequest, `a batch has 1 to ${MAX_BATCH} messages`);
  const members = value
    .map(readSingle)
    .map((member) =>
      member.kind === 'request' && mustComeAlone(member.request)
        ? malformed(member.request.id, ErrorCode.InvalidRequest, 'it cannot be part of a batch')
        : member,
    );
  return { kind: 'batch', members };
}

/** The handshake, and what only later versions have. */
const mustComeAlone = ({ method, params }: Request): boolean =>
  OPENS.test(method) || method === 'tasks/result' || isStateless(params);

function readSingle(value: Json): Single {
  if (!isObject(value)) return malformed(null, ErrorCode.InvalidRequest, 'it is not a JSON-RPC message');
  const { jsonrpc, id, method, params = null } = value;
  if (jsonrpc === '2.0' && method === undefined && (value.result !== undefined || value.error !== undefined))
    return { kind: 'reply', value };
  if (
    jsonrpc !== '2.0' ||
    typeof method !== 'string' ||
    (id !== undefined && !isId(id)) ||
    !(params === null || isObject(params))
  ) {
    return malformed(id, ErrorCode.InvalidRequest, 'it is not a JSON-RPC 2.0 request');
  }
  if (id === undefined) return { kind: 'notification', method, params: params ?? undefined };
  const twin = [params, objectAt(params, 'ref'), objectAt(params, 'notifications')]
    .flatMap((object) => Object.keys(object ?? {}))
    .find((key) => (READ.get(fold(key)) ?? key) !== key);
  if (twin)
    return malformed(id, ErrorCode.InvalidRequest, `"${READ.get(fold(twin))}" must be written in that letter case`);
  // The server would refuse it too, but only after dispatch, which would leave a hold.
  const meta = objectAt(params, '_meta');
  if (meta?.[META.version] === STATELESS_VERSION && !isObject(meta[META.capabilities]))
    return malformed(id, ErrorCode.InvalidParams, `its _meta lacks ${META.capabilities}`);
  return { kind: 'request', request: { id, method, params: params ?? undefined } };
}

/** A tool call that cannot be read is still a decision, and gets a result that the model can act on. */
export function unreadable(excerpt: Excerpt, fault: ProcuraError): Incoming {
  const { id, method, name = '' } = readExcerpt(excerpt);
  // The detail of a denial is for the evidence.
  const why = statusOf(fault.reasonCodes[0] as ReasonCode) === 'denied' ? 'its grant is not in force' : fault.message;
  // Without a method it is a reply, whose id is the server's and may equal one of the client's own.
  if (method === undefined) return malformed(null, ErrorCode.InvalidRequest, why);
  if (id === undefined || method !== 'tools/call') return malformed(id, ErrorCode.InvalidRequest, why);
  // Its generation is unknown. The newer one needs a field in the result, which the older one ignores.
  return { kind: 'request', request: { id, method, params: { name, _meta: { [META.version]: '' } } }, fault };
}
