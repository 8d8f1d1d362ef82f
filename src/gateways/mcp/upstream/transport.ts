import type { AssertedCall } from '../../../deployment/outbound.ts';
import type { ProcuraError } from '../../../util/errors.ts';
import type { Json, JsonObject } from '../../../util/json.ts';
import type { Message, Request } from '../jsonrpc.ts';

/** A request on its way to a server. One that was decided brings what a transport needs to know of that. */
export interface Outgoing extends Request {
  readonly call?: AssertedCall;
  /** For a transport that has a header for it. A later round has another body, so only the first has the key. */
  readonly idempotencyKey?: string | undefined;
  /** The tool's input schema, which names the arguments that go into headers. */
  readonly schema?: JsonObject | undefined;
  /** Asks the enforcement path whether the call may be sent again. */
  mayGoOn?(): Promise<boolean>;
}

/** Why a request will have no reply. */
export interface Failure {
  /** Continues "the server of SERVICE". */
  readonly why: string;
  /** True only if the server cannot have acted on it. */
  readonly neverLeft: boolean;
  /** Set if the cause has a reason code and words of its own, as a missing account has. */
  readonly error?: ProcuraError | undefined;
  /** Set if a reply came that cannot be passed on: as much of its top levels as could be read. */
  readonly outline?: JsonObject;
}

/** A connection to an MCP server. */
export interface Transport {
  request(request: Outgoing): void;
  /** Tells the server to stop. A reply may still come, unless it is `isForGood` and nothing waits for one. */
  cancel(id: Json, reason?: string, isForGood?: boolean): void;
  /** Sends a notification, or a reply to the server's own request. */
  send(text: string): void;
  /** Resolves when nothing of the server is left running. */
  close(): Promise<void>;
}

export interface TransportEvents {
  /** `during` is the id of the request that the message is about, on a transport that can tell. */
  onMessage(message: Message, during?: Json): void;
  onFailure(id: Json, failure: Failure): void;
  /** Whole lines that a process has printed besides its messages. */
  onPrinted(text: string): void;
  /** Set while the client is behind. The transport reads no more until it resolves. */
  whenWanted?(): Promise<void> | undefined;
  /** The server has forgotten its session, and the transport is about to begin another. */
  onReset(): void;
  /** The transport has made a handshake of its own. Resolves when calls may follow. */
  onHandshake(): Promise<void>;
  /** Called once, after the last message. */
  onClose(why: string): void;
}

export type Connect = (events: TransportEvents) => Transport;

/** How far behind a server may fall in taking its messages. No limit on calls counts a client's notifications. */
export const MAX_UNTAKEN_CHARACTERS = 128 * 1024 * 1024;

export type ReplyOrFailure = Message | Failure;

export const isFailure = (ending: ReplyOrFailure): ending is Failure => 'why' in ending;
