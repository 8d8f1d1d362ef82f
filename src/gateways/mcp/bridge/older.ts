import { randomUUID } from 'node:crypto';
import type { Service } from '../../../deployment/config/config.ts';
import { isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { MAX_TIMER_MS } from '../../../util/time.ts';
import { ErrorCode, encode, errorText, MAY_NEED_INPUT, META, type Message, objectAt, written } from '../jsonrpc.ts';
import { isFailure, type Outgoing, type ReplyOrFailure, type TransportEvents } from '../upstream/transport.ts';
import type { Link, Translator } from './link.ts';
import { Subscriptions } from './subscriptions.ts';
import { discoveryFor, newerResult, withMeta, withoutEnvelope } from './translate.ts';

const RESOURCE_NOT_FOUND = -32002;
const URL_ELICITATION_REQUIRED = -32042;
const MAX_QUESTIONS = 100;
const LEVELS: readonly unknown[] = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];

/** The capability that a client must have declared to be asked each thing. */
const CAPABILITIES = new Map<unknown, string>([
  ['elicitation/create', 'elicitation'],
  ['sampling/createMessage', 'sampling'],
  ['roots/list', 'roots'],
]);

/** One request at the server, which the client may see as several rounds. */
interface Call {
  readonly id: string;
  /** The client's latest round. */
  request: Outgoing;
  /** Set from when the client is asked for input until it brings it. */
  pause?: { readonly state: string; readonly timer: NodeJS.Timeout } | undefined;
  /** The server's open requests, by their keys in `inputRequests`. */
  readonly questions: Map<string, JsonObject>;
  ending?: ReplyOrFailure;
  isCancelled?: true;
}

const metaOf = ({ request }: Call): JsonObject => objectAt(request.params, '_meta') ?? {};

/** 2026-07-28 has retired two codes. Asking for input in place of the second would send the call twice. */
function newerError(method: string, error: JsonObject | undefined): JsonObject | undefined {
  if (method === 'resources/read' && error?.code === RESOURCE_NOT_FOUND)
    return { ...error, code: ErrorCode.InvalidParams };
  return error?.code === URL_ELICITATION_REQUIRED ? { ...error, code: ErrorCode.Refused } : error;
}

/** Whether a client has declared what a question needs. An empty `elicitation` means forms only. */
function canAnswer(capabilities: Json | undefined, { method, params }: JsonObject): boolean {
  const declared = objectAt(capabilities, CAPABILITIES.get(method) ?? '');
  if (!declared || method !== 'elicitation/create') return declared !== undefined;
  return isObject(params) && params.mode === 'url' ? 'url' in declared : 'form' in declared || !('url' in declared);
}

/** A server with a handshake, as a 2026-07-28 client expects it. */
export class OlderServer implements Translator {
  readonly #link: Link;
  readonly #events: TransportEvents;
  readonly #service: Service;
  readonly #greeted: JsonObject;
  readonly #subscriptions: Subscriptions;
  /** By the id that the server knows them under, which is also their progress token there. */
  readonly #calls = new Map<Json | undefined, Call>();
  #level = LEVELS.length;

  constructor(link: Link, events: TransportEvents, service: Service, greeted: JsonObject) {
    this.#link = link;
    this.#events = events;
    this.#service = service;
    this.#greeted = greeted;
    this.#subscriptions = new Subscriptions(link, events, greeted.capabilities);
  }

  request(request: Outgoing): void {
    const { method, params } = request;
    if (method === 'server/discover') this.#answer(request, written({ result: discoveryFor(this.#greeted) }));
    else if (method === 'subscriptions/listen') void this.#subscriptions.open(request);
    else if (params?.requestState !== undefined) this.#resume(request);
    else this.#begin(request);
  }

  cancel(id: Json, reason?: string, isForGood?: boolean): void {
    if (this.#subscriptions.close(id)) return;
    const call = [...this.#calls.values()].find(({ request, pause }) => request.id === id && !pause);
    if (!call) return;
    call.isCancelled = true;
    if (isForGood) this.#link.drop(call.id);
    else this.#link.transport.cancel(call.id, reason);
  }

  send(text: string): void {
    this.#link.transport.send(text);
  }

  receive(message: Message, during: Json | undefined): void {
    const { id, method } = message.value;
    const params = objectAt(message.value, 'params');
    if (id !== undefined) this.#serverAsks(message, during);
    else if (method === 'notifications/progress') {
      const call = this.#calls.get(params?.progressToken);
      const progressToken = call && !call.pause ? metaOf(call).progressToken : undefined;
      if (progressToken !== undefined)
        this.#events.onMessage(written({ method, params: { ...params, progressToken } }));
    } else if (method === 'notifications/message') {
      const [call, ...others] = this.#suspects(during).filter((each) => !each.pause && META.logLevel in metaOf(each));
      if (call && others.length === 0 && LEVELS.indexOf(params?.level) >= LEVELS.indexOf(metaOf(call)[META.logLevel]))
        this.#events.onMessage(message, call.request.id);
    } else if (method === 'notifications/cancelled') {
      for (const { questions } of this.#calls.values())
        for (const [key, question] of questions) if (question.id === params?.requestId) questions.delete(key);
    } else this.#subscriptions.publish(message);
  }

  stop(): void {
    for (const { pause } of this.#calls.values()) clearTimeout(pause?.timer);
    this.#calls.clear();
  }

  #begin(request: Outgoing): void {
    const call: Call = { id: this.#link.newId(), request, questions: new Map() };
    this.#calls.set(call.id, call);
    const { progressToken, [META.logLevel]: level } = metaOf(call);
    // The server has one level for all, so it is set to the lowest that was asked for, and each call filters.
    if (level && LEVELS.includes(level) && LEVELS.indexOf(level) < this.#level) {
      this.#level = LEVELS.indexOf(level);
      if (objectAt(this.#greeted.capabilities, 'logging'))
        void this.#link.ask({ method: 'logging/setLevel', params: { level } });
    }
    const { inputResponses, ...bare } = withoutEnvelope(request.params);
    const params = progressToken === undefined ? bare : withMeta(bare, { progressToken: call.id });
    void this.#link.ask({ ...request, id: call.id, params }).then((ending) => {
      call.ending = ending;
      this.#advance(call);
    });
  }

  #resume(request: Outgoing): void {
    const call = [...this.#calls.values()].find(({ pause }) => pause?.state === request.params?.requestState);
    // Input goes only to the call that asked for it: another decision must not be able to carry it on.
    if (!call || call.request.call?.decisionId !== request.call?.decisionId) {
      this.#events.onFailure(request.id, { why: 'is not waiting for that input', neverLeft: true });
      return;
    }
    clearTimeout(call.pause?.timer);
    call.pause = undefined;
    call.request = request;
    for (const [key, result] of Object.entries(objectAt(request.params, 'inputResponses') ?? {})) {
      const question = call.questions.get(key);
      call.questions.delete(key);
      if (question) this.send(encode({ id: question.id, result }));
    }
    this.#advance(call);
  }

  /** Gives a client that is waiting the result, or else the server's open questions. */
  #advance(call: Call): void {
    if (call.pause) return;
    if (call.ending) {
      this.#forget(call);
      this.#answer(call.request, call.ending);
    } else if (call.questions.size > 0) {
      const giveUp = () => {
        this.#forget(call);
        this.#link.drop(call.id);
      };
      const waitMs = this.#service.tools.get(String(call.request.params?.name))?.timeoutMs ?? this.#service.timeout;
      call.pause = { state: randomUUID(), timer: setTimeout(giveUp, Math.min(waitMs, MAX_TIMER_MS)).unref() };
      const asked = [...call.questions].map(([key, { method, params }]) => [key, { method, params }]);
      const inputRequests = Object.fromEntries(asked);
      const result = { resultType: 'input_required', inputRequests, requestState: call.pause.state };
      this.#events.onMessage(written({ id: call.request.id, result }));
    }
  }

  #forget(call: Call): void {
    this.#calls.delete(call.id);
    for (const { id } of call.questions.values())
      this.send(errorText(id, ErrorCode.InternalError, 'The client did not answer'));
  }

  #answer({ id, method }: Outgoing, ending: ReplyOrFailure): void {
    if (isFailure(ending)) return void this.#events.onFailure(id, ending);
    const [result, error] = [objectAt(ending.value, 'result'), objectAt(ending.value, 'error')];
    this.#events.onMessage(
      result
        ? written({ id, result: newerResult(method, result, this.#greeted.serverInfo) })
        : written({ id, error: newerError(method, error) }),
    );
  }

  /** The calls that a message may be about. Over standard output, nothing says which. */
  #suspects(during: Json | undefined): Call[] {
    const known = this.#calls.get(during);
    return (known ? [known] : [...this.#calls.values()]).filter(({ ending, isCancelled }) => !ending && !isCancelled);
  }

  #serverAsks(message: Message, during: Json | undefined): void {
    const { id, method } = message.value;
    const able = this.#suspects(during).filter(
      (call) =>
        MAY_NEED_INPUT.has(call.request.method) &&
        canAnswer(metaOf(call)[META.capabilities], message.value) &&
        call.questions.size < MAX_QUESTIONS,
    );
    // Whichever call carries a question, the answer goes back under that question's own id.
    const call = able.find(({ pause }) => !pause) ?? able[0];
    if (method === 'ping') this.send(encode({ id, result: {} }));
    else if (method === 'roots/list' && this.#service.roots === 'grant') this.#events.onMessage(message);
    else if (!call) this.send(errorText(id, ErrorCode.MethodNotFound, 'No request of the client can carry this one'));
    else {
      call.questions.set(this.#link.newId(), message.value);
      this.#advance(call);
    }
  }
}
