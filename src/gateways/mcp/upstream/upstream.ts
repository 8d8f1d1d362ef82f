import { randomUUID } from 'node:crypto';
import { LATE, within } from '../../../util/deadline.ts';
import { refusal } from '../../../util/errors.ts';
import { isObject, type Json, type JsonObject } from '../../../util/json.ts';
import { warn } from '../../../util/text.ts';
import { MAX_TIMER_MS, MINUTE_MS, SECOND_MS } from '../../../util/time.ts';
import { encode, META, type Message, objectAt, type Request, written } from '../jsonrpc.ts';
import type { Account } from '../oauth/account.ts';
import type { Connect, Failure, Outgoing, Transport } from './transport.ts';

const MAX_STARTS_PER_MINUTE = 10;
const LOOK_FOR_LOGIN_EVERY_MS = SECOND_MS;
/** Requests that were given up on stay, because a late reply settles a hold. */
const MAX_PENDING = 10_000;
const MAX_ABANDONED_BYTES = 16 * 1024 * 1024;

/** A request that the server has been sent. */
interface Sent {
  /** Undefined if the server ended first, or the request failed. */
  readonly reply: Promise<Message | undefined>;
  /** Why there was no reply, if the transport could tell. */
  failure(): Failure | undefined;
  /** Tells the server to stop. A reply may still come. */
  cancel(reason?: unknown): void;
  /** Nobody waits any longer. A late reply is still taken, unless too much has been given up on since. */
  abandon(): void;
}

interface Pending {
  readonly request: Request;
  readonly token: Json | undefined;
  readonly onNotification: ((message: Message) => void) | undefined;
  failure?: Failure;
  resolve(reply: Message | undefined): void;
}

const MAX_UNREAD_OUTPUT = 1024 * 1024;

const ignore = () => {};

/** One service's server: it matches replies to requests, and starts the server again if it dies. */
export class Upstream {
  /** Is given each message from the server that belongs to no request of ours. */
  onMessage: (message: Message) => void = () => {};
  onRestart: () => void = () => {};
  /** The server has gone, and was not asked to. */
  onLoss: (message: string) => void = warn;
  /** If set, requests wait for it after each handshake. */
  afterHandshake: (() => Promise<void>) | undefined;
  whenWanted: () => Promise<void> | undefined = () => undefined;
  /** Set for a `url` that a person may log in to. */
  readonly account: Account | undefined;
  readonly #name: string;
  readonly #connect: Connect;
  readonly #timeoutMs: number;
  readonly #pending = new Map<Json, Pending>();
  readonly #byToken = new Map<Json | undefined, Pending>();
  /** The weight of each request that nobody waits for, oldest first. */
  readonly #abandoned = new Map<Json, number>();
  #abandonedBytes = 0;
  readonly #prefix = `procura-${randomUUID().slice(0, 8)}-`;
  #count = 0;
  #transport: Transport | undefined;
  #handshake: JsonObject | undefined;
  /** The client's handshake was answered in the server's place, which has yet to hear it. */
  #isPostponed = false;
  #lookingForLogin: NodeJS.Timeout | undefined;
  #preparing: Promise<void> | undefined;
  #startsMs: number[] = [];
  #why = 'is not running';
  #isClosed = false;
  #mask: ((text: string) => string) | undefined;
  /** What the server printed before there was a mask for it. */
  #unprinted = '';

  constructor(name: string, connect: Connect, timeoutMs: number, account?: Account) {
    this.account = account;
    this.#name = name;
    this.#connect = connect;
    this.#timeoutMs = Math.min(timeoutMs, MAX_TIMER_MS);
    this.#start();
  }

  /** The credentials that the connection holds besides those of the configuration. */
  secrets(): readonly string[] {
    return this.account?.secrets() ?? [];
  }

  /** A client keeps a server's standard error in its logs, so none of it is passed on until it can be masked. */
  maskStderr(mask: (text: string) => string): void {
    this.#mask = mask;
    if (this.#unprinted) process.stderr.write(mask(this.#unprinted));
    this.#unprinted = '';
  }

  #print(text: string): void {
    if (this.#unprinted.length + process.stderr.writableLength > MAX_UNREAD_OUTPUT) return;
    if (this.#mask) process.stderr.write(this.#mask(text));
    else this.#unprinted += text;
  }

  get isReady(): boolean {
    return this.#transport !== undefined && !this.#preparing && !this.#isPostponed;
  }

  /** Whether the server owes a reply that will come by itself. */
  get owesReply(): boolean {
    for (const { request } of this.#pending.values()) if (request.method !== 'subscriptions/listen') return true;
    return false;
  }

  /** Resolves when the server can take a request. Throws SERVICE_UNAVAILABLE or ACCOUNT_NOT_CONNECTED. */
  ready(): Promise<void> {
    if (!this.#transport) this.#prepare(() => this.#restart());
    else if (this.#isPostponed) this.#prepare(() => this.#greet());
    return this.#preparing ?? Promise.resolve();
  }

  #prepare(work: () => Promise<void>): void {
    this.#preparing ??= work().finally(() => {
      this.#preparing = undefined;
    });
  }

  /** Ends the handshake of the older generation. */
  initialized(params?: JsonObject): void {
    if (this.#isPostponed) return;
    this.send(encode({ method: 'notifications/initialized', params }));
    if (this.afterHandshake) this.#prepare(this.afterHandshake);
  }

  /** Keeps a handshake that the server has yet to hear, until `ready` makes it. */
  postpone(handshake: JsonObject): void {
    this.#handshake = handshake;
    this.#isPostponed = true;
  }

  /** Calls back once, when somebody has logged in. */
  whenConnected(callback: () => void): void {
    const look = async () => {
      if (!(await this.account?.isConnected().catch(() => false))) return void this.#lookingForLogin?.refresh();
      this.#lookingForLogin = undefined;
      callback();
    };
    if (!this.#isClosed) this.#lookingForLogin ??= setTimeout(look, LOOK_FOR_LOGIN_EVERY_MS).unref();
  }

  /** The error for a request that had no reply. */
  errorOf(failure: Failure | undefined) {
    return failure?.error ?? this.unavailable(failure?.why);
  }

  unavailable(why = this.#why) {
    return refusal('SERVICE_UNAVAILABLE', `the server of ${this.#name} ${why}`);
  }

  #recentStartsMs(): number[] {
    return this.#startsMs.filter((atMs) => atMs > performance.now() - MINUTE_MS);
  }

  #start(): void {
    this.#startsMs = [...this.#recentStartsMs(), performance.now()];
    this.#transport = this.#connect({
      onMessage: (message, during) => this.#receive(message, during),
      onFailure: (id, failure) => {
        const pending = this.#pending.get(id);
        if (pending) pending.failure = failure;
        this.#finish(id, undefined);
      },
      onPrinted: (text) => this.#print(text),
      whenWanted: () => (this.#isClosed ? undefined : this.whenWanted()),
      onReset: () => this.onRestart(),
      onHandshake: async () => this.afterHandshake?.(),
      onClose: (why) => {
        this.#transport = undefined;
        this.#why = why;
        if (!this.#isClosed) this.onLoss(this.unavailable().message);
        for (const id of [...this.#pending.keys()]) this.#finish(id, undefined);
      },
    });
  }

  async #restart(): Promise<void> {
    if (this.account) await this.account.token();
    if (this.#isClosed || this.#recentStartsMs().length >= MAX_STARTS_PER_MINUTE) throw this.unavailable();
    this.#start();
    this.onRestart();
    if (!this.#handshake) return;
    try {
      await this.#greet();
    } catch (error) {
      await this.#transport?.close();
      throw error;
    }
  }

  async #greet(): Promise<void> {
    await this.call('initialize', this.#handshake as JsonObject);
    this.#isPostponed = false;
    this.send(encode({ method: 'notifications/initialized' }));
    await this.afterHandshake?.();
  }

  /** Sends a notification, or a reply to the server's own request. */
  send(text: string): void {
    this.#transport?.send(text);
  }

  /**
   * Sends a request under its own id and progress token, or under fresh ones if those are taken, so that
   * no reply can ever be matched to another request. Notifications about it come back in the asker's terms.
   */
  request(request: Outgoing, onNotification?: (message: Message) => void): Sent {
    const free = (wanted: Json | undefined, taken: Map<Json | undefined, unknown>) =>
      (typeof wanted === 'string' || Number.isSafeInteger(wanted)) && !taken.has(wanted)
        ? (wanted as Json)
        : this.#prefix + this.#count++;
    const id = free(request.id, this.#pending);
    const meta = objectAt(request.params, '_meta');
    const token = meta?.progressToken === undefined ? undefined : free(meta.progressToken, this.#byToken);
    const params =
      token === meta?.progressToken ? request.params : { ...request.params, _meta: { ...meta, progressToken: token } };

    let pending: Pending | undefined;
    const reply = new Promise<Message | undefined>((resolve) => {
      if (!this.#transport) return resolve(undefined);
      if (this.#pending.size >= MAX_PENDING) this.#finish(this.#pending.keys().next().value as Json, undefined);
      pending = { request, token, onNotification, resolve };
      this.#pending.set(id, pending);
      if (token !== undefined) this.#byToken.set(token, pending);
      this.#transport.request({ ...request, id, params: params as JsonObject | undefined });
    });
    const isPending = () => this.#pending.get(id)?.request === request;
    const abandon = () => void (isPending() && this.#abandon(id, request.weight ?? 0));
    const cancel = (reason?: unknown) => {
      if (isPending()) this.#transport?.cancel(id, typeof reason === 'string' ? reason : undefined);
      abandon();
    };
    return { reply, cancel, abandon, failure: () => pending?.failure };
  }

  /** A server that is told to stop never replies, and what waits for its reply keeps the whole request in memory. */
  #abandon(id: Json, weight: number): void {
    if (this.#abandoned.has(id)) return;
    for (const oldest of this.#abandoned.keys()) {
      if (this.#abandonedBytes + weight <= MAX_ABANDONED_BYTES) break;
      const { request, token } = this.#pending.get(oldest) as Pending;
      this.#finish(oldest, undefined);
      // Its id stays taken, so that its reply cannot pass for another's.
      const bare = { id: request.id, method: request.method, params: undefined };
      this.#pending.set(oldest, { request: bare, token, onNotification: undefined, resolve: ignore });
      if (token !== undefined) this.#byToken.set(token, this.#pending.get(oldest) as Pending);
      this.#transport?.cancel(oldest, 'timeout', true);
    }
    this.#abandoned.set(id, weight);
    this.#abandonedBytes += weight;
  }

  /** Waits for a reply, for no longer than the service's timeout. Throws SERVICE_UNAVAILABLE. */
  async replyTo({ reply, cancel, failure }: Sent, timeoutMs = this.#timeoutMs): Promise<Message> {
    const message = await within(timeoutMs, reply);
    if (message === undefined) throw this.errorOf(failure());
    if (message !== LATE) return message;
    cancel('timeout');
    throw this.unavailable(`did not answer within ${timeoutMs} ms`);
  }

  /** A request of Procura's own. Throws SERVICE_UNAVAILABLE unless it has a result. */
  async call(method: string, params: JsonObject, timeoutMs?: number): Promise<JsonObject> {
    const { value } = await this.replyTo(this.request({ id: null, method, params }), timeoutMs);
    if (isObject(value.result)) return value.result;
    throw this.unavailable(`answered ${method} with the error ${Number(objectAt(value, 'error')?.code)}`);
  }

  #finish(id: Json, reply: Message | undefined): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    this.#pending.delete(id);
    this.#byToken.delete(pending.token);
    this.#abandonedBytes -= this.#abandoned.get(id) ?? 0;
    this.#abandoned.delete(id);
    if (pending.request.method === 'initialize' && reply?.value.result) this.#handshake = pending.request.params;
    pending.resolve(reply);
  }

  #receive(message: Message, during: Json | undefined): void {
    const { id, method } = message.value;
    const asker = method === 'notifications/message' && during !== undefined ? this.#pending.get(during) : undefined;
    if (method === undefined) this.#finish(id ?? null, message);
    else if (id === undefined && asker?.onNotification) asker.onNotification(message);
    else if (id !== undefined || !this.#notifyAsker(message)) this.onMessage(message);
  }

  /** True if the notification is about one request. */
  #notifyAsker(message: Message): boolean {
    const params = objectAt(message.value, 'params') ?? {};
    const meta = objectAt(params, '_meta');
    const restated = (changes: JsonObject) => written({ ...message.value, params: { ...params, ...changes } });
    if (message.value.method === 'notifications/progress') {
      const pending = this.#byToken.get(params.progressToken);
      const progressToken = objectAt(pending?.request.params, '_meta')?.progressToken ?? null;
      pending?.onNotification?.(progressToken === params.progressToken ? message : restated({ progressToken }));
      return pending !== undefined;
    }
    if (message.value.method === 'notifications/cancelled') {
      // Of the client's requests, a server may cancel only a subscription.
      const pending = this.#pending.get(params.requestId ?? null);
      if (pending?.request.method !== 'subscriptions/listen') return false;
      const requestId = pending.request.id;
      const named = meta?.[META.subscription] !== undefined && { _meta: { ...meta, [META.subscription]: requestId } };
      pending.onNotification?.(requestId === params.requestId ? message : restated({ requestId, ...named }));
      return true;
    }
    const subscription = meta?.[META.subscription];
    if (subscription === undefined) return false;
    const pending = this.#pending.get(subscription);
    const id = pending?.request.id ?? null;
    pending?.onNotification?.(
      id === subscription ? message : restated({ _meta: { ...meta, [META.subscription]: id } }),
    );
    return true;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#lookingForLogin);
    this.#lookingForLogin = undefined;
    await this.#transport?.close();
    await this.account?.idle();
  }
}
