import { randomUUID } from 'node:crypto';
import type { Json } from '../../../util/json.ts';
import type { Message } from '../jsonrpc.ts';
import type { Failure, Outgoing, ReplyOrFailure, Transport } from '../upstream/transport.ts';

export const CANCELLED: Failure = { why: 'was told to stop', neverLeft: false };

/** Speaks for a client of one generation to a server of the other. */
export interface Translator extends Omit<Transport, 'close'> {
  /** Takes a request or a notification of the server's. */
  receive(message: Message, during: Json | undefined): void;
  /** The server has ended. */
  stop(): void;
}

const MAX_WAITING = 10_000;

/** The bridge's own requests to the server, whose replies the gateway must not see. */
export class Link {
  transport: Transport;
  readonly #waiting = new Map<Json, (ending: ReplyOrFailure) => void>();
  readonly #prefix = `bridge-${randomUUID().slice(0, 8)}-`;
  #count = 0;

  constructor(transport: Transport) {
    this.transport = transport;
  }

  newId(): string {
    return this.#prefix + this.#count++;
  }

  ask(request: Omit<Outgoing, 'id'> & { id?: Json }): Promise<ReplyOrFailure> {
    const { id = this.newId() } = request;
    return new Promise((resolve) => {
      if (this.#waiting.size >= MAX_WAITING) this.end(this.#waiting.keys().next().value as Json, CANCELLED);
      this.#waiting.set(id, resolve);
      this.transport.request({ ...request, id });
    });
  }

  /** False if the request was not one of these. */
  end(id: Json, ending: ReplyOrFailure): boolean {
    this.#waiting.get(id)?.(ending);
    return this.#waiting.delete(id);
  }

  /** Cancels a request whose reply would be of no use. */
  drop(id: Json): void {
    this.transport.cancel(id);
    this.end(id, CANCELLED);
  }

  endAll(failure: Failure): void {
    for (const id of [...this.#waiting.keys()]) this.end(id, failure);
  }
}
