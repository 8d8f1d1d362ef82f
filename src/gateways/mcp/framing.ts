/**
 * Cuts a stream into messages, and reads those of a server within limits.
 * A reply that cannot be passed on still ends its request.
 */

import type { Readable } from 'node:stream';
import { isObject, type Json, JsonError, type JsonObject, outlineOf, parseJson, stringify } from '../../util/json.ts';
import { BoundedBuffer, type Excerpt, outerMembers } from '../message.ts';
import { ErrorCode, errorText, MAX_REPLY_NESTING, type Message, parseRpc } from './jsonrpc.ts';
import type { Failure } from './upstream/transport.ts';

const NEWLINE = 0x0a;

export const MAX_REPLY_BYTES = 128 * 1024 * 1024;
const MAX_REPLY_VALUES = 2_000_000;

/** Enough for `result.isError` and `error.code`. */
const OUTLINE_LEVELS = 2;
const MAX_OUTLINE_VALUES = 10_000;
const EXCERPT_CHARACTERS = 2048;

/**
 * Reads a stream line by line. A line past `maxBytes` is dropped as it arrives, so memory stays bounded.
 * If `wait` gives a promise after a chunk, the next is not read before that resolves.
 */
export function readLines(
  stream: Readable,
  maxBytes: number,
  onLine: (line: Buffer | Excerpt) => void,
  wait?: (chunk: Buffer) => Promise<void> | undefined,
): void {
  let line = new BoundedBuffer(maxBytes);
  const end = () => {
    const whole = line;
    line = new BoundedBuffer(maxBytes);
    if (whole.bytes > 0) onLine(whole.end());
  };

  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, start)) {
      line.add(chunk.subarray(start, at));
      end();
      start = at + 1;
    }
    if (start < chunk.length) line.add(chunk.subarray(start));
    const waiting = wait?.(chunk);
    if (!waiting) return;
    stream.pause();
    void waiting.then(() => stream.resume());
  });
  stream.on('end', end);
}

/** Finds what it can in a message's excerpt, only so that a refusal can be addressed and recorded. */
export function readExcerpt(excerpt: Excerpt) {
  const outer = outerMembers(excerpt);
  const id = /"id"\s*:\s*(-?(?:0|[1-9]\d{0,14})(?![\d.])|"[ !#-[\]-~]{0,256}")/.exec(outer)?.[1];
  return {
    id: (id && JSON.parse(id)) as string | number | undefined,
    method: /"method"\s*:\s*"([\w/]{1,64})"/.exec(outer)?.[1],
    /** The tool, if it is named ahead of its arguments. */
    name: /"params"\s*:\s*\{\s*"name"\s*:\s*"([\w./-]{1,128})"/.exec(excerpt.head)?.[1],
  };
}

/** What to do about a message that cannot be passed on: fail the request that it answers, or answer the server. */
export type Unusable = { readonly id: Json; readonly failure: Failure } | { readonly refusal: string };

const failureOf = (why: string, outline: JsonObject = {}): Failure => ({
  why: `sent a reply that cannot be passed on, because ${why}`,
  neverLeft: false,
  outline,
});

const TOO_LONG = 'it is larger than 128 MiB';
export const TOO_LONG_A_REPLY = failureOf(TOO_LONG);

/** Mostly one message, but a server of MCP 2025-03-26 may send a batch. Empty for anything else that it prints. */
export function readOutputs(output: string | Excerpt): (Message | Unusable)[] {
  const members = typeof output === 'string' && /^\s*\[\s*\{/.test(output) ? membersOf(output) : [output];
  return members.flatMap((member) => readOutput(member) ?? []);
}

function membersOf(batch: string): string[] {
  try {
    return (parseJson(batch, MAX_REPLY_NESTING + 1, MAX_REPLY_VALUES) as Json[]).map((member) => stringify(member));
  } catch {
    return [];
  }
}

/** Undefined for what is no message, and for a notification that cannot be passed on. */
export function readOutput(output: string | Excerpt): Message | Unusable | undefined {
  if (typeof output !== 'string') return unusable(readExcerpt(output), TOO_LONG);
  try {
    return parseRpc(output, MAX_REPLY_NESTING, MAX_REPLY_VALUES);
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    const outline = error.isTooLarge ? readOutline(output) : undefined;
    if (outline) return outline.jsonrpc === '2.0' ? unusable(outline, error.message, outline) : undefined;
    const excerpt = { head: output.slice(0, EXCERPT_CHARACTERS), tail: output.slice(-EXCERPT_CHARACTERS) };
    const isMeant = /^\s*\{/.test(excerpt.head) && /"jsonrpc"/.test(excerpt.head + excerpt.tail);
    return isMeant ? unusable(readExcerpt(excerpt), error.message) : undefined;
  }
}

function readOutline(text: string): JsonObject | undefined {
  try {
    const outline = parseJson(outlineOf(text, OUTLINE_LEVELS, MAX_OUTLINE_VALUES), Infinity, MAX_OUTLINE_VALUES);
    return isObject(outline) ? outline : undefined;
  } catch {
    return undefined;
  }
}

function unusable(
  { id, method }: { readonly id?: Json | undefined; readonly method?: Json | undefined },
  why: string,
  outline?: JsonObject,
): Unusable | undefined {
  if (id === undefined) return undefined;
  if (method === undefined) return { id, failure: failureOf(why, outline) };
  return { refusal: errorText(id, ErrorCode.InvalidRequest, `Procura refused the message: ${why}.`) };
}
