/** A reply as JSON, for a tool whose declaration reads its outcome or its cost there. */

import type { IncomingHttpHeaders } from 'node:http';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { SizeLimits } from '../../core/request/freeze.ts';
import { isObject, type Json, parseJson } from '../../util/json.ts';
import { formatOf } from './answer.ts';

/** Reads a body as it passes. A stream's events are merged deeply, later over earlier. */
export class DataReader {
  readonly #format: ReturnType<typeof formatOf>;
  readonly #limits: SizeLimits;
  readonly #decoder = new TextDecoder();
  readonly #events: EventSourceParser;
  #pending = '';
  #merged: Json | undefined;
  #hasFailed = false;

  constructor(headers: IncomingHttpHeaders, limits: SizeLimits) {
    this.#format = formatOf(headers);
    this.#limits = limits;
    this.#events = createParser({ onEvent: ({ data }) => this.#take(data), maxBufferSize: limits.requestBytes });
  }

  add(chunk: Buffer): void {
    this.#feed(this.#decoder.decode(chunk, { stream: true }));
  }

  /** Undefined unless all of it could be read, because the start of a stream says that less was used than its end does. */
  end(): Json | undefined {
    this.#feed('\n\n');
    try {
      if (!this.#hasFailed) return this.#pending.trim() ? this.#parse(this.#pending) : this.#merged;
    } catch {}
    return undefined;
  }

  #feed(text: string): void {
    if (this.#hasFailed) return;
    try {
      if (this.#format === 'events') this.#events.feed(text);
      else this.#pending += text;
      if (this.#format === 'lines' && text.includes('\n')) {
        const lines = this.#pending.split('\n');
        this.#pending = lines.pop() as string;
        for (const line of lines) this.#take(line);
      }
      this.#hasFailed = this.#pending.length > this.#limits.requestBytes;
    } catch {
      this.#hasFailed = true;
    }
  }

  /** Passes over such events as `[DONE]`. */
  #take(text: string): void {
    if (text.trimStart().startsWith('{')) this.#merged = merge(this.#merged, this.#parse(text));
  }

  #parse(text: string): Json {
    return parseJson(text, this.#limits.nesting, this.#limits.requestValues);
  }
}

/** A null takes nothing back: many events have `usage: null`. */
function merge(earlier: Json | undefined, later: Json): Json {
  if (!isObject(earlier) || !isObject(later)) return later ?? earlier ?? null;
  for (const [key, member] of Object.entries(later)) {
    const value = merge(Object.hasOwn(earlier, key) ? earlier[key] : undefined, member);
    Object.defineProperty(earlier, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return earlier;
}
