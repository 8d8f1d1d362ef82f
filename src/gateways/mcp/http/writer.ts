import type { ServerResponse } from 'node:http';
import { SECOND_MS } from '../../../util/time.ts';
import { cutWhenUnread, SMALL_BYTES } from '../../message.ts';
import type { Backpressure, Feed } from '../backpressure.ts';

const KEEP_ALIVE_MS = 15 * SECOND_MS;

/** One HTTP response. It is plain JSON unless something comes before its answer, or the answer is slow. */
export class ResponseWriter {
  readonly #response: ServerResponse;
  readonly #backpressure: Backpressure;
  readonly #keepAlive: NodeJS.Timeout;
  #feed: Feed | undefined;
  #hasEnded = false;

  constructor(response: ServerResponse, backpressure: Backpressure) {
    this.#backpressure = backpressure;
    this.#response = response;
    this.#keepAlive = setInterval(() => this.#write(':\n\n'), KEEP_ALIVE_MS).unref();
    this.onClose(() => clearInterval(this.#keepAlive));
  }

  get isOpen(): boolean {
    return !this.#hasEnded && !this.#response.destroyed;
  }

  /** Runs when the response is over, whichever side ended it. */
  onClose(listener: () => void): void {
    if (this.#response.destroyed) queueMicrotask(listener);
    else this.#response.once('close', listener);
  }

  /** Makes it a stream of events. */
  stream(): void {
    if (!this.isOpen || this.#response.headersSent) return;
    this.#response.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' }).flushHeaders();
  }

  send(text: string): void {
    this.#write(`event: message\ndata: ${text}\n\n`);
  }

  answer(text: string, status = 200): void {
    if (!this.isOpen) return;
    if (this.#response.headersSent) {
      this.send(text);
    } else {
      const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) };
      this.#response.writeHead(status, headers);
      this.#write(text);
    }
    this.end();
  }

  end(): void {
    this.stream();
    if (this.isOpen) (this.#feed ?? this.#response).end();
    this.#hasEnded = true;
  }

  #write(chunk: string): void {
    this.stream();
    if (!this.isOpen) return;
    // Most responses are one small message, which needs no queue.
    if (!this.#feed && chunk.length + this.#response.writableLength > SMALL_BYTES) {
      this.#feed = this.#backpressure.feed(this.#response);
      cutWhenUnread(this.#response);
    }
    (this.#feed ?? this.#response).write(chunk);
  }
}
