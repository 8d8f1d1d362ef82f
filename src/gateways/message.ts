/**
 * Bounds on the messages that carry calls: on the size of one, and on the memory of all that are under way.
 * Those on size leave room, because step 1 applies the exact ones.
 */

import type { ServerResponse } from 'node:http';
import { type SizeLimits, tooDeep, tooManyValues } from '../core/request/freeze.ts';
import type { ProcuraError } from '../util/errors.ts';
import { countValues, type Json, type JsonError, parseJson } from '../util/json.ts';
import { MINUTE_MS } from '../util/time.ts';

/** Room for the envelope, and for the escapes that make JSON longer than the text in it. */
export const maxMessageBytes = ({ requestBytes }: SizeLimits): number => 2 * requestBytes + 65_536;

/** No protocol here puts more than four levels above a call's arguments. */
const maxMessageNesting = ({ nesting }: SizeLimits): number => nesting + 4;

/** Room for the envelope, which may list a client's capabilities or a thousand obligations. */
const maxMessageValues = ({ requestValues = Infinity }: SizeLimits): number => requestValues + 2048;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads a message within the limits. Throws a JsonError, or a TypeError if it is not UTF-8. */
export const parseMessage = (bytes: Uint8Array | undefined, limits: SizeLimits): Json =>
  parseJson(utf8.decode(bytes), maxMessageNesting(limits), maxMessageValues(limits));

/** The refusal of a call whose message met a limit, in the terms of the configuration. */
export const tooLarge = ({ problem }: JsonError, { nesting, requestValues = Infinity }: SizeLimits): ProcuraError =>
  problem === 'values' ? tooManyValues(requestValues) : tooDeep(nesting);

const EXCERPT_BYTES = 2048;

/** The two ends of a message that is too large, or not worth reading: enough to address a refusal. */
export interface Excerpt {
  readonly head: string;
  readonly tail: string;
}

export const excerptOf = (bytes: Buffer): Excerpt => ({
  head: bytes.subarray(0, EXCERPT_BYTES).toString(),
  tail: bytes.subarray(-EXCERPT_BYTES).toString(),
});

/** Gathers a message that comes in parts. Past `maxBytes` it keeps only an excerpt, so memory stays bounded. */
export class BoundedBuffer {
  readonly #maxBytes: number;
  #parts: Buffer[] = [];
  #head: string | undefined;
  bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  add(part: Buffer): void {
    this.#parts.push(part);
    this.bytes += part.length;
    if (this.bytes <= Math.max(this.#maxBytes, EXCERPT_BYTES)) return;
    this.#head ??= Buffer.concat(this.#parts, EXCERPT_BYTES).toString();
    const last = this.#parts.slice(-EXCERPT_BYTES).map((each) => each.subarray(-EXCERPT_BYTES));
    this.#parts = [Buffer.concat(last).subarray(-EXCERPT_BYTES)];
  }

  end(): Buffer | Excerpt {
    const kept = this.#parts.length === 1 ? (this.#parts[0] as Buffer) : Buffer.concat(this.#parts);
    this.#parts = [];
    if (this.bytes <= this.#maxBytes) return kept;
    return this.#head === undefined ? excerptOf(kept) : { head: this.#head, tail: kept.toString() };
  }
}

/** The members that stand before the first nested value of an object or after its last. */
export const outerMembers = ({ head, tail }: Excerpt): string =>
  `${/^\s*\{[^{[]*/.exec(head)?.[0] ?? ''} ${tail.trimEnd().slice(0, -1).split(/[}\]]/).at(-1)}`;

/** This much of each message is not counted, so large ones never keep a small one out. Their number has its own limit. */
export const SMALL_BYTES = 64 * 1024;

/** What `{}` takes once it is parsed. */
const VALUE_BYTES = 64;

/** What a message of JSON counts for. One with too many values is never parsed, so it counts as its bytes. */
export function weightOf(message: Buffer, limits: SizeLimits): number {
  const max = maxMessageValues(limits);
  // No byte of a longer character looks like punctuation, so nothing need be decoded.
  const values = countValues(message.toString('latin1'), max);
  return message.length + (values > max ? 0 : values * VALUE_BYTES);
}

/** One message's part of a memory limit. */
export interface Share {
  /** False, with no change, if that much does not fit. The first large message always does. */
  grow(bytes: number): boolean;
  /** Whether or not it fits. Zero gives the share back. */
  set(bytes: number): void;
}

/** The bytes that messages may take together. */
export class MemoryLimit {
  readonly #limit: number;
  #taken = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isFull(): boolean {
    return this.#taken >= this.#limit;
  }

  share(): Share {
    let own = 0;
    const counted = (bytes: number) => Math.max(0, bytes - SMALL_BYTES);
    const set = (bytes: number) => {
      this.#taken += counted(bytes) - own;
      own = counted(bytes);
    };
    const grow = (bytes: number) => {
      const others = this.#taken - own;
      const fits = counted(bytes) <= own || others === 0 || others + counted(bytes) <= this.#limit;
      if (fits) set(bytes);
      return fits;
    };
    return { grow, set };
  }
}

/** A response of which nothing moves for that long loses its connection, and gives back what it holds. */
export function cutWhenUnread(response: ServerResponse, afterMs = MINUTE_MS): void {
  response.setTimeout(afterMs, () => response.destroy());
}
