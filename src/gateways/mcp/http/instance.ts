import type { Service } from '../../../deployment/config/config.ts';
import type { Engine } from '../../../engine/engine.ts';
import type { JsonObject } from '../../../util/json.ts';
import { MAX_TIMER_MS } from '../../../util/time.ts';
import type { MemoryLimit } from '../../message.ts';
import { Backpressure } from '../backpressure.ts';
import { type Caller, Gateway } from '../gateway.ts';
import type { Batch, Incoming } from '../incoming.ts';
import { ErrorCode, encode, errorText, META, objectAt, type Request, readMessage, withResult } from '../jsonrpc.ts';
import { isOpenEnded } from '../requests.ts';
import type { Arrival } from '../session.ts';
import type { Upstream } from '../upstream/upstream.ts';
import type { ResponseWriter } from './writer.ts';

const MAX_BACKLOG_CHARACTERS = 1024 * 1024;
const INITIALIZED = 'notifications/initialized';

const STATUS_OF_ERROR = new Map<unknown, number>([
  [ErrorCode.MethodNotFound, 404],
  [ErrorCode.HeaderMismatch, 400],
  [ErrorCode.MissingCapability, 400],
  [ErrorCode.UnsupportedVersion, 400],
]);

/** One HTTP request that waits for messages. */
export interface OpenRequest extends Arrival {
  readonly writer: ResponseWriter;
  /** How long its token is still good for. */
  readonly expiresInMs: number;
  /** Nothing more is done for its request. */
  readonly onEnded?: (() => void) | undefined;
}

/** A running MCP server, its gateway, and its open HTTP responses: a session's, or those of stateless requests. */
export class Instance {
  readonly engine: Engine;
  readonly service: Service;
  readonly backpressure: Backpressure;
  readonly gateway: Gateway;
  /** When it was last in use, by `performance.now()`. */
  usedAtMs = performance.now();
  isClosed = false;
  readonly #isSession: boolean;
  readonly #posts = new Map<ResponseWriter, Request>();
  /** Streams that would never end by themselves, each with the way to end it. */
  readonly #endless = new Map<ResponseWriter, () => void>();
  #standalone: ResponseWriter | undefined;
  #backlog: string[] = [];
  #backlogCharacters = 0;
  #isEnding = false;
  /** The server has answered a handshake, and has not heard that it is over. */
  #isGreeting = false;

  constructor(caller: Caller, service: Service, upstream: Upstream, isSession: boolean, replies: MemoryLimit) {
    this.engine = caller.engine;
    this.service = service;
    this.#isSession = isSession;
    this.backpressure = new Backpressure(replies);
    this.gateway = new Gateway(caller, service, upstream, (text) => this.#unprompted(text), this.backpressure);
  }

  get isListening(): boolean {
    return this.#endless.size > 0;
  }

  /** Takes a notification or a reply. */
  receive(incoming: Incoming): void {
    this.usedAtMs = performance.now();
    if (incoming.kind === 'notification' && incoming.method === INITIALIZED) this.#endHandshake(incoming.params);
    else this.gateway.receive(incoming);
  }

  /** The client may have said so to another replica, so whatever may only follow a handshake ends it too. */
  #endHandshake(params?: JsonObject): void {
    if (this.#isGreeting) this.gateway.receive({ kind: 'notification', method: INITIALIZED, params });
    this.#isGreeting = false;
  }

  /** `onAnswer` is told the reply just before the client is. */
  request(request: Request, fault: unknown, open: OpenRequest, onAnswer?: (text: string) => void): void {
    const { writer, authentication, mismatch, onEnded } = open;
    const answer = (text: string) => {
      this.usedAtMs = performance.now();
      if (request.method === 'initialize') this.#isGreeting = true;
      onAnswer?.(text);
      const shown = forOneCaller(text);
      writer.answer(shown.text, this.#isSession ? 200 : shown.status);
    };
    const notify = (text: string) => writer.send(text);
    const waitLimit = this.#waitLimitOf(open);
    const channel = { authentication, mismatch, waitLimit, notify, answer, onEnded, onCancelled: () => writer.end() };
    this.usedAtMs = performance.now();
    if (request.method !== 'ping') this.#endHandshake();
    if (request.method !== 'initialize') this.#posts.set(writer, request);
    const cancel = this.gateway.request(request, fault, channel, this.#isSession ? undefined : Symbol());
    writer.onClose(() => {
      this.#posts.delete(writer);
      // In a session, a lost connection is not a cancellation: the call runs on, and is settled.
      if (!this.#isSession || isOpenEnded(request.method)) cancel();
    });
    if (isOpenEnded(request.method)) this.#endAtExpiry(open, () => writer.answer(farewell(request)));
  }

  /** Takes a batch that has something to answer. As in any session, a lost connection cancels nothing. */
  batch(batch: Batch, open: OpenRequest): void {
    const { writer, authentication, onEnded } = open;
    this.usedAtMs = performance.now();
    this.#endHandshake();
    const first = batch.members.find((member) => member.kind === 'request');
    if (first) this.#posts.set(writer, first.request);
    writer.onClose(() => {
      this.#posts.delete(writer);
      this.usedAtMs = performance.now();
    });
    this.gateway.batch(batch, {
      authentication,
      waitLimit: this.#waitLimitOf(open),
      notify: (text) => writer.send(text),
      answer: (text) => writer.answer(text),
      onEnded,
      onCancelled: () => writer.end(),
    });
  }

  #waitLimitOf({ waitLimit }: OpenRequest): OpenRequest['waitLimit'] {
    return waitLimit && { ...waitLimit, isOver: () => this.#isEnding || waitLimit.isOver() };
  }

  /** Opens a session's stream for what belongs to no request. It replaces the last, whose reader may be long gone. */
  listen(open: OpenRequest): void {
    const { writer } = open;
    this.#endHandshake();
    this.#standalone?.end();
    this.#standalone = writer;
    writer.stream();
    this.#endAtExpiry(open, () => writer.end());
    for (const text of this.#backlog.splice(0)) writer.send(text);
    this.#backlogCharacters = 0;
  }

  /** Ends all that would not end soon by itself: streams, and waits for approval. */
  endStreams(): void {
    this.#isEnding = true;
    for (const end of this.#endless.values()) end();
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.endStreams();
    return this.gateway.close();
  }

  /** A stream must not outlast the token that opened it. */
  #endAtExpiry({ writer, expiresInMs }: OpenRequest, end: () => void): void {
    const timer = setTimeout(end, Math.min(expiresInMs, MAX_TIMER_MS)).unref();
    this.#endless.set(writer, end);
    writer.onClose(() => {
      clearTimeout(timer);
      this.#endless.delete(writer);
      this.usedAtMs = performance.now();
    });
  }

  /** Finds a stream for a message that the server did not tie to a request. */
  #unprompted(text: string): void {
    const { id, method } = readMessage(text)?.value ?? {};
    const posts = [...this.#posts].filter(([writer]) => writer.isOpen);
    const isLog = method === 'notifications/message';
    if (!this.#isSession) {
      // Without a session there is no stream but a request's own, so a log goes only where it must belong.
      const askers = posts.filter(([, { params }]) => objectAt(params, '_meta')?.[META.logLevel] !== undefined);
      if (isLog && askers.length === 1) askers[0]?.[0].send(text);
      else if (id !== undefined) {
        const error = { code: ErrorCode.MethodNotFound, message: 'A client without a session takes no requests' };
        this.gateway.receive({ kind: 'reply', value: { id, error } });
      }
      return;
    }
    const post = posts.findLast(([, request]) => !isOpenEnded(request.method))?.[0] ?? posts.at(-1)?.[0];
    const standalone = this.#standalone?.isOpen ? this.#standalone : undefined;
    // A question or a log is most likely about a call, and on that call's stream it comes before the result.
    const writer = id !== undefined || isLog ? (post ?? standalone) : (standalone ?? post);
    if (writer) writer.send(text);
    else this.#keep(text);
  }

  #keep(text: string): void {
    this.#backlog.push(text);
    this.#backlogCharacters += text.length;
    while (this.#backlogCharacters > MAX_BACKLOG_CHARACTERS)
      this.#backlogCharacters -= this.#backlog.shift()?.length ?? 0;
  }
}

/** An answer was fetched with the gateway's credentials, for one grant, so no cache may show it to another caller. */
export function forOneCaller(text: string): { text: string; status: number | undefined } {
  const reply = /"(error|cacheScope)"/.test(text) ? readMessage(text) : undefined;
  const result = objectAt(reply?.value, 'result');
  const shown = reply && result?.cacheScope === 'public' && withResult(reply, { ...result, cacheScope: 'private' });
  return { text: shown ? shown.text : text, status: STATUS_OF_ERROR.get(objectAt(reply?.value, 'error')?.code) };
}

const farewell = ({ id, method }: Request): string =>
  method === 'subscriptions/listen'
    ? encode({ id, result: { resultType: 'complete', _meta: { [META.subscription]: id } } })
    : errorText(id, ErrorCode.Refused, 'Procura stopped waiting. Ask again.');
