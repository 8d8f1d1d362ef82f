import { setTimeout as sleep } from 'node:timers/promises';
import { within } from '../../../util/deadline.ts';
import type { Json } from '../../../util/json.ts';
import { MINUTE_MS, SECOND_MS } from '../../../util/time.ts';
import { TOO_LONG_A_REPLY, type Unusable } from '../framing.ts';
import { headersFor, SESSION_HEADER, VERSION_HEADER } from '../http/headers.ts';
import {
  cancellationText,
  ErrorCode,
  encode,
  isStateless,
  type Message,
  objectAt,
  readMessage,
  requestText,
  written,
} from '../jsonrpc.ts';
import { cut, discard, isStream, type Position, ReadThrottle, type Response, readResponse } from './response.ts';
import {
  type Failure,
  isFailure,
  MAX_UNTAKEN_CHARACTERS,
  type Outgoing,
  type ReplyOrFailure,
  type Transport,
  type TransportEvents,
} from './transport.ts';
import { BROKEN, failureOf, POST, type Wire } from './wire.ts';

/** How long a cancelled request's stream stays open, because a late reply settles a hold. */
const LATE_REPLY_MS = 30 * SECOND_MS;
const ACCEPTED_WITHIN_MS = 30 * SECOND_MS;
const LISTENING_WITHIN_MS = 250;
const MAX_IDLE_RESUMPTIONS = 3;
/** A message that waits to be accepted holds a connection, so even a short one counts for this much. */
const LEAST_CHARACTERS = MAX_UNTAKEN_CHARACTERS / 256;

/** The server has no such session, and so did nothing with the request. */
const NO_SESSION: Failure = { why: 'has ended its session', neverLeft: true };

/** The errors that stand for a bare status, with which a server has met a first request. */
const turnedAway = new WeakSet<ReplyOrFailure>();

interface UnderWay {
  readonly request: Outgoing;
  readonly controller: AbortController;
  isCancelled?: true;
}

/** Tries a handshake that was turned down on another transport. Undefined if the server has none. */
type Fallback = (handshake: Outgoing) => Promise<Failure | 'handed over' | undefined>;

/** Streamable HTTP as a client. Each request says which generation it is of. */
export class HttpTransport implements Transport {
  readonly #wire: Wire;
  readonly #fallback: Fallback;
  readonly #events: TransportEvents;
  readonly #throttle: ReadThrottle;
  readonly #underWay = new Map<Json, UnderWay>();
  /** The headers that the last handshake agreed on. Each handshake makes a new object. */
  #session: Record<string, string | undefined> = {};
  #handshake: Outgoing | undefined;
  /** A request must not overtake the end of the handshake, as it could on a connection of its own. */
  #greeted: Promise<unknown> = Promise.resolve();
  #renewing: Promise<void> | undefined;
  #listening: AbortController | undefined;
  #closing: Promise<void> | undefined;
  #untakenCharacters = 0;

  constructor(wire: Wire, events: TransportEvents, fallback: Fallback) {
    this.#wire = wire;
    this.#fallback = fallback;
    this.#events = events;
    this.#throttle = new ReadThrottle(events.whenWanted);
  }

  request(request: Outgoing): void {
    const entry = { request, controller: new AbortController() };
    this.#underWay.set(request.id, entry);
    void this.#deliver(entry).then(async (first) => {
      this.#underWay.delete(request.id);
      const mayBeOlder = request.method === 'initialize' && turnedAway.has(first);
      const ending = (mayBeOlder && (await this.#fallback(request))) || first;
      if (ending === 'handed over') return;
      if (isFailure(ending)) this.#events.onFailure(request.id, ending);
      else this.#events.onMessage(ending);
    });
  }

  cancel(id: Json, reason?: string): void {
    const entry = this.#underWay.get(id);
    if (!entry) return;
    entry.isCancelled = true;
    if (isStateless(entry.request.params) || entry.request.method === 'initialize') entry.controller.abort();
    else {
      this.send(cancellationText(id, reason));
      setTimeout(() => entry.controller.abort(), LATE_REPLY_MS).unref();
    }
  }

  send(text: string): void {
    if (readMessage(text)?.value.method === 'notifications/initialized') this.#greeted = this.#endHandshake(text);
    else void this.#tell(text);
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      this.#listening?.abort();
      if (this.#session[SESSION_HEADER]) {
        const signal = AbortSignal.timeout(SECOND_MS);
        await this.#wire
          .send({ method: 'DELETE', headers: this.#session, signal, isOptional: true })
          .then(discard, () => {});
      }
      for (const { controller } of this.#underWay.values()) controller.abort();
      await this.#wire.close();
      this.#events.onClose('is no longer connected');
    })();
    return this.#closing;
  }

  /** A request is sent a second time only if the server said that it did not know the session. */
  async #deliver(entry: UnderWay, isRepeat = false): Promise<ReplyOrFailure> {
    const { request, controller } = entry;
    // A renewal ends with a ping, which cannot wait for it.
    const mayWait = request.method !== 'ping' || isRepeat;
    await Promise.all([this.#greeted, mayWait && this.#renewing]);
    if (entry.isCancelled) return { why: 'was never sent the request', neverLeft: true };
    const session = this.#session;
    const ending = await this.#exchange(request, controller.signal);
    if (ending !== NO_SESSION || isRepeat || (!mayWait && this.#renewing)) return ending;
    if (session === this.#session) this.#renew();
    await this.#renewing;
    if ((await request.mayGoOn?.()) === false) return ending;
    return this.#deliver(entry, true);
  }

  /** Sends a message that has no reply. Resolves to the status, if there was one. */
  async #tell(body: string): Promise<number | undefined> {
    if (this.#untakenCharacters >= MAX_UNTAKEN_CHARACTERS) return undefined;
    const characters = Math.max(body.length, LEAST_CHARACTERS);
    this.#untakenCharacters += characters;
    const signal = AbortSignal.timeout(ACCEPTED_WITHIN_MS);
    const headers = { ...POST, ...this.#session };
    const response = await this.#wire.send({ method: 'POST', headers, body, signal }).catch(() => undefined);
    this.#untakenCharacters -= characters;
    if (response) discard(response);
    return response?.statusCode;
  }

  /** Sends a request once, and resolves as soon as it has its reply. */
  async #exchange(request: Outgoing, signal: AbortSignal): Promise<ReplyOrFailure> {
    const { id, method, params, call, schema, idempotencyKey, mayGoOn } = request;
    const session = isStateless(params) || method === 'initialize' ? {} : this.#session;
    const headers = {
      ...POST,
      ...(isStateless(params) ? headersFor(request, schema) : session),
      'idempotency-key': idempotencyKey,
    };
    let response: Response;
    try {
      const body = requestText(request);
      response = await this.#wire.send({ method: 'POST', headers, body, signal, call, mayGoOn });
    } catch (error) {
      return failureOf(error);
    }
    const { statusCode } = response;
    const reply = await new Promise<ReplyOrFailure | undefined>((resolve) => {
      void this.#follow(request, response, session, signal, resolve).then(() => resolve(undefined));
    });
    if (reply && isFailure(reply)) return reply;
    const isOwn = reply !== undefined && reply.value.id === id;
    if (!isOwn && session[SESSION_HEADER] && (await this.#meansNoSession(statusCode))) return NO_SESSION;
    const turnedDown = this.#wire.turnedDown(response);
    // A result shows that the tool ran, whatever the status says.
    if (turnedDown && !(isOwn && reply.value.result)) return turnedDown;
    if (isOwn && method === 'initialize') this.#begin(request, response, reply);
    if (isOwn) return reply;
    if (reply) return written({ ...reply.value, id });
    if (statusCode === 200) return BROKEN;
    const why = `answered with HTTP ${statusCode}`;
    // This is how a server of the other generation turns a first request down.
    if ((method === 'initialize' || method === 'server/discover') && [400, 404, 405, 422].includes(statusCode)) {
      const error = written({ id, error: { code: ErrorCode.InvalidRequest, message: `The server ${why}` } });
      turnedAway.add(error);
      return error;
    }
    return { why, neverLeft: false };
  }

  /** Many servers say 400 where they should say 404. If they say it to a ping too, it was about the session. */
  async #meansNoSession(status: number): Promise<boolean> {
    const ping = () => this.#tell(encode({ id: 'procura-session', method: 'ping' }));
    return status === 404 || (status === 400 && [400, 404].includes((await ping()) ?? 0));
  }

  /** Reads a request's response. In a session, a stream whose events have ids is picked up where it stopped. */
  async #follow(
    { id }: Outgoing,
    first: Response,
    session: Record<string, string | undefined>,
    signal: AbortSignal,
    onReply: (reply: ReplyOrFailure) => void,
  ): Promise<void> {
    const position: Position = {};
    let response: Response | undefined = first;
    let hasReply = false;
    const onOutput = (output: Message | Unusable) => {
      if (this.#passOn(output, id) || hasReply) return;
      // A reply counts only on its own request's stream. An error that the transport gives may have no id.
      if ('failure' in output && output.id === id) onReply(output.failure);
      else if ('value' in output && (output.value.id === id || (output.value.error && first.statusCode >= 400)))
        onReply(output);
      else return;
      hasReply = true;
      // A server should end the stream now, which keeps the connection for the next request.
      setTimeout(cut, SECOND_MS, response).unref();
    };
    for (let idle = 0; idle < MAX_IDLE_RESUMPTIONS; idle++) {
      const before = position.lastEventId;
      if (response && (await readResponse(response, onOutput, position, this.#throttle)) === 'too_large')
        return onReply(TOO_LONG_A_REPLY);
      if (hasReply || signal.aborted || !position.lastEventId || !session[VERSION_HEADER]) return;
      if (position.lastEventId !== before) idle = 0;
      await sleep(Math.min(position.retryMs ?? SECOND_MS, MINUTE_MS), undefined, { signal }).catch(() => {});
      response = await this.#get(session, position, signal);
      if (response && !isStream(response)) return discard(response);
    }
    cut(response);
  }

  /** Takes what the server asks or tells. False for a reply. */
  #passOn(output: Message | Unusable, during?: Json): boolean {
    if ('refusal' in output) this.send(output.refusal);
    else if ('value' in output && output.value.method !== undefined) this.#events.onMessage(output, during);
    else return false;
    return true;
  }

  #get(session: object, { lastEventId }: Position, signal: AbortSignal): Promise<Response | undefined> {
    const headers = { accept: 'text/event-stream', ...session, 'last-event-id': lastEventId };
    return this.#wire.send({ method: 'GET', headers, signal, isOptional: true }).catch(() => undefined);
  }

  #begin(handshake: Outgoing, { headers }: Response, { value }: Message): void {
    const version = objectAt(value, 'result')?.protocolVersion;
    if (typeof version !== 'string') return;
    this.#handshake = handshake;
    this.#session = { [SESSION_HEADER]: headers[SESSION_HEADER]?.toString(), [VERSION_HEADER]: version };
  }

  /** A server may ask something as soon as the handshake ends, and drops the question if it has no stream for it. */
  async #endHandshake(text: string): Promise<void> {
    const listening = new Promise<void>((resolve) => void this.#listen(resolve));
    await within(LISTENING_WITHIN_MS, listening);
    await this.#tell(text);
  }

  /** Keeps the session's own stream open, for as long as the server offers one. */
  async #listen(onAnswered: () => void): Promise<void> {
    this.#listening?.abort();
    this.#listening = new AbortController();
    const { signal } = this.#listening;
    const position: Position = {};
    for (let failures = 0; !signal.aborted && !this.#closing; failures++) {
      const response = await this.#get(this.#session, position, signal);
      onAnswered();
      if (response && isStream(response)) {
        await readResponse(response, (output) => this.#passOn(output), position, this.#throttle);
        failures = 0;
      } else if (response) {
        discard(response);
        // The first refusal may only mean that the handshake had not ended.
        if (response.statusCode === 405 || (response.statusCode < 500 && failures > 0)) return;
      }
      const waitMs = Math.min(Math.max(position.retryMs ?? SECOND_MS, 100) * 2 ** failures, MINUTE_MS);
      await sleep(waitMs, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  /** Begins another session. If that fails, the next request finds the old one gone and tries again. */
  #renew(): void {
    const renew = async (handshake: Outgoing) => {
      const ended = this.#session;
      await this.#exchange({ ...handshake, id: 'procura-renewal' }, AbortSignal.timeout(ACCEPTED_WITHIN_MS));
      if (this.#session === ended) return;
      this.#events.onReset();
      this.send(encode({ method: 'notifications/initialized' }));
      await Promise.all([this.#greeted, this.#events.onHandshake()]);
    };
    if (!this.#handshake || this.#closing) return;
    this.#renewing ??= renew(this.#handshake).finally(() => {
      this.#renewing = undefined;
    });
  }
}
