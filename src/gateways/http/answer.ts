/** An API's reply: read within limits, and then passed on as fast as its caller reads. */

import type { IncomingHttpHeaders } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import type { Config } from '../../deployment/config/config.ts';
import type { Keeper } from '../../engine/entries/retries.ts';
import type { Share } from '../message.ts';
import { withoutKeys } from './echo.ts';

/** An API's reply, as the caller will get it. */
export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Undefined if it was too large or broke off. The status still says what became of the call. */
  readonly body: Body | undefined;
}

export interface Body {
  readonly chunks: Buffer[];
  /** What had not come yet, or had no room. It is read as the caller reads, so it must be passed on or destroyed. */
  readonly rest?: Readable | undefined;
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/;
/** These would speak for the gateway's own origin, or let a cache answer without a decision. */
const NOT_THE_APIS =
  /^(set-cookie2?|procura-.*|access-control-.*|alt-svc|strict-transport-security|clear-site-data|(.*-)?cache-control|surrogate-control|x-accel-.*|x-content-type-options)$/;

/** A download that has not ended by then passes as it comes. */
const STREAM_AFTER_MS = 100;
const MAX_KEPT_BYTES = 256 * 1024;

/** How a body is cut into pieces of JSON, if its type says so. */
export function formatOf({ 'content-type': type = '' }: IncomingHttpHeaders): 'json' | 'events' | 'lines' | undefined {
  if (/^text\/event-stream/i.test(type)) return 'events';
  if (/^application\/(x-)?(ndjson|jsonl)/i.test(type)) return 'lines';
  return /^application\/([\w.-]+\+)?json\s*(;|$)/i.test(type) ? 'json' : undefined;
}

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** JSON is passed on unpacked, because the gateway reads it and some SDKs cannot unpack. A download stays as it is. */
function unpacked({ statusCode, headers, body }: Dispatcher.ResponseData, method: string) {
  const { 'content-encoding': encoding, 'content-length': _, ...rest } = headers;
  const decoder = DECODERS.get(String(encoding).toLowerCase());
  if (!decoder || !formatOf(headers) || method === 'HEAD' || [204, 206, 304].includes(statusCode))
    return { headers, body };
  return { headers: rest, body: pipeline(body, decoder(), () => {}) };
}

export async function readAnswer(
  response: Dispatcher.ResponseData,
  method: string,
  { requestBytes, replyBytes }: Config['limits'],
  share: Share,
  keys: readonly string[],
): Promise<Answer> {
  const { statusCode: status } = response;
  const { headers, body } = withoutKeys(unpacked(response, method), keys);
  const named = String(headers.connection ?? '')
    .toLowerCase()
    .split(/\s*,\s*/);
  const passes = ([name]: [string, unknown]) =>
    !(HOP_BY_HOP.test(name) || NOT_THE_APIS.test(name) || named.includes(name));
  const declared = Number(headers['content-length'] ?? 0);
  const mayFlow = status < 300 && formatOf(headers) !== 'json';
  const hasRoom = (bytes: number) =>
    Math.max(bytes, declared) <= Math.min(requestBytes, replyBytes) && share.grow(bytes);
  const read = await gather(body, hasRoom, mayFlow ? STREAM_AFTER_MS : undefined);
  const isTooLarge = read?.rest && Math.max(declared, sizeOf(read)) > replyBytes;
  if (isTooLarge) body.destroy();
  return {
    status,
    headers: Object.fromEntries(Object.entries(headers).filter(passes)),
    body: isTooLarge ? undefined : read,
  };
}

const sizeOf = ({ chunks }: Body): number => chunks.reduce((bytes, chunk) => bytes + chunk.length, 0);

function gather(body: Readable, hasRoom: (bytes: number) => boolean, forMs?: number): Promise<Body | undefined> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const stop = (read: Body | undefined) => {
      clearTimeout(timer);
      body.off('data', take).pause();
      resolve(read);
    };
    const take = (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (!hasRoom(bytes)) stop({ chunks, rest: body });
    };
    const timer = forMs === undefined ? undefined : setTimeout(stop, forMs, { chunks, rest: body });
    body.on('error', () => stop(undefined)).on('end', () => stop({ chunks }));
    body.on('data', take);
  });
}

/** A body from its start. It fails past `maxBytes`, and keeps no chunk that it has given. */
export async function* chunksOf({ chunks, rest }: Body, maxBytes: number): AsyncGenerator<Buffer> {
  let bytes = 0;
  for (let chunk = chunks.shift(); chunk; chunk = chunks.shift()) {
    bytes += chunk.length;
    yield chunk;
  }
  for await (const chunk of rest ?? []) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new RangeError('the reply is too large');
    yield chunk;
  }
}

/** What tells a client to send a request again. */
export const INVITES_RETRY = /^(retry-after(-ms)?|.*should-retry)$/;

export const answerKeeper: Keeper<Answer> = {
  write({ status, headers, body }) {
    if (!body || body.rest || sizeOf(body) > MAX_KEPT_BYTES) return undefined;
    return JSON.stringify([status, headers, Buffer.concat(body.chunks).toString('base64')]);
  },
  read(text) {
    const [status, headers, body] = JSON.parse(text);
    return { status, headers, body: { chunks: [Buffer.from(body, 'base64')] } };
  },
  isTransient: ({ status, headers }) =>
    [401, 408, 409, 425, 429].includes(status) ||
    status >= 500 ||
    Object.entries(headers).some(([name, value]) => INVITES_RETRY.test(name) && value !== 'false'),
};
