import { setTimeout as sleep } from 'node:timers/promises';
import { ceilingOf } from '../../core/grants/ceiling.ts';
import type { Chain } from '../../core/grants/chain.ts';
import type { Service } from '../../deployment/config/config.ts';
import { mayHearOf } from '../../engine/between-calls.ts';
import type { Engine } from '../../engine/engine.ts';
import { Masking } from '../../engine/masking.ts';
import { reasonsFor } from '../../engine/refusal.ts';
import { boundedCache } from '../../util/cache.ts';
import { within } from '../../util/deadline.ts';
import { ProcuraError } from '../../util/errors.ts';
import type { JsonObject } from '../../util/json.ts';
import { takesUrls } from './approval.ts';
import { type Backpressure, NOT_READING } from './backpressure.ts';
import { BatchAnswer } from './batch.ts';
import { Catalogue } from './catalogue/catalogue.ts';
import { repeatKey } from './conversation.ts';
import {
  answerTo,
  forServer,
  isDemand,
  noteIfDeclined,
  requestsIn,
  sharesRoots,
  Withheld,
  withheldOf,
  withoutPrivate,
} from './demands.ts';
import { BATCH_VERSION, type Batch, type Incoming, isCancellation, NO_BATCHES } from './incoming.ts';
import {
  addressed,
  cancellationText,
  ErrorCode,
  encode,
  errorText,
  type Message,
  objectAt,
  type Request,
} from './jsonrpc.ts';
import { operationsOf } from './operations.ts';
import { Questions } from './questions.ts';
import { handle } from './requests.ts';
import { type Arrival, idKey, type Session } from './session.ts';
import { TASK_NOTIFICATIONS, Tasks } from './tasks.ts';
import type { Upstream } from './upstream/upstream.ts';

const MAX_IN_FLIGHT = 4096;
const ROOTS_ASKED_WITHIN_MS = 1000;
const ROOTS_APPLIED_WITHIN_MS = 50;

/** The client's notifications that reach the server. Any other, such as a `tools/call` with no id, is dropped. */
const NOTIFICATIONS = new Set(['notifications/progress', 'notifications/tasks/status']);

/** The server's notifications whose loss leaves the client with nothing out of date. */
const CHATTER = new Set<unknown>(['notifications/message', 'notifications/progress']);

/** Whose calls a gateway carries. */
export interface Caller {
  readonly engine: Engine;
  readonly chain: Chain;
  readonly options: Session['caller'];
}

/** The way back to the sender of one request. */
interface Channel extends Arrival {
  notify(text: string): void;
  answer(text: string): void;
  /** There will be no answer. */
  onCancelled?(): void;
  /** Nothing more is done for the request, which may be well before or after its answer. */
  readonly onEnded?: (() => void) | undefined;
}

interface InFlight {
  readonly method: string;
  readonly channel: Channel;
  readonly controller: AbortController;
  readonly sinceMs: number;
}

/** Stands between one MCP client and one server, of either generation. It decides nothing: calls go to `enforce`. */
export class Gateway {
  readonly #session: Session;
  readonly #backpressure: Backpressure;
  readonly #masking: Masking;
  readonly #send: (text: string) => void;
  readonly #inFlight = new Map<string | symbol, InFlight>();
  readonly #questions = new Questions();
  #working = 0;
  #onRootsTold: (() => void) | undefined;

  constructor(
    who: Caller,
    service: Service,
    upstream: Upstream,
    send: (text: string) => void,
    backpressure: Backpressure,
  ) {
    const { engine, chain, options: caller } = who;
    // All that reaches the client leaves through this, or through the two ways back of a request.
    this.#masking = new Masking(engine, service, chain, () => upstream.secrets());
    const toClient = (text: string) => send(this.#masking.json(text));
    this.#send = send;
    upstream.maskStderr((text) => this.#masking.text(text));
    const catalogue = new Catalogue(engine.tenant, service, upstream);
    const tasks = new Tasks();
    const { principal, actor } = chain.leaf.statement;
    this.#backpressure = backpressure;
    this.#session = {
      engine,
      service,
      caller,
      parties: { principal: principal.id, actor: actor.id, grant: caller.grant },
      path: chain.leaf.path,
      ceiling: ceilingOf(chain),
      client: {
        takesUrls: false,
        shown: boundedCache(256),
        links: boundedCache(256),
        unanswered: new Set(),
        takes: (answer) => backpressure.takes(answer),
        send: toClient,
      },
      upstream,
      catalogue,
      memory: {},
      tasks,
      operations: operationsOf(service),
      awaitingInput: new Map(),
      relay: (message, send) => this.#relay(message, send),
    };
    upstream.onMessage = (message) => {
      if (message.value.id !== undefined) void this.#serverAsks(message);
      else if (message.value.method === 'notifications/cancelled') this.#serverCancels(message);
      else this.#relay(message, toClient);
    };
    upstream.whenWanted = () => backpressure.whenWanted(() => upstream.owesReply);
    if (service.roots === 'grant') upstream.afterHandshake = () => this.#untilRootsAreTold();
    upstream.onRestart = () => {
      catalogue.forget();
      Object.assign(this.#session.memory, { base: undefined, pages: undefined });
      tasks.clear();
      for (const requestId of this.#questions.restart()) toClient(cancellationText(requestId, 'the server ended'));
    };
  }

  /** Whether a request that will end by itself is still unanswered. */
  get isBusy(): boolean {
    return [...this.#inFlight.values()].some(({ method }) => method !== 'subscriptions/listen');
  }

  /** Whether stopping the server now would lose a call, even one that runs as a task or waits for input. */
  get isWorking(): boolean {
    return this.#working > 0;
  }

  /** Carries on a session that began elsewhere. The server hears the client's handshake, and none of its requests since. */
  resume(handshake: JsonObject): void {
    const { client, upstream } = this.#session;
    client.takesUrls = takesUrls(handshake.capabilities);
    client.version = handshake.protocolVersion;
    this.#questions.takeOver();
    upstream.postpone(forServer(this.#session, 'initialize', handshake) as JsonObject);
    // The next request tries again, and tells its client why that fails.
    upstream.ready().catch(() => {});
  }

  /** Whether the client may yet answer a question, or cancel a request. */
  get isExpecting(): boolean {
    return this.#inFlight.size > 0 || this.#questions.size > 0;
  }

  /** Whether a message answers an open question, or cancels a request that was in flight when it was sent. */
  expects(incoming: Incoming, sentAtMs = Infinity): boolean {
    if (incoming.kind === 'reply')
      return this.#questions.isOpen(incoming.value.id) || this.#session.client.links.has(idKey(incoming.value.id));
    const request = isCancellation(incoming) && this.#inFlight.get(idKey(incoming.params?.requestId));
    return request ? request.sinceMs <= sentAtMs : false;
  }

  /** What the requests will look like that bring the input which calls are waiting for. */
  get awaited(): string[] {
    return [...this.#session.awaitingInput.keys()];
  }

  /** Whether a request brings the input that a call under way is waiting for. */
  awaits(request: Request): boolean {
    return this.#session.awaitingInput.has(repeatKey(request, request.params?.requestState));
  }

  receive(incoming: Incoming, more?: Pick<Channel, 'waitLimit' | 'onEnded'>): void {
    const send = this.#send;
    if (incoming.kind === 'malformed') send(incoming.answer);
    else if (incoming.kind === 'request')
      this.request(incoming.request, incoming.fault, { notify: send, answer: send, ...more });
    else if (incoming.kind === 'notification') this.#notification(incoming.method, withoutPrivate(incoming.params));
    else if (incoming.kind === 'batch') this.batch(incoming, { notify: send, answer: send, ...more });
    else this.#reply(incoming.value);
  }

  get takesBatches(): boolean {
    return this.#session.client.version === BATCH_VERSION;
  }

  /** If the batch has anything to answer, `channel` is answered once, or told that there will be no answer. */
  batch({ members, weight = 0 }: Batch, channel: Channel): void {
    const taken = this.takesBatches ? members : [];
    if (taken.length === 0) channel.answer(NO_BATCHES);
    const count = taken.filter(({ kind }) => kind === 'request' || kind === 'malformed').length;
    const send = (text: string, isLast: boolean) => (isLast ? channel.answer(text) : channel.notify(text));
    const { add } = new BatchAnswer(count, send, () => channel.onCancelled?.());
    let working = 1;
    const onEnded = () => --working === 0 && channel.onEnded?.();
    for (const member of taken) {
      if (member.kind === 'malformed') add(member.answer);
      else if (member.kind !== 'request') this.receive(member);
      else {
        working++;
        this.request({ ...member.request, weight: weight / count }, undefined, {
          ...channel,
          answer: add,
          onCancelled: add,
          onEnded,
        });
      }
    }
    onEnded();
  }

  #reply(reply: JsonObject): void {
    const { client, upstream } = this.#session;
    const link = client.links.get(idKey(reply.id));
    client.links.delete(idKey(reply.id));
    const id = client.unanswered.delete(reply.id) ? undefined : this.#questions.close(reply.id);
    if (link || id !== undefined) noteIfDeclined(this.#session, reply.result, link?.approvalId);
    const result = withoutPrivate(objectAt(reply, 'result')) ?? reply.result;
    if (id !== undefined) upstream.send(encode({ id, result, error: reply.error }));
  }

  /**
   * Takes a request whose answers have a way back of their own, and returns the way to cancel it. Requests
   * that belong to no session may share an id, so each of those brings its own `key`.
   */
  request(request: Request, fault: unknown, channel: Channel, key: string | symbol = idKey(request.id)): () => void {
    const { id, method } = request;
    if (this.#inFlight.has(key) || this.#inFlight.size >= MAX_IN_FLIGHT) {
      const why = this.#inFlight.has(key) ? 'its id is in use' : 'too many requests are in flight';
      channel.answer(errorText(id, ErrorCode.InvalidRequest, `Procura refused the message: ${why}.`));
      channel.onEnded?.();
      return () => {};
    }
    const entry = {
      method,
      channel,
      controller: new AbortController(),
      sinceMs: this.#session.engine.tenant.store.nowMs(),
    };
    this.#inFlight.set(key, entry);
    const subject = {};
    const isOpen = () => this.#inFlight.get(key) === entry;
    const notify = (text: string) => {
      if (isOpen()) channel.notify(this.#masking.json(text, subject));
    };
    const answer = (text: string) => {
      if (isOpen() && this.#inFlight.delete(key))
        channel.answer(
          this.#backpressure.takes(text)
            ? this.#masking.json(text, subject)
            : errorText(id, ErrorCode.Refused, `Procura: ${NOT_READING}`),
        );
    };
    const { authentication, mismatch, waitLimit } = channel;
    const exchange = {
      request,
      signal: entry.controller.signal,
      notify,
      answer,
      subject,
      authentication,
      mismatch,
      waitLimit,
    };
    const isWork = method !== 'subscriptions/listen';
    if (isWork) this.#working++;
    handle(this.#session, exchange, fault)
      .catch((error: unknown) => {
        const [reason] = reasonsFor(error);
        const isAboutServer =
          error instanceof ProcuraError &&
          (reason?.code === 'SERVICE_UNAVAILABLE' || reason?.code === 'ACCOUNT_NOT_CONNECTED');
        const why = isAboutServer ? reason.detail : 'the request could not be checked';
        answer(errorText(id, ErrorCode.InternalError, `Procura: ${why}.`));
      })
      .finally(() => {
        if (isWork) this.#working--;
        channel.onEnded?.();
      });
    return () => isOpen() && this.#cancel(key);
  }

  /** Stops the server. A reply that it gives on its way out still settles its call. */
  async close(): Promise<void> {
    this.#backpressure.close();
    await this.#session.upstream.close();
    this.#session.tasks.clear();
  }

  #cancel(key: string | symbol, reason?: unknown): void {
    const entry = this.#inFlight.get(key);
    this.#inFlight.delete(key);
    entry?.controller.abort(reason);
    entry?.channel.onCancelled?.();
  }

  #notification(method: string, params: JsonObject | undefined): void {
    if (method === 'notifications/initialized') this.#session.upstream.initialized(params);
    const isPassed =
      method === 'notifications/roots/list_changed' ? sharesRoots(this.#session) : NOTIFICATIONS.has(method);
    if (isPassed) this.#session.upstream.send(encode({ method, params }));
    if (method === 'notifications/cancelled') this.#cancel(idKey(params?.requestId), params?.reason);
  }

  #relay(message: Message, send: (text: string) => void, isCleared = false): void {
    const { catalogue, tasks, engine, caller, operations } = this.#session;
    const { method } = message.value;
    const pass = (text: string) => this.#backpressure.takesNotice(CHATTER.has(method)) && send(text);
    if (method === 'notifications/tools/list_changed') catalogue.forget();
    const demands = requestsIn(message.value).filter((each) => isDemand(this.#session, each));
    if (demands.length > 0 && !isCleared)
      void withheldOf(this.#session, demands, this.#occasion).then((is) => is || this.#relay(message, send, true));
    else if (TASK_NOTIFICATIONS.has(method)) tasks.notified(message, pass);
    else if (method !== 'notifications/resources/updated') pass(message.text);
    else if (this.#backpressure.takesNotice(false)) {
      const uri = objectAt(message.value, 'params')?.uri;
      void mayHearOf(engine, caller.grant, operations.subscribe, uri).then((may) => may && send(message.text));
    }
  }

  /** A server asks for its roots after the handshake, and never says when it has applied them. A call must not overtake that. */
  async #untilRootsAreTold(): Promise<void> {
    const told = new Promise<void>((resolve) => {
      this.#onRootsTold = resolve;
    });
    await within(ROOTS_ASKED_WITHIN_MS, told);
    await this.#session.upstream.call('ping', {}, ROOTS_ASKED_WITHIN_MS).catch(() => {});
    await sleep(ROOTS_APPLIED_WITHIN_MS);
  }

  #serverCancels({ value }: Message): void {
    const params = objectAt(value, 'params');
    this.#questions.withdraw(params?.requestId ?? null);
    const requestId = this.#questions.clientIdOf(params?.requestId ?? null);
    if (this.#questions.close(requestId) !== undefined)
      this.#session.client.send(encode({ ...value, params: { ...params, requestId } }));
  }

  /** A server does not say during which call it asks, so the latest stands in. */
  get #occasion(): Arrival {
    const { authentication, waitLimit } = [...this.#inFlight.values()].at(-1)?.channel ?? {};
    return { authentication, waitLimit };
  }

  async #serverAsks(message: Message): Promise<void> {
    const { id = null } = message.value;
    const { upstream } = this.#session;
    const decide = (signal: AbortSignal) => answerTo(this.#session, message.value, { ...this.#occasion, signal });
    const answer = isDemand(this.#session, message.value) ? await this.#questions.whileDeciding(id, decide) : 'ask';
    if (answer === undefined) return;
    if (answer instanceof Withheld) {
      upstream.send(errorText(id, answer.outcome ? ErrorCode.Refused : ErrorCode.MethodNotFound, answer.message));
    } else if (answer !== 'ask') {
      upstream.send(encode({ id, result: answer }));
      this.#onRootsTold?.();
    } else if (this.#questions.size >= MAX_IN_FLIGHT || !this.#backpressure.takes(message.text)) {
      upstream.send(errorText(id, ErrorCode.InternalError, 'Too many requests are in flight'));
    } else {
      this.#session.client.send(addressed(message, this.#questions.open(id)));
    }
  }
}
