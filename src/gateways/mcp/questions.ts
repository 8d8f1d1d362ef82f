import { randomUUID } from 'node:crypto';
import type { Json } from '../../util/json.ts';
import { idKey } from './session.ts';

/**
 * The server's requests that the client has yet to answer. A restarted server counts its ids from the
 * start again, so the client sees them under new ones: a late answer must not fit a later question.
 */
export class Questions {
  readonly #open = new Map<string, { serverId: Json; clientId: Json }>();
  /** Those that are still being decided, by the server's id. */
  readonly #deciding = new Map<string, AbortController>();
  #restarts = 0;
  #prefix = 'procura';

  get size(): number {
    return this.#open.size + this.#deciding.size;
  }

  /** Undefined if the server took its request back, or ended, before `decide` had an answer. */
  async whileDeciding<Answer>(
    serverId: Json,
    decide: (signal: AbortSignal) => Promise<Answer>,
  ): Promise<Answer | undefined> {
    const controller = new AbortController();
    this.withdraw(serverId);
    this.#deciding.set(idKey(serverId), controller);
    const answer = await decide(controller.signal);
    if (controller.signal.aborted) return undefined;
    this.#deciding.delete(idKey(serverId));
    return answer;
  }

  withdraw(serverId: Json): void {
    this.#deciding.get(idKey(serverId))?.abort();
    this.#deciding.delete(idKey(serverId));
  }

  /** The id under which the client knows one of the running server's requests. */
  clientIdOf(serverId: Json): Json {
    return this.#restarts === 0 ? serverId : `${this.#prefix}-${this.#restarts}-${idKey(serverId)}`;
  }

  /** Another server has asked the same client, or still does, so none of its ids may be used here. */
  takeOver(): void {
    this.#prefix = `procura-${randomUUID()}`;
    this.#restarts++;
  }

  isOpen(clientId: Json | undefined): boolean {
    return this.#open.has(idKey(clientId));
  }

  /** Returns the id to ask the client under. */
  open(serverId: Json): Json {
    const clientId = this.clientIdOf(serverId);
    this.#open.set(idKey(clientId), { serverId, clientId });
    return clientId;
  }

  /** Returns the server's id for the request, if it was still open. */
  close(clientId: Json | undefined): Json | undefined {
    const question = this.#open.get(idKey(clientId));
    this.#open.delete(idKey(clientId));
    return question?.serverId;
  }

  /** The server has been started again. Returns the client's ids of the requests that ended with the last one. */
  restart(): Json[] {
    const ended = [...this.#open.values()].map(({ clientId }) => clientId);
    this.#open.clear();
    for (const controller of this.#deciding.values()) controller.abort();
    this.#deciding.clear();
    this.#restarts++;
    return ended;
  }
}
