import type { ServerResponse } from 'node:http';
import { SECOND_MS } from '../../base/time.ts';

const KEEP_ALIVE_MS = 15 * SECOND_MS;
/** A reader that is this far behind when there is more to send loses its stream. */
const MAX_UNREAD_BYTES = 8 * 1024 * 1024;

/** One HTTP response. It is plain JSON unless something comes before its answer, or the answer is slow. */
export class Outlet {
  readonly #response: ServerResponse;
  readonly #keepAlive: NodeJS.Timeout;

  constructor(response: ServerResponse) {
    this.#response = response;
    this.#keepAlive = setInterval(() => this.#write(':\n\n'), KEEP_ALIVE_MS).unref();
    this.onClose(() => clearInterval(this.#keepAlive));
  }

  get isOpen(): boolean {
    return !this.#response.writableEnded && !this.#response.destroyed;
  }

  /** Runs when the response is over, whichever side ended it. */
  onClose(listener: () => void): void {
    if (this.#response.destroyed) queueMicrotask(listener);
    else this.#response.once('close', listener);
  }

  setHeader(name: string, value: string): void {
    this.#response.setHeader(name, value);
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
      this.end();
    } else {
      const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) };
      this.#response.writeHead(status, headers).end(text);
    }
  }

  end(): void {
    this.stream();
    if (this.isOpen) this.#response.end();
  }

  #write(chunk: string): void {
    this.stream();
    if (this.#response.writableLength > MAX_UNREAD_BYTES) this.#response.destroy();
    if (this.isOpen) this.#response.write(chunk);
  }
}
