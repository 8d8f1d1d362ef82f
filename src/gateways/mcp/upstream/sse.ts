import { LATE, within } from '../../../util/deadline.ts';
import type { Json } from '../../../util/json.ts';
import { SECOND_MS } from '../../../util/time.ts';
import type { Unusable } from '../framing.ts';
import { cancellationText, type Message, requestText } from '../jsonrpc.ts';
import { cut, discard, isStream, ReadThrottle, type Response, readResponse } from './response.ts';
import {
  type Failure,
  MAX_UNTAKEN_CHARACTERS,
  type Outgoing,
  type Transport,
  type TransportEvents,
} from './transport.ts';
import { failureOf, POST, type Wire } from './wire.ts';

const OPEN_WITHIN_MS = 15 * SECOND_MS;
const ACCEPTED_WITHIN_MS = 30 * SECOND_MS;
/** A message that waits to be accepted holds a connection, so even a short one counts for this much. */
const LEAST_CHARACTERS = MAX_UNTAKEN_CHARACTERS / 256;

export const NOT_SSE: Failure = { why: 'offers no stream of events with an endpoint', neverLeft: true };

/** The transport of 2024-11-05: one stream brings all that the server says, and first names where to post to it. */
export class SseTransport implements Transport {
  readonly #wire: Wire;
  readonly #events: TransportEvents;
  readonly #controller = new AbortController();
  /** Those that have not been posted yet. */
  readonly #waiting = new Set<Json>();
  #endpoint: Promise<URL | Failure> | undefined;
  /** A request must not overtake the end of the handshake, as it could on a connection of its own. */
  #told: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;
  #untakenCharacters = 0;

  constructor(wire: Wire, events: TransportEvents) {
    this.#wire = wire;
    this.#events = events;
  }

  /** Opens the stream, unless it is open. After a failure, the next request tries again. */
  open(): Promise<URL | Failure> {
    this.#endpoint ??= this.#listen().then((found) => {
      if (!(found instanceof URL)) this.#endpoint = undefined;
      return found;
    });
    return this.#endpoint;
  }

  request(request: Outgoing): void {
    this.#waiting.add(request.id);
    void this.#deliver(request).then((failure) => failure && this.#events.onFailure(request.id, failure));
  }

  cancel(id: Json, reason?: string): void {
    if (!this.#waiting.delete(id)) this.send(cancellationText(id, reason));
  }

  send(text: string): void {
    if (!this.#endpoint || this.#untakenCharacters >= MAX_UNTAKEN_CHARACTERS) return;
    const characters = Math.max(text.length, LEAST_CHARACTERS);
    this.#untakenCharacters += characters;
    const telling = this.#endpoint.then(async (url) => {
      const signal = AbortSignal.timeout(ACCEPTED_WITHIN_MS);
      if (url instanceof URL)
        await this.#wire.send({ method: 'POST', url, headers: POST, body: text, signal }).then(discard, () => {});
      this.#untakenCharacters -= characters;
    });
    if (text.includes('"notifications/initialized"')) this.#told = telling;
  }

  close(why = 'is no longer connected'): Promise<void> {
    this.#closing ??= (async () => {
      this.#controller.abort();
      await this.#wire.close();
      this.#events.onClose(why);
    })();
    return this.#closing;
  }

  /** Undefined once the server has accepted the request. Its reply comes on the stream. */
  async #deliver(request: Outgoing): Promise<Failure | undefined> {
    const { id, call, idempotencyKey, mayGoOn } = request;
    const [url] = await Promise.all([this.open(), this.#told]);
    if (!this.#waiting.delete(id)) return { why: 'was never sent the request', neverLeft: true };
    if (!(url instanceof URL)) return url;
    const headers = { ...POST, 'idempotency-key': idempotencyKey };
    const { signal } = this.#controller;
    let response: Response;
    try {
      response = await this.#wire.send({
        method: 'POST',
        url,
        headers,
        body: requestText(request),
        signal,
        call,
        mayGoOn,
      });
    } catch (error) {
      return failureOf(error);
    }
    discard(response);
    const { statusCode } = response;
    if (statusCode < 300) return undefined;
    if (statusCode !== 404)
      return this.#wire.turnedDown(response) ?? { why: `answered with HTTP ${statusCode}`, neverLeft: false };
    // The stream is of no more use. The next request begins another session.
    setImmediate(() => void this.close('has ended its session'));
    return { why: 'has ended its session', neverLeft: true };
  }

  async #listen(): Promise<URL | Failure> {
    const attempt = new AbortController();
    const signal = AbortSignal.any([this.#controller.signal, attempt.signal]);
    const found = await within(OPEN_WITHIN_MS, this.#endpointOn(signal).catch(failureOf));
    if (found instanceof URL) return found;
    attempt.abort();
    return found === LATE ? NOT_SSE : { ...found, neverLeft: true };
  }

  async #endpointOn(signal: AbortSignal): Promise<URL | Failure> {
    const response = await this.#wire.send({ method: 'GET', headers: { accept: 'text/event-stream' }, signal });
    if (!isStream(response)) {
      cut(response);
      return this.#wire.turnedDown(response) ?? NOT_SSE;
    }
    return new Promise((resolve) => {
      let isOpen: boolean | undefined;
      const onEndpoint = (text: string) => {
        const url = URL.parse(text.trim(), this.#wire.url.href);
        // Whatever is posted there carries the service's credentials.
        isOpen ??= url?.origin === this.#wire.url.origin;
        resolve(isOpen ? (url as URL) : { why: 'names an endpoint at another origin', neverLeft: true });
      };
      const onOutput = (output: Message | Unusable) => isOpen && this.#take(output);
      void readResponse(response, onOutput, { onEndpoint }, new ReadThrottle(this.#events.whenWanted)).then((end) => {
        resolve(NOT_SSE);
        if (isOpen) void this.close(end === 'too_large' ? 'sent too large a message' : 'has closed its stream');
      });
    });
  }

  #take(output: Message | Unusable): void {
    if ('refusal' in output) this.send(output.refusal);
    else if ('failure' in output) this.#events.onFailure(output.id, output.failure);
    else this.#events.onMessage(output);
  }
}
