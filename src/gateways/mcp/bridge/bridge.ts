import type { Service } from '../../../deployment/config/config.ts';
import { LATE, within } from '../../../util/deadline.ts';
import { isList, type Json, type JsonObject } from '../../../util/json.ts';
import { SECOND_MS } from '../../../util/time.ts';
import { ErrorCode, encode, envelopeOf, isStateless, objectAt, readMessage, STATELESS_VERSION } from '../jsonrpc.ts';
import {
  type Connect,
  type Failure,
  isFailure,
  type Outgoing,
  type ReplyOrFailure,
  type Transport,
  type TransportEvents,
} from '../upstream/transport.ts';
import { Link, type Translator } from './link.ts';
import { NewerServer } from './newer.ts';
import { OlderServer } from './older.ts';
import { envelopeFor, handshakeFor } from './translate.ts';

/** An older server may ignore a method that it does not know. */
const DISCOVERED_WITHIN_MS = 10 * SECOND_MS;
const MAX_QUEUED_NOTIFICATIONS = 16;
const NEWER_ERRORS: readonly unknown[] = [
  ErrorCode.HeaderMismatch,
  ErrorCode.MissingCapability,
  ErrorCode.UnsupportedVersion,
];

const resultOf = (ending: ReplyOrFailure | typeof LATE): JsonObject | undefined =>
  ending !== LATE && !isFailure(ending) ? objectAt(ending.value, 'result') : undefined;

/** Lets a client of either generation use the server. Between two of the same, every message passes as it is. */
export const bridged =
  (connect: Connect, service: Service): Connect =>
  (events) =>
    new Bridge(connect, service, events);

/** The client's first request shows its generation, and the server's answer shows whether it is the server's too. */
class Bridge implements Transport {
  readonly #connect: Connect;
  readonly #service: Service;
  readonly #events: TransportEvents;
  readonly #link: Link;
  #translator: Translator | undefined;
  #hasMet = false;
  /** What the client has sent while the generations are being found out. */
  #queued: (Outgoing | string)[] | undefined;
  #isDiscovering = false;
  #hasEnded = false;

  constructor(connect: Connect, service: Service, events: TransportEvents) {
    this.#connect = connect;
    this.#service = service;
    this.#events = events;
    this.#link = new Link(this.#start());
  }

  get #next(): Omit<Transport, 'close'> {
    return this.#translator ?? this.#link.transport;
  }

  request(request: Outgoing): void {
    // The gateway pings to learn that a handshake has had its effect, so that ping cannot wait for it.
    if (this.#queued && !(this.#translator && request.method === 'ping')) this.#queued.push(request);
    else if (request.method === 'initialize') void this.#meet(this.#meetOlderClient, request);
    else if (!this.#hasMet && isStateless(request.params)) void this.#meet(this.#meetNewerClient, request);
    else this.#next.request(request);
  }

  cancel(id: Json, reason?: string, isForGood?: boolean): void {
    const at = this.#queued?.findIndex((each) => typeof each !== 'string' && each.id === id) ?? -1;
    if (at >= 0) {
      this.#queued?.splice(at, 1);
      this.#events.onFailure(id, { why: 'had not yet answered its first request', neverLeft: true });
    } else this.#next.cancel(id, reason, isForGood);
  }

  send(text: string): void {
    // A reply never waits: the server may need it to finish its handshake.
    if (!this.#queued || readMessage(text)?.value.method === undefined) this.#next.send(text);
    else if (this.#queued.filter((each) => typeof each === 'string').length < MAX_QUEUED_NOTIFICATIONS)
      this.#queued.push(text);
  }

  close(): Promise<void> {
    this.#isDiscovering = false;
    return this.#link.transport.close();
  }

  #start(): Transport {
    const events = this.#events;
    return this.#connect({
      ...events,
      onMessage: (message, during) => {
        const { id = null, method } = message.value;
        if (method === undefined && this.#link.end(id, message)) return;
        if (!this.#translator) events.onMessage(message, during);
        else if (method !== undefined) this.#translator.receive(message, during);
      },
      onFailure: (id, failure) => this.#link.end(id, failure) || events.onFailure(id, failure),
      onClose: (why) => {
        this.#link.endAll({ why, neverLeft: false });
        if (this.#isDiscovering) {
          // Some older servers exit if their first message is not the handshake.
          this.#isDiscovering = false;
          this.#hasEnded = true;
          return;
        }
        this.#translator?.stop();
        this.#queued?.splice(0);
        events.onClose(why);
      },
    });
  }

  async #meet(find: (first: Outgoing) => Promise<Failure | undefined>, first: Outgoing): Promise<void> {
    this.#translator?.stop();
    this.#translator = undefined;
    const queued: (Outgoing | string)[] = [];
    this.#queued = queued;
    const failure = await find.call(this, first);
    this.#queued = undefined;
    this.#hasMet = !failure;
    for (const each of queued) {
      if (typeof each === 'string') this.send(each);
      else if (failure) this.#events.onFailure(each.id, { why: failure.why, neverLeft: true, error: failure.error });
      else this.request(each);
    }
  }

  #conclude({ id }: Outgoing, ending: ReplyOrFailure): Failure | undefined {
    if (!isFailure(ending)) return void this.#events.onMessage(ending);
    this.#events.onFailure(id, ending);
    return ending;
  }

  async #meetOlderClient(handshake: Outgoing): Promise<Failure | undefined> {
    const answer = await this.#link.ask(handshake);
    if (isFailure(answer) || resultOf(answer)) return this.#conclude(handshake, answer);
    const params = { _meta: envelopeFor(handshake.params) };
    const discovered = resultOf(
      await within(DISCOVERED_WITHIN_MS, this.#link.ask({ method: 'server/discover', params })),
    );
    const versions = discovered?.supportedVersions;
    if (!discovered || !isList(versions) || !versions.includes(STATELESS_VERSION))
      return this.#conclude(handshake, answer);
    this.#translator = new NewerServer(this.#link, this.#events, handshake.params, discovered);
    this.#translator.request(handshake);
    return undefined;
  }

  async #meetNewerClient(first: Outgoing): Promise<Failure | undefined> {
    // An older server could take any other request for one of its own generation, and act on it.
    const isOwn = first.method !== 'server/discover';
    if (isOwn) this.#queued?.push(first);
    this.#isDiscovering = true;
    const asking = this.#link.ask(isOwn ? { method: 'server/discover', params: envelopeOf(first.params) } : first);
    const answer = await within(DISCOVERED_WITHIN_MS, asking);
    this.#isDiscovering = false;
    const passOn = () => void (isOwn || asking.then((ending) => this.#conclude(first, ending)));

    if (this.#hasEnded) {
      this.#hasEnded = false;
      this.#link.transport = this.#start();
    } else if (answer !== LATE && (isFailure(answer) || isNewer(answer.value))) {
      passOn();
      return isFailure(answer) ? answer : undefined;
    }
    const greeting = await this.#link.ask({ method: 'initialize', params: handshakeFor(first.params) });
    const greeted = resultOf(greeting);
    if (!greeted) {
      passOn();
      return isFailure(greeting) ? greeting : undefined;
    }
    this.#translator = new OlderServer(this.#link, this.#events, this.#service, greeted);
    this.#link.transport.send(encode({ method: 'notifications/initialized' }));
    if (!isOwn) this.#queued?.unshift(first);
    await this.#events.onHandshake();
    return undefined;
  }
}

function isNewer(reply: JsonObject): boolean {
  const error = objectAt(reply, 'error');
  const versions = objectAt(reply, 'result')?.supportedVersions ?? objectAt(error, 'data')?.supported;
  // A server may know the newer errors and still offer only versions with a handshake.
  if (isList(versions)) return versions.some((version) => String(version) >= STATELESS_VERSION);
  return NEWER_ERRORS.includes(error?.code);
}
