import { isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { SECOND_MS } from '../../../util/time.ts';
import { ErrorCode, MAX_ROUNDS, META, type Message, objectAt, readMessage, written } from '../jsonrpc.ts';
import { isFailure, type Outgoing, type ReplyOrFailure, type TransportEvents } from '../upstream/transport.ts';
import { CANCELLED, type Link, type Translator } from './link.ts';
import { envelopeFor, greetingFor, LISTS, olderResult, withMeta, withoutEnvelope } from './translate.ts';

const LISTEN_AGAIN_MS = 5 * SECOND_MS;
/** Stands for the lists among the URIs that are listened to. */
const THE_LISTS = Symbol('lists');

interface Call {
  /** The id of the round that is at the server now. */
  round?: string;
  readonly questions: Set<string>;
  isCancelled?: true;
}

interface Stream {
  readonly id: string;
  acknowledge(): void;
}

/** A 2026-07-28 server, as a client with a handshake expects it. */
export class NewerServer implements Translator {
  readonly #link: Link;
  readonly #events: TransportEvents;
  readonly #discovered: JsonObject;
  #envelope: JsonObject;
  readonly #calls = new Map<Json, Call>();
  readonly #questions = new Map<Json | undefined, (reply: JsonObject) => void>();
  readonly #streams = new Map<unknown, Stream>();

  constructor(link: Link, events: TransportEvents, handshake: JsonObject | undefined, discovered: JsonObject) {
    this.#link = link;
    this.#events = events;
    this.#discovered = discovered;
    this.#envelope = envelopeFor(handshake);
  }

  request(request: Outgoing): void {
    const { id, method, params } = request;
    const answer = (result: JsonObject = {}) => this.#events.onMessage(written({ id, result }));
    if (method === 'initialize') answer(greetingFor(this.#discovered, params?.protocolVersion));
    else if (method === 'ping') answer();
    else if (method === 'logging/setLevel') {
      this.#envelope = { ...this.#envelope, [META.logLevel]: params?.level ?? 'info' };
      answer();
    } else if (method === 'resources/subscribe') {
      const uri = params?.uri ?? null;
      void this.#listen(uri, { resourceSubscriptions: [uri] }, request.call).then((ending) =>
        ending ? this.#conclude(request, ending) : answer(),
      );
    } else if (method === 'resources/unsubscribe') {
      this.#stopListening(params?.uri);
      answer();
    } else void this.#call(request);
  }

  cancel(id: Json, reason?: string, isForGood?: boolean): void {
    const call = this.#calls.get(id);
    if (!call) return;
    call.isCancelled = true;
    if (call.round && isForGood) this.#link.drop(call.round);
    else if (call.round) this.#link.transport.cancel(call.round, reason);
    this.#withdraw(call);
  }

  send(text: string): void {
    const value = readMessage(text)?.value ?? {};
    if (value.method === undefined) this.#questions.get(value.id)?.(value);
    if (value.method !== 'notifications/initialized') return;
    const changing = LISTS.filter(({ list }) => objectAt(this.#discovered.capabilities, list)?.listChanged);
    if (changing.length > 0)
      void this.#listen(THE_LISTS, Object.fromEntries(changing.map(({ filter }) => [filter, true])));
  }

  receive(message: Message, during: Json | undefined): void {
    const { method } = message.value;
    const params = objectAt(message.value, 'params');
    const subscription = objectAt(params, '_meta')?.[META.subscription];
    if (method === 'notifications/subscriptions/acknowledged') {
      [...this.#streams.values()].find(({ id }) => id === subscription)?.acknowledge();
    } else if (method === 'notifications/cancelled') {
      if ([...this.#streams.values()].some(({ id }) => id === params?.requestId))
        this.#link.end(params?.requestId ?? null, CANCELLED);
    } else if (subscription !== undefined) {
      this.#events.onMessage(written({ method, params: withoutEnvelope(params) }));
    } else {
      const about = during === undefined ? undefined : [...this.#calls].find(([, { round }]) => round === during);
      this.#events.onMessage(message, about?.[0]);
    }
  }

  stop(): void {
    this.#streams.clear();
    for (const call of this.#calls.values()) call.isCancelled = true;
  }

  /** Repeats a request with the client's answers, for as long as the server asks for more. */
  async #call(request: Outgoing): Promise<void> {
    const call: Call = { questions: new Set() };
    this.#calls.set(request.id, call);
    const ending = await this.#rounds(request, call);
    this.#calls.delete(request.id);
    this.#conclude(request, ending);
  }

  async #rounds(request: Outgoing, call: Call): Promise<ReplyOrFailure> {
    let input: JsonObject = {};
    for (let round = 0; round < MAX_ROUNDS; round++) {
      call.round = this.#link.newId();
      const params = withMeta({ ...request.params, ...input }, this.#envelope);
      const idempotencyKey = round === 0 ? request.idempotencyKey : undefined;
      const ending = await this.#link.ask({ ...request, id: call.round, params, idempotencyKey });
      if (isFailure(ending)) return { ...ending, neverLeft: ending.neverLeft && round === 0 };
      const result = objectAt(ending.value, 'result');
      if (result?.resultType !== 'input_required') return ending;
      if (call.isCancelled) return CANCELLED;

      const asked = Object.entries(objectAt(result, 'inputRequests') ?? {});
      const replies = await Promise.all(asked.map(([, question]) => this.#askClient(call, question)));
      const refusal = replies.find((reply) => reply.result === undefined);
      if (refusal && !call.isCancelled) {
        const message = `The client did not give the input that the server needs: ${objectAt(refusal, 'error')?.message}`;
        return written({ error: { code: ErrorCode.InternalError, message } });
      }
      if ((await request.mayGoOn?.()) === false || call.isCancelled) return CANCELLED;
      const inputResponses = Object.fromEntries(asked.map(([key], at) => [key, replies[at]?.result]));
      input = { inputResponses, requestState: result.requestState } as JsonObject;
    }
    return { why: `asked for input more than ${MAX_ROUNDS} times`, neverLeft: false };
  }

  /** The question takes the way of any server's request, so the gateway withholds what it would withhold from those. */
  #askClient(call: Call, question: Json): Promise<JsonObject> {
    const id = this.#link.newId();
    const method = String(isObject(question) ? question.method : '');
    const given = objectAt(question, 'params');
    const params = given?.mode === 'url' ? { elicitationId: id, ...given } : given;
    return new Promise((resolve) => {
      call.questions.add(id);
      this.#questions.set(id, (reply) => {
        call.questions.delete(id);
        this.#questions.delete(id);
        resolve(reply);
      });
      this.#events.onMessage(written({ id, method, params }));
    });
  }

  #withdraw({ questions }: Call): void {
    for (const requestId of questions) {
      this.#events.onMessage(written({ method: 'notifications/cancelled', params: { requestId } }));
      this.#questions.get(requestId)?.({});
    }
  }

  #conclude({ id, method }: Outgoing, ending: ReplyOrFailure): void {
    if (isFailure(ending)) return void this.#events.onFailure(id, ending);
    const result = objectAt(ending.value, 'result');
    this.#events.onMessage(written({ ...ending.value, id, result: result && olderResult(method, result) }));
  }

  /** Resolves when the server has acknowledged the stream, or to how it ended before that. */
  #listen(topic: unknown, notifications: JsonObject, call?: Outgoing['call']): Promise<ReplyOrFailure | undefined> {
    this.#stopListening(topic);
    const id = this.#link.newId();
    const params = { notifications, _meta: this.#envelope };
    return new Promise((resolve) => {
      let wasHeard = false;
      const acknowledge = () => {
        wasHeard = true;
        resolve(undefined);
      };
      this.#streams.set(topic, { id, acknowledge });
      const isWanted = () => this.#streams.get(topic)?.id === id;
      void this.#link.ask({ id, method: 'subscriptions/listen', params, call }).then((ending) => {
        resolve(ending);
        // The client believes that it is subscribed until it says otherwise, so a stream that breaks is opened again.
        if (wasHeard || (!call && isFailure(ending)))
          setTimeout(() => isWanted() && this.#listen(topic, notifications), LISTEN_AGAIN_MS).unref();
        else if (isWanted()) this.#streams.delete(topic);
      });
    });
  }

  #stopListening(topic: unknown): void {
    const stream = this.#streams.get(topic);
    this.#streams.delete(topic);
    if (stream) this.#link.drop(stream.id);
  }
}
